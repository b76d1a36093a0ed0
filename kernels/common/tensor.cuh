// Tensor cores (sm_80) at float32's accuracy.
//
// A tensor core reads 11 bits of each operand. So an operand is split into a high part and the
// remainder, and three products (high·high, high·low, low·high) keep 22 bits. With TF32 the user
// has asked for the first alone.
#pragma once

#include "common/copy.cuh"
#include "common/warp.cuh"

// The nearest value of 11 bits.
__device__ __forceinline__ unsigned high_part(float value) {
#if ARCHITECTURE >= 90
    unsigned high;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(high) : "f"(value));
    return high;
#else
    return (__float_as_uint(value) + 0x1000) & 0xffffe000;
#endif
}

template <int COUNT>
struct Fragment {
    unsigned high[COUNT], low[COUNT];
};

// The fragment of value(i). `exact` says that the values fit in 11 bits.
template <int COUNT, class Value>
__device__ __forceinline__ Fragment<COUNT> split(Value value, bool exact = false) {
    Fragment<COUNT> fragment;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const float whole = value(i);
        fragment.high[i] = exact ? __float_as_uint(whole) : high_part(whole);
        fragment.low[i] = __float_as_uint(whole - __uint_as_float(fragment.high[i]));
    }
    return fragment;
}

// The same in one load, where shared memory holds the operand in aligned quads along its depth.
// quad(side, half) is the address of depths 4 * half onward, in a row of a or a column of b.
template <int COUNT, class Quad>
__device__ __forceinline__ Fragment<COUNT> split_quads(Quad quad, bool exact = false) {
    const unsigned address = shared_address(quad(lane_index() % (4 * COUNT), lane_index() / (4 * COUNT) % 2));
    unsigned bits[COUNT];
    if constexpr (COUNT == 4) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(bits[0]), "=r"(bits[1]), "=r"(bits[2]), "=r"(bits[3])
                     : "r"(address)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(bits[0]), "=r"(bits[1])
                     : "r"(address)
                     : "memory");
    }
    return split<COUNT>([&](int i) { return __uint_as_float(bits[i]); }, exact);
}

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

    // Adds STEPS products of depth 8. a(step, m) and b(step, n) give the fragments, each once.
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
            for (int m = 0; m < DOWN; m++) as[m] = a(step, m);
#pragma unroll
            for (int n = 0; n < ACROSS; n++) bs[n] = b(step, n);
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

    // The place of the lane's first sum.
    __device__ static int lane_row() { return lane_index() / 4; }
    __device__ static int lane_column() { return lane_index() % 4 * 2; }

    // Calls visit(down, across, first, second) for each of the lane's pairs of neighbouring columns,
    // with its distance from that place. Those are constants, and so cost no address arithmetic.
    template <class Visit>
    __device__ __forceinline__ void for_each_pair(Visit visit) const {
#pragma unroll
        for (int i = 0; i < 2 * DOWN * ACROSS; i++) {
            const int r = i / ACROSS, c = i % ACROSS;
            const float* pair = sums[r / 2][c] + r % 2 * 2;
            visit(8 * r, 8 * c, pair[0], pair[1]);
        }
    }
};
