// Directional lifting in three kernels: interpolation to quarter pixels, the choice of directions, and the lifting.
#include "wavelet/lifting.cuh"

// A row of `quarters` runs from one pixel left of the source's to one right of it.
extern "C" __global__ void interpolate(Index count, Lifting step, int* quarters) {
    for_each_element(count, [&](Index at) {
        const int row = at / (step.columns + 2), x = at % (step.columns + 2) - 1;
        for (int quarter = 0; quarter < 4; quarter++) {
            int sum = 0;
            for (int tap = 0; tap < 8; tap++) sum += int(TAPS[8 * quarter + tap]) * step.clamped(row, x + tap - 3);
            quarters[4 * at + quarter] = sum;
        }
    });
}

__device__ int lifted(const Lifting& step, const int* quarters, int row, int x, int direction) {
    const auto at = [&](int row) { return 4 * (Index(min(max(row, 0), step.rows - 1)) * (step.columns + 2) + x + 1); };
    const int sum = quarters[at(row + step.above) + direction] + quarters[at(row + step.above + 1) - direction];
    return step.apply(step.base.get(row, x), sum);
}

// A thread block to each block of pixels.
extern "C" __global__ void choose(Lifting step, const int* quarters, int candidates) {
    __shared__ int costs[DIRECTIONS];
    const int across = ceil_div(step.columns, BLOCK_COLUMNS);
    const int row = blockIdx.x / across * BLOCK_ROWS + threadIdx.x / BLOCK_COLUMNS;
    const int x = blockIdx.x % across * BLOCK_COLUMNS + threadIdx.x % BLOCK_COLUMNS;
    if (threadIdx.x < DIRECTIONS) costs[threadIdx.x] = 0;
    __syncthreads();
    for (int rank = 0; rank < candidates && row < step.rows && x < step.columns; rank++) {
        atomicAdd(&costs[rank], abs(lifted(step, quarters, row, x, direction_at(rank))));
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    int best = 0;
    for (int rank = 1; rank < candidates; rank++) best = costs[rank] < costs[best] ? rank : best;
    step.direction(row, x) = direction_at(best);
}

extern "C" __global__ void lift(Index count, Lifting step, const int* quarters) {
    for_each_element(count, [&](Index at) {
        const int row = at / step.columns, x = at % step.columns;
        step.lifted.set(row, x, lifted(step, quarters, row, x, step.direction(row, x)));
    });
}
