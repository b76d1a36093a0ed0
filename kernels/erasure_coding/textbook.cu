// Cauchy Reed-Solomon coding by a matrix of bits, with a thread to each word of the output.
// A block is a series of groups of 8 packets. Each output packet is the XOR of the input packets that its row selects.
//
// Constants: PACKET_BYTES.
#include "common/grid.cuh"
#include "constants.h"

constexpr int PACKET = PACKET_BYTES / 4;

// `rows` and `columns` count blocks, and `length` is a block's words.
extern "C" __global__ void xor_packets(Index words, const unsigned char* bits, const unsigned* in, unsigned* out,
                                       int rows, int columns, Index length) {
    for_each_element(words, [&](Index at) {
        const Index place = at % length, stripe = at / length / rows;
        const int packet = place / PACKET % 8, row = at / length % rows * 8 + packet;
        const unsigned* from = in + stripe * columns * length + place - packet * PACKET;
        unsigned sum = 0;
        for (int column = 0; column < 8 * columns; column++) {
            if (bits[row * 8 * columns + column]) sum ^= from[column / 8 * length + column % 8 * PACKET];
        }
        out[at] = sum;
    });
}
