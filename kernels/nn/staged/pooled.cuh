// The end of a convolution that also does the 2×2 pool after it. A tile holds whole pairs of the image's rows.
#pragma once

#include "nn/pool.cuh"
#include "nn/staged/tile.cuh"

// With no pool to do, the table repeats the convolution.
__device__ constexpr Stage the_pool() {
    constexpr Stage stages[] = POOL_TABLE;
    return stages[0];
}

constexpr Stage POOL = the_pool();

// Mirrors the argument in src/nn/cuda/layered/conv.rs.
struct PoolResults {
    float* values;
    int* choices;
};

__device__ __forceinline__ void finish_pooled(const Tiles& tiles, Index sample, int first_filter, int first_place,
                                              const float* biases, float* outputs, PoolResults pooled) {
    constexpr int WIDTH = S.out.width, RUN = WIDTH % 4 ? 2 : 4;
    gather_sums(tiles);
    for_each_in_block<ROWS * COLUMNS / (2 * RUN), THREADS, 4>([&](unsigned i) {
        // `upper` counts only the places in the upper row of each pair.
        const int upper = i * RUN % (ROWS / 2), row = upper + upper / WIDTH * WIDTH, column = i * RUN / (ROWS / 2);
        const int place = first_place + row, filter = first_filter + column;
        if ((PLANE % ROWS && place >= PLANE) || (S.out.channels % COLUMNS && filter >= S.out.channels)) return;
        const Index plane = sample * S.out.size() + filter * PLANE;
        const float bias = biases[filter];
        Floats<RUN> lines[2];
#pragma unroll
        for (int y = 0; y < 2; y++) {
            lines[y] = sums_at<RUN>(row + y * WIDTH, column);
#pragma unroll
            for (float& sum : lines[y].values) sum = activate(S.activation, sum + bias);
            if (KEEPS_OUTPUTS) floats_at<RUN>(outputs + plane + place + y * WIDTH) = lines[y];
        }
#pragma unroll
        for (int x = 0; x < RUN; x += 2) {
            constexpr Stage pool = POOL;
            const Index at = (plane + first_place) / 4 + (upper + x) / 2;
            const auto output = [&](int down, int across) { return lines[down].values[x + across]; };
            int choice;
            pooled.values[at] = activate(pool.activation, pool_at(pool, 0, 0, output, choice));
            if (pool.op == MAX_POOL) pooled.choices[at] = choice;
        }
    });
}
