// Messages between the blocks of a cluster (sm_90), written straight into their shared memory.
#pragma once

#include "common/mbarrier.cuh"

// The same shared variable in another block of the cluster.
__device__ __forceinline__ unsigned address_in_block(const void* pointer, int block) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block));
    return address;
}

__device__ __forceinline__ const float* in_block(const float* place, int block) {
    const float* theirs;
    asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(place), "r"(block));
    return theirs;
}

__device__ __forceinline__ void cluster_sync() {
    asm volatile("barrier.cluster.arrive.release;\n\tbarrier.cluster.wait.acquire;" ::: "memory");
}

// The halves of a barrier that orders no writes, and so does not wait for those under way.
__device__ __forceinline__ void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
__device__ __forceinline__ void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// Writes 1, 2 or 4 floats to `place` in another block, and counts them on its `barrier`.
template <int COUNT>
__device__ __forceinline__ void send_floats(int block, const float* place, const Mbarrier& barrier, const float* run) {
#define SEND "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
    const unsigned to = address_in_block(place, block), count = address_in_block(&barrier, block);
    if constexpr (COUNT == 1) {
        asm volatile(SEND ".f32 [%0], %2, [%1];" ::"r"(to), "r"(count), "f"(run[0]) : "memory");
    } else if constexpr (COUNT == 2) {
        asm volatile(SEND ".v2.f32 [%0], {%2, %3}, [%1];" ::"r"(to), "r"(count), "f"(run[0]), "f"(run[1]) : "memory");
    } else {
        asm volatile(SEND ".v4.f32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(to), "r"(count), "f"(run[0]), "f"(run[1]),
                     "f"(run[2]), "f"(run[3])
                     : "memory");
    }
#undef SEND
}
