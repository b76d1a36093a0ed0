"""Peers for `erasure_coding`: ISA-L for Reed-Solomon and Jerasure for CRS on the CPU, and CuPy on the GPU."""

import ctypes
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from arrays import Engine, OnCpu, Task, Threads, serve
from cards import InCupy, Tensors, cupy
from gf256 import address, c_library, isal, pointers, product_in_cupy

import numpy as np  # isort: skip

PACKET_BYTES = 256

# A thread makes one word of each of a block's 8 output packets, so it reads each input word once.
XOR = """
const long long place = i % (length / 8) / PACKET * 8 * PACKET + i % PACKET, block = i / (length / 8);
unsigned long long sums[8] = {};
for (int column = 0; column < 8 * columns; column++) {
    const auto value = blocks[(block / rows * columns + column / 8) * length + place + column % 8 * PACKET];
    const int selection = selections[block % rows * 8 * columns + column];
    for (int bit = 0; bit < 8; bit++) if (selection >> bit & 1) sums[bit] ^= value;
}
for (int bit = 0; bit < 8; bit++) out[block * length + place + bit * PACKET] = sums[bit];
"""

# Takes a part's length, and pointers to its input and output blocks.
Coder = Callable[[int, object, object], object]


def with_isal(matrix: "np.typing.NDArray[np.uint8]") -> tuple[Coder, str]:
    (library, name), (rows, columns) = isal(), matrix.shape
    tables = ctypes.create_string_buffer(32 * matrix.size)
    library.ec_init_tables(columns, rows, address(matrix), tables)
    return lambda length, blocks, out: library.ec_encode_data(length, columns, rows, tables, blocks, out), name


def with_jerasure(matrix: "np.typing.NDArray[np.uint8]") -> tuple[Coder, str]:
    library = c_library("Jerasure", "libJerasure.so.2", "Jerasure (Debian: libjerasure2)")
    library.jerasure_matrix_to_bitmatrix.restype = library.jerasure_smart_bitmatrix_to_schedule.restype = (
        ctypes.c_void_p
    )
    shape, entries = (matrix.shape[1], matrix.shape[0], 8), matrix.astype(np.intc)
    bits = ctypes.c_void_p(library.jerasure_matrix_to_bitmatrix(*shape, address(entries)))
    encode = partial(
        library.jerasure_schedule_encode,
        *shape,
        ctypes.c_void_p(library.jerasure_smart_bitmatrix_to_schedule(*shape, bits)),
    )
    return lambda length, blocks, out: encode(
        blocks, out, length, PACKET_BYTES
    ), "Jerasure 2, smart schedule, one thread"


def on_cpu(task: Task) -> Engine:
    is_crs = task.parameters["code"] == "crs"
    code, name = (with_jerasure if is_crs else with_isal)(task.inputs["matrix"])
    # Jerasure counts its XORs in a global variable, which makes several threads slower than one.
    blocks, (out,), threads = task.inputs["blocks"], task.outputs.values(), Threads(1 if is_crs else task.threads)
    stripes, _, length = blocks.shape
    # With few stripes, each is cut so that all threads have work.
    cuts = 1 if stripes >= 4 * threads.count else threads.count
    width = -(-length // (cuts * 8 * PACKET_BYTES)) * 8 * PACKET_BYTES
    parts = [
        (min(width, length - at), pointers(blocks[stripe, :, at:]), pointers(out[stripe, :, at:]))
        for stripe in range(stripes)
        for at in range(0, length, width)
    ]

    def code_all(parts: Iterable[tuple[int, object, object]]) -> None:
        for part in parts:
            code(*part)

    return OnCpu(task, name, lambda: threads.share(parts, code_all))


def on_cuda(task: Task) -> Engine:
    cp, (name,) = cupy(), task.outputs
    if task.parameters["code"] != "crs":
        product = product_in_cupy()
        return InCupy(task, "8 bytes to a thread", lambda matrix, blocks: {name: product(matrix, blocks)})

    # Input packet j of a block goes into the output packets that are the bits of its coefficient times 2^j.
    powers = [task.inputs["matrix"]]
    for _ in range(7):
        powers.append(powers[-1] << 1 ^ (powers[-1] >> 7) * 0x1D)
    selections = cp.asarray(np.stack(powers, axis=2))
    inputs = "raw uint8 selections, raw uint64 blocks, int32 rows, int32 columns, int64 length"
    kernel = cp.ElementwiseKernel(
        inputs, "raw uint64 out", XOR, "xor_packets", preamble=f"#define PACKET {PACKET_BYTES // 8}"
    )

    def xor(matrix: Any, blocks: Any) -> Tensors:
        words = blocks.view(cp.uint64)
        out = cp.empty((len(words), len(matrix), words.shape[2]), cp.uint64)
        kernel(selections, words, *matrix.shape, words.shape[2], out, size=out.size // 8)
        return {name: out.view(cp.uint8)}

    return InCupy(task, "XOR of packets", xor)


if __name__ == "__main__":
    serve("erasure_coding", cpu=on_cpu, cuda=on_cuda)
