// Draws that any device can make in any order, as in src/random.rs.
#pragma once

// MurmurHash3's finaliser.
__device__ __forceinline__ unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

__device__ __forceinline__ unsigned draw(unsigned key, unsigned number) {
    return mix(key ^ (number + 1) * 0x9e3779b9u);
}

__device__ __forceinline__ unsigned below(unsigned drawn, unsigned bound) { return __umulhi(drawn, bound); }
