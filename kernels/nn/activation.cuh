// Activations and their slopes, to about 1e-6 of their value. NaN passes through each.
#pragma once

#include "nn/stage.cuh"

__device__ __forceinline__ float activate(int activation, float z) {
    if (activation == SIGMOID) return __fdividef(1.0f, 1.0f + __expf(-z));
    if (activation == TANH) {
        // Near zero the quotient form cancels, so the series takes over.
        const float square = z * z;
        const float series = fmaf(z * square, fmaf(square, 2.0f / 15, -1.0f / 3), z);
        const float quotient = 1.0f - __fdividef(2.0f, 1.0f + exp2f(2.885390082f * z));
        return square < 0.01f ? series : quotient;
    }
    return activation == RELU && z < 0.0f ? 0.0f : z;
}

// Carries a gradient back through the activation whose output was y.
__device__ __forceinline__ float through(int activation, float y, float gradient) {
    if (activation == SIGMOID) return gradient * (y * (1.0f - y));
    if (activation == TANH) return gradient * (1.0f - y * y);
    return activation == RELU && y <= 0.0f ? 0.0f : gradient;
}
