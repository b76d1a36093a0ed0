// PyTorch's SGD rule for one parameter.
#pragma once

struct Sgd {
    float momentum, decay;
    float floor;  // a smaller velocity becomes zero, as on the CPU

    __device__ constexpr bool plain() const { return momentum == 0 && decay == 0; }

    __device__ float flushed(float velocity) const { return fabsf(velocity) < floor ? 0.0f : velocity; }

    // Without momentum `velocity` is neither read nor written.
    __device__ __forceinline__ void update(float& weight, float& velocity, float gradient, float rate) const {
        if (decay != 0) gradient = fmaf(decay, weight, gradient);
        if (momentum != 0) gradient = fmaf(momentum, velocity, gradient);
        if (!plain()) gradient = flushed(gradient);
        if (momentum != 0) velocity = gradient;
        weight = fmaf(-rate, gradient, weight);
    }
};
