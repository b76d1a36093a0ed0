// A warp to an ant, and a lane to a candidate. An ant's steps follow each other, so what counts is their latency.
//
// The tour starts as a list of all cities, and a visit swaps one to the front, so the unvisited stay side by side.
#include "ant_colony/colony.cuh"

extern "C" __global__ __launch_bounds__(WARP) void walk(Colony colony) {
    extern __shared__ unsigned short tour[];
    unsigned short* places = tour + CITIES;
    const int ant = blockIdx.x, lane = threadIdx.x;
    for (int i = lane; i < CITIES; i += WARP) tour[i] = places[i] = i;
    __syncwarp();
    const unsigned key = colony.key_of(ant);
    unsigned city = below(draw(key, 0), CITIES);
    for (int step = 0; step < CITIES; step++) {
        const uint2 candidate = lane < CANDIDATES ? colony.candidates[city * CANDIDATES + lane] : uint2{city, 0};
        const unsigned drawn = draw(key, step + 1);
        if (lane == 0) {
            const unsigned displaced = tour[step], place = places[city];
            tour[place] = displaced, places[displaced] = place;
            tour[step] = city, places[city] = step;
        }
        __syncwarp();
        const unsigned sum = running_sum(places[candidate.x] > step ? candidate.y : 0);
        const unsigned total = __shfl_sync(ALL_LANES, sum, WARP - 1);
        if (total > 0) {
            city = __shfl_sync(ALL_LANES, candidate.x, __popc(__ballot_sync(ALL_LANES, sum <= below(drawn, total))));
        } else {
            Ranked heaviest = 0;
#pragma unroll 8
            for (int i = step + 1 + lane; i < CITIES; i += WARP) heaviest = max(heaviest, colony.rank(city, tour[i]));
            for (int mask = WARP / 2; mask > 0; mask /= 2)
                heaviest = max(heaviest, __shfl_xor_sync(ALL_LANES, heaviest, mask));
            city = ~unsigned(heaviest);
        }
        __syncwarp();
    }
    Ranked length = 0;
#pragma unroll 8
    for (int step = lane; step < CITIES; step += WARP) {
        length += colony.distances[tour[step] * CITIES + tour[(step + 1) % CITIES]];
        colony.tours[Index(ant) * CITIES + step] = tour[step];
    }
    length = running_sum(length);
    if (lane == WARP - 1) colony.report(ant, length);
}
