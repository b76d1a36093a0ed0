// Gauss-Jordan elimination over GF(256), by logarithm tables. A block inverts one matrix, with a thread to each column
// of [matrix | identity].
#include "gf256/field.cuh"

// `work` has n * 2n bytes for each block, and shared memory n.
extern "C" __global__ void invert(const Byte* matrices, int n, Byte* work, Byte* inverses) {
    extern __shared__ Byte factors[];
    const int width = 2 * n;
    const Byte* matrix = matrices + size_t(blockIdx.x) * n * n;
    Byte* rows = work + size_t(blockIdx.x) * n * width;
    for (int i = threadIdx.x; i < n * width; i += blockDim.x) {
        const int row = i / width, column = i % width;
        rows[i] = column < n ? matrix[row * n + column] : column - n == row;
    }
    for (int step = 0; step < n; step++) {
        __syncthreads();
        for (int row = threadIdx.x; row < n; row += blockDim.x) factors[row] = rows[row * width + step];
        __syncthreads();
        int pivot = step;
        while (pivot < n - 1 && factors[pivot] == 0) pivot++;
        for (int column = threadIdx.x; column < width; column += blockDim.x) {
            const Byte scaled = multiply(rows[pivot * width + column], reciprocal(factors[pivot]));
            rows[pivot * width + column] = rows[step * width + column];
            rows[step * width + column] = scaled;
            // The row that was swapped down has a factor of 0.
            for (int row = 0; row < n; row++) {
                if (row != step && row != pivot) rows[row * width + column] ^= multiply(factors[row], scaled);
            }
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < n * n; i += blockDim.x) {
        inverses[size_t(blockIdx.x) * n * n + i] = rows[i / n * width + n + i % n];
    }
}
