"""What the peers of `erasure_coding` and `network_coding` share: ISA-L, and products over GF(256) in CuPy."""

import ctypes
import ctypes.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cards import cupy

from peer_protocol import UnavailableError

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A word of bytes at a time: the blocks are summed by each bit of their coefficients, and Horner's rule joins the sums.
PRODUCT = """
const long long place = i % length, row = i / length % rows, batch = i / length / rows;
const unsigned char* coefficients = &matrices[batch * step + row * columns];
const T* from = &blocks[batch * columns * length + place];
T sums[8] = {};
for (int column = 0; column < columns; column++) {
    const T value = from[column * length];
    const int coefficient = coefficients[column];
    for (int bit = 0; bit < 8; bit++) if (coefficient >> bit & 1) sums[bit] ^= value;
}
const T ones = T(0x0101010101010101ull);
T sum = 0;
for (int bit = 7; bit >= 0; bit--) sum = (sum & ones * 0x7f) << 1 ^ (sum >> 7 & ones) * 0x1d ^ sums[bit];
out = sum;
"""


def c_library(name: str, file: str, package: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(ctypes.util.find_library(name) or file)
    except OSError as missing:
        raise UnavailableError(f"{file} cannot be loaded ({missing}); install {package}") from missing


def isal() -> tuple[ctypes.CDLL, str]:
    """The library and its name. Releases before 2.31 tell no version, and use no GFNI."""
    library = c_library("isal", "libisal.so.2", "ISA-L (Debian: libisal2; conda-forge: isa-l)")
    if not hasattr(library, "isal_get_version_str"):
        return library, "ISA-L"
    library.isal_get_version_str.restype = ctypes.c_char_p
    return library, f"ISA-L {library.isal_get_version_str().decode()}"


def address(array: "NDArray[Any]") -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def pointers(blocks: "NDArray[Any]") -> "ctypes.Array[ctypes.c_void_p]":
    """To each row."""
    return (ctypes.c_void_p * len(blocks))(
        *(blocks.ctypes.data + row * blocks.strides[0] for row in range(len(blocks)))
    )


def product_in_cupy() -> Callable[[Any, Any], Any]:
    """Multiplies each of a batch of blocks by its own matrix, or all by one."""
    cp = cupy()
    inputs = "raw uint8 matrices, raw T blocks, int64 step, int32 rows, int32 columns, int64 length"
    kernel = cp.ElementwiseKernel(inputs, "T out", PRODUCT, "product")

    def product(matrices: Any, blocks: Any) -> Any:
        words = blocks.view(cp.uint64) if blocks.shape[2] % 8 == 0 else blocks
        (batch, columns, length), rows = words.shape, matrices.shape[-2]
        step = rows * columns if matrices.ndim == 3 else 0
        out = cp.empty((batch, rows, length), words.dtype)
        return kernel(matrices, words, step, rows, columns, length, out).view(cp.uint8)

    return product
