// A batch of matrix products over GF(256). A `matrix_step` of 0 gives all products the same matrix.
//
// A byte is cut into fields of 3, 3 and 2 bits. A coefficient's products with a field's 8 values fill two registers, in
// which `prmt` looks up four bytes at once. A thread takes 16 bytes of every input block, and sums them into ROWS
// output blocks. Thread blocks that share input are neighbours in the grid, and so find it in L2.
//
// With PARTS over 1, a thread block is so many warps that share their places and divide the input blocks.
//
// Constants: ROWS; COLUMNS, the input blocks; PARTS; UNROLL; ALIGNED, if a block's length is a multiple of 16.
#include "common/bytes.cuh"
#include "constants.h"
#include "gf256/field.cuh"

// The columns whose tables are in shared memory at once.
constexpr int STAGE = COLUMNS < 64 ? COLUMNS : 64;
static_assert(STAGE == COLUMNS || STAGE % PARTS == 0);

// `__byte_perm` would mask the selector again.
__device__ __forceinline__ unsigned look_up(unsigned low, unsigned high, unsigned selector) {
    unsigned bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
    return bytes;
}

// The bytes 0, a, b and a + b.
__device__ __forceinline__ unsigned sums_of(Byte a, Byte b) { return a * 0x01000100u ^ b * 0x01010000u; }

// Gives every warp the total of all warps' sums.
__device__ __forceinline__ void add_parts(unsigned (&sums)[ROWS][4]) {
    __shared__ unsigned totals[4 * ROWS][32];
    for (int i = threadIdx.y; i < 4 * ROWS; i += PARTS) totals[i][threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * ROWS; i++) atomicXor(&totals[i][threadIdx.x], sums[i / 4][i % 4]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * ROWS; i++) sums[i / 4][i % 4] = totals[i][threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(256)
    product(const Byte* __restrict__ matrices, size_t matrix_step, const Byte* __restrict__ in, Byte* __restrict__ out,
            int rows, size_t length, unsigned tiles) {
    __shared__ uint4 low_fields[STAGE][ROWS];
    __shared__ __align__(16) unsigned top_field[STAGE][ROWS];
    const unsigned groups = (rows + ROWS - 1) / ROWS, first_row = blockIdx.x % groups * ROWS;
    const size_t batch = blockIdx.x / groups / tiles;
    const size_t place = 16 * (size_t(blockIdx.x / groups % tiles) * blockDim.x + threadIdx.x);
    const Byte* matrix = matrices + batch * matrix_step + size_t(first_row) * COLUMNS;
    const int part = PARTS > 1 ? threadIdx.y : 0;
    const Byte* from = in + (batch * COLUMNS + part) * length + place;

    // Two words share their selectors, so the bytes of each pair of sums are interleaved until the end.
    unsigned sums[ROWS][4] = {};
    for (int first = 0; first < COLUMNS; first += STAGE) {
        const int stage = COLUMNS % STAGE == 0 ? STAGE : min(STAGE, COLUMNS - first);
        __syncthreads();
        for (int i = part * blockDim.x + threadIdx.x; i < stage * ROWS; i += PARTS * blockDim.x) {
            const int column = i / ROWS, row = i % ROWS;
            Byte by[8] = {first_row + row < rows ? matrix[row * COLUMNS + first + column] : Byte(0)};
#pragma unroll
            for (int bit = 1; bit < 8; bit++) by[bit] = times_two(by[bit - 1]);
            const unsigned low = sums_of(by[0], by[1]), middle = sums_of(by[3], by[4]);
            low_fields[column][row] = {low, low ^ by[2] * 0x01010101u, middle, middle ^ by[5] * 0x01010101u};
            top_field[column][row] = sums_of(by[6], by[7]);
        }
        __syncthreads();
        if (place >= length) continue;
#pragma unroll UNROLL
        for (int column = part; column < stage; column += PARTS, from += PARTS * length) {
            unsigned words[4];
            ALIGNED ? load_16(from, words) : load_16_unaligned(from, words);
#pragma unroll
            for (int pair = 0; pair < 4; pair += 2) {
                const unsigned a = words[pair], b = words[pair + 1];
                const unsigned low = (a & 0x07070707) | (b << 4 & 0x70707070);
                const unsigned middle = (a >> 3 & 0x07070707) | (b << 1 & 0x70707070);
                const unsigned top = (a >> 6 & 0x03030303) | (b >> 2 & 0x30303030);
#pragma unroll
                for (int row = 0; row < ROWS; row++) {
                    const uint4 table = low_fields[column][row];
#pragma unroll
                    for (int half = 0; half < 2; half++) {
                        sums[row][pair + half] ^= look_up(table.x, table.y, low >> 16 * half) ^
                                                  look_up(table.z, table.w, middle >> 16 * half) ^
                                                  look_up(top_field[column][row], 0, top >> 16 * half);
                    }
                }
            }
        }
    }
    if constexpr (PARTS > 1) add_parts(sums);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        if (place >= length || first_row + row >= rows) break;
        if (row % PARTS != part) continue;
        const unsigned* sum = sums[row];
        const unsigned words[] = {__byte_perm(sum[0], sum[1], 0x6420), __byte_perm(sum[0], sum[1], 0x7531),
                                  __byte_perm(sum[2], sum[3], 0x6420), __byte_perm(sum[2], sum[3], 0x7531)};
        Byte* to = out + (batch * rows + first_row + row) * length + place;
        ALIGNED ? store_16(to, words) : store_16_unaligned(to, words, length - place);
    }
}
