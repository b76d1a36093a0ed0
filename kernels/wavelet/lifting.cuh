// One lifting step: `lifted` is `base`, plus or minus a filtered mean of two rows of `source` along a slanted line.
//
// Constants: TAPS, 8 for each quarter of a pixel. The fourth is at the pixel itself.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

constexpr int BLOCK_ROWS = 8, BLOCK_COLUMNS = 16, DIRECTIONS = 9;

// 0, -1, 1, -2 and so on, which is the order that wins ties.
__device__ constexpr int direction_at(int rank) { return rank % 2 ? -(rank + 1) / 2 : rank / 2; }

// Bytes or 16-bit values, with any strides.
struct View {
    char* first;
    Index down, across, value_bytes;

    __device__ __forceinline__ int get(int row, int x) const {
        const Index at = row * down + x * across;
        return value_bytes == 1 ? reinterpret_cast<unsigned char*>(first)[at] : reinterpret_cast<short*>(first)[at];
    }
    __device__ __forceinline__ void set(int row, int x, int value) const {
        const Index at = row * down + x * across;
        if (value_bytes == 1) first[at] = value;
        if (value_bytes == 2) reinterpret_cast<short*>(first)[at] = value;
    }
};

struct Lifting {
    View source, base, lifted;
    signed char* directions;
    int rows, columns, above, rounding, shift, sign;

    __device__ __forceinline__ int clamped(int row, int x) const {
        return source.get(min(max(row, 0), rows - 1), min(max(x, 0), columns - 1));
    }
    __device__ __forceinline__ signed char& direction(int row, int x) const {
        return directions[Index(row / BLOCK_ROWS) * ceil_div(columns, BLOCK_COLUMNS) + x / BLOCK_COLUMNS];
    }
    __device__ __forceinline__ int apply(int value, int sum) const {
        return value + sign * ((sum + rounding) >> shift);
    }
};

extern "C" __global__ void copy(Index count, const uint4* from, uint4* to) {
    for_each_element(count, [&](Index at) { to[at] = from[at]; });
}
