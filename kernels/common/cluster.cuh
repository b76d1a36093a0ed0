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

// A barrier that orders no writes, and so does not wait for those under way.
__device__ __forceinline__ void cluster_meet() {
    asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ void store_in_block(int block, const float* place, float value) {
    asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(address_in_block(place, block)), "f"(value) : "memory");
}

__device__ __forceinline__ void store_quad_in_block(int block, const float* place, const float* quad) {
    asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address_in_block(place, block)),
                 "f"(quad[0]), "f"(quad[1]), "f"(quad[2]), "f"(quad[3])
                 : "memory");
}

// Writes four floats to `place` in another block, and counts them on its `barrier`.
__device__ __forceinline__ void send_quad(int block, const float* place, const Mbarrier& barrier, const float* quad) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
            address_in_block(place, block)),
        "f"(quad[0]), "f"(quad[1]), "f"(quad[2]), "f"(quad[3]), "r"(address_in_block(&barrier, block))
        : "memory");
}
