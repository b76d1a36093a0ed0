// Cauchy Reed-Solomon coding by a matrix of bits. A block is a series of groups of 8 packets. A thread takes 8 bytes of
// every input packet of a group, and sums them into the packets of ROWS output blocks in registers. A word of
// `selections` says which of those an input packet goes into.
//
// Constants: PACKET_BYTES; ROWS, at most 4.
#include "constants.h"

constexpr int PACKET = PACKET_BYTES / 8;

// `rows` and `columns` count blocks, and `length` is a block's `uint2`s.
extern "C" __global__ void __launch_bounds__(256)
    xor_packets(const unsigned* __restrict__ selections, const uint2* __restrict__ in, uint2* __restrict__ out,
                int rows, int columns, size_t length, unsigned tiles) {
    const unsigned passes = (rows + ROWS - 1) / ROWS, pass = blockIdx.x % passes;
    const size_t stripe = blockIdx.x / passes / tiles;
    const size_t thread = size_t(blockIdx.x / passes % tiles) * blockDim.x + threadIdx.x;
    const size_t place = thread / PACKET * 8 * PACKET + thread % PACKET;
    if (place >= length) return;
    uint2 sums[8 * ROWS] = {};
    for (int column = 0; column < columns; column++) {
        uint2 values[8];
#pragma unroll
        for (int i = 0; i < 8; i++) values[i] = in[(stripe * columns + column) * length + place + i * PACKET];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const unsigned selection = selections[(pass * columns + column) * 8 + i];
#pragma unroll
            for (int row = 0; row < 8 * ROWS; row++) {
                if (selection >> row & 1) sums[row].x ^= values[i].x, sums[row].y ^= values[i].y;
            }
        }
    }
#pragma unroll
    for (int row = 0; row < 8 * ROWS; row++) {
        const int block = pass * ROWS + row / 8;
        if (block < rows) out[(stripe * rows + block) * length + place + row % 8 * PACKET] = sums[row];
    }
}
