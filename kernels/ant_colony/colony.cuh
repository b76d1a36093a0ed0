// The trails, which both engines share. Products and sums are rounded one by one, as on the CPU.
#pragma once

#include "common/random.cuh"
#include "common/warp.cuh"
#include "constants.h"

using Ranked = unsigned long long;

struct Progress {
    // The shortest tour of this iteration: its length, and then its ant in 16 bits.
    Ranked shortest;
    unsigned iteration;
    float deposit, most;
};

struct Colony {
    const unsigned *distances, *neighbours;
    // The first trails, the evaporation, and the least trail as a share of the most.
    const float* settings;
    const unsigned* key;
    unsigned* best_tour;
    long long* best_length;
    float *trails, *weights;
    // Each candidate's city, and its weight as a whole number.
    uint2* candidates;
    unsigned* tours;
    // Each city's neighbours in the tour that lays its trail.
    uint2* ends;
    Progress* progress;

    __device__ unsigned key_of(int ant) const { return draw(draw(*key, progress->iteration), ant); }

    __device__ void report(int ant, Ranked length) const { atomicMin(&progress->shortest, length << 16 | ant); }

    // Of two that weigh the same, the first city ranks higher.
    __device__ Ranked rank(int from, unsigned to) const {
        return Ranked(__float_as_uint(weights[from * CITIES + to])) << 32 | ~to;
    }

    // Gives this block's city new trails, and weighs its ways.
    template <class Trail>
    __device__ void lay(Trail trail) const {
        const int city = blockIdx.x, row = city * CITIES;
        for_each_in_block<CITIES, THREADS>([&](int to) {
            const float distance = __fadd_rn(distances[row + to], 0.1f), laid = trail(to);
            trails[row + to] = laid, weights[row + to] = __fmul_rn(laid, 1 / __fmul_rn(distance, distance));
        });
        __syncthreads();
        if (threadIdx.x >= WARP) return;
        const unsigned to = threadIdx.x < CANDIDATES ? neighbours[city * CANDIDATES + threadIdx.x] : city;
        const float weight = to == city ? 0 : weights[row + to], heaviest = fmaxf(warp_max(weight), 1.17549435e-38f);
        if (threadIdx.x < CANDIDATES)
            candidates[city * CANDIDATES + threadIdx.x] = {to, max(unsigned(weight / heaviest * (1 << 26)), 1u)};
    }
};

extern "C" __global__ void begin(Colony colony) {
    if (blockIdx.x + threadIdx.x == 0) *colony.progress = {~0ull, 1}, *colony.best_length = 1ll << 62;
    colony.lay([&](int) { return colony.settings[0]; });
}

// Keeps the best tour, and decides which lays its trail.
extern "C" __global__ void choose(Colony colony) {
    const Progress now = *colony.progress;
    const long long length = now.shortest >> 16, best = min(length, *colony.best_length);
    const bool is_better = length < *colony.best_length, is_own = is_better || now.iteration % BEST_EVERY != 0;
    const unsigned* tour = is_own ? colony.tours + now.shortest % 65536 * CITIES : colony.best_tour;
    __syncthreads();
    for (int i = threadIdx.x; i < CITIES; i += blockDim.x) {
        colony.ends[tour[i]] = {tour[(i + 1) % CITIES], tour[(i + CITIES - 1) % CITIES]};
        if (is_better) colony.best_tour[i] = tour[i];
    }
    if (threadIdx.x > 0) return;
    *colony.best_length = best;
    *colony.progress = {~0ull, now.iteration + 1, 1 / float(max(is_own ? length : best, 1ll)),
                        1 / __fmul_rn(colony.settings[1], max(best, 1ll))};
}

extern "C" __global__ void update(Colony colony) {
    const uint2 ends = colony.ends[blockIdx.x];
    const float kept = 1 - colony.settings[1], deposit = colony.progress->deposit, most = colony.progress->most;
    const float least = most * colony.settings[2];
    colony.lay([&](int to) {
        const float left = __fmul_rn(colony.trails[blockIdx.x * CITIES + to], kept);
        return fminf(fmaxf(to == ends.x || to == ends.y ? __fadd_rn(left, deposit) : left, least), most);
    });
}
