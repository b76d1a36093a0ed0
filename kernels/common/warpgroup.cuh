// The split products of tensor.cuh by a warpgroup (sm_90a): four warps that share the right operand, at about twice the
// rate.
//
// Each warp gives 16 rows from its registers. The right operand is a panel in shared memory.
#pragma once

#include "common/floats.cuh"
#include "common/tensor.cuh"

constexpr int PANEL_DEPTH = 32;

// The high parts of 32 depths of each column, and then the low parts. It starts at a multiple of 1,024 bytes.
template <int COLUMNS, bool ROUGH>
struct Panel {
    static constexpr int PART = COLUMNS * PANEL_DEPTH, FLOATS = ROUGH ? PART : 2 * PART;

    // A column's quads are shuffled by the hardware's 128-byte swizzle, which is its own inverse.
    __device__ static constexpr int offset(int column, int depth) {
        return column * PANEL_DEPTH + (depth ^ column % 8 * 4);
    }

    template <int COUNT>
    __device__ __forceinline__ static void store(float* place, Floats<COUNT> values) {
        Floats<COUNT> high, low;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            high.values[i] = __uint_as_float(high_part(values.values[i]));
            low.values[i] = values.values[i] - high.values[i];
        }
        floats_at<COUNT>(place) = high;
        if constexpr (!ROUGH) floats_at<COUNT>(place + PART) = low;
    }
};

// Lets the tensor cores see the thread's stores to a panel, after the next barrier.
__device__ __forceinline__ void publish_panels() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#define SUMS_4(USE, i) USE(sums[i]), USE(sums[i + 1]), USE(sums[i + 2]), USE(sums[i + 3])
#define SUMS_16(USE, i) SUMS_4(USE, i), SUMS_4(USE, i + 4), SUMS_4(USE, i + 8), SUMS_4(USE, i + 12)
#define SUMS_32(USE, i) SUMS_16(USE, i), SUMS_16(USE, i + 16)
#define SUMS_64(USE, i) SUMS_32(USE, i), SUMS_32(USE, i + 32)
#define OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
// Sums that are not read must not be named as inputs: the assembler drops products whose inputs were never set.
#define PRODUCT(TEXT, SUMS)                                    \
    if (adds) {                                                \
        asm volatile(TEXT : SUMS("+f", 0) : OPERANDS, "n"(1)); \
    } else                                                     \
        asm volatile(TEXT : SUMS("=f", 0) : OPERANDS, "n"(0))

// Starts sums = a (64 × 8) · b (8 × COLUMNS), or adds that.
template <int COLUMNS>
__device__ __forceinline__ void start_product(float (&sums)[COLUMNS / 2], const unsigned (&a)[4], unsigned long long b,
                                              bool adds) {
    if constexpr (COLUMNS == 32) {
        PRODUCT(
            "wgmma.mma_async.sync.aligned.m64n32k8.f32.tf32.tf32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, "
            "%12, %13, %14, %15}, {%16, %17, %18, %19}, %20, %21, 1, 1;",
            SUMS_16);
    } else if constexpr (COLUMNS == 64) {
        PRODUCT(
            "wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, "
            "%12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
            "{%32, %33, %34, %35}, %36, %37, 1, 1;",
            SUMS_32);
    } else if constexpr (COLUMNS == 128) {
        PRODUCT(
            "wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, "
            "%12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, "
            "%33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, "
            "%54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, {%64, %65, %66, %67}, %68, %69, 1, 1;",
            SUMS_64);
    }
}

// As WarpTiles::add, for the four steps of a panel. `meanwhile` runs while the last of them multiply.
template <int DOWN, int ACROSS, bool ROUGH, class A, class Meanwhile>
__device__ __forceinline__ void add_panel(WarpTiles<DOWN, ACROSS, ROUGH>& tiles, A a, const float* panel,
                                          Meanwhile meanwhile) {
    constexpr int COLUMNS = 8 * ACROSS, STEPS = PANEL_DEPTH / 8, LOW = Panel<COLUMNS, ROUGH>::PART / 4;
    // The descriptor counts in 16 bytes: the start, 1,024 bytes between groups of eight columns, and the swizzle.
    const unsigned long long b = shared_address(panel) % (1 << 18) / 16 | 1 << 16 | 64ull << 32 | 1ull << 62;
#pragma unroll
    for (int m = 0; m < DOWN; m++) {
        float partial[COLUMNS / 2];
        Fragment<4> as[STEPS];
#pragma unroll
        for (int step = 0; step < STEPS; step++) as[step] = a(step, m);
        // The empty statements keep the compiler from moving work on these registers in among the products.
#pragma unroll
        for (int i = 0; i < 4 * STEPS; i++) {
            asm volatile("" : "+r"(as[i / 4].high[i % 4]));
            if constexpr (!ROUGH) asm volatile("" : "+r"(as[i / 4].low[i % 4]));
        }
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if constexpr (!ROUGH) {
                start_product<COLUMNS>(partial, as[step].low, b + 2 * step, step > 0);
                start_product<COLUMNS>(partial, as[step].high, b + LOW + 2 * step, true);
            }
            start_product<COLUMNS>(partial, as[step].high, b + 2 * step, !ROUGH || step > 0);
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        if (m == DOWN - 1) meanwhile();
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
        for (int i = 0; i < COLUMNS / 2; i++) {
            asm volatile("" : "+f"(partial[i]));
            tiles.sums[m][i / 4][i % 4] += partial[i];
        }
    }
}
