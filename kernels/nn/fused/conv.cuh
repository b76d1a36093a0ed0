// A convolution in shared memory. In all three passes a thread works on whole rows held in
// registers, so that a loaded value is used many times and the padding costs nothing.
#pragma once

#include "nn/fused/conv_share.cuh"
#include "nn/fused/layout.cuh"

template <int I>
struct Conv {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    using Blocks = StageTeam<I>;
    static constexpr Stage S = stage(I);
    static constexpr int K = S.kernel, STRIDE = S.stride, PADDING = S.padding, FAN_IN = S.fan_in();
    static constexpr int CHANNELS = S.in.channels, FILTERS = S.out.channels, WEIGHTS = FILTERS * FAN_IN;
    static constexpr int IN_QUADS = In::PADDED_WIDTH / 4, OUT_QUADS = Out::PADDED_WIDTH / 4;
    static constexpr bool POOLS = stage_place(I).pools;

    // Row `line` of a filter, counting through its channels.
    __device__ static const float* taps(const float* parameters, int filter, int line) {
        return Parameters<I>::weights(parameters) + filter * FAN_IN + line * K;
    }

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

    // A task is one output row of a group of filters.
    __device__ static void forward(const float* parameters) {
        constexpr int FINISH = S.activation == TANH ? 14 : S.activation == SIGMOID ? 8 : 3;
        // A pool drops an odd last row.
        constexpr int HEIGHT = POOLS ? Out::HEIGHT / 2 * 2 : Out::HEIGHT;
        constexpr Share SHARE = quickest_share(
            Blocks::BLOCKS,
            {FILTERS, SAMPLES * HEIGHT, CHANNELS * K, Out::PADDED_WIDTH, K * Out::WIDTH, IN_QUADS, 0, K, FINISH},
            POOLS ? 1 : WARP);
        constexpr int GROUP = SHARE.group, SPLIT = SHARE.split, GROUPS = ceil_div(FILTERS, GROUP);
        Blocks::template for_each_task<GROUPS * SAMPLES * HEIGHT, SPLIT>([&](unsigned task, int part, bool real) {
            const int y = task % HEIGHT, sample = task / HEIGHT % SAMPLES, first = task / (HEIGHT * SAMPLES) * GROUP;
            float sums[GROUP * Out::PADDED_WIDTH] = {};
#pragma unroll 1
            for (unsigned line = part; line < CHANNELS * K; line += SPLIT) {
                const unsigned input_y = y * STRIDE - PADDING + line % K;
                if (PADDING > 0 && input_y >= In::HEIGHT) continue;
                float inputs[In::PADDED_WIDTH];
                In::load_row(inputs, sample, line / K, input_y);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    const float* weights = taps(parameters, member<FILTERS, GROUP>(first, g), line);
                    for_each_pair([&](int tap, int x, int column) {
                        sums[g * Out::PADDED_WIDTH + x] += weights[tap] * inputs[column];
                    });
                }
            }
            if constexpr (POOLS) {
#pragma unroll
                for (int g = 0; g < GROUP; g++)
                    pool_row(sums + g * Out::PADDED_WIDTH, sample, member<FILTERS, GROUP>(first, g), y,
                             real && first + g < FILTERS);
                return;
            }
            share_sums<SPLIT / 2, 1, 4>(sums, [&](unsigned index, const float* quad, int copy) {
                const int filter = first + index / Out::PADDED_WIDTH, x = index % Out::PADDED_WIDTH;
                if (!real || copy > 0 || (FILTERS % GROUP && filter >= FILTERS)) return;
                const float bias = Parameters<I>::bias(filter);
                float outputs[4];
#pragma unroll
                for (int j = 0; j < 4; j++)
                    outputs[j] = x + j < Out::WIDTH ? activate(S.activation, quad[j] + bias) : 0.0f;
                Blocks::publish_quad(Out::row(sample, filter, y) + x, outputs);
            });
        });
    }

    // A task is one input row of a group of channels.
    __device__ static void backward(const float* parameters) {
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
                    const float* weights = taps(parameters, filter, member<CHANNELS, GROUP>(first, g) * K + tap_y);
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
        BlockGroup<CLUSTER>::for_each_task<GROUPS * CHANNELS * K, SPLIT>([&](unsigned task, int part, bool real) {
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
        constexpr int ALL_WARPS = BlockGroup<CLUSTER>::ALL_WARPS;
        for (int filter = ALL_WARPS - 1 - BlockGroup<CLUSTER>::warp(); filter < FILTERS; filter += ALL_WARPS) {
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
    // Pools a row of sums with the neighbouring lane's. Each of the two finishes every other square.
    __device__ __forceinline__ static void pool_row(const float* sums, int sample, int filter, int y, bool real) {
        using Pooled = Tensor<I + 2>;
        constexpr bool IS_MAX = stage(I + 1).op == MAX_POOL;
        const float bias = Parameters<I>::bias(filter);
        // Activations never fall, so a maximum can be taken first. Written so, it keeps NaN.
        const auto join = [](float a, float b) { return !IS_MAX ? a + b : a > b || a != a ? a : b; };
        const auto value = [&](int x) { return IS_MAX ? sums[x] : activate(S.activation, sums[x] + bias); };
        const auto pair = [&](int x) { return x < Pooled::WIDTH ? join(value(2 * x), value(2 * x + 1)) : 0.0f; };
        const int odd = y % 2;
#pragma unroll
        for (int x = 0; x < Pooled::WIDTH; x += 2) {
            const float left = pair(x), right = pair(x + 1);
            const float square = join(odd ? right : left, __shfl_xor_sync(ALL_LANES, odd ? left : right, 1));
            const float pooled = IS_MAX ? activate(S.activation, square + bias) : 0.25f * square;
            if (real && x + odd < Pooled::WIDTH)
                Pooled::row(sample, filter, y / 2)[x + odd] = activate(Pooled::ACTIVATION, pooled);
        }
    }

    // A last, partial group repeats its last member.
    template <int MEMBERS, int GROUP>
    __device__ static int member(int first, int g) {
        return MEMBERS % GROUP ? min(first + g, MEMBERS - 1) : first + g;
    }
};
