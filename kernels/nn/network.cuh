// The network and training settings as compile-time constants, for kernels specialised to them.
#pragma once

#include "common/floats.cuh"
#include "constants.h"
#include "nn/activation.cuh"
#include "nn/sgd.cuh"
#include "nn/stage.cuh"

__device__ constexpr Stage stage(int index) {
    constexpr Stage stages[] = STAGE_TABLE;
    return stages[index];
}

constexpr int LAST = STAGES - 1;
constexpr int INPUTS = stage(0).in.size();
constexpr int CLASSES = stage(LAST).out.size();

// The network's input at `index`, from its pixel's value.
__device__ __forceinline__ float input_value(float pixel, int index) {
    constexpr int PLANE = stage(0).in.plane();
    constexpr float GAIN = GAINS[0], OFFSET = OFFSETS[0];
    if constexpr (SAME_SCALING) return fmaf(pixel, GAIN, OFFSET);
    return fmaf(pixel, GAINS[index / PLANE], OFFSETS[index / PLANE]);
}

// Four pixels of an image from `index`, a multiple of 4; those beyond its end are zero.
__device__ __forceinline__ unsigned load_four_pixels(const unsigned char* image, int index) {
    if constexpr (INPUTS % 4 == 0) return index < INPUTS ? __ldg(reinterpret_cast<const unsigned*>(image + index)) : 0;
    unsigned word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) word |= index + i < INPUTS ? __ldg(image + index + i) << 8 * i : 0;
    return word;
}

// The same of a row of floats.
__device__ __forceinline__ Floats<4> load_four_floats(const float* row, int index) {
    if constexpr (INPUTS % 4 == 0) {
        const float4 quad = index < INPUTS ? __ldg(reinterpret_cast<const float4*>(row + index)) : float4{};
        return {quad.x, quad.y, quad.z, quad.w};
    }
    Floats<4> quad;
#pragma unroll
    for (int i = 0; i < 4; i++) quad.values[i] = index + i < INPUTS ? __ldg(row + index + i) : 0.0f;
    return quad;
}

// Byte i of a word as a float. Placing it in the mantissa of 2^23 is faster than a conversion.
__device__ __forceinline__ float byte_value(unsigned word, int i) {
    return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + i)) - 8388608.0f;
}

// A dense stage's bias is treated as the weight of one more input, which is always 1.
// This is the offset of such a weight in the parameters, or -1 if it lies in the padding.
__device__ constexpr int parameter_index(const Stage& s, int unit, int input) {
    if (unit >= s.out.size() || input > s.in.size()) return -1;
    return input < s.in.size() ? s.weights + unit * s.in.size() + input : s.biases + unit;
}
