// Sums that always take the same order. All 32 lanes must call those that cross a warp.
#pragma once

#include "common/grid.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ __forceinline__ int lane_index() { return thread_index() % WARP; }

// The shuffle tells the compiler that the result is the same across the warp.
__device__ __forceinline__ int warp_index() { return __shfl_sync(ALL_LANES, int(thread_index() / WARP), 0); }

// Pairwise, so that the additions do not all wait for each other.
template <int COUNT>
__device__ __forceinline__ float tree_sum(const float* values) {
    if constexpr (COUNT == 1) {
        return values[0];
    } else {
        return tree_sum<COUNT / 2>(values) + tree_sum<COUNT - COUNT / 2>(values + COUNT / 2);
    }
}

__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
    for (int mask = WARP / 2; mask > 0; mask /= 2) value += __shfl_xor_sync(ALL_LANES, value, mask);
    return value;
}

// Over the lanes that differ in the bits from LOWEST up.
template <int LOWEST = 1>
__device__ __forceinline__ double lane_sum(double value) {
#pragma unroll
    for (int mask = WARP / 2; mask >= LOWEST; mask /= 2) value += __shfl_xor_sync(ALL_LANES, value, mask);
    return value;
}

// The sum over this lane and all before it.
template <class T>
__device__ __forceinline__ T running_sum(T value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        const T earlier = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value += earlier;
    }
    return value;
}

__device__ __forceinline__ float warp_max(float value) {
#if ARCHITECTURE >= 80
    // With the low bits of negative numbers flipped, floats sort as integers.
    const auto flip = [](int bits) { return bits ^ ((bits >> 31) & 0x7fffffff); };
    return __int_as_float(flip(__reduce_max_sync(ALL_LANES, flip(__float_as_int(value)))));
#else
#pragma unroll
    for (int mask = WARP / 2; mask > 0; mask /= 2) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, mask));
    return value;
#endif
}

// Sums an array across the lanes that differ in bits LOW to HIGH, and shares the sums out among
// those lanes in groups of GRAIN. Each round hands half of the array to the partner lane, so the
// cost is about one shuffle a value and not one a value and round.
// Calls take(index, group, copy) for each group that a lane ends with. Where there are more lanes
// than groups, several lanes hold the same group, and `copy` numbers them from 0.
template <int HIGH, int LOW, int GRAIN, int COUNT, class Take>
__device__ __forceinline__ void share_sums(float (&values)[COUNT], Take take, int first = 0, int valid = COUNT,
                                           int copy = 0) {
    if constexpr (HIGH < LOW) {
#pragma unroll
        for (int i = 0; i < COUNT; i += GRAIN) {
            if (i < valid) take(first + i, &values[i], copy);
        }
    } else if constexpr (COUNT == GRAIN) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) values[i] += __shfl_xor_sync(ALL_LANES, values[i], HIGH);
        share_sums<HIGH / 2, LOW, GRAIN>(values, take, first, valid, 2 * copy + bool(thread_index() & HIGH));
    } else {
        constexpr int HALF = ceil_div(COUNT / GRAIN, 2) * GRAIN;
        const bool upper = thread_index() & HIGH;
        float kept[HALF];
#pragma unroll
        for (int i = 0; i < HALF; i++) {
            const float low = values[i], high = HALF + i < COUNT ? values[(HALF + i) % COUNT] : 0.0f;
            kept[i] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, HIGH);
        }
        share_sums<HIGH / 2, LOW, GRAIN>(kept, take, upper ? first + HALF : first,
                                         upper ? valid - HALF : min(valid, HALF), copy);
    }
}
