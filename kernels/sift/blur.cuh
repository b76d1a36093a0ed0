// The tuned pyramid. A block blurs a tile down its columns and then along its rows, with the window in registers.
#pragma once

#include "sift/pyramid.cuh"

constexpr int TILE_WIDTH = 96, TILE_HEIGHT = 32, MARGIN = 16, SPAN = TILE_WIDTH + 2 * MARGIN;
// The outputs of a thread, in each direction.
constexpr int RUN_DOWN = TILE_HEIGHT * SPAN / THREADS, RUN_ACROSS = TILE_HEIGHT * TILE_WIDTH / THREADS;

struct Jobs {
    struct {
        int octave, layer, first_tile;
    } each[4];
};

template <int LAYER, int COUNT, class Value>
__device__ __forceinline__ void convolve(float (&sums)[COUNT], Value value) {
    constexpr int RADIUS = radius_of(LAYER);
    float values[COUNT + 2 * RADIUS];
#pragma unroll
    for (int i = 0; i < COUNT + 2 * RADIUS; i++) values[i] = value(i - RADIUS);
    for_each_constant<0, 2 * RADIUS + 1>([&](auto tap) {
        constexpr int TAP = decltype(tap)::value;
        constexpr float WEIGHT = weight_of(LAYER, TAP - RADIUS);
#pragma unroll
        for (int i = 0; i < COUNT; i++) sums[i] = WEIGHT * values[i + TAP] + (TAP == 0 ? 0.0f : sums[i]);
    });
}

template <int LAYER>
__device__ __forceinline__ void blur_tile(const Sift& sift, int index, int tile,
                                          float (&shared)[TILE_HEIGHT][SPAN + 1]) {
    constexpr int RADIUS = radius_of(LAYER);
    const Octave octave = sift.octaves[index];
    const int width = octave.width, height = octave.height, columns = ceil_div(width, TILE_WIDTH);
    const int left = tile % columns * TILE_WIDTH, top = tile / columns * TILE_HEIGHT;

    const int column = threadIdx.x % SPAN, first = threadIdx.x / SPAN * RUN_DOWN, y = top + first;
    if (column >= MARGIN - RADIUS && column < MARGIN + TILE_WIDTH + RADIUS) {
        const int x = mirrored(left - MARGIN + column, width);
        const float* from = sift.layer(octave, larger(LAYER - 1, 0)) + x;
        const auto load = [&](int row) {
            return LAYER == 0 ? sift.doubled(octave, x, row) : __ldg(from + row * width);
        };
        float sums[RUN_DOWN];
        if (y >= RADIUS && y + RUN_DOWN + RADIUS <= height) {
            convolve<LAYER>(sums, [&](int down) { return load(y + down); });
        } else {
            // Two reflections reach every row that an output inside the octave needs.
            const auto reflected = [&](int row) { return height - 1 - abs(height - 1 - abs(row)); };
            convolve<LAYER>(sums, [&](int down) { return load(min(abs(reflected(y + down)), height - 1)); });
        }
#pragma unroll
        for (int i = 0; i < RUN_DOWN; i++) shared[first + i][column] = sums[i];
    }
    __syncthreads();

    float sums[RUN_ACROSS], *const run = &shared[lane_index()][MARGIN + threadIdx.x / WARP * RUN_ACROSS];
    convolve<LAYER>(sums, [&](int across) { return run[across]; });
    __syncthreads();
#pragma unroll
    for (int i = 0; i < RUN_ACROSS; i++) run[i] = sums[i];
    __syncthreads();

    const Octave smaller = sift.octaves[min(index + 1, MOST_OCTAVES - 1)];
    float* const to = sift.layer(octave, LAYER);
#pragma unroll
    for (int i = 0; i < RUN_ACROSS; i++) {
        const int row = i / 3 * (THREADS / WARP) + threadIdx.x / WARP, across = i % 3 * WARP + lane_index();
        const int x = left + across, y = top + row;
        if (x >= width || y >= height) continue;
        to[y * width + x] = shared[row][MARGIN + across];
        const bool is_kept = x % 2 == 0 && y % 2 == 0 && x / 2 < smaller.width && y / 2 < smaller.height;
        if (LAYER == SCALES && smaller.number == octave.number + 1 && is_kept)
            sift.layer(smaller, 0)[y / 2 * smaller.width + x / 2] = shared[row][MARGIN + across];
    }
}

extern "C" __global__ __launch_bounds__(THREADS, 3) void blur(SIFT, const __grid_constant__ Jobs jobs) {
    __shared__ float shared[TILE_HEIGHT][SPAN + 1];
    int job = 0;
#pragma unroll
    for (int i = 1; i < 4; i++) job += jobs.each[i].first_tile <= int(blockIdx.x);
    for_each_constant<0, LAYERS>([&](auto layer) {
        if (jobs.each[job].layer == decltype(layer)::value)
            blur_tile<decltype(layer)::value>(sift, jobs.each[job].octave, blockIdx.x - jobs.each[job].first_tile,
                                              shared);
    });
}
