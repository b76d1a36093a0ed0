// The phases of the range step.
#pragma once

#include "common/fft.cuh"

// The unit value of a quadratic number of turns. Whole turns are dropped in float64, since there may be thousands.
__device__ __forceinline__ float2 rotation(const double* terms, int x) {
    constexpr double ROUNDER = 1.5 * (1ll << 52);
    const double turns = terms[0] + x * (terms[1] + x * terms[2]);
    const float angle = 6.28318531f * float(turns - ((turns + ROUNDER) - ROUNDER));
    return {__cosf(angle), __sinf(angle)};
}
