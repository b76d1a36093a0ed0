// What the passes of a convolution on tensor cores (sm_80) share. Its stride is 1.
//
// Part of an image is staged in shared memory with its padding. There, the pixel under a tap at an
// output place lies at the sum of two offsets, so it serves as a matrix with no unrolled copy.
// A block makes a ROWS × COLUMNS tile: PLACES warps lie down it, and PARTS divide the depth.
// src/nn/cuda/layered/staging.rs chooses the constants, and counts the shared memory.
#pragma once

#include "common/copy.cuh"
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "common/tensor.cuh"
#include "nn/single_stage.cuh"

constexpr int THREADS = WARP * PLACES * PARTS;
constexpr int ROWS = 16 * DOWN * PLACES, COLUMNS = 8 * ACROSS, DEPTH = 8 * STEPS * PARTS * ROUNDS;
constexpr int K = S.kernel, TAPS = K * K, FAN_IN = S.fan_in(), PLANE = S.out.plane();
constexpr int PITCH = S.out.width + K - 1, CHANNEL_PITCH = LINES * PITCH;

using Tiles = WarpTiles<DOWN, ACROSS, TF32>;

extern __shared__ __align__(16) float shared[];

// Where a staged pixel lies in its channel, as the output's rows from `top` need them. Padding gives -1.
__device__ __forceinline__ int source_of(unsigned staged, int top) {
    const unsigned y = top + staged / PITCH - S.padding, x = staged % PITCH - S.padding;
    return y < S.in.height && x < S.in.width ? y * S.in.width + x : -1;
}

// Starts copying CHANNELS channels from `first`. The channel after the last is all ones, so that the bias is one more
// tap.
__device__ __forceinline__ void stage_image(float* to, const float* image, int first, int top) {
    for_each_in_block<CHANNELS * CHANNEL_PITCH, THREADS>([&](unsigned i) {
        const int channel = first + i / CHANNEL_PITCH, source = source_of(i % CHANNEL_PITCH, top);
        if (channel >= S.in.channels) {
            to[i] = 1.0f;
        } else {
            start_copy<1>(to + i, image + (channel * S.in.plane() + max(source, 0)), source >= 0);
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

// The pixel at `place[tap]`. Left to itself, the compiler would spend two additions on each address.
__device__ __forceinline__ float pixel_at(const float* place, int tap) {
    float pixel;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(pixel) : "r"(shared_address(place) + 4 * tap) : "memory");
    return pixel;
}

// The first of the warp's rows.
__device__ __forceinline__ int warp_top() { return warp_index() % PLACES * 16 * DOWN; }

// The first of a warp's steps of depth 8 in a round.
__device__ __forceinline__ int first_step(int round) { return (round * PARTS + warp_index() / PLACES) * STEPS; }

constexpr int SUM_PITCH = ROWS + 4;

// The parts' sums meet in shared memory.
__device__ __forceinline__ void gather_sums(const Tiles& tiles) {
    float* own =
        shared + (warp_index() / PLACES * COLUMNS + tiles.lane_column()) * SUM_PITCH + warp_top() + tiles.lane_row();
    __syncthreads();
    tiles.for_each_pair([&](int down, int across, float first, float second) {
        own[across * SUM_PITCH + down] = first;
        own[(across + 1) * SUM_PITCH + down] = second;
    });
    __syncthreads();
}

// A run of the gathered sums, down a column.
template <int RUN>
__device__ __forceinline__ Floats<RUN> sums_at(int row, int column) {
    return sum_of_parts<RUN, PARTS>(shared + column * SUM_PITCH + row, COLUMNS * SUM_PITCH);
}

// Calls store(row, column, sums) with each run of the tile.
template <int RUN, class Store>
__device__ __forceinline__ void finish(const Tiles& tiles, Store store) {
    gather_sums(tiles);
    for_each_in_block<ROWS * COLUMNS / RUN, THREADS, 8>([&](unsigned i) {
        const int row = i * RUN % ROWS, column = i * RUN / ROWS;
        store(row, column, sums_at<RUN>(row, column));
    });
}
