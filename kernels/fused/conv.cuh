// A convolution in shared memory. In all three passes a thread works on whole rows held in
// registers, so that a loaded value is used many times and the padding costs nothing.
#pragma once

#include "fused/layout.cuh"

// A thread takes `group` filters or channels at once, and `split` lanes share a task's loop.
struct Share {
    int group, split;
};

// One pass's work. Each pair is a cost for the task and a cost for each member of its group.
struct Work {
    int members, tasks_per_group, loop;
    int sums_per_member, multiply_adds_per_member;
    int quads_loaded, quads_per_member, scalars_per_member;
    int finish_per_sum;
};

// The share that is quickest under two limits: four instruction issuers, and shared-memory bandwidth.
__device__ constexpr Share quickest_share(int blocks, Work w) {
    constexpr int REGISTERS = 88, LOAD_LATENCY = 40;
    Share best = {1, 1};
    Index least = 1ll << 60;
    for (int group = 1; group <= smaller(w.members, 8); group++) {
        const int sums = group * w.sums_per_member;
        if (group > 1 && sums + 4 * (w.quads_loaded + w.quads_per_member) + w.scalars_per_member > REGISTERS) break;
        for (int split = 1; split <= WARP && split < 2 * w.loop; split *= 2) {
            const int warps = ceil_div(ceil_div(w.members, group) * w.tasks_per_group * split, WARP * blocks);
            const int rounds = ceil_div(w.loop, split), shuffles = split > 1 ? sums : 0;
            const int quads = w.quads_loaded + group * w.quads_per_member, scalars = group * w.scalars_per_member;
            const int issued = rounds * (group * w.multiply_adds_per_member + quads + scalars + 12) + 4 * shuffles +
                               ceil_div(sums, split) * w.finish_per_sum + 40;
            const Index by_issue = Index(ceil_div(warps, 4)) * issued + (warps <= 4 ? issued / 2 : 0);
            const Index by_memory = Index(warps) * (rounds * (4 * quads + scalars) + shuffles);
            const Index cost = (by_issue > by_memory ? 4 * by_issue + by_memory : by_issue + 4 * by_memory) +
                               4 * rounds * LOAD_LATENCY;
            if (cost < least) least = cost, best = {group, split};
        }
    }
    return best;
}

template <int I>
struct Conv {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    using Blocks = StageTeam<I>;
    static constexpr Stage S = stage(I);
    static constexpr int K = S.kernel, STRIDE = S.stride, PADDING = S.padding, FAN_IN = S.fan_in();
    static constexpr int CHANNELS = S.in.channels, FILTERS = S.out.channels, WEIGHTS = FILTERS * FAN_IN;
    static constexpr int IN_QUADS = In::PADDED_WIDTH / 4, OUT_QUADS = Out::PADDED_WIDTH / 4;
    static constexpr int KEPT = stage_place(I).kept;

    // Row `line` of a filter, counting through its channels.
    __device__ static const float* taps(int filter, int line) { return shared + KEPT + filter * FAN_IN + line * K; }

    // Calls visit(tap, output column, input column) for each pair within a row.
    template <class Visit>
    __device__ __forceinline__ static void for_each_pair(Visit visit) {
#pragma unroll
        for (int x = 0; x < Out::WIDTH; x++) {
#pragma unroll
            for (int tap = 0; tap < K; tap++) {
                const int column = x * STRIDE - PADDING + tap;
                if (column >= 0 && column < In::WIDTH) visit(tap, x, column);
            }
        }
    }

    __device__ static void load_parameters(const float* parameters) {
        start_keeping<WEIGHTS + FILTERS>(KEPT, parameters + S.weights);
    }

    // A task is one output row of a group of filters.
    __device__ static void forward() {
        constexpr int FINISH = S.activation == TANH ? 14 : S.activation == SIGMOID ? 8 : 3;
        constexpr Share SHARE = quickest_share(
            Blocks::BLOCKS,
            {FILTERS, SAMPLES * Out::HEIGHT, CHANNELS * K, Out::PADDED_WIDTH, K * Out::WIDTH, IN_QUADS, 0, K, FINISH});
        constexpr int GROUP = SHARE.group, SPLIT = SHARE.split, GROUPS = ceil_div(FILTERS, GROUP);
        Blocks::template for_each_task<GROUPS * SAMPLES * Out::HEIGHT, SPLIT>([&](unsigned task, int part, bool real) {
            const int y = task % Out::HEIGHT, sample = task / Out::HEIGHT % SAMPLES;
            const int first = task / (Out::HEIGHT * SAMPLES) * GROUP;
            float sums[GROUP * Out::PADDED_WIDTH] = {};
#pragma unroll 1
            for (unsigned line = part; line < CHANNELS * K; line += SPLIT) {
                const unsigned input_y = y * STRIDE - PADDING + line % K;
                if (PADDING > 0 && input_y >= In::HEIGHT) continue;
                float inputs[In::PADDED_WIDTH];
                In::load_row(inputs, sample, line / K, input_y);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    const float* weights = taps(member<FILTERS, GROUP>(first, g), line);
                    for_each_pair([&](int tap, int x, int column) {
                        sums[g * Out::PADDED_WIDTH + x] += weights[tap] * inputs[column];
                    });
                }
            }
            share_sums<SPLIT / 2, 1, 4>(sums, [&](unsigned index, const float* quad, int copy) {
                const int filter = first + index / Out::PADDED_WIDTH, x = index % Out::PADDED_WIDTH;
                if (!real || copy > 0 || (FILTERS % GROUP && filter >= FILTERS)) return;
                const float bias = shared[KEPT + WEIGHTS + filter];
                float outputs[4];
#pragma unroll
                for (int j = 0; j < 4; j++)
                    outputs[j] = x + j < Out::WIDTH ? activate(S.activation, quad[j] + bias) : 0.0f;
                Blocks::publish_quad(Out::row(sample, filter, y) + x, outputs);
            });
        });
    }

    // A task is one input row of a group of channels.
    __device__ static void backward() {
        constexpr Share SHARE = quickest_share(Blocks::BLOCKS, {CHANNELS, SAMPLES * In::HEIGHT, FILTERS * K,
                                                                In::PADDED_WIDTH, K * Out::WIDTH, OUT_QUADS, 0, K, 3});
        constexpr int GROUP = SHARE.group, SPLIT = SHARE.split, GROUPS = ceil_div(CHANNELS, GROUP);
        Blocks::template for_each_task<GROUPS * SAMPLES * In::HEIGHT, SPLIT>([&](unsigned task, int part, bool real) {
            const int y = task % In::HEIGHT, sample = task / In::HEIGHT % SAMPLES;
            const int first = task / (In::HEIGHT * SAMPLES) * GROUP;
            float sums[GROUP * In::PADDED_WIDTH] = {};
#pragma unroll 1
            for (unsigned line = part; line < FILTERS * K; line += SPLIT) {
                // A negative offset wraps to a large one, and so fails the range test.
                const unsigned filter = line / K, tap_y = line % K, offset = y + PADDING - tap_y;
                if (offset % STRIDE || offset / STRIDE >= Out::HEIGHT) continue;
                float deltas[Out::PADDED_WIDTH];
                Out::load_row(deltas, sample, filter, offset / STRIDE);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    const float* weights = taps(filter, member<CHANNELS, GROUP>(first, g) * K + tap_y);
                    for_each_pair([&](int tap, int x, int column) {
                        sums[g * In::PADDED_WIDTH + column] += weights[tap] * deltas[x];
                    });
                }
            }
            share_sums<SPLIT / 2, 1, 4>(sums, [&](unsigned index, const float* quad, int copy) {
                const int channel = first + index / In::PADDED_WIDTH;
                if (!real || copy > 0 || (CHANNELS % GROUP && channel >= CHANNELS)) return;
                float* place = In::row(sample, channel, y) + index % In::PADDED_WIDTH;
                float values[4];
                load_quad(values, place);
#pragma unroll
                for (int j = 0; j < 4; j++) In::turn_back(values[j], quad[j]);
                Blocks::publish_quad(place, values);
            });
        });
    }

    // Gives store(index, sum) the gradient of each weight and bias over the block's samples.
    // A task is one row of taps of a group of filters. It needs no barrier, so the whole cluster shares it.
    template <class Store>
    __device__ static void gradient(Store store) {
        constexpr Share SHARE = quickest_share(
            CLUSTER, {FILTERS, CHANNELS * K, SAMPLES * Out::HEIGHT, K, K * Out::WIDTH, IN_QUADS, OUT_QUADS, 0, 8});
        constexpr int GROUP = SHARE.group, SPLIT = SHARE.split, GROUPS = ceil_div(FILTERS, GROUP);
        Team<CLUSTER>::for_each_task<GROUPS * CHANNELS * K, SPLIT>([&](unsigned task, int part, bool real) {
            const unsigned line = task % (CHANNELS * K), first = task / (CHANNELS * K) * GROUP;
            float sums[GROUP * K] = {};
#pragma unroll 1
            for (unsigned row = part; row < SAMPLES * Out::HEIGHT; row += SPLIT) {
                const unsigned sample = row / Out::HEIGHT, y = row % Out::HEIGHT,
                               input_y = y * STRIDE - PADDING + line % K;
                if (PADDING > 0 && input_y >= In::HEIGHT) continue;
                float inputs[In::PADDED_WIDTH];
                In::load_row(inputs, sample, line / K, input_y);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    float deltas[Out::PADDED_WIDTH];
                    Out::load_row(deltas, sample, member<FILTERS, GROUP>(first, g), y);
                    for_each_pair([&](int tap, int x, int column) { sums[g * K + tap] += deltas[x] * inputs[column]; });
                }
            }
            share_sums<SPLIT / 2, 1, 1>(sums, [&](unsigned index, const float* sum, int copy) {
                const int filter = first + index / K;
                if (real && copy == 0 && filter < FILTERS) store(filter * FAN_IN + line * K + index % K, *sum);
            });
        });

        // The last warps take the biases, since the first have the most tasks.
        constexpr int ALL_WARPS = Team<CLUSTER>::ALL_WARPS;
        for (int filter = ALL_WARPS - 1 - Team<CLUSTER>::warp(); filter < FILTERS; filter += ALL_WARPS) {
            float sum = 0;
            for (unsigned row = lane_index(); row < SAMPLES * Out::HEIGHT; row += WARP) {
                float deltas[Out::PADDED_WIDTH];
                Out::load_row(deltas, row / Out::HEIGHT, filter, row % Out::HEIGHT);
                sum += tree_sum<Out::WIDTH>(deltas);
            }
            sum = warp_sum(sum);
            if (lane_index() == 0) store(WEIGHTS + filter, sum);
        }
    }

  private:
    // A last, partial group repeats its last member.
    template <int MEMBERS, int GROUP>
    __device__ static int member(int first, int g) {
        return MEMBERS % GROUP ? min(first + g, MEMBERS - 1) : first + g;
    }
};
