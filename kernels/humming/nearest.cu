// The nearest melodies of each query, so that only they leave the card. A block takes a query.
#include "humming/search.cuh"

// A distance above its melody's index: keys sort by distance, then by index, and no two are equal.
using Key = unsigned long long;

__device__ __forceinline__ Key warp_least(Key key) {
#pragma unroll
    for (int mask = WARP / 2; mask > 0; mask /= 2) key = min(key, __shfl_xor_sync(ALL_LANES, key, mask));
    return key;
}

// Launched with WARP warps.
extern "C" __global__ void __launch_bounds__(WARP* WARP)
    nearest(const float* distances, int count, int wanted, Key* hits) {
    __shared__ Key of_warp[WARP];
    distances += Index(blockIdx.x) * count;
    const auto least_from = [&](Key floor) {
        Key least = ~0ull;
        for (int i = threadIdx.x; i < count; i += WARP * WARP) {
            const Key key = Key(__float_as_uint(distances[i])) << 32 | i;
            if (key >= floor) least = min(least, key);
        }
        return least;
    };
    Key own = least_from(0);
    for (int place = 0; place < wanted; place++) {
        const Key least = warp_least(own);
        if (lane_index() == 0) of_warp[threadIdx.x / WARP] = least;
        __syncthreads();
        const Key winner = warp_least(of_warp[lane_index()]);
        __syncthreads();
        if (own == winner) {
            hits[blockIdx.x * wanted + place] = winner;
            own = least_from(winner + 1);
        }
    }
}
