// A batch of matrix products over GF(256), by logarithm tables, with a thread to each byte of the output.
// A `matrix_step` of 0 gives all products the same matrix.
#include "common/grid.cuh"
#include "gf256/field.cuh"

extern "C" __global__ void product(Index bytes, const Byte* matrices, size_t matrix_step, const Byte* in, Byte* out,
                                   int rows, int columns, size_t length) {
    for_each_element(bytes, [&](Index at) {
        const size_t place = at % length, row = at / length % rows, batch = at / length / rows;
        const Byte* coefficients = matrices + batch * matrix_step + row * columns;
        const Byte* blocks = in + batch * columns * length + place;
        Byte sum = 0;
        for (int column = 0; column < columns; column++) sum ^= multiply(coefficients[column], blocks[column * length]);
        out[at] = sum;
    });
}
