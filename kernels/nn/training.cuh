// The update rule of a specialised training kernel.
#pragma once

#include "nn/network.cuh"

__device__ constexpr Sgd sgd() { return {SGD_SETTINGS[0], SGD_SETTINGS[1], SGD_SETTINGS[2]}; }

__device__ constexpr Adam adam() {
    return {ADAM_SETTINGS[0], ADAM_SETTINGS[1], ADAM_SETTINGS[2], ADAM_SETTINGS[3],
            ADAM_SETTINGS[4], ADAM_SETTINGS[5], ADAM_SETTINGS[6], ADAM_SETTINGS[7]};
}

constexpr bool HAS_MOMENTUM = ADAM || sgd().momentum != 0;

__device__ __forceinline__ StepSize step_size(const Run& run, int step) {
    return {__ldg(run.rates + step), ADAM ? __ldg(run.corrections + step) : float2{}};
}

// By SGD alone.
__device__ __forceinline__ void update(float& weight, float& velocity, float gradient, float rate) {
    constexpr Sgd RULE = sgd();
    RULE.update(weight, velocity, gradient, rate);
}

// Without Adam, `square` is neither read nor written.
__device__ __forceinline__ void update(float& weight, float& velocity, float& square, float gradient, StepSize size) {
    constexpr Adam RULE = adam();
    if constexpr (ADAM) {
        RULE.update(weight, velocity, square, gradient, size);
    } else {
        update(weight, velocity, gradient, size.rate);
    }
}

// The compiler then knows when there are only labels.
__device__ __forceinline__ Target target_of(const Run& run, unsigned sample) {
    const Target target = run.target(sample, CLASSES);
    return {target.label, REGRESSES ? target.values : nullptr};
}
