// What all the humming kernels share: the melodies, the queries and the cost of one pair of frames.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

// The constants: ANYWHERE, CAPPED and SLOPED choose the variant; SHIFTS and VERSIONS count a pair's tries;
// SHIFT holds each shift, and COSTS what follows.
constexpr float CAP = COSTS[0], HOLD = COSTS[1], SKIP = COSTS[2];
#define UNREACHED __int_as_float(0x7f800000)

struct Contour {
    const float* frames;
    int length;
};

// Contours laid end to end.
struct Contours {
    const float* frames;
    const unsigned* starts;

    __device__ Contour operator[](int index) const {
        return {frames + starts[index], int(starts[index + 1] - starts[index])};
    }
};

__device__ __forceinline__ float cost(float difference) {
    return CAPPED ? fminf(fabsf(difference), CAP) : fabsf(difference);
}

// The frames of a melody that DTW may align a query with.
__device__ __forceinline__ int reach(int melody, int query) { return ANYWHERE ? melody : min(melody, 2 * query); }

// Floats of 0 or more sort as integers, and the least of several is the same in any order.
__device__ __forceinline__ void keep_least(float* distance, float candidate) {
    atomicMin(reinterpret_cast<unsigned*>(distance), __float_as_uint(candidate));
}

extern "C" __global__ void fill_infinity(Index count, float* distances) {
    for_each_element(count, [&](Index i) { distances[i] = UNREACHED; });
}
