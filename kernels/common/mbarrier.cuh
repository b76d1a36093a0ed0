// Barriers in shared memory that count threads and bytes (sm_90).
#pragma once

#include "common/copy.cuh"

// A round ends when so many threads have arrived, and all the bytes that they said to expect.
struct Mbarrier {
    unsigned long long state;

    __device__ void init(int threads = 1) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;\n\tfence.mbarrier_init.release.cluster;" ::"r"(
                         shared_address(this)),
                     "r"(threads)
                     : "memory");
    }

    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }

    // It arrives too.
    __device__ void expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }

    __device__ void wait(int round) {
        for (int done = 0; !done;) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                         : "=r"(done)
                         : "r"(shared_address(this)), "r"(round & 1)
                         : "memory");
        }
    }

    // Arrives, and has the copy engine fetch aligned floats from global memory.
    __device__ void fetch(float* to, const float* from, int floats) {
        expect(4 * floats);
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                         shared_address(to)),
                     "l"(from), "r"(4 * floats), "r"(shared_address(this))
                     : "memory");
    }
};

// After this, the copy engine sees the stores that this thread has seen.
__device__ __forceinline__ void order_copy_engine() { asm volatile("fence.proxy.async;" ::: "memory"); }
