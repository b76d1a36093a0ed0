"""Peers for `sift`: OpenCV on the CPU; on the GPU, Kornia, and the same steps as array operations in CuPy."""

from typing import Any

from arrays import Arrays, Engine, OnCpu, Task, library, serve
from cards import InCupy, Tensors, cupy
from sift_kornia import Kornia
from sift_steps import features

import numpy as np  # isort: skip

# Distances are found for so many pairs at a time.
PAIRS = 1 << 24


def with_matches(xp: Any, task: Task, found: list[tuple[Any, Any]]) -> Tensors:
    """Matching is a matrix product, exact in float32, and several times as fast as OpenCV's `BFMatcher`."""
    outputs = dict(zip(task.outputs, (array for pair in found for array in pair), strict=False))
    if len(found) == 2:
        first, second = (descriptors.astype(xp.float32) for _, descriptors in found)
        matches = outputs["matches"] = xp.full(len(first), -1, xp.int32)
        lengths, step = (second * second).sum(axis=1), PAIRS // (len(second) + 1) + 1
        for start in range(0, len(first) if len(second) > 1 else 0, step):
            queries = first[start : start + step]
            distances = (-2 * queries) @ second.T
            distances += lengths
            own, rows, best = (
                (queries * queries).sum(axis=1).astype(float),
                xp.arange(len(queries)),
                distances.argmin(1),
            )
            least = own + distances[rows, best]
            distances[rows, best] = xp.inf
            is_clear = least < task.parameters["match_ratio"] ** 2 * (own + distances.min(axis=1))
            matches[start : start + step] = xp.where(is_clear, best, -1)
    return outputs


def on_cpu(task: Task) -> Engine:
    cv2 = library("cv2", "opencv-python-headless")
    cv2.setNumThreads(task.threads)
    library("threadpoolctl", "threadpoolctl").threadpool_limits(task.threads)
    sift = cv2.SIFT_create(0, 3, task.parameters["contrast"], task.parameters["edge_ratio"], 1.6, cv2.CV_8U, True)

    def describe(image: Any) -> tuple[Any, Any]:
        points, descriptors = sift.detectAndCompute(image, None)
        rows = np.array([(*point.pt, point.size / 2, point.angle) for point in points], np.float32)
        return rows.reshape(-1, 4), descriptors if points else np.empty((0, 128), np.uint8)

    def run() -> Arrays:
        return with_matches(np, task, [describe(image) for image in task.inputs.values()])

    return OnCpu(task, f"OpenCV {cv2.__version__}, matching in NumPy", run)


def on_cuda(task: Task) -> Engine:
    cp, ndimage = cupy(), library("cupyx.scipy.ndimage", "cupy-cuda13x")

    def run(**images: Any) -> Tensors:
        return with_matches(cp, task, [features(cp, ndimage, task.parameters, image) for image in images.values()])

    return InCupy(task, "filters and array operations", run)


def in_kornia(task: Task) -> Engine:
    cp, sift = cupy(), Kornia(task, "cuda")

    def run(**images: Any) -> Tensors:
        found = sift.features([sift.torch.as_tensor(image, device="cuda") for image in images.values()])
        return with_matches(cp, task, [(cp.asarray(points), cp.asarray(rows)) for points, rows in found])

    return InCupy(task, f"matching after {sift.name}", run)


if __name__ == "__main__":
    serve("sift", cpu=on_cpu, cuda=on_cuda, kornia=in_kornia)
