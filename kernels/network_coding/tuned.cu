// Gauss-Jordan elimination over GF(256). A block inverts one matrix in place, 16 bytes to a thread at a time.
//
// Each step tabulates the pivot row times every low and high nibble, so a row's update is two lookups and no product.
// No rows are swapped: the inverse comes out with its rows and columns permuted, and is put in order as it is stored.
//
// Constants: N; THREADS; IN_SHARED, if the matrix fits in shared memory. If not, `work` holds it.
#include "constants.h"
#include "gf256/field.cuh"

constexpr int VECTORS = (N + 15) / 16, WORDS = 4 * VECTORS, PITCH = 16 * VECTORS;

__device__ __forceinline__ unsigned times(unsigned word, unsigned factor) {
    unsigned product = 0;
#pragma unroll
    for (int bit = 0; bit < 8; bit++, word = doubled(word)) product ^= factor >> bit & 1 ? word : 0;
    return product;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    invert(const Byte* __restrict__ matrices, uint4* work, Byte* __restrict__ inverses) {
    extern __shared__ uint4 shared_rows[];
    __shared__ uint4 multiples[32][VECTORS];
    __shared__ Byte factors[N], reciprocals[256];
    // The row that was each column's pivot, and the reverse. N stands for none yet.
    __shared__ int row_of[N], column_of[N];
    uint4* rows = IN_SHARED ? shared_rows : work + size_t(blockIdx.x) * N * VECTORS;
    Byte* bytes = reinterpret_cast<Byte*>(rows);

    for (int i = threadIdx.x; i < N * PITCH; i += THREADS) {
        bytes[i] = i % PITCH < N ? matrices[(size_t(blockIdx.x) * N + i / PITCH) * N + i % PITCH] : 0;
    }
    for (int i = threadIdx.x; i < N; i += THREADS) row_of[i] = column_of[i] = N;
    for (int i = threadIdx.x; i < 256; i += THREADS) reciprocals[i] = reciprocal(i);
    __syncthreads();

    for (int step = 0; step < N; step++) {
        // The column is cleared, and becomes one of the inverse's: it starts as the identity's column for the pivot
        // row.
        for (int first = 0; first < N; first += THREADS) {
            const int row = first + threadIdx.x;
            if (row < N) factors[row] = bytes[row * PITCH + step], bytes[row * PITCH + step] = 0;
            const unsigned usable = __ballot_sync(0xffffffff, row < N && factors[row] && column_of[row] == N);
            if (usable && threadIdx.x % 32 == 0) atomicMin(&row_of[step], row + __ffs(usable) - 1);
        }
        __syncthreads();
        const int pivot = min(row_of[step], N - 1);
        const unsigned scale = reciprocals[factors[pivot]];
        for (int i = threadIdx.x; i < 32 * WORDS; i += THREADS) {
            const int entry = i / WORDS, word = i % WORDS;
            const unsigned one = word == step / 4 ? 1 << step % 4 * 8 : 0;
            const unsigned scaled = times(reinterpret_cast<unsigned*>(rows)[pivot * WORDS + word] | one, scale);
            reinterpret_cast<unsigned*>(multiples)[i] = times(scaled, entry < 16 ? entry : entry % 16 * 16);
        }
        if (threadIdx.x == 0) column_of[pivot] = step;
        __syncthreads();
        for (int i = threadIdx.x; i < N * VECTORS; i += THREADS) {
            const int row = i / VECTORS, vector = i % VECTORS, factor = row == pivot ? 1 : factors[row];
            const uint4 own = row == pivot ? uint4{} : rows[i];
            const uint4 low = multiples[factor % 16][vector], high = multiples[16 + factor / 16][vector];
            rows[i] = {own.x ^ low.x ^ high.x, own.y ^ low.y ^ high.y, own.z ^ low.z ^ high.z, own.w ^ low.w ^ high.w};
        }
        __syncthreads();
    }
    for (int i = threadIdx.x; i < N * N; i += THREADS) {
        inverses[size_t(blockIdx.x) * N * N + i] =
            bytes[min(row_of[i / N], N - 1) * PITCH + min(column_of[i % N], N - 1)];
    }
}
