// Pooling within one channel, an element at a time.
#pragma once

#include "nn/stage.cuh"

// How many of a window's rows or columns lie inside the input.
__device__ __forceinline__ int extent(const Stage& s, int place, int places, int side) {
    const bool overhangs = (places - 1) * s.stride + s.kernel > side;
    return overhangs ? min(s.kernel, side - place * s.stride) : s.kernel;
}

// The pooled value at (y, x), reading input(row, column). `choice` is the tap that a max pool took.
template <class Input>
__device__ __forceinline__ float pool_at(const Stage& s, int y, int x, Input input, int& choice) {
    const int rows = extent(s, y, s.out.height, s.in.height), columns = extent(s, x, s.out.width, s.in.width);
    float pooled = 0;
    choice = 0;
    for (int r = 0; r < s.kernel; r++) {
        for (int c = 0; c < s.kernel; c++) {
            if (r >= rows || c >= columns) continue;
            const float value = input(y * s.stride + r, x * s.stride + c);
            if (s.op == AVG_POOL) {
                pooled += value;
            } else if (r + c == 0 || value > pooled) {
                pooled = value;
                choice = r * s.kernel + c;
            }
        }
    }
    return s.op == AVG_POOL ? pooled * __frcp_rn(rows * columns) : pooled;
}

// The gradient at input (y, x), gathered from the windows that cover it, so that no two threads
// add to one place. delta(row, column) and choice(row, column) are read at the output.
template <class Delta, class Choice>
__device__ __forceinline__ float unpool_at(const Stage& s, unsigned y, unsigned x, Delta delta, Choice choice) {
    const int reach = ceil_div(s.kernel, s.stride);
    float gradient = 0;
    for (int up = 0; up < reach; up++) {
        for (int left = 0; left < reach; left++) {
            const int row = y / s.stride - up, r = y % s.stride + up * s.stride;
            const int column = x / s.stride - left, c = x % s.stride + left * s.stride;
            if (r >= s.kernel || c >= s.kernel) continue;
            if (unsigned(row) >= s.out.height || unsigned(column) >= s.out.width) continue;
            if (s.op == AVG_POOL) {
                const int count =
                    extent(s, row, s.out.height, s.in.height) * extent(s, column, s.out.width, s.in.width);
                gradient += delta(row, column) * __frcp_rn(count);
            } else if (choice(row, column) == r * s.kernel + c) {
                gradient += delta(row, column);
            }
        }
    }
    return gradient;
}
