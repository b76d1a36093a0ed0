// A matrix product on tensor cores, in tiles. On sm_90 the blocks of a cluster may divide a tile's depth.
#pragma once

#include "common/cluster.cuh"
#include "nn/activation.cuh"
#include "nn/dense/warpgroups.cuh"
#include "nn/dense/warps.cuh"

// Only a kernel with one product has clusters.
constexpr int SPLITS = tiling(0).splits;

#if CLUSTERED
#define DENSE_LAUNCH __cluster_dims__(SPLITS, 1, 1) __launch_bounds__(THREADS, RESIDENT)
#else
#define DENSE_LAUNCH __launch_bounds__(THREADS, RESIDENT)
#endif

// The sum of the runs at this place in each block of the cluster, in order.
template <int RUN>
__device__ __forceinline__ Floats<RUN> sum_over_cluster(const float* place) {
    Floats<RUN> sums = {};
#pragma unroll
    for (int block = 0; block < SPLITS; block++) {
        const Floats<RUN> part = floats_at<RUN>(in_block(place, block));
#pragma unroll
        for (int i = 0; i < RUN; i++) sums.values[i] += part.values[i];
    }
    return sums;
}

template <bool GROUPS, int I, class A, class B>
struct Multiplier : ByWarps<I, A, B> {};

template <int I, class A, class B>
struct Multiplier<true, I, A, B> : ByWarpgroups<I, A, B> {};

// The product of A and B by tiling I. Its result is stored in runs of RUN columns.
template <int I, class A, class B, int RUN>
struct Product {
    using Block = Multiplier<WARPGROUPS, I, A, B>;
    static constexpr Tiling T = tiling(I);
    static constexpr int ROWS = A::SIDE, COLUMNS = B::SIDE, TILE_ROWS = T.rows, TILE_COLUMNS = T.columns,
                         AREA = T.rows * T.columns;
    static constexpr int ACROSS = ceil_div(COLUMNS, T.columns), TILES = ceil_div(ROWS, T.rows) * ACROSS;
    static constexpr int BLOCKS = TILES * SPLITS, SLICE_DEPTH = T.depth;
    static constexpr int SLICES = ceil_div(A::DEPTH, T.depth), EACH = ceil_div(SLICES, SPLITS);

    // Calls store(row, column, sums) with each run of the result. `row_sums`, if there is one, gets the sum of each
    // row of A. It starts on B before it awaits the previous kernel, which must therefore not write that.
    template <class Store>
    __device__ __forceinline__ static void run(unsigned block, A a, B b, float* row_sums, Store store) {
        const int tile = block / SPLITS, split = block % SPLITS;
        const int top = tile / ACROSS * TILE_ROWS, left = tile % ACROSS * TILE_COLUMNS;
        const bool sums_rows = !A::IS_DEEP && left == 0,
                   has_row = sums_rows && threadIdx.x < TILE_ROWS && top + threadIdx.x < ROWS;
        Block::multiply({top, left, split * EACH * SLICE_DEPTH, min(EACH, SLICES - split * EACH)}, a, b, sums_rows);
        __syncthreads();

        float* const row_parts = shared + Block::PARTS * TILE_ROWS * Block::SUM_PITCH + threadIdx.x;
        const auto place_of = [](unsigned i) {
            return shared + i * RUN / TILE_COLUMNS * Block::SUM_PITCH + i * RUN % TILE_COLUMNS;
        };
        const auto own_sums = [&](unsigned i) {
            return sum_of_parts<RUN, Block::PARTS>(place_of(i), TILE_ROWS * Block::SUM_PITCH);
        };
        const auto own_row_sum = [&] { return sum_of_parts<1, THREADS / TILE_ROWS>(row_parts, TILE_ROWS); };
        const auto finish = [&](unsigned i, Floats<RUN> sums) {
            const int row = top + i * RUN / TILE_COLUMNS, column = left + i * RUN % TILE_COLUMNS;
            if ((ROWS % TILE_ROWS == 0 || row < ROWS) && (COLUMNS % TILE_COLUMNS == 0 || column < COLUMNS))
                store(row, column, sums);
        };
        if constexpr (SPLITS == 1) {
            for_each_in_block<AREA / RUN, THREADS, 8>([&](unsigned i) { finish(i, own_sums(i)); });
            if (has_row) floats_at<1>(row_sums + top + threadIdx.x) = own_row_sum();
        } else {
            if constexpr (Block::PARTS > 1)
                for_each_in_block<AREA / RUN, THREADS>([&](unsigned i) { floats_at<RUN>(place_of(i)) = own_sums(i); });
            if (has_row) floats_at<1>(row_parts) = own_row_sum();
            cluster_sync();
            // Each block finishes a share. It loads all before it stores any, so that the loads are under way at once.
            constexpr int SHARE = AREA / RUN / SPLITS, TURNS = ceil_div(SHARE, THREADS);
            Floats<RUN> sums[TURNS];
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++)
                sums[turn] = sum_over_cluster<RUN>(place_of(split * SHARE + (turn * THREADS + threadIdx.x) % SHARE));
            if (has_row && split == 0) floats_at<1>(row_sums + top + threadIdx.x) = sum_over_cluster<1>(row_parts);
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                if (SHARE >= THREADS || threadIdx.x < SHARE)
                    finish(split * SHARE + turn * THREADS + threadIdx.x, sums[turn]);
            }
            // A block's memory must last until the others have read it.
            cluster_arrive();
            cluster_wait();
        }
    }
};
