// A cooperative grid that sums across its blocks in a fixed order, and keeps its own time.
#pragma once

#include "bfgs/common.cuh"
#include "common/barrier.cuh"

constexpr int THREADS = 512, WARPS = THREADS / WARP;

// A warp takes one memory sector of each row of a table, and its lanes share the rows.
constexpr int SECTOR = 4, ROW_LANES = WARP / SECTOR;

struct Grid {
    unsigned* arrivals;
    double* sums;                     // [2][READINGS][blocks]
    unsigned long long* nanoseconds;  // a module's ends less its beginnings

    // Work goes to a warp of each block first, so that little work still reaches every multiprocessor.
    __device__ static int warp() { return warp_index() * gridDim.x + blockIdx.x; }
    __device__ static int warps() { return WARPS * gridDim.x; }

    __device__ void stamp(long long sign) const {
        if (blockIdx.x == 0 && threadIdx.x == 0) {
            long long now;
            asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
            atomicAdd(nanoseconds, sign * now);
        }
    }

    __device__ void barrier() const { grid_barrier(arrivals); }

    // Gives every thread the sums over all threads, and is a barrier too. Successive calls must differ in `side`.
    template <int COUNT>
    __device__ void sum(double (&values)[COUNT], int side = 0) const {
        __shared__ double of_warp[COUNT][WARPS], total[COUNT];
        const int warp = warp_index(), lane = lane_index();
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const double part = lane_sum(values[i]);
            if (lane == 0) of_warp[i][warp] = part;
        }
        __syncthreads();
        double* const of_block = sums + (side * READINGS + warp) * gridDim.x;
        double whole = warp < COUNT ? lane_sum(lane < WARPS ? of_warp[warp][lane] : 0.0) : 0.0;
        if (gridDim.x > 1) {
            if (warp < COUNT && lane == 0) of_block[blockIdx.x] = whole;
            barrier();
            if (warp < COUNT) {
                whole = 0;
#pragma unroll 5
                for (int first = 0; first < gridDim.x; first += WARP) {
                    whole += first + lane < gridDim.x ? __ldcg(of_block + first + lane) : 0.0;
                }
                whole = lane_sum(whole);
            }
        }
        if (warp < COUNT && lane == 0) total[warp] = whole;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < COUNT; i++) values[i] = total[i];
    }
};

// This lane's share of a column's sum, with each row times factor(row). All of a batch of loads are in flight at once.
template <int BATCH, class Factor>
__device__ __forceinline__ double column_share(const double* column, int rows, Index stride, Factor factor) {
    double sum = 0;
    for (int first = lane_index() / SECTOR; first < rows; first += BATCH * ROW_LANES) {
        double values[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int row = first + i * ROW_LANES;
            values[i] = row < rows ? __ldcg(column + row * stride) : 0.0;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (first + i * ROW_LANES < rows) sum = fma(values[i], factor(first + i * ROW_LANES), sum);
        }
    }
    return sum;
}

__device__ __forceinline__ double column_share(const double* column, int rows, Index stride) {
    return column_share<20>(column, rows, stride, [](int) { return 1.0; });
}
