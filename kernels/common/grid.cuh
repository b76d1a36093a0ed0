// Loops that spread work over threads.
#pragma once

using Index = long long;

// Within a loop over many phases, the compiler works out all their indices ahead, and runs out of registers.
// A kernel stops that by setting OPAQUE_THREAD_INDEX.
__device__ __forceinline__ unsigned thread_index() {
#if OPAQUE_THREAD_INDEX
    unsigned index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    return index;
#else
    return threadIdx.x;
#endif
}

// Calls body(i) for each i below count, across the whole grid.
template <class Body>
__device__ void for_each_element(Index count, Body body) {
    const Index threads = Index(gridDim.x) * blockDim.x;
    for (Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

// Calls body(x, y) for each pixel, across a grid that spans the width.
template <class Body>
__device__ void for_each_pixel(int width, int height, Body body) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, rows = gridDim.y * blockDim.y;
#pragma unroll 1
    for (int y = blockIdx.y * blockDim.y + threadIdx.y; x < width && y < height; y += rows) body(x, y);
}

__device__ constexpr int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }
__device__ constexpr int round_up(int value, int multiple) { return ceil_div(value, multiple) * multiple; }
__device__ constexpr int smaller(int a, int b) { return a < b ? a : b; }
__device__ constexpr int larger(int a, int b) { return a > b ? a : b; }

// Calls body(i) for each i below COUNT, across a block of THREADS.
template <int COUNT, int THREADS, int UNROLLED = 4, class Body>
__device__ __forceinline__ void for_each_in_block(Body body) {
#pragma unroll UNROLLED
    for (int first = 0; first < COUNT; first += THREADS) {
        const int i = first + thread_index();
        if (COUNT % THREADS == 0 || i < COUNT) body(i);
    }
}

template <int VALUE>
struct Constant {
    static constexpr int value = VALUE;
};

// Calls body(Constant<i>) for i = FIRST, FIRST + STEP, ... up to but not including END.
template <int FIRST, int END, int STEP = 1, class Body>
__device__ __forceinline__ void for_each_constant(Body body) {
    if constexpr (FIRST != END) {
        body(Constant<FIRST>{});
        for_each_constant<FIRST + STEP, END, STEP>(body);
    }
}
