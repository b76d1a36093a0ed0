// A match is a cost above a candidate's rank, so the least wins. (0, 0) ranks first, then the rest in raster order.
// A candidate's row and column count from the top left of the range.
#pragma once

#include "constants.h"

constexpr int BLOCK = 16, SIDE = 2 * RANGE + 1;
constexpr unsigned NONE = 0xffffffff;

__device__ __forceinline__ unsigned match(unsigned cost, int row, int column) {
    return cost << 16 | (row == RANGE && column == RANGE ? 0 : row * SIDE + column + 1);
}

// The column and the row.
__device__ __forceinline__ int2 candidate_of(unsigned found) {
    const int raster = int(found & 0xffff) - 1;
    return raster < 0 ? int2{RANGE, RANGE} : int2{raster % SIDE, raster / SIDE};
}

// Whether a block at `start`, moved to that row or column, stays within `length`.
__device__ __forceinline__ bool is_inside(int start, int place, int length) {
    return unsigned(start + place - RANGE) <= unsigned(length - BLOCK);
}

__device__ __forceinline__ void write_match(unsigned found, size_t block, char2* vectors, unsigned short* sad) {
    const int2 candidate = candidate_of(found);
    vectors[block] = make_char2(candidate.x - RANGE, candidate.y - RANGE);
    sad[block] = found >> 16;
}
