// What both engines use.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

// What turns an eigenvector of the Gram matrix into the weights of a unit eigenface.
__device__ double normaliser(double eigenvalue, double largest) {
    return eigenvalue > LEAST_VARIANCE[0] * fmax(largest, 1.0) ? rsqrt(eigenvalue) : 0.0;
}

// Gives every thread the sum over the block, and is a barrier too. Successive calls must differ in `side`.
__device__ __forceinline__ double block_sum(double value, int side) {
    __shared__ double parts[2][THREADS / WARP];
    value = lane_sum(value);
    if (lane_index() == 0) parts[side][threadIdx.x / WARP] = value;
    __syncthreads();
    double sum = 0;
#pragma unroll
    for (int warp = 0; warp < THREADS / WARP; warp++) sum += parts[side][warp];
    return sum;
}

// Between a test face's projection and a training face's.
__device__ float distance(const float* places, int test, int known) {
    float sum = 0;
    for (int i = 0; i < COMPONENTS; i++) {
        const float gap = places[Index(TRAIN + test) * COMPONENTS + i] - places[Index(known) * COMPONENTS + i];
        sum += gap * gap;
    }
    return sum;
}
