// What the passes of a convolution on tensor cores (sm_80) share. Its stride is 1.
//
// Part of an image is staged in shared memory with its padding. There, the pixel under a tap at an
// output place lies at the sum of two offsets, so it serves as a matrix with no unrolled copy.
// A block makes a ROWS × COLUMNS tile: PLACES warps lie down it, and PARTS divide the depth.
// With WARPGROUPS (sm_90a) there is one part, and a round is a panel.
// src/nn/cuda/layered/staging/ chooses the constants, and counts the shared memory.
#pragma once

#include "common/copy.cuh"
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "common/warpgroup.cuh"
#include "nn/single_stage.cuh"

constexpr int THREADS = WARP * PLACES * PARTS;
constexpr int ROWS = 16 * DOWN * PLACES, COLUMNS = 8 * ACROSS, DEPTH = 8 * STEPS * PARTS * ROUNDS;
constexpr int K = S.kernel, TAPS = K * K, FAN_IN = S.fan_in(), PLANE = S.out.plane();
// PITCH and CHANNEL_PITCH may leave gaps, which keep a fragment's pixels in different banks.
constexpr int LINE = S.out.width + K - 1, BAND = LINES * LINE;

using Tiles = WarpTiles<DOWN, ACROSS, TF32>;
using Columns = Panel<COLUMNS, TF32>;

extern __shared__ __align__(1024) float shared[];

// Calls visit(line, x, source, channel) for each pixel that the output's rows from `top` need, in COUNT channels.
// `source` is its place in the channel, or -1 in the padding. A thread keeps to a place, so that costs it little.
template <int COUNT, class Visit>
__device__ __forceinline__ void for_each_staged(int top, Visit visit) {
    constexpr int SIDE_BY_SIDE = smaller(COUNT, larger(1, THREADS / BAND));
    for_each_in_block<SIDE_BY_SIDE * BAND, THREADS, 1>([&](unsigned i) {
        const unsigned line = i % BAND / LINE, x = i % LINE, y = top + line - S.padding;
        const int source = y < S.in.height && x - S.padding < S.in.width ? int(y * S.in.width + x - S.padding) : -1;
#pragma unroll 8
        for (int first = 0; first < COUNT; first += SIDE_BY_SIDE) {
            const int channel = first + (SIDE_BY_SIDE > 1 ? i / BAND : 0);
            if (COUNT % SIDE_BY_SIDE == 0 || channel < COUNT) visit(line, x, source, channel);
        }
    });
}

// Starts copying CHANNELS channels from `first`. Any beyond the image's are left as they are.
__device__ __forceinline__ void stage_image(float* to, const float* image, int first, int top) {
    for_each_staged<CHANNELS>(top, [&](int line, int x, int source, int channel) {
        const float* from = image + (first * S.in.plane() + max(source, 0));
        if (channel < S.in.channels - first)
            start_copy<1>(to + line * PITCH + x + channel * CHANNEL_PITCH, from + channel * S.in.plane(), source >= 0);
    });
}

__device__ __forceinline__ int tap_offset(unsigned tap) {
    return tap + tap / K * (PITCH - K) + tap / TAPS * (CHANNEL_PITCH - K * PITCH);
}

// A place beyond the image stands for the last.
__device__ __forceinline__ int place_offset(unsigned place, int top) {
    place = min(place, PLANE - 1u);
    return place + place / S.out.width * (PITCH - S.out.width) - top * PITCH;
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
__device__ __forceinline__ int first_step(int round) {
    return (round * PARTS + (PARTS > 1 ? warp_index() / PLACES : 0)) * STEPS;
}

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
