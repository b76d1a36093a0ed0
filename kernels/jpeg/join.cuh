// Joins the coded rows into a file: the header, and then each row with a zero after each 0xff, and its marker.
//
// Constants: THREADS.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

// Each row's bits, from the top of each word down, and its bytes before and after stuffing.
struct Coded {
    unsigned* words;
    uint2* lengths;
    Index pitch;
};

// The sum of `value` over the block's earlier threads. All threads must call it.
template <class T>
__device__ __forceinline__ T sum_before(T value, T& total) {
    __shared__ T sums[THREADS / WARP];
    const T end = running_sum(value);
    __syncthreads();
    if (lane_index() == WARP - 1) sums[threadIdx.x / WARP] = end;
    __syncthreads();
    T before = end - value;
    total = 0;
#pragma unroll
    for (int warp = 0; warp < THREADS / WARP; warp++) {
        before += warp < threadIdx.x / WARP ? sums[warp] : 0;
        total += sums[warp];
    }
    return before;
}

__device__ __forceinline__ unsigned stuffed_bytes(unsigned word) { return __popc(__vcmpeq4(word, 0xffffffff)) / 8; }

// A block to a row. Bytes past a row's length must be zero.
extern "C" __global__ void __launch_bounds__(THREADS) join(Coded coded, const unsigned char* header, int header_length,
                                                           unsigned char* file, Index capacity, Index* file_length) {
    Index earlier = 0, start;
    for (int row = threadIdx.x; row < blockIdx.x; row += THREADS) earlier += coded.lengths[row].y + 2;
    sum_before(earlier, start);
    start += header_length;
    const uint2 lengths = coded.lengths[blockIdx.x];
    const bool is_last = blockIdx.x + 1 == gridDim.x;
    if (is_last && threadIdx.x == 0) *file_length = start + lengths.y + 2;
    if (start + lengths.y + 2 > capacity) return;
    for (int i = threadIdx.x; blockIdx.x == 0 && i < header_length; i += THREADS) file[i] = header[i];
    if (threadIdx.x < 2)
        file[start + lengths.y + threadIdx.x] = !threadIdx.x ? 0xff : is_last ? 0xd9 : 0xd0 + blockIdx.x % 8;
    for (unsigned first = 0; first < lengths.x; first += 4 * THREADS) {
        const unsigned at = first + 4 * threadIdx.x,
                       word = at < lengths.x ? coded.words[blockIdx.x * coded.pitch + at / 4] : 0;
        unsigned stuffed;
        unsigned char* to = file + start + at + sum_before(stuffed_bytes(word), stuffed);
        for (int i = 0; i < 4 && at + i < lengths.x; i++) {
            if ((*to++ = word >> (24 - 8 * i)) == 0xff) *to++ = 0;
        }
        start += stuffed;
    }
}
