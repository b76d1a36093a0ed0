"""Peers for `geocode`: OpenCV's `remap` on the CPU, and a fused bilinear gather in CuPy on the GPU."""

from typing import Any

from arrays import Engine, OnCpu, Task, Threads, library, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip

# Float32 holds a place to 10⁻⁵ of a pixel only while it is small, so each tile gets its own part of the scene.
TILE = 128

# `grid_sample` would take its places as float32, which in a large scene fails the check.
RESAMPLE = """
const int u = i % WIDTH, v = i / WIDTH;
const double* map = &maps[6 * (v / BLOCK * ((WIDTH + BLOCK - 1) / BLOCK) + u / BLOCK)];
const double x = map[0] + map[2] * (u % BLOCK) + map[4] * (v % BLOCK), left = floor(x);
const double y = map[1] + map[3] * (u % BLOCK) + map[5] * (v % BLOCK), top = floor(y);
float sum = 0.5f;
for (int corner = 0; corner < 4; corner++) {
    const int column = int(left) + corner % 2, row = int(top) + corner / 2;
    const float weight = fabsf(1 - corner % 2 - float(x - left)) * fabsf(1 - corner / 2 - float(y - top));
    if (unsigned(column) < COLUMNS && unsigned(row) < ROWS) sum += weight * scene[(long long)row * COLUMNS + column];
}
out = sum;
"""


def block_maps(task: Task) -> Any:
    """For each block, x and y of its origin, of its step across and of its step down."""
    block, cubic = task.parameters["block"], task.inputs["cubic"]
    down, across = (
        np.arange(0.0, side + block, block)[:, None] ** np.arange(4) for side in task.outputs["image"].shape
    )
    corners = (down @ cubic.transpose(0, 2, 1) @ across.T).transpose(1, 2, 0)
    origin = corners[:-1, :-1]
    return np.stack([origin, (corners[:-1, 1:] - origin) / block, (corners[1:, :-1] - origin) / block], axis=2)


def on_cpu(task: Task) -> Engine:
    cv2 = library("cv2", "opencv-python-headless")
    cv2.setNumThreads(1)
    threads = Threads(task.threads)
    scene, image, block = task.inputs["scene"], task.outputs["image"], task.parameters["block"]
    # The places are worked out off the clock, which favours this peer.
    maps, v, u = block_maps(task), np.arange(image.shape[0])[:, None], np.arange(image.shape[1])
    origin, across, down = (maps[:, :, part][v // block, u // block] for part in range(3))
    places = origin + across * (u % block)[..., None] + down * (v % block)[..., None]
    calls = []
    for top in range(0, image.shape[0], TILE):
        for left in range(0, image.shape[1], TILE):
            tile = np.s_[top : top + TILE, left : left + TILE]
            ends = np.array(scene.shape[::-1])
            x, y = corner = places[tile].min((0, 1)).clip(0, ends - 1).astype(int)
            right, bottom = places[tile].max((0, 1)).clip(0, ends - 1).astype(int) + 2
            calls.append((scene[y:bottom, x:right], (places[tile] - corner).astype(np.float32), image[tile]))

    def remap(calls: Any) -> None:
        for source, places, target in calls:
            cv2.remap(source, places, None, cv2.INTER_LINEAR, dst=target)

    return OnCpu(task, f"OpenCV {cv2.__version__}, remap by tiles", lambda: threads.share(calls, remap))


def on_cuda(task: Task) -> Engine:
    cp, shape, (rows, columns) = cupy(), task.outputs["image"].shape, task.inputs["scene"].shape
    constants = f"const int WIDTH = {shape[1]}, BLOCK = {task.parameters['block']}, ROWS = {rows}, COLUMNS = {columns};"
    kernel = cp.ElementwiseKernel(
        "raw uint16 scene, raw float64 maps", "uint16 out", RESAMPLE, "resample", preamble=constants
    )
    # Off the clock, as on the CPU.
    maps = cp.asarray(np.ascontiguousarray(block_maps(task)))

    def resample(scene: Any, **_: Any) -> Tensors:
        return {"image": kernel(scene, maps, cp.empty(shape, cp.uint16))}

    return InCupy(task, "a thread to a pixel", resample)


if __name__ == "__main__":
    serve("geocode", cpu=on_cpu, cuda=on_cuda)
