"""Peers for `faces`: BLAS and LAPACK through NumPy and SciPy on the CPU, and cuBLAS and cuSOLVER through CuPy."""

from collections.abc import Callable
from typing import Any

from arrays import Engine, OnCpu, Task, library, limit_blas, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip


def recognise(xp: Any, largest: Callable[[Any], Any], train: Any, test: Any, people: Any) -> Tensors:
    """`largest` gives the eigenvalues that are kept and their vectors, from the smallest."""
    mean = train.mean(axis=0, dtype=xp.float32)
    train, test = train - mean, test - mean
    values, vectors = largest(train @ train.T)
    is_kept = values > 1e-6 * xp.maximum(values[-1], 1)
    eigenfaces = (vectors * (is_kept / xp.sqrt(xp.maximum(values, 1e-6)))).T @ train
    known, unknown = train @ eigenfaces.T, test @ eigenfaces.T
    nearest = ((known * known).sum(axis=1) - 2 * unknown @ known.T).argmin(axis=1)
    return {"labels": people[nearest], "eigenvalues": values[::-1] / (len(train) - 1)}


def on_cpu(task: Task) -> Engine:
    linalg, count = library("scipy.linalg", "scipy"), len(task.outputs["eigenvalues"])
    limit_blas(task.threads)

    def largest(gram: Any) -> Any:
        return linalg.eigh(gram, subset_by_index=[len(gram) - count, len(gram) - 1], check_finite=False)

    return OnCpu(task, f"NumPy {np.__version__}, SciPy", lambda: recognise(np, largest, **task.inputs))


def on_cuda(task: Task) -> Engine:
    cp, count = cupy(), len(task.outputs["eigenvalues"])

    def largest(gram: Any) -> Any:
        return (part[..., -count:] for part in cp.linalg.eigh(gram))

    return InCupy(task, "cuBLAS and cuSOLVER", lambda **inputs: recognise(cp, largest, **inputs))


if __name__ == "__main__":
    serve("faces", cpu=on_cpu, cuda=on_cuda)
