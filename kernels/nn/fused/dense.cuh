// A dense stage for a block's samples. Unless they are few, its weights stream from the L2 cache, so what matters is
// that loads are coalesced and that many are in flight.
#pragma once

#include "nn/fused/parameters.cuh"
#include "nn/fused/share.cuh"

template <int I>
struct Dense {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    using Own = Parameters<I>;
    static constexpr Stage S = stage(I);
    static constexpr int IN = In::SIZE, UNITS = Out::SIZE;
    // Inputs that a lane takes at once: as many as the alignment of weights and inputs allows.
    static constexpr int RUN = In::IS_PACKED ? widest_run(IN | (Own::KEEPS_WEIGHTS ? 0 : S.weights)) : 1;
    static constexpr int RUNS = IN / RUN;
    // A ReLU leaves many deltas at exactly zero, and a lone sample need not fetch those units' weights.
    static constexpr bool SKIPS = S.activation == RELU && SAMPLES == 1 && !Own::KEEPS_WEIGHTS;

    // A task is a group of units for some of the samples, with its lanes along the inputs.
    __device__ static void forward(const float* parameters) {
        constexpr int SETS = ceil_div(SAMPLES, 10), TAKEN = ceil_div(SAMPLES, SETS);
        // The lanes of a task then read a whole line of the cache.
        constexpr int LEAST_SPLIT = Own::KEEPS_WEIGHTS ? 8 / RUN : WARP / RUN;
        constexpr Share SHARE = quickest_share(
            {UNITS, SETS, RUNS, TAKEN, TAKEN * RUN, TAKEN, 1, 0, finishing_cost(S.activation)}, LEAST_SPLIT);
        constexpr int GROUP = SHARE.group, SPLIT = SHARE.split;
        constexpr int UNROLLED = larger(smaller((88 - GROUP * TAKEN) / ((GROUP + 1) * RUN), 16), 1);
        using Lanes = Tasks<SPLIT, true>;
        Lanes::template for_each<SETS * ceil_div(UNITS, GROUP)>([&](unsigned task, int part, bool real) {
            // The last set overlaps the one before, if the samples do not divide.
            const int first = task / SETS * GROUP, first_sample = min(task % SETS * TAKEN, SAMPLES - TAKEN);
            float sums[GROUP * TAKEN] = {};
            const float* rows[GROUP];
#pragma unroll
            for (int g = 0; g < GROUP; g++)
                rows[g] = Own::weights(parameters, member<UNITS, GROUP>(first, g), part * RUN);
            const auto add = [&](int round) {
                Floats<RUN> weights[GROUP];
#pragma unroll
                for (int g = 0; g < GROUP; g++) weights[g] = floats_at<RUN>(rows[g] + round * SPLIT * RUN);
#pragma unroll
                for (int sample = 0; sample < TAKEN; sample++) {
                    const Floats<RUN> inputs = floats_at<RUN>(&In::at(first_sample, part * RUN, round * SPLIT * RUN) +
                                                              sample * In::PLACE.sample_pitch);
#pragma unroll
                    for (int i = 0; i < GROUP * RUN; i++)
                        sums[i % GROUP * TAKEN + sample] +=
                            weights[i % GROUP].values[i / GROUP] * inputs.values[i / GROUP];
                }
            };
#pragma unroll UNROLLED
            for (int round = 0; round < RUNS / SPLIT; round++) add(round);
            if (part < RUNS % SPLIT) add(RUNS / SPLIT);
            Lanes::template finish<1>(sums, real, [&](unsigned index, const float* sum) {
                const int unit = first + index / TAKEN, sample = first_sample + index % TAKEN;
                if ((UNITS % GROUP && unit >= UNITS) || (SAMPLES % TAKEN && sample < task % SETS * TAKEN)) return;
                Out::at(sample, unit) = activate(S.activation, *sum + Own::bias(unit));
            });
        });
    }

    // A task is a run of inputs, and a few lanes divide the units.
    __device__ static void backward(const float* parameters) {
        constexpr int SPLIT = lanes_per_run(), UNROLLED = SAMPLES > 2 ? 8 : 64 / RUN;
        using Lanes = Tasks<SPLIT>;
        Lanes::template for_each<RUNS>([&](int run, int part, bool real) {
            float sums[SAMPLES * RUN] = {};
#pragma unroll UNROLLED
            for (int round = 0; round < ceil_div(UNITS, SPLIT); round++) {
                const int unit = round * SPLIT + part;
                const bool exists = UNITS % SPLIT == 0 || unit < UNITS;
                Floats<RUN> weights = {};
                if (!SKIPS || (exists && Deltas<I + 1>::at(0, unit) != 0))
                    weights = floats_at<RUN>(Own::weights(parameters, exists ? unit : 0, run * RUN));
#pragma unroll
                for (int sample = 0; sample < SAMPLES; sample++) {
                    const float delta = exists ? Deltas<I + 1>::at(sample, unit) : 0.0f;
#pragma unroll
                    for (int j = 0; j < RUN; j++) sums[sample * RUN + j] += weights.values[j] * delta;
                }
            }
            Lanes::template finish<1>(sums, real, [&](unsigned index, const float* sum) {
                In::turn_back(&In::at(index / RUN, run * RUN + index % RUN), sum);
            });
        });
    }

    // Gives store(on_chip, gradients) the gradients of each run of kept weights, and of each bias, for a lone sample.
    template <class Store>
    __device__ static void gradient(Store store) {
        for_each_in_block<UNITS * RUNS, THREADS>([&](unsigned i) {
            Floats<RUN> run = floats_at<RUN>(&In::at(0, i % RUNS * RUN));
#pragma unroll
            for (int j = 0; j < RUN; j++) run.values[j] *= Deltas<I + 1>::at(0, i / RUNS);
            store(Own::kept(0, i * RUN), run);
        });
        for (int unit = THREADS - 1 - thread_index(); unit < UNITS; unit += THREADS)
            store(&Own::bias(unit), Floats<1>{Deltas<I + 1>::at(0, unit)});
    }

  private:
    __device__ static constexpr int lanes_per_run() {
        int lanes = 1;
        while (2 * lanes * RUNS <= THREADS && lanes < 4 * RUN && lanes < UNITS) lanes *= 2;
        return lanes;
    }
};
