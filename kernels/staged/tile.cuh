// What the passes of a convolution on tensor cores (sm_80) share. Its stride is 1.
//
// Part of an image is staged in shared memory with its padding. There, the pixel under a tap at an
// output place lies at the sum of two offsets, so it serves as a matrix with no unrolled copy.
// A block makes a ROWS × COLUMNS tile: PLACES warps lie down it, and PARTS share out the depth.
// src/nn/cuda/layered/staging.rs chooses the constants, and counts the shared memory.
#pragma once

#include "common/copy.cuh"
#include "common/overlap.cuh"
#include "common/single_stage.cuh"
#include "common/tensor.cuh"

constexpr int THREADS = WARP * PLACES * PARTS;
constexpr int ROWS = 16 * DOWN * PLACES, COLUMNS = 8 * ACROSS, DEPTH = 8 * STEPS * PARTS * ROUNDS;
constexpr int K = S.kernel, TAPS = K * K, FAN_IN = S.fan_in(), PLANE = S.out.plane();
constexpr int PITCH = S.out.width + K - 1, CHANNEL_PITCH = LINES * PITCH;

using Tiles = WarpTiles<DOWN, ACROSS, TF32>;

extern __shared__ __align__(16) float shared[];

// Starts copying CHANNELS channels from `first`, as the output's rows from `top` need them.
// The channel after the last is all ones, so that the bias is one more tap.
__device__ __forceinline__ void stage_image(float* to, const float* image, int first, int top) {
    for_each_in_block<CHANNELS * CHANNEL_PITCH, THREADS>([&](unsigned i) {
        const unsigned channel = first + i / CHANNEL_PITCH;
        const unsigned y = top + i % CHANNEL_PITCH / PITCH - S.padding, x = i % PITCH - S.padding;
        const bool inside = y < S.in.height && x < S.in.width;
        if (channel >= S.in.channels) {
            to[i] = 1.0f;
        } else {
            start_copy<1>(to + i, image + (inside ? (channel * S.in.height + y) * S.in.width + x : 0), inside);
        }
    });
}

__device__ __forceinline__ int tap_offset(unsigned tap) {
    return tap + tap / K * (PITCH - K) + tap / TAPS * (CHANNEL_PITCH - K * PITCH);
}

// A place beyond the image stands for the last.
__device__ __forceinline__ int place_offset(unsigned place, int top) {
    place = min(place, PLANE - 1u);
    return place + place / S.out.width * (K - 1) - top * PITCH;
}

// The row that the lane's `r`th operand comes from.
__device__ __forceinline__ int lane_row(int r) { return warp_index() % PLACES * 16 * DOWN + 8 * r + lane_index() / 4; }

// The first of a warp's steps of depth 8 in a round.
__device__ __forceinline__ int first_step(int round) { return (round * PARTS + warp_index() / PLACES) * STEPS; }

// The parts' sums meet in shared memory, and leave it through store(row, column, sum), down the columns.
template <class Store>
__device__ __forceinline__ void finish(const Tiles& tiles, Store store) {
    constexpr int SUM_PITCH = ROWS + 4;
    float* own = shared + warp_index() / PLACES * COLUMNS * SUM_PITCH + warp_index() % PLACES * 16 * DOWN;
    __syncthreads();
    tiles.for_each_pair([&](int row, int column, float first, float second) {
        own[column * SUM_PITCH + row] = first;
        own[(column + 1) * SUM_PITCH + row] = second;
    });
    __syncthreads();
    for_each_in_block<ROWS * COLUMNS, THREADS, 8>([&](unsigned i) {
        float sum = 0;
#pragma unroll
        for (int part = 0; part < PARTS; part++) sum += shared[(part * COLUMNS + i / ROWS) * SUM_PITCH + i % ROWS];
        store(i % ROWS, i / ROWS, sum);
    });
}
