"""Peers for `network_coding`: ISA-L on the CPU, and CuPy on the GPU."""

import ctypes
from collections.abc import Iterable
from typing import Any

from arrays import Engine, OnCpu, Task, Threads, serve
from cards import InCupy, Tensors, cupy
from gf256 import address, isal, pointers, product_in_cupy

import numpy as np  # isort: skip

# One step of Gauss-Jordan elimination on every [matrix | identity] at once.
STEP = """
const int column = i % (2 * n), row = i / (2 * n) % n;
const unsigned char* matrix = &rows[i - row * 2 * n - column];
int pivot = step;
while (pivot < n - 1 && matrix[pivot * 2 * n + step] == 0) pivot++;
const int scaled = products[256 * reciprocals[matrix[pivot * 2 * n + step]] + matrix[pivot * 2 * n + column]];
const unsigned char* own = matrix + (row == pivot ? step : row) * 2 * n;
out = row == step ? scaled : own[column] ^ products[256 * own[step] + scaled];
"""


def on_cpu(task: Task) -> Engine:
    (library, name), threads = isal(), Threads(task.threads)
    matrices, blocks, inverses = task.inputs["coefficients"], task.inputs["blocks"], task.outputs.get("inverse")
    out = task.outputs["coded" if inverses is None else "decoded"]
    _, n, length = blocks.shape
    generations = [
        (address(matrix), None if inverses is None else address(inverses[at]), pointers(blocks[at]), pointers(out[at]))
        for at, matrix in enumerate(matrices)
    ]

    def code(generations: Iterable[tuple[ctypes.c_void_p, ctypes.c_void_p | None, object, object]]) -> None:
        tables, scratch = ctypes.create_string_buffer(32 * n * n), ctypes.create_string_buffer(n * n)
        for matrix, inverse, sources, targets in generations:
            if inverse is not None:
                # The inversion destroys its input.
                ctypes.memmove(scratch, matrix, n * n)
                library.gf_invert_matrix(scratch, inverse, n)
            library.ec_init_tables(n, n, matrix if inverse is None else inverse, tables)
            library.ec_encode_data(length, n, n, tables, sources, targets)

    return OnCpu(task, name, lambda: threads.share(generations, code))


def multiplication_table() -> "np.typing.NDArray[np.uint8]":
    values = np.arange(256, dtype=np.uint8)
    table, multiples = np.zeros((256, 256), np.uint8), values
    for bit in range(8):
        table ^= np.outer(values >> bit & 1, multiples)
        multiples = multiples << 1 ^ (multiples >> 7) * np.uint8(0x1D)
    return table


def on_cuda(task: Task) -> Engine:
    cp, product = cupy(), product_in_cupy()
    if "inverse" not in task.outputs:
        return InCupy(
            task, "8 bytes to a thread", lambda coefficients, blocks: {"coded": product(coefficients, blocks)}
        )
    products = cp.asarray(multiplication_table())
    reciprocals = (products == 1).argmax(axis=1).astype(cp.uint8)
    inputs = "raw uint8 rows, raw uint8 products, raw uint8 reciprocals, int32 n, int32 step"
    eliminate = cp.ElementwiseKernel(inputs, "uint8 out", STEP, "eliminate")

    def decode(coefficients: Any, blocks: Any) -> Tensors:
        n = blocks.shape[1]
        rows = cp.concatenate([coefficients, cp.broadcast_to(cp.eye(n, dtype=cp.uint8), coefficients.shape)], axis=2)
        spare = cp.empty_like(rows)
        for step in range(n):
            rows, spare = eliminate(rows, products, reciprocals, n, step, spare), rows
        inverse = cp.ascontiguousarray(rows[:, :, n:])
        return {"decoded": product(inverse, blocks), "inverse": inverse}

    return InCupy(task, "batched elimination, 8 bytes to a thread", decode)


if __name__ == "__main__":
    serve("network_coding", cpu=on_cpu, cuda=on_cuda)
