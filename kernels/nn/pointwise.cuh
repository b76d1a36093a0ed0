// Dropout, leaky ReLU and GELU, with their derivatives. src/nn/dropout.rs gives the rule of the masks.
#pragma once

#include "common/random.cuh"
#include "nn/activation.cuh"

enum : unsigned { DROPOUT, LEAKY_RELU, GELU };

// All that a sample's masks depend on, but for the layer.
__device__ __forceinline__ unsigned sample_key(const Run& run, unsigned sample) {
    return mix(__ldg(&run.progress->mask_seed) + sample);
}

// src/nn/cuda/layout.rs mirrors it.
struct Pointwise {
    unsigned kind, activation;  // the activation follows the operation
    unsigned layer, threshold;
    unsigned factor_bits;  // of a float: dropout's scale, or the leaky ReLU's slope

    // The operation on a sample's value at `place`, with no activation. It also gives the derivative.
    __device__ __forceinline__ float apply(float x, unsigned key, unsigned place, float& slope) const {
        if (kind == GELU) {
            const float below = normcdff(x);
            slope = fmaf(x * 0.3989422804f, __expf(-0.5f * x * x), below);
            return x * below;
        }
        const float factor = __uint_as_float(factor_bits);
        if (kind == DROPOUT) {
            slope = mix(mix(key + layer) + place) >= threshold ? factor : 0.0f;
        } else {
            slope = x > 0 ? 1.0f : factor;
        }
        return x * slope;
    }
};
