// One block's tile of a matrix product on tensor cores (sm_80).
//
// Slices of both operands stream through a ring in shared memory. A warp takes up to 64 × 32 of the
// tile. Warps left over divide each slice's depth, so that even a small tile keeps all eight busy.
#pragma once

#include "common/copy.cuh"
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "common/tensor.cuh"
#include "constants.h"
#include "nn/activation.cuh"

// src/nn/cuda/layered/tiling.rs chooses these, and counts the shared memory.
struct Tiling {
    int rows, columns, depth, slices;
};

__device__ constexpr Tiling tiling(int index) {
    constexpr Tiling tilings[] = TILING_TABLE;
    return tilings[index];
}

extern __shared__ __align__(16) float shared[];

// A matrix in global memory, with HEIGHT rows of WIDTH. DEEP_ROWS says that the product sums along
// each row, and not down the rows.
template <int HEIGHT, int WIDTH, bool DEEP_ROWS, bool ALIGNED = true>
struct Operand {
    static constexpr int SIDE = DEEP_ROWS ? HEIGHT : WIDTH, DEPTH = DEEP_ROWS ? WIDTH : HEIGHT;
    static constexpr int RUN = ALIGNED && WIDTH % 4 == 0 ? 4 : 1;
    const float* values;

    template <int SLICE_SIDE, int SLICE_DEPTH>
    struct Slice {
        static constexpr int LINES = DEEP_ROWS ? SLICE_SIDE : SLICE_DEPTH,
                             LENGTH = DEEP_ROWS ? SLICE_DEPTH : SLICE_SIDE;
        // Either padding puts a fragment's 32 values in 32 banks.
        static constexpr int PITCH = LENGTH + (DEEP_ROWS ? 4 : 8), FLOATS = LINES * PITCH;

        __device__ static constexpr int offset(int side, int depth) {
            return DEEP_ROWS ? side * PITCH + depth : depth * PITCH + side;
        }

        // The fragment whose first value is at `corner`.
        template <int COUNT>
        __device__ static Fragment<COUNT> fragment(const float* corner) {
            if constexpr (DEEP_ROWS) {
                return split_quads<COUNT>([&](int side, int half) { return corner + offset(side, 4 * half); });
            } else {
                const float* own = corner + offset(lane_index() / 4, lane_index() % 4);
                return split<COUNT>([&](int i) { return own[offset(i % (COUNT / 2) * 8, i / (COUNT / 2) * 4)]; });
            }
        }

        // What lies beyond the matrix becomes zero.
        __device__ static void fetch(float* slice, const float* values, int side, int depth) {
            constexpr int RUNS = LENGTH / RUN, AT_ONCE = THREADS / RUNS, UNROLLED = RUN == 4 ? 16 : 4;
            const int line = threadIdx.x / RUNS, place = threadIdx.x % RUNS * RUN;
            const int row = (DEEP_ROWS ? side : depth) + line, column = (DEEP_ROWS ? depth : side) + place;
            const float* first = values + (Index(row) * WIDTH + column);
#pragma unroll UNROLLED
            for (int down = 0; down < LINES; down += AT_ONCE) {
                if (LINES % AT_ONCE && line + down >= LINES) break;
                const bool present =
                    (HEIGHT % LINES == 0 || row + down < HEIGHT) && (WIDTH % LENGTH == 0 || column < WIDTH);
                start_copy<RUN>(slice + (line + down) * PITCH + place, present ? first + Index(down) * WIDTH : values,
                                present);
            }
        }
    };
};

// The product of A and B by tiling I. Its result is stored in runs of RUN columns.
template <int I, class A, class B, int RUN>
struct Product {
    static constexpr Tiling T = tiling(I);
    static constexpr int ROWS = A::SIDE, COLUMNS = B::SIDE, DEPTH = A::DEPTH;
    static constexpr int TILE_ROWS = T.rows, TILE_COLUMNS = T.columns, SLICE_DEPTH = T.depth, RING = T.slices;
    static constexpr int ACROSS = ceil_div(COLUMNS, T.columns), TILES = ceil_div(ROWS, T.rows) * ACROSS;
    static constexpr int WARP_ROWS = smaller(T.rows, 64), WARP_COLUMNS = smaller(T.columns, 32);
    static constexpr int PLACES = T.rows / WARP_ROWS * (T.columns / WARP_COLUMNS), PARTS = THREADS / WARP / PLACES;
    static constexpr int SLICES = ceil_div(DEPTH, T.depth), SUM_PITCH = T.columns + 8;
    using SliceA = typename A::template Slice<T.rows, T.depth>;
    using SliceB = typename B::template Slice<T.columns, T.depth>;

    // Calls watch(slice) with each slice of A, and store(row, column, sums) with each run of the result.
    // It starts on B before it awaits the previous kernel, which must therefore not write that.
    template <class Watch, class Store>
    __device__ __forceinline__ static void run(int tile, A a, B b, Watch watch, Store store) {
        const int top = tile / ACROSS * TILE_ROWS, left = tile % ACROSS * TILE_COLUMNS;
        const auto place_of = [](int slice) { return shared + slice % RING * (SliceA::FLOATS + SliceB::FLOATS); };
        const auto fetch_a = [&](int slice) {
            if (slice < SLICES) SliceA::fetch(place_of(slice), a.values, top, slice * SLICE_DEPTH);
            group_copies();
        };
        const auto fetch_b = [&](int slice) {
            if (slice < SLICES) SliceB::fetch(place_of(slice) + SliceA::FLOATS, b.values, left, slice * SLICE_DEPTH);
        };
        const int part = warp_index() / PLACES, place = warp_index() % PLACES;
        const int warp_top = place % (TILE_ROWS / WARP_ROWS) * WARP_ROWS;
        const int warp_left = place / (TILE_ROWS / WARP_ROWS) * WARP_COLUMNS;
        const int corner_a = SliceA::offset(warp_top, 8 * part);
        const int corner_b = SliceA::FLOATS + SliceB::offset(warp_left, 8 * part);

        WarpTiles<WARP_ROWS / 16, WARP_COLUMNS / 8, TF32> tiles;
#pragma unroll 1
        for (int slice = 0; slice < RING - 1; slice++) fetch_b(slice);
        await_previous_kernel();
#pragma unroll 1
        for (int slice = 0; slice < RING - 1; slice++) fetch_a(slice);
#pragma unroll 1
        for (int slice = 0; slice < SLICES; slice++) {
            await_copies<RING - 2>();
            __syncthreads();
            fetch_b(slice + RING - 1);
            fetch_a(slice + RING - 1);
            const float* values = place_of(slice);
            watch(values);
            tiles.template add<SLICE_DEPTH / 8 / PARTS>(
                [&](int step, int m) {
                    return SliceA::template fragment<4>(values + corner_a + SliceA::offset(16 * m, 8 * PARTS * step));
                },
                [&](int step, int n) {
                    return SliceB::template fragment<2>(values + corner_b + SliceB::offset(8 * n, 8 * PARTS * step));
                });
        }

        // The sums meet in shared memory, and leave it in whole lines.
        __syncthreads();
        float* own =
            shared + (part * TILE_ROWS + warp_top + tiles.lane_row()) * SUM_PITCH + warp_left + tiles.lane_column();
        tiles.for_each_pair([&](int down, int across, float first, float second) {
            floats_at<2>(own + down * SUM_PITCH + across) = {first, second};
        });
        __syncthreads();
        for_each_in_block<TILE_ROWS * TILE_COLUMNS / RUN, THREADS, 8>([&](unsigned i) {
            const int row = i * RUN / TILE_COLUMNS, column = i * RUN % TILE_COLUMNS;
            if ((ROWS % TILE_ROWS && top + row >= ROWS) || (COLUMNS % TILE_COLUMNS && left + column >= COLUMNS)) return;
            store(top + row, left + column,
                  sum_of_parts<RUN, PARTS>(shared + row * SUM_PITCH + column, TILE_ROWS * SUM_PITCH));
        });
    }
};
