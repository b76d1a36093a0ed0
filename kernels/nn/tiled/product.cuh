// A block's matrix product on tensor cores, with both operands in shared memory.
#pragma once

#include "common/tensor.cuh"

// How many 16 × 8 tiles a warp takes at once, down and across.
struct WarpShare {
    int down, across;
};

// The share that is quickest under the two limits: shared-memory loads, and four warp schedulers.
__device__ constexpr WarpShare quickest_share(int tiles_down, int tiles_across) {
    WarpShare best = {1, 1};
    int least = 1 << 30;
    for (int down = 1; down <= 2; down++) {
        for (int across = 1; across <= 5; across++) {
            if (tiles_down % down || tiles_across % across) continue;
            const int tasks = tiles_down / down * (tiles_across / across), loads = 4 * down + 2 * across;
            const int issue = ceil_div(tasks, 4) * (4 * loads + 6 * down * across);
            const int cost = larger(tasks * loads, issue) + (tasks <= 4 ? issue / 4 : 0);
            if (cost < least) least = cost, best = {down, across};
        }
    }
    return best;
}

// Σ a(row, k) · b(k, column); store(row, column, first, second) gets two neighbouring columns.
// A_EXACT: a's values fit in 11 bits, as pixels do.
// K_MAJOR: the operands are stored a row to each k. Lanes then take k in another order, which
// keeps a pitch of 4 (mod 8) free of bank conflicts in both layouts. Otherwise a() must return a reference.
template <int ROWS, int COLUMNS, int DEPTH, bool A_EXACT, bool K_MAJOR, class A, class B, class Store>
__device__ __forceinline__ void block_product(A a, B b, Store store) {
    constexpr WarpShare SHARE = quickest_share(ROWS / 16, COLUMNS / 8);
    constexpr int DOWN = SHARE.down, ACROSS = SHARE.across;
    constexpr int TASKS_DOWN = ROWS / 16 / DOWN, TASKS = TASKS_DOWN * (COLUMNS / 8 / ACROSS);
    // With many stages the kernel would outgrow the instruction cache.
    constexpr int UNROLLED = STAGES > 3                           ? larger(2, 16 / (DOWN * ACROSS))
                             : DEPTH <= 128 && DOWN * ACROSS <= 4 ? DEPTH / 8
                                                                  : 4;
    const int group = lane_index() / 4, member = lane_index() % 4;
    const int k_of[2] = {K_MAJOR ? 2 * member : member, K_MAJOR ? 2 * member + 1 : member + 4};
#pragma unroll 1
    for (int task = warp_index(); task < TASKS; task += THREADS / WARP) {
        const int top = task % TASKS_DOWN * 16 * DOWN, left = task / TASKS_DOWN * 8 * ACROSS;
        float sums[DOWN][ACROSS][3][4] = {};
#pragma unroll UNROLLED
        for (int k = 0; k < DEPTH; k += 8) {
            Fragment<4> as[DOWN];
            Fragment<2> bs[ACROSS];
#pragma unroll
            for (int m = 0; m < DOWN; m++) {
                if constexpr (K_MAJOR) {
                    as[m] =
                        split<4>([&](int i) { return a(top + 16 * m + group + i % 2 * 8, k + k_of[i / 2]); }, A_EXACT);
                } else {
                    as[m] = split_quads<4>([&](int row, int half) { return &a(top + 16 * m + row, k + 4 * half); },
                                           A_EXACT);
                }
            }
#pragma unroll
            for (int n = 0; n < ACROSS; n++)
                bs[n] = split<2>([&](int i) { return b(k + k_of[i], left + 8 * n + group); });
#pragma unroll
            for (int i = 0; i < DOWN * ACROSS; i++) {
                const int m = i / ACROSS, n = i % ACROSS;
                multiply_add(sums[m][n][0], as[m].high, bs[n].high);
                if (!TF32) multiply_add(sums[m][n][1], as[m].high, bs[n].low);
                if (!TF32 && !A_EXACT) multiply_add(sums[m][n][2], as[m].low, bs[n].high);
            }
        }
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 2; i++) {
            const int m = i / 2 / ACROSS, n = i / 2 % ACROSS, half = i % 2;
            const auto total = [&](int j) {
                const auto& terms = sums[m][n];
                return TF32 ? terms[0][j] : terms[0][j] + (A_EXACT ? terms[1][j] : terms[1][j] + terms[2][j]);
            };
            store(top + m * 16 + half * 8 + group, left + n * 8 + 2 * member, total(2 * half), total(2 * half + 1));
        }
    }
}
