// A float64 matrix product of any shape by one block, on tensor cores where the card has fast ones for float64.
#pragma once

#include "bfgs/grid.cuh"

// sums += A (8 × 4) × B (4 × 8). Lane l gives A[l / 4][l % 4] and B[l % 4][l / 4], and has sums[l / 4][2 * (l % 4) +
// i].
__device__ __forceinline__ void multiply_add(double (&sums)[2], double a, double b) {
#if ARCHITECTURE == 80 || ARCHITECTURE == 90 || ARCHITECTURE == 100
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"(a), "d"(b));
#else
    const int lane = lane_index();
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const double left = __shfl_sync(ALL_LANES, a, lane / 4 * 4 + k);
#pragma unroll
        for (int i = 0; i < 2; i++)
            sums[i] = fma(left, __shfl_sync(ALL_LANES, b, (2 * (lane % 4) + i) * 4 + k), sums[i]);
    }
#endif
}

// A warp takes SPAN × SPAN squares of 8 × 8 at a time.
template <int SPAN, class A, class B, class Store>
__device__ __forceinline__ void product_in_tiles(int rows, int columns, int depth, A a, B b, Store store) {
    const int across = ceil_div(columns, 8 * SPAN), group = lane_index() / 4, member = lane_index() % 4;
#pragma unroll 1
    for (int tile = warp_index(); tile < ceil_div(rows, 8 * SPAN) * across; tile += WARPS) {
        const int top = tile / across * 8 * SPAN, left = tile % across * 8 * SPAN;
        double sums[SPAN][SPAN][2] = {};
#pragma unroll 8 / SPAN
        for (int first = 0; first < depth; first += 4) {
            const int k = first + member;
            const bool is_inside = depth % 4 == 0 || k < depth;
            double from_a[SPAN], from_b[SPAN];
#pragma unroll
            for (int i = 0; i < SPAN; i++) {
                const int row = top + 8 * i + group, column = left + 8 * i + group;
                from_a[i] = is_inside && (rows % (8 * SPAN) == 0 || row < rows) ? a(row, k) : 0.0;
                from_b[i] = is_inside && (columns % (8 * SPAN) == 0 || column < columns) ? b(k, column) : 0.0;
            }
#pragma unroll
            for (int i = 0; i < SPAN * SPAN; i++)
                multiply_add(sums[i / SPAN][i % SPAN], from_a[i / SPAN], from_b[i % SPAN]);
        }
#pragma unroll
        for (int i = 0; i < 2 * SPAN * SPAN; i++) {
            const int down = i / (2 * SPAN), along = i / 2 % SPAN;
            const int row = top + 8 * down + group, column = left + 8 * along + 2 * member + i % 2;
            store(row, column, sums[down][along][i % 2], row < rows && column < columns);
        }
    }
}

// Calls store(row, column, the sum over k of a(row, k) * b(k, column), whether that place exists).
// Larger tiles load half as much, so they are used if there are enough for the warps.
template <class A, class B, class Store>
__device__ __forceinline__ void product(int rows, int columns, int depth, A a, B b, Store store) {
    if (smaller(rows, columns) > 8 && 4 * ceil_div(rows, 16) * ceil_div(columns, 16) >= 3 * WARPS) {
        product_in_tiles<2>(rows, columns, depth, a, b, store);
    } else {
        product_in_tiles<1>(rows, columns, depth, a, b, store);
    }
}
