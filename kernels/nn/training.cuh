// The update rule of a specialised training kernel.
#pragma once

#include "nn/network.cuh"

__device__ constexpr Sgd sgd() { return {SGD_SETTINGS[0], SGD_SETTINGS[1], SGD_SETTINGS[2]}; }

constexpr bool HAS_MOMENTUM = sgd().momentum != 0;

__device__ __forceinline__ void update(float& weight, float& velocity, float gradient, float rate) {
    constexpr Sgd RULE = sgd();
    RULE.update(weight, velocity, gradient, rate);
}
