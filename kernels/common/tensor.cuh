// Tensor cores (sm_80) at float32's accuracy.
//
// A tensor core reads 11 bits of each operand. So an operand is split into a high part and the
// remainder, and three products (high·high, high·low, low·high) keep 22 bits. With TF32 the user
// has asked for the first alone.
#pragma once

#include "common/warp.cuh"

template <int COUNT>
struct Fragment {
    unsigned high[COUNT], low[COUNT];

    __device__ __forceinline__ void set(int i, float value, bool exact = false) {
        high[i] = exact ? __float_as_uint(value) : (__float_as_uint(value) + 0x1000) & 0xffffe000;
        low[i] = __float_as_uint(value - __uint_as_float(high[i]));
    }
};

// sums (16 × 8) += a (16 × 8) · b (8 × 8). With g = lane / 4 and m = lane % 4, a lane holds
// a[g + i % 2 * 8][m + i / 2 * 4], b[m + i * 4][g] and sums[g + i / 2 * 8][2 * m + i % 2].
__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
        "%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// A warp's sums for DOWN × ACROSS tiles of 16 × 8. ROUGH asks for TF32.
template <int DOWN, int ACROSS, bool ROUGH>
struct WarpTiles {
    float sums[DOWN][ACROSS][4] = {};

    // Adds STEPS products of depth 8. a(step, r, half) is the operand at row g + 8 * r and depth
    // m + 4 * half, and b(step, c, half) the one at column g + 8 * c.
    template <int STEPS, class A, class B>
    __device__ __forceinline__ void add(A a, B b) {
        // Tensor cores round their sums toward zero, so long sums are left to the float adders.
        float partial[DOWN][ACROSS][4] = {};
        auto& target = ROUGH ? sums : partial;
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            Fragment<4> as[DOWN];
            Fragment<2> bs[ACROSS];
#pragma unroll
            for (int i = 0; i < 4 * DOWN; i++) as[i / 4].set(i % 4, a(step, i / 4 * 2 + i % 2, i % 4 / 2));
#pragma unroll
            for (int i = 0; i < 2 * ACROSS; i++) bs[i / 2].set(i % 2, b(step, i / 2, i % 2));
#pragma unroll
            for (int i = ROUGH ? 2 * DOWN * ACROSS : 0; i < 3 * DOWN * ACROSS; i++) {
                const int term = i / (DOWN * ACROSS), m = i / ACROSS % DOWN, n = i % ACROSS;
                multiply_add(target[m][n], term == 0 ? as[m].low : as[m].high, term == 1 ? bs[n].low : bs[n].high);
            }
        }
#pragma unroll
        for (int i = 0; i < (ROUGH ? 0 : 4 * DOWN * ACROSS); i++)
            sums[i / 4 / ACROSS][i / 4 % ACROSS][i % 4] += partial[i / 4 / ACROSS][i / 4 % ACROSS][i % 4];
    }

    // Calls visit(row, column, first, second) for each of the lane's pairs of neighbouring columns.
    template <class Visit>
    __device__ __forceinline__ void for_each_pair(Visit visit) const {
#pragma unroll
        for (int i = 0; i < 2 * DOWN * ACROSS; i++) {
            const int r = i / ACROSS, c = i % ACROSS;
            const float* pair = sums[r / 2][c] + r % 2 * 2;
            visit(8 * r + lane_index() / 4, 8 * c + lane_index() % 4 * 2, pair[0], pair[1]);
        }
    }
};
