// The two ceilings of a roofline: arithmetic that touches no memory, and a copy with no arithmetic.
#include "common/grid.cuh"
#include "constants.h"

// Independent chains keep the pipeline full.
template <class T>
__device__ __forceinline__ void run_chains(Index count, float* sums, int rounds) {
    for_each_element(count, [&](Index i) {
        T chains[CHAINS];
#pragma unroll
        for (int c = 0; c < CHAINS; c++) chains[c] = __sinf(float(i % 1009 + c));
#pragma unroll 16
        for (int round = 0; round < rounds; round++) {
#pragma unroll
            for (int c = 0; c < CHAINS; c++) chains[c] = fma(chains[c], chains[c], T(-1.5));
        }
        T sum = 0;
#pragma unroll
        for (int c = 0; c < CHAINS; c++) sum += chains[c];
        sums[i] = sum;
    });
}

extern "C" __global__ void multiply_adds(Index count, float* sums, int rounds) {
    run_chains<float>(count, sums, rounds);
}
extern "C" __global__ void multiply_adds64(Index count, float* sums, int rounds) {
    run_chains<double>(count, sums, rounds);
}

extern "C" __global__ void copy(Index count, const float4* from, float4* to) {
    for_each_element(count, [&](Index i) { to[i] = from[i]; });
}
