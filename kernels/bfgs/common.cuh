// What the BFGS kernels share. src/workloads/bfgs/solver/engine.rs and src/workloads/bfgs/solver/cuda/mod.rs mirror
// these numbers and structs.
#pragma once

#include "common/warp.cuh"
#include "nn/stage.cuh"

enum : int { RESTART, KEEP, LEARN };
// The parts of a reading.
enum : int { LOSS, ERROR, SLOPE, START_SLOPE, CURVATURE, SQUARED_NORM, READINGS };

// After an advance, `trial` and `trial_gradient` hold the point that was left and its gradient.
struct Vectors {
    double *point, *gradient, *direction, *trial, *trial_gradient;
};

// Carries a gradient back through the activation whose output was y.
__device__ __forceinline__ double through(int activation, double y, double gradient) {
    if (activation == SIGMOID) return gradient * y * (1 - y);
    if (activation == TANH) return gradient * (1 - y * y);
    return activation == RELU && y <= 0 ? 0 : gradient;
}

// out = a * x + b * y, where a factor of 0 drops even a vector that is not finite.
extern "C" __global__ void combine(Index count, double* out, double a, const double* x, double b, const double* y) {
    for_each_element(count, [&](Index i) { out[i] = b == 0 ? a * x[i] : fma(b, y[i], a * x[i]); });
}
