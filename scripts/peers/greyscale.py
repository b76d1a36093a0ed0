"""Peers for `greyscale`: OpenCV on the CPU, torch.compile on the GPU, and the paper's method in OpenCL."""

from typing import Any

import opencl
from arrays import Engine, OnCpu, Task, library, serve
from cards import Compiled, Tensors

# The textbook CUDA kernel, in groups of the same shape.
KERNEL = """
kernel void greyscale(global const uchar* rgb, global uchar* grey, int width, int height) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    const size_t at = (size_t)y * width + x;
    grey[at] = (9798 * rgb[3 * at] + 19235 * rgb[3 * at + 1] + 3735 * rgb[3 * at + 2] + 16384) >> 15;
}
"""


def on_cpu(task: Task) -> Engine:
    cv2 = library("cv2", "opencv-python-headless")
    cv2.setNumThreads(task.threads)

    def convert() -> None:
        cv2.cvtColor(task.inputs["rgb"], cv2.COLOR_RGB2GRAY, dst=task.outputs["image"])

    return OnCpu(task, f"OpenCV {cv2.__version__}, cvtColor", convert)


def greyscale(rgb: Any) -> Tensors:
    red, green, blue = rgb.int().unbind(2)
    return {"image": ((9798 * red + 19235 * green + 3735 * blue + 16384) >> 15).byte()}


def in_opencl(task: Task) -> Engine:
    height, width = task.outputs["image"].shape
    return opencl.Kernel(task, KERNEL, "greyscale", [width, height], grid=[width, height], group=[32, 8])


if __name__ == "__main__":
    serve("greyscale", cpu=on_cpu, cuda=lambda task: Compiled(task, greyscale), opencl=in_opencl)
