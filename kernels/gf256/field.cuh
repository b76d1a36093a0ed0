// GF(256) with the polynomial 0x11d. Its tables are made by the compiler.
#pragma once

using Byte = unsigned char;

constexpr Byte times_two(Byte value) { return value << 1 ^ (value >> 7) * 0x1d; }

struct Logarithms {
    Byte log[256] = {};
    // Twice over, so that a sum of two logarithms needs no remainder.
    Byte exp[510] = {};

    constexpr Logarithms() {
        Byte power = 1;
        for (int i = 0; i < 255; i++, power = times_two(power)) exp[i] = exp[i + 255] = power, log[power] = i;
    }
};

__device__ const Logarithms LOGARITHMS;

// The tables are read through the texture cache.
__device__ __forceinline__ Byte multiply(Byte a, Byte b) {
    return a && b ? __ldg(&LOGARITHMS.exp[__ldg(&LOGARITHMS.log[a]) + __ldg(&LOGARITHMS.log[b])]) : 0;
}

__device__ __forceinline__ Byte reciprocal(Byte a) { return __ldg(&LOGARITHMS.exp[255 - __ldg(&LOGARITHMS.log[a])]); }

// Each of a word's four bytes times two.
__device__ __forceinline__ unsigned doubled(unsigned word) {
    return (word & 0x7f7f7f7f) << 1 ^ (word >> 7 & 0x01010101) * 0x1d;
}
