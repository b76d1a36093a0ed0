// A block takes its samples through every stage without leaving shared memory.
#pragma once

#include "nn/fused/conv.cuh"
#include "nn/fused/dense.cuh"
#include "nn/fused/pool.cuh"

// The first stage's come as a group of their own, so that it can run while the others arrive.
__device__ __forceinline__ void load_parameters(const float* parameters) {
    Parameters<0>::start_keeping(parameters);
    group_copies();
    for_each_constant<1, STAGES>([&](auto i) { Parameters<decltype(i)::value>::start_keeping(parameters); });
    group_copies();
}

// image_of(sample) points to that sample's pixels.
template <class ImageOf>
__device__ __forceinline__ void load_images(ImageOf image_of) {
    constexpr int WORDS = ceil_div(INPUTS, 4);
    for_each_in_block<SAMPLES * WORDS, THREADS>([&](unsigned i) {
        const int sample = i / WORDS, first = i % WORDS * 4;
        const unsigned word = load_four_pixels(image_of(sample), first);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            if (INPUTS % 4 == 0 || first + j < INPUTS)
                Tensor<0>::at(sample, first + j) = input_value(byte_value(word, j), first + j);
        }
    });
}

// Calls before(Constant<I>) when stage I's input is ready.
template <class Before>
__device__ __forceinline__ void forward(const float* parameters, Before before) {
    await_copies<1>();
    BlockGroup<CLUSTER>::finish_reading();
    for_each_constant<0, STAGES>([&](auto i) {
        constexpr int I = decltype(i)::value, OP = stage(I).op;
        if constexpr (I > 0 && stage_place(larger(I - 1, 0)).pools) return;
        before(i);
        if constexpr (OP == CONV) Conv<I>::forward(parameters);
        if constexpr (OP == DENSE) Dense<I>::forward(parameters);
        if constexpr (OP == MAX_POOL || OP == AVG_POOL) Pool<I>::forward();
        if constexpr (OP == COPY) Copy<I>::forward();
        if constexpr (I == 0) await_copies<0>();
        StageTeam<I>::sync();
    });
}
