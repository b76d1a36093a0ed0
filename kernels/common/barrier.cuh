// A barrier across the blocks of a cooperative grid.
#pragma once

// The arrivals add up to the top bit, so the count needs no reset.
__device__ __forceinline__ void grid_barrier(unsigned* arrivals) {
    constexpr unsigned TOP = 1u << 31;
    __syncthreads();
    if (gridDim.x == 1) return;
    if (threadIdx.x == 0) {
        unsigned before, now;
        const unsigned share = blockIdx.x == 0 ? TOP - (gridDim.x - 1) : 1;
        asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;" : "=r"(before) : "l"(arrivals), "r"(share) : "memory");
        do {
            asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(arrivals) : "memory");
        } while (((before ^ now) & TOP) == 0);
    }
    __syncthreads();
}
