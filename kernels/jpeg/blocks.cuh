// What both engines share: the order of the blocks, and libjpeg's integer arithmetic.
//
// Constants: CHANNELS; SCALE, the luma blocks along a side of an MCU; ZIGZAG_ORDER.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

constexpr int LUMAS = SCALE * SCALE, SLOTS = LUMAS + CHANNELS - 1;
constexpr int END_OF_BLOCK = 0, SIXTEEN_ZEROS = 0xf0;

struct Place {
    int at;
};
__device__ constexpr Place ZIGZAG[] = ZIGZAG_ORDER;

// A code stands above 8 bits of its length.
struct Tables {
    int quantisers[64];
    unsigned dc[256], ac[256];
};

// Y, Cb or Cr, less 128.
struct Weights {
    int red, green, blue, rounding;

    __device__ __forceinline__ int operator()(int r, int g, int b) const {
        return (red * r + green * g + blue * b + rounding) >> 16;
    }
};
__device__ const Weights WEIGHTS[] = {
    {19595, 38470, 7471, 32768 - (128 << 16)}, {-11059, -21709, 32768, 32767}, {32768, -27439, -5329, 32767}};

// One of an MCU's slots. Its corner counts the pixels of its own component.
struct Block {
    int component, left, top;

    __device__ __forceinline__ Block(int row, int column, int slot) : component(max(slot + 1 - LUMAS, 0)) {
        left = 8 * (component ? column : column * SCALE + slot % SCALE);
        top = 8 * (component ? row : row * SCALE + slot / SCALE);
    }
};

struct Picture {
    const unsigned char* pixels;
    const Tables* tables;
    int width, height;

    __device__ __forceinline__ int columns() const { return ceil_div(width, 8 * SCALE); }

    // A block that only fills up its MCU repeats the DC before it.
    __device__ __forceinline__ bool has(Block block) const { return block.left < width && block.top < height; }

    // The last column and row repeat.
    __device__ __forceinline__ int at(Weights weights, int x, int y) const {
        const unsigned char* pixel = pixels + (Index(min(y, height - 1)) * width + min(x, width - 1)) * CHANNELS;
        return CHANNELS == 1 ? pixel[0] - 128 : weights(pixel[0], pixel[1], pixel[2]);
    }
};

// One pass of Loeffler's factorisation. That along rows keeps two bits of fraction.
template <int STEP>
__device__ __forceinline__ void dct_pass(int* x) {
    const int a0 = x[0] + x[7 * STEP], a1 = x[STEP] + x[6 * STEP], a2 = x[2 * STEP] + x[5 * STEP],
              a3 = x[3 * STEP] + x[4 * STEP];
    const int t7 = x[0] - x[7 * STEP], t6 = x[STEP] - x[6 * STEP], t5 = x[2 * STEP] - x[5 * STEP],
              t4 = x[3 * STEP] - x[4 * STEP];
    const int e0 = a0 + a3, e1 = a1 + a2, e2 = a1 - a2, e3 = a0 - a3, shift = STEP == 1 ? 11 : 15,
              half = 1 << shift - 1;
    const int z = (e2 + e3) * 4433 + half, z5 = (t4 + t5 + t6 + t7) * 9633 + half;
    const int z1 = (t4 + t7) * -7373, z2 = (t5 + t6) * -20995, z3 = z5 - (t4 + t6) * 16069, z4 = z5 - (t5 + t7) * 3196;
    x[0] = STEP == 1 ? 4 * (e0 + e1) : (e0 + e1 + 2) >> 2, x[4 * STEP] = STEP == 1 ? 4 * (e0 - e1) : (e0 - e1 + 2) >> 2;
    x[2 * STEP] = (z + e3 * 6270) >> shift, x[6 * STEP] = (z - e2 * 15137) >> shift;
    x[STEP] = (t7 * 12299 + z1 + z4) >> shift, x[3 * STEP] = (t6 * 25172 + z2 + z3) >> shift;
    x[5 * STEP] = (t5 * 16819 + z2 + z4) >> shift, x[7 * STEP] = (t4 * 2446 + z1 + z3) >> shift;
}

// The result is 8 times too large.
__device__ __forceinline__ void dct(int* block) {
#pragma unroll
    for (int row = 0; row < 8; row++) dct_pass<1>(block + 8 * row);
#pragma unroll
    for (int column = 0; column < 8; column++) dct_pass<8>(block + column);
}

// Calls put(bits, count) with the code for `symbol` plus the value's size, followed by the value.
template <class Put>
__device__ __forceinline__ void put_value(const unsigned* codes, int symbol, int value, Put put) {
    const int size = 32 - __clz(abs(value));
    const unsigned code = codes[symbol + size];
    put(code >> 8 << size | ((value + (value >> 31)) & ((1 << size) - 1)), (code & 0xff) + size);
}
