// A dense stage for a block's samples. Unless they are few, its weights stream from the L2 cache, so what matters is
// that loads are coalesced and that many are in flight.
#pragma once

#include "nn/fused/layout.cuh"

template <int I>
struct Dense {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    using Blocks = StageTeam<I>;
    static constexpr Stage S = stage(I);
    static constexpr int IN = In::SIZE, UNITS = Out::SIZE;
    // Inputs that a lane takes at once: as many as the alignment of weights and inputs allows.
    static constexpr int ALIGNMENT = IN | (Parameters<I>::KEEPS_WEIGHTS ? 0 : S.weights);
    static constexpr int RUN = ALIGNMENT % 2 || In::PLACE.row_pitch != In::WIDTH ? 1 : ALIGNMENT % 4 ? 2 : 4;
    static constexpr int RUNS = IN / RUN;
    // A ReLU leaves many deltas at exactly zero, and a lone sample need not fetch those units' weights.
    static constexpr bool SKIPS = S.activation == RELU && SAMPLES == 1 && !Parameters<I>::KEEPS_WEIGHTS;

    // A warp takes a few units, with its lanes along the inputs.
    __device__ static void forward(const float* parameters) {
        constexpr int GROUP =
            smaller(ceil_div(UNITS, Blocks::ALL_WARPS), larger(smaller((SAMPLES > 8 ? 76 : 40) / SAMPLES, 8), 1));
        constexpr int ROUNDS = ceil_div(RUNS, WARP),
                      UNROLLED = SAMPLES > 8 ? 1 : larger(64 / (GROUP * RUN) / (SAMPLES > 2 ? 2 : 1), 1);
#pragma unroll 1
        for (int first = Blocks::warp() * GROUP; first < UNITS; first += Blocks::ALL_WARPS * GROUP) {
            float sums[GROUP * SAMPLES] = {};
#pragma unroll UNROLLED
            for (int round = 0; round < ROUNDS; round++) {
                const int run = round * WARP + lane_index(), input = min(run, RUNS - 1) * RUN;
                float weights[GROUP][RUN];
#pragma unroll
                for (int g = 0; g < GROUP; g++) load_weights(weights[g], parameters, min(first + g, UNITS - 1), input);
#pragma unroll
                for (int sample = 0; sample < SAMPLES; sample++) {
                    float inputs[RUN] = {};
                    if (run < RUNS) load_inputs(inputs, sample, input);
#pragma unroll
                    for (int i = 0; i < GROUP * RUN; i++) {
                        sums[i % GROUP * SAMPLES + sample] += weights[i % GROUP][i / GROUP] * inputs[i / GROUP];
                    }
                }
            }
            share_sums<WARP / 2, 1, 1>(sums, [&](unsigned index, const float* sum, int copy) {
                const int unit = first + index / SAMPLES;
                if (copy > 0 || unit >= UNITS) return;
                Blocks::publish(Out::at(index % SAMPLES, unit),
                                activate(S.activation, *sum + Parameters<I>::bias(unit)));
            });
        }
    }

    // A task is a run of inputs, and a few lanes divide the units.
    __device__ static void backward(const float* parameters) {
        constexpr int SPLIT = lanes_per_run(), ROUNDS = ceil_div(UNITS, SPLIT), UNROLLED = SAMPLES > 2 ? 8 : 64 / RUN;
        Blocks::template for_each_task<RUNS, SPLIT>([&](int run, int part, bool real) {
            float sums[SAMPLES * RUN] = {};
#pragma unroll UNROLLED
            for (int round = 0; round < ROUNDS; round++) {
                const int unit = round * SPLIT + part;
                const bool exists = UNITS % SPLIT == 0 || unit < UNITS;
                float weights[RUN] = {};
                if (!SKIPS || (exists && Out::at(0, unit) != 0))
                    load_weights(weights, parameters, exists ? unit : 0, run * RUN);
#pragma unroll
                for (int sample = 0; sample < SAMPLES; sample++) {
                    const float delta = exists ? Out::at(sample, unit) : 0.0f;
#pragma unroll
                    for (int j = 0; j < RUN; j++) sums[sample * RUN + j] += weights[j] * delta;
                }
            }
            share_sums<SPLIT / 2, 1, 1>(sums, [&](unsigned index, const float* sum, int copy) {
                if (real && copy == 0)
                    In::template publish_delta<Blocks>(In::at(index / RUN, run * RUN + index % RUN), *sum);
            });
        });
    }

  private:
    __device__ static constexpr int lanes_per_run() {
        int lanes = 1;
        while (2 * lanes * RUNS <= Blocks::BLOCKS * THREADS && lanes < 4 * RUN && lanes < UNITS) lanes *= 2;
        return lanes;
    }

    __device__ static void load_weights(float (&weights)[RUN], const float* parameters, int unit, int input) {
        const Floats<RUN> run = floats_at<RUN>(Parameters<I>::weights(parameters) + (unit * IN + input));
#pragma unroll
        for (int j = 0; j < RUN; j++) weights[j] = run.values[j];
    }

    __device__ static void load_inputs(float (&inputs)[RUN], int sample, int input) {
        const Floats<RUN> run = floats_at<RUN>(&In::at(sample, input));
#pragma unroll
        for (int j = 0; j < RUN; j++) inputs[j] = run.values[j];
    }
};
