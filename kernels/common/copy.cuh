// Copies from global to shared memory that run while the thread goes on. Before sm_80 they are plain.
#pragma once

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Copies 1 or 4 floats, or writes zeros if they are not `present`.
template <int COUNT>
__device__ __forceinline__ void start_copy(float* to, const float* from, bool present = true) {
#if ARCHITECTURE >= 80
    const int bytes = present ? 4 * COUNT : 0;
    if constexpr (COUNT == 4) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes));
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes));
    }
#else
    for (int i = 0; i < COUNT; i++) to[i] = present ? from[i] : 0.0f;
#endif
}

// Makes a group of the thread's copies since the last call.
__device__ __forceinline__ void group_copies() {
#if ARCHITECTURE >= 80
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the thread's latest PENDING groups.
template <int PENDING = 0>
__device__ __forceinline__ void await_copies() {
#if ARCHITECTURE >= 80
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}
