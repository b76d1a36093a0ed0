// A block takes its samples through every stage without leaving shared memory.
#pragma once

#include "nn/fused/conv.cuh"
#include "nn/fused/dense.cuh"
#include "nn/fused/gather.cuh"
#include "nn/fused/pool.cuh"

// The next samples' pixels, which wait in registers so that no round waits for main memory.
struct NextImages {
    static constexpr int QUADS = ceil_div(INPUTS, 4), WORDS = ceil_div(SAMPLES * QUADS, THREADS);

    unsigned words[WORDS];

    // image_of(sample) points to that sample's pixels. Whole warps call it.
    template <class ImageOf>
    __device__ __forceinline__ void fetch(ImageOf image_of) {
#pragma unroll
        for (int w = 0; w < WORDS; w++) {
            const unsigned i = min(w * THREADS + thread_index(), SAMPLES * QUADS - 1);
            words[w] = load_four_pixels(image_of(i / QUADS), i % QUADS * 4);
        }
    }

    __device__ __forceinline__ void store() const {
        using In = Tensor<0>;
#pragma unroll
        for (int w = 0; w < WORDS; w++) {
            const unsigned i = w * THREADS + thread_index(), sample = i / QUADS, first = i % QUADS * 4;
            if (i >= SAMPLES * QUADS) return;
            float quad[4];
#pragma unroll
            for (int j = 0; j < 4; j++) {
                if (INPUTS % 4 && first + j >= INPUTS) continue;
                quad[j] = input_value(byte_value(words[w], j), first + j);
                if (In::WIDTH % 4) In::at(sample, first + j) = quad[j];
            }
            if (In::WIDTH % 4 == 0) store_quad(&In::at(sample, first), quad);
        }
    }
};

// Calls before(Constant<I>) when stage I's input is ready.
template <class Before>
__device__ __forceinline__ void forward(const float* parameters, int step, Before before) {
    await_copies<1>();
    __syncthreads();
    for_each_constant<0, STAGES>([&](auto i) {
        constexpr int I = decltype(i)::value, OP = stage(I).op;
        before(i);
        if constexpr (stage_place(I).role == GATHER) {
            Gather<I>::forward(step);
        } else if constexpr (I == 0 || !stage_place(larger(I - 1, 0)).pools) {
            Parameters<I>::await_fetch(step);
            if constexpr (OP == CONV) Conv<I>::forward(parameters);
            if constexpr (OP == DENSE) Dense<I>::forward(parameters);
            if constexpr (OP == MAX_POOL || OP == AVG_POOL) Pool<I>::forward();
            if constexpr (OP == COPY) Copy<I>::forward();
            if constexpr (I == 0) await_copies<0>();
            __syncthreads();
        }
    });
}
