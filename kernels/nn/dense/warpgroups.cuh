// A block's share of a large product, in tiles of 128 × 128, by two warpgroups (sm_90a).
//
// Each warp streams its own 16 rows of A. All threads carry B through their registers into a ring of panels, two
// slices ahead. So no warpgroup waits for the other, and one multiplies while the other splits and adds.
#pragma once

#include "common/mbarrier.cuh"
#include "common/warpgroup.cuh"
#include "nn/dense/operand.cuh"

template <int I, class A, class B>
struct ByWarpgroups {
    static constexpr int SIDE = 128, RING = 4, AHEAD = 2, PARTS = 1, SUM_PITCH = SIDE + 8;
    using SliceA = typename A::template Slice<16, PANEL_DEPTH, WARP>;
    using PanelB = Panel<SIDE, TF32>;

    // A thread's four quads of a slice of B. A warp reads whole lines of memory.
    struct Quads {
        Floats<4> quads[4];

        __device__ static int column(int i) { return B::IS_DEEP ? threadIdx.x / 8 + 32 * i : 4 * lane_index(); }
        __device__ static int depth(int i) { return B::IS_DEEP ? threadIdx.x % 8 * 4 : threadIdx.x / WARP * 4 + i; }

        __device__ __forceinline__ void load(const float* values, int left, int start) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int across = left + column(i), deep = start + depth(i);
                const Index at = B::IS_DEEP ? Index(across) * B::DEPTH + deep : Index(deep) * B::SIDE + across;
                quads[i] = (B::SIDE % SIDE == 0 || across < B::SIDE) && deep < B::DEPTH ? floats_at<4>(values + at)
                                                                                        : Floats<4>{};
            }
        }

        // Quads that lie across the depth are transposed. Then column 4q + i goes to place 32i + q, clear of bank
        // conflicts.
        __device__ __forceinline__ void store(float* panel) const {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if constexpr (B::IS_DEEP) {
                    PanelB::store(panel + PanelB::offset(column(i), depth(i)), quads[i]);
                } else {
                    const Floats<4> quad = {quads[0].values[i], quads[1].values[i], quads[2].values[i],
                                            quads[3].values[i]};
                    PanelB::store(panel + PanelB::offset(32 * i + lane_index(), depth(0)), quad);
                }
            }
        }
    };

    // As ByWarps::multiply.
    __device__ __forceinline__ static void multiply(Share share, A a, B b, bool sums_rows) {
        __shared__ Mbarrier filled[RING];
        const int warp = warp_index();
        const auto panel_of = [](unsigned slice) { return shared + slice % RING * PanelB::FLOATS; };
        const auto rows_of = [&](unsigned slice) {
            return shared + RING * PanelB::FLOATS + (warp * AHEAD + slice % AHEAD) * SliceA::FLOATS;
        };
        const auto start_of = [&](int slice) { return share.start + slice * PANEL_DEPTH; };
        const auto fetch_a = [&](int slice) {
            if (slice < share.slices) SliceA::fetch(rows_of(slice), a.values, share.top + 16 * warp, start_of(slice));
            group_copies();
        };
        // Arriving also says that the warp is done with the panel that came AHEAD slices earlier.
        const auto publish = [&](unsigned slice) {
            publish_panels();
            __syncwarp();
            if (lane_index() == 0) filled[slice % RING].arrive();
        };

        Quads next[AHEAD];
#pragma unroll
        for (int slice = 0; slice < AHEAD; slice++) next[slice].load(b.values, share.left, start_of(slice));
        if (threadIdx.x < RING) filled[threadIdx.x].init(THREADS / WARP);
        await_previous_kernel();
#pragma unroll
        for (int slice = 0; slice < AHEAD; slice++) fetch_a(slice);
        __syncthreads();
#pragma unroll
        for (int slice = 0; slice < AHEAD; slice++) next[slice].store(panel_of(slice)), publish(slice);
        next[0].load(b.values, share.left, start_of(AHEAD));

        WarpTiles<1, SIDE / 8, TF32> tiles;
        float row_sums[2] = {};
#pragma unroll 1
        for (unsigned slice = 0; slice < share.slices; slice++) {
            const auto fragment = [&](int step, int) {
                const Fragment<4> fragment = SliceA::template fragment<4>(rows_of(slice) + SliceA::offset(0, 8 * step));
#pragma unroll
                for (int i = 0; i < 4 && !A::IS_DEEP; i++)
                    row_sums[i % 2] += __uint_as_float(fragment.high[i]) + __uint_as_float(fragment.low[i]);
                return fragment;
            };
            await_copies<AHEAD - 1>();
            __syncwarp();
            filled[slice % RING].wait(slice / RING);
            add_panel(tiles, fragment, panel_of(slice), [&] { next[0].store(panel_of(slice + AHEAD)); });
            publish(slice + AHEAD);
            fetch_a(slice + AHEAD);
            if (slice + AHEAD + 1 < share.slices) next[0].load(b.values, share.left, start_of(slice + AHEAD + 1));
        }

        __syncthreads();
        const int row = 16 * warp + tiles.lane_row();
        float* own = shared + row * SUM_PITCH;
        if constexpr (B::IS_DEEP) {
            tiles.for_each_pair([&](int down, int across, float first, float second) {
                floats_at<2>(own + down * SUM_PITCH + across + tiles.lane_column()) = {first, second};
            });
        } else {
#pragma unroll
            for (int i = 0; i < 16; i++) {
                const auto sum = [&](int j) { return tiles.sums[0][i / 4 + 4 * j][i % 4]; };
                floats_at<4>(own + i / 2 % 2 * 8 * SUM_PITCH + 4 * (i / 4 * 8 + tiles.lane_column() + i % 2)) = {
                    sum(0), sum(1), sum(2), sum(3)};
            }
        }
        if (!sums_rows) return;
#pragma unroll
        for (float& sum : row_sums) sum += __shfl_xor_sync(ALL_LANES, sum, 1);
        shared[SIDE * SUM_PITCH + lane_index() / 2 % 2 * SIDE + row + lane_index() % 2 * 8] =
            lane_index() % 2 ? row_sums[1] : row_sums[0];
    }
};
