"""Peers for `correlation`: SciPy and NumPy on the CPU, and CuPy with cuFFT on the GPU."""

from functools import partial
from typing import Any

from arrays import Engine, OnCpu, Task, library, limit_blas, serve
from cards import InCupy, cupy

import numpy as np  # isort: skip


def by_fft(xp: Any, forward: Any, inverse: Any, x: Any, y: Any) -> Any:
    """Overlap-save, with all blocks in one call. That beats the libraries' own functions on a short signal."""
    if len(x) < len(y):
        return by_fft(xp, forward, inverse, y, x)[::-1]
    lags = len(x) + len(y) - 1
    block = 1 << (min(8 * len(y), lags) - 1).bit_length()
    factors = forward(y[::-1], block)
    if block >= lags:
        return inverse(forward(x, block) * factors, block)[:lags]
    hop = block + 1 - len(y)
    blocks = -(-lags // hop)
    padded = xp.zeros(blocks * hop + len(y) - 1, xp.float32)
    padded[len(y) - 1 : lags] = x
    spectra = forward(xp.lib.stride_tricks.as_strided(padded, (blocks, block), (4 * hop, 4)), block)
    spectra *= factors
    return inverse(spectra, block)[:, len(y) - 1 :].ravel()[:lags]


def on_cpu(task: Task) -> Engine:
    fft, x, y = library("scipy.fft", "scipy"), task.inputs["x"], task.inputs["y"]
    limit_blas(task.threads)
    if task.parameters["method"] == "direct":
        return OnCpu(task, f"NumPy {np.__version__}, correlate", lambda: {"values": np.correlate(x, y, "full")})
    forward, inverse = (partial(transform, workers=task.threads) for transform in (fft.rfft, fft.irfft))
    return OnCpu(task, "SciPy's FFT", lambda: {"values": by_fft(np, forward, inverse, x, y)})


def on_cuda(task: Task) -> Engine:
    cp = cupy()
    if task.parameters["method"] == "direct":
        correlate = library("cupyx.scipy.signal", "cupy-cuda13x").correlate
        return InCupy(
            task, "correlate", lambda x, y: {"values": cp.ascontiguousarray(correlate(x, y, method="direct"))}
        )
    return InCupy(
        task, "cuFFT", lambda x, y: {"values": cp.ascontiguousarray(by_fft(cp, cp.fft.rfft, cp.fft.irfft, x, y))}
    )


if __name__ == "__main__":
    serve("correlation", cpu=on_cpu, cuda=on_cuda)
