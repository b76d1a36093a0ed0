"""Peers for `roberts`: OpenCV on the CPU, and torch.compile on the GPU."""

from collections.abc import Iterable
from typing import Any

from arrays import Engine, OnCpu, Task, Threads, library, serve
from cards import Compiled, Tensors

import numpy as np  # isort: skip

# A strip's floats stay in the second-level cache.
STRIP_PIXELS = 1 << 16


def on_cpu(task: Task) -> Engine:
    cv2 = library("cv2", "opencv-python-headless")
    cv2.setNumThreads(1)
    grey, edges, threads = task.inputs["grey"], task.outputs["image"], Threads(task.threads)
    height, width = grey.shape
    # Threads wait for each other between calls, so theirs are longer.
    rows = max(1, STRIP_PIXELS * (1 if task.threads == 1 else 4) // width)

    def strips(tops: Iterable[int]) -> None:
        floats = np.empty((3, rows, width), np.float32)
        for top in tops:
            count = min(rows, height - top)
            a, b, length = floats[:, :count]
            padded = cv2.copyMakeBorder(
                grey[top : top + count + 1], 0, int(top + count == height), 0, 1, cv2.BORDER_REPLICATE
            )
            cv2.subtract(padded[:-1, :-1], padded[1:, 1:], dst=a, dtype=cv2.CV_32F)
            cv2.subtract(padded[:-1, 1:], padded[1:, :-1], dst=b, dtype=cv2.CV_32F)
            cv2.convertScaleAbs(cv2.magnitude(a, b, magnitude=length), dst=edges[top : top + count])

    tops = list(range(0, height, rows))
    return OnCpu(task, f"OpenCV {cv2.__version__}, strips of {rows} rows", lambda: threads.share(tops, strips))


def on_cuda(task: Task) -> Engine:
    pad = library("torch", "torch").nn.functional.pad

    def roberts(grey: Any) -> Tensors:
        padded = pad(grey.float()[None], (0, 1, 0, 1), mode="replicate")[0]
        a, b = padded[:-1, :-1] - padded[1:, 1:], padded[:-1, 1:] - padded[1:, :-1]
        return {"image": ((a * a + b * b).sqrt() + 0.5).clamp(max=255).byte()}

    return Compiled(task, roberts)


if __name__ == "__main__":
    serve("roberts", cpu=on_cpu, cuda=on_cuda)
