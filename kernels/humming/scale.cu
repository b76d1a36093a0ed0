// Linear scaling. LANES lanes share a query, a melody and a starting frame, and take the frames in turn, so
// that their loads are neighbours. Each load serves all the shifts, whose sums stay in registers.
#include "humming/search.cuh"

static_assert(STARTS == 1 || STARTS * LANES % WARP == 0, "a warp's lanes must loop over the same starts");

__device__ __forceinline__ float group_sum(float value) {
#pragma unroll
    for (int mask = 1; mask < LANES; mask *= 2) value += __shfl_xor_sync(ALL_LANES, value, mask);
    return value;
}

// Each query takes `blocks_each` blocks, and STARTS groups of lanes for each melody.
extern "C" __global__ void __launch_bounds__(THREADS)
    scale(Contours melodies, int count, Contours versions, int blocks_each, float* distances) {
    const int lane = threadIdx.x % LANES, asked = blockIdx.x / blocks_each;
    const int group = blockIdx.x % blocks_each * (THREADS / LANES) + threadIdx.x / LANES;
    // Lanes past the end repeat the last melody, since the shuffles need whole warps.
    const int index = min(group / STARTS, count - 1);
    const Contour melody = melodies[index];

    float best = UNREACHED;
    for (int base = 0; base < (ANYWHERE ? melody.length : 1); base += STARTS) {
        const int start = base + group % STARTS;
        const auto note = [&](int i) { return melody.frames[min(start + i, melody.length - 1)]; };
        // The versions grow longer, so each one's sum of notes goes on from the one before.
        float notes = 0;
        for (int version = 0, summed = lane; version < VERSIONS; version++) {
            const Contour query = versions[asked * VERSIONS + version];
            if (base > 0 && base + query.length > melody.length) break;
            for (; summed < query.length; summed += LANES) notes += note(summed);
            const float share = 1.0f / query.length, centre = group_sum(notes) * share;
            float sums[SHIFTS] = {};
#pragma unroll 4
            for (int i = lane; i < query.length; i += LANES) {
                const float apart = query.frames[i] - (note(i) - centre);
#pragma unroll
                for (int s = 0; s < SHIFTS; s++) sums[s] += cost(apart - SHIFT[s]);
            }
            float least = UNREACHED;
#pragma unroll
            for (int s = 0; s < SHIFTS; s++) least = fminf(least, group_sum(sums[s]));
            if (start == 0 || start + query.length <= melody.length) best = fminf(best, least * share);
        }
    }
    if (lane == 0) keep_least(&distances[Index(asked) * count + index], best);
}
