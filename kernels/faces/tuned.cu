// The kernels around the products, which cuBLASLt does.
#include "faces/eigen.cuh"

// A block takes a pixel to a lane, and its warps share the faces.
extern "C" __global__ __launch_bounds__(THREADS) void centre(const unsigned char* __restrict__ train,
                                                             const unsigned char* __restrict__ test,
                                                             float* __restrict__ faces) {
    __shared__ float parts[WARP][WARPS + 1];
    const int pixel = min(blockIdx.x * WARP + lane_index(), PIXELS - 1), warp = warp_index();
    float sum = 0;
#pragma unroll 8
    for (Index face = warp; face < TRAIN; face += WARPS) sum += train[face * PIXELS + pixel];
    parts[lane_index()][warp] = sum;
    __syncthreads();
    const float mean = tree_sum<WARPS>(parts[lane_index()]) / TRAIN;
#pragma unroll 8
    for (Index face = warp; face < TRAIN + TEST; face += WARPS) {
        const unsigned char* from = face < TRAIN ? train + face * PIXELS : test + (face - TRAIN) * PIXELS;
        faces[face * PIXELS + pixel] = from[pixel] - mean;
    }
}

// A block to a test face. Distances are not negative, so their bits sort as they do.
extern "C" __global__ __launch_bounds__(THREADS) void find_nearest(const float* places, const int* people,
                                                                   int* labels) {
    __shared__ unsigned long long best;
    unsigned long long own = ~0ull;
    if (threadIdx.x == 0) best = own;
    for_each_below(TRAIN, [&](int known) {
        own = min(own, (unsigned long long)__float_as_uint(distance(places, blockIdx.x, known)) << 32 | known);
    });
#pragma unroll
    for (int mask = WARP / 2; mask > 0; mask /= 2) own = min(own, __shfl_xor_sync(ALL_LANES, own, mask));
    __syncthreads();
    if (lane_index() == 0) atomicMin(&best, own);
    __syncthreads();
    if (threadIdx.x == 0) labels[blockIdx.x] = people[unsigned(best)];
}
