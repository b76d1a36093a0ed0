// Neighbouring floats that move in one instruction.
#pragma once

template <int COUNT>
struct alignas(4 * COUNT) Floats {
    float values[COUNT];
};

template <int COUNT>
__device__ __forceinline__ Floats<COUNT>& floats_at(float* address) {
    return *reinterpret_cast<Floats<COUNT>*>(address);
}

template <int COUNT>
__device__ __forceinline__ Floats<COUNT> floats_at(const float* address) {
    return *reinterpret_cast<const Floats<COUNT>*>(address);
}

// Adds up PARTS runs that lie `spacing` apart, in order.
template <int COUNT, int PARTS>
__device__ __forceinline__ Floats<COUNT> sum_of_parts(const float* first, int spacing) {
    Floats<COUNT> sums = floats_at<COUNT>(first);
#pragma unroll
    for (int part = 1; part < PARTS; part++) {
        const Floats<COUNT> terms = floats_at<COUNT>(first + part * spacing);
#pragma unroll
        for (int i = 0; i < COUNT; i++) sums.values[i] += terms.values[i];
    }
    return sums;
}

__device__ __forceinline__ float4& quad_at(float* address) { return *reinterpret_cast<float4*>(address); }

__device__ __forceinline__ void load_quad(float* values, const float* address) {
    const float4 quad = *reinterpret_cast<const float4*>(address);
    values[0] = quad.x, values[1] = quad.y, values[2] = quad.z, values[3] = quad.w;
}

__device__ __forceinline__ void store_quad(float* address, const float* values) {
    quad_at(address) = make_float4(values[0], values[1], values[2], values[3]);
}
