"""Peers for `sar_imaging`: a library's transforms with one compiled pass between each two, in SciPy or CuPy."""

from functools import partial
from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, cupy

import numpy as np  # isort: skip

ROTATE = """
const double turns = a + x * (b + x * c);
float sine, cosine;
sincospif(2 * float(turns - rint(turns)), &sine, &cosine);
value *= complex<float>(cosine, sine);
"""


def focus(xp: Any, forward: Any, inverse: Any, rotate: Any, frames: int, **inputs: Any) -> Any:
    """`rotate` changes a matrix by each row's quadratic in its columns' numbers."""
    echo, (deramp, residual) = inputs["echo"].view("complex64")[..., 0], inputs["azimuth_factors"].view("complex64")
    (pulses, samples), phases = echo.shape, inputs["range_phases"]
    length = max(1 << (samples - 1).bit_length(), 16)
    columns = xp.arange(length, dtype="float64")
    for _ in range(frames):
        image = forward(echo * deramp[:pulses], len(deramp), axis=0)
        image *= residual
        image = forward(image, axis=0)
        rotate(phases[:, 0], columns[:samples], image)
        image = forward(image, length, axis=1)
        rotate(phases[:, 1], (columns + length // 2) % length - length // 2, image)
        image = inverse(image, axis=1)[:, :samples]
        rotate(phases[:, 2], columns[:samples], image)
        image = inverse(image, axis=0)
    return {"image": xp.ascontiguousarray(image).view("float32").reshape(-1, samples, 2)}


def transforms(fft: Any, **options: Any) -> tuple[Any, Any]:
    return partial(fft.fft, overwrite_x=True, **options), partial(fft.ifft, norm="forward", overwrite_x=True, **options)


def on_cpu(task: Task) -> Engine:
    prange = library("numba", "numba").prange

    def rotate(terms: Any, columns: Any, image: Any) -> None:
        for row in prange(len(image)):
            for at, x in enumerate(columns):
                turns = terms[row, 0] + x * (terms[row, 1] + x * terms[row, 2])
                angle = np.float32(2 * np.pi * (turns - np.rint(turns)))
                image[row, at] *= complex(np.cos(angle), np.sin(angle))

    (compiled, name), both = jit(rotate, task.threads), transforms(library("scipy.fft", "scipy"), workers=task.threads)
    return OnCpu(
        task, f"SciPy's FFT, {name}", lambda: focus(np, *both, compiled, task.parameters["frames"], **task.inputs)
    )


def on_cuda(task: Task) -> Engine:
    cp = cupy()
    kernel = cp.ElementwiseKernel("float64 a, float64 b, float64 c, float64 x", "complex64 value", ROTATE, "rotate")
    both = transforms(library("cupyx.scipy.fft", "cupy-cuda13x"))

    def rotate(terms: Any, columns: Any, image: Any) -> None:
        kernel(terms[:, :1], terms[:, 1:2], terms[:, 2:], columns, image)

    return InCupy(task, "cuFFT", partial(focus, cp, *both, rotate, task.parameters["frames"]))


if __name__ == "__main__":
    serve("sar_imaging", cpu=on_cpu, cuda=on_cuda)
