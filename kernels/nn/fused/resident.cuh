// At batch 1 there is no sum over samples, and only its own block needs a slice's weights. If they fit, they
// stay in shared memory for the whole epoch, with the optimiser's arrays, and are updated there.
#pragma once

#include "nn/fused/conv.cuh"
#include "nn/fused/dense.cuh"
#include "nn/training.cuh"

template <int I>
struct Resident {
    using Own = Parameters<I>;
    static constexpr int PITCH = stage_place(I).state_pitch, ARRAYS = 1 + HAS_MOMENTUM + ADAM;

    __device__ static void load(const Run& run) {
        for_each([](float& on_chip, const float* array, int index) { on_chip = index < 0 ? 0.0f : array[index]; }, run);
    }

    __device__ static void store(const Run& run) {
        if (stage_place(I).role == WHOLE && cluster_rank() > 0) return;
        const auto store_one = [](float on_chip, float* array, int index) {
            if (index >= 0) array[index] = on_chip;
        };
        for_each(store_one, run);
    }

    __device__ static void learn(StepSize size) {
        if constexpr (stage(I).op == DENSE) {
            Dense<I>::gradient([&](float* weights, auto gradients) { descend(weights, gradients, size); });
        } else if constexpr (stage(I).op == CONV) {
            Conv<I>::gradient([&](int filter, int line, int tap,
                                  float sum) { descend(Own::kept(filter, line) + tap, Floats<1>{sum}, size); },
                              [&](int filter, float sum) { descend(&Own::bias(filter), Floats<1>{sum}, size); });
        }
    }

  private:
    template <class Visit>
    __device__ static void for_each(Visit visit, const Run& run) {
        float* const arrays[] = {run.parameters, run.velocity, run.squares};
        Own::for_each_kept([&](float& weight, int index) {
#pragma unroll
            for (int a = 0; a < ARRAYS; a++) visit((&weight)[a * PITCH], arrays[a], index);
        });
    }

    template <int RUN>
    __device__ static void descend(float* weights, Floats<RUN> gradients, StepSize size) {
        Floats<RUN> runs[3] = {};
#pragma unroll
        for (int a = 0; a < ARRAYS; a++) runs[a] = floats_at<RUN>(weights + a * PITCH);
#pragma unroll
        for (int j = 0; j < RUN; j++)
            update(runs[0].values[j], runs[1].values[j], runs[2].values[j], gradients.values[j], size);
#pragma unroll
        for (int a = 0; a < ARRAYS; a++) floats_at<RUN>(weights + a * PITCH) = runs[a];
    }
};
