// Turns each chunk's number of matches into the place of its first one in the sorted output.
#pragma once

#include "common/warp.cuh"

using Count = unsigned long long;

// One block of 32 warps, each with a run of the chunks.
extern "C" __global__ void __launch_bounds__(1024)
    scan(const unsigned* __restrict__ counts, size_t chunks, Count* __restrict__ places, Count* __restrict__ total) {
    __shared__ Count sums[WARP];
    const int warp = warp_index();
    const size_t run = (chunks + WARP * WARP - 1) / (WARP * WARP) * WARP, first = warp * run + lane_index();
    Count sum = 0;
#pragma unroll 8
    for (size_t at = first; at < first + run; at += WARP) sum += at < chunks ? counts[at] : 0;
    sum = running_sum(sum);
    if (lane_index() == WARP - 1) sums[warp] = sum;
    __syncthreads();

    const Count ends = running_sum(sums[lane_index()]);
    if (threadIdx.x == WARP - 1) *total = ends;
    Count place = __shfl_sync(ALL_LANES, ends - sums[lane_index()], warp);
#pragma unroll 8
    for (size_t at = first; at < first + run; at += WARP) {
        const unsigned count = at < chunks ? counts[at] : 0, end = running_sum(count);
        if (at < chunks) places[at] = place + end - count;
        place += __shfl_sync(ALL_LANES, end, WARP - 1);
    }
}
