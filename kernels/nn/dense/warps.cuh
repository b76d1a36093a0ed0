// A block's share of a product, warp by warp (sm_80).
//
// Slices of both operands stream through a ring in shared memory. A warp takes up to 64 × 32 of the
// tile. Warps left over divide each slice's depth, so that even a small tile keeps all eight busy.
#pragma once

#include "nn/dense/operand.cuh"

template <int I, class A, class B>
struct ByWarps {
    static constexpr Tiling T = tiling(I);
    static constexpr int TILE_ROWS = T.rows, SLICE_DEPTH = T.depth, RING = T.ring, SUM_PITCH = T.columns + 8;
    static constexpr int WARP_ROWS = smaller(T.rows, 64), WARP_COLUMNS = smaller(T.columns, 32);
    static constexpr int PLACES = T.rows / WARP_ROWS * (T.columns / WARP_COLUMNS), PARTS = THREADS / WARP / PLACES;
    using SliceA = typename A::template Slice<T.rows, T.depth>;
    using SliceB = typename B::template Slice<T.columns, T.depth>;

    // Leaves each part's sums in shared memory, and after them a part of a row's sum from each thread.
    __device__ __forceinline__ static void multiply(Share share, A a, B b, bool sums_rows) {
        const auto place_of = [](int slice) { return shared + slice % RING * (SliceA::FLOATS + SliceB::FLOATS); };
        const auto fetch_a = [&](int slice) {
            if (slice < share.slices)
                SliceA::fetch(place_of(slice), a.values, share.top, share.start + slice * SLICE_DEPTH);
            group_copies();
        };
        const auto fetch_b = [&](int slice) {
            if (slice < share.slices)
                SliceB::fetch(place_of(slice) + SliceA::FLOATS, b.values, share.left,
                              share.start + slice * SLICE_DEPTH);
        };
        const int part = warp_index() / PLACES, place = warp_index() % PLACES;
        const int warp_top = place % (TILE_ROWS / WARP_ROWS) * WARP_ROWS;
        const int warp_left = place / (TILE_ROWS / WARP_ROWS) * WARP_COLUMNS;
        const int corner_a = SliceA::offset(warp_top, 8 * part);
        const int corner_b = SliceA::FLOATS + SliceB::offset(warp_left, 8 * part);

        WarpTiles<WARP_ROWS / 16, WARP_COLUMNS / 8, TF32> tiles;
        float row_sum = 0;
#pragma unroll 1
        for (int slice = 0; slice < RING - 1; slice++) fetch_b(slice);
        await_previous_kernel();
#pragma unroll 1
        for (int slice = 0; slice < RING - 1; slice++) fetch_a(slice);
#pragma unroll 1
        for (int slice = 0; slice < share.slices; slice++) {
            await_copies<RING - 2>();
            __syncthreads();
            fetch_b(slice + RING - 1);
            fetch_a(slice + RING - 1);
            const float* values = place_of(slice);
            if (sums_rows) {
#pragma unroll
                for (int depth = 0; depth < SLICE_DEPTH; depth += THREADS / TILE_ROWS)
                    row_sum += values[SliceA::offset(threadIdx.x % TILE_ROWS, depth + threadIdx.x / TILE_ROWS)];
            }
            tiles.template add<SLICE_DEPTH / 8 / PARTS>(
                [&](int step, int m) {
                    return SliceA::template fragment<4>(values + corner_a + SliceA::offset(16 * m, 8 * PARTS * step));
                },
                [&](int step, int n) {
                    return SliceB::template fragment<2>(values + corner_b + SliceB::offset(8 * n, 8 * PARTS * step));
                });
        }

        __syncthreads();
        float* own =
            shared + (part * TILE_ROWS + warp_top + tiles.lane_row()) * SUM_PITCH + warp_left + tiles.lane_column();
        tiles.for_each_pair([&](int down, int across, float first, float second) {
            floats_at<2>(own + down * SUM_PITCH + across) = {first, second};
        });
        shared[PARTS * TILE_ROWS * SUM_PITCH + threadIdx.x] = row_sum;
    }
};
