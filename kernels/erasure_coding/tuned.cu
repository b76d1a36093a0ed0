// Cauchy Reed-Solomon coding by a matrix of bits. A block is a series of groups of 8 packets. A thread takes 8 bytes of
// every input packet of a group, and sums them into the packets of ROWS output blocks in registers. A word of
// `selections` says which of those an input packet goes into.
//
// Testing those bits takes longer than reading the data. So a small matrix is compiled in, and only its XORs remain.
//
// Constants: PACKET_BYTES; THREADS; ROWS, at most 4; FIXED_COLUMNS and FIXED_SELECTIONS, or 0 for a large matrix.
#include "constants.h"

constexpr int PACKET = PACKET_BYTES / 8;

struct Selection {
    unsigned bits;
};
__device__ constexpr Selection FIXED[] = FIXED_SELECTIONS;
constexpr int FIXED_PASSES = FIXED_COLUMNS ? sizeof(FIXED) / sizeof(Selection) / (8 * FIXED_COLUMNS) : 0;

__device__ __forceinline__ void add_block(const uint2* block, const Selection* selections, uint2* sums) {
    uint2 values[8];
#pragma unroll
    for (int i = 0; i < 8; i++) values[i] = block[i * PACKET];
#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int row = 0; row < 8 * ROWS; row++) {
            if (selections[i].bits >> row & 1) sums[row].x ^= values[i].x, sums[row].y ^= values[i].y;
        }
    }
}

// `rows` and `columns` count blocks, and `length` is a block's `uint2`s.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    xor_packets(const Selection* __restrict__ selections, const uint2* __restrict__ in, uint2* __restrict__ out,
                int rows, int columns, size_t length, unsigned tiles) {
    const unsigned passes = (rows + ROWS - 1) / ROWS, pass = blockIdx.x % passes;
    const size_t stripe = blockIdx.x / passes / tiles;
    const size_t thread = size_t(blockIdx.x / passes % tiles) * blockDim.x + threadIdx.x;
    const size_t place = thread / PACKET * 8 * PACKET + thread % PACKET;
    if (place >= length) return;
    const uint2* from = in + stripe * columns * length + place;
    uint2 sums[8 * ROWS] = {};
#pragma unroll
    for (int fixed = 0; fixed < FIXED_PASSES; fixed++) {
        if (fixed != pass) continue;
#pragma unroll
        for (int column = 0; column < FIXED_COLUMNS; column++) {
            add_block(from + column * length, FIXED + (fixed * FIXED_COLUMNS + column) * 8, sums);
        }
    }
    for (int column = 0; !FIXED_COLUMNS && column < columns; column++) {
        add_block(from + column * length, selections + (pass * columns + column) * 8, sums);
    }
#pragma unroll
    for (int row = 0; row < 8 * ROWS; row++) {
        const int block = pass * ROWS + row / 8;
        if (block < rows) out[(stripe * rows + block) * length + place + row % 8 * PACKET] = sums[row];
    }
}
