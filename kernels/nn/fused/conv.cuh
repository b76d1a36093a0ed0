// A convolution in shared memory. In all three passes a thread works on whole rows held in
// registers, so that a loaded value is used many times and the padding costs nothing.
#pragma once

#include "nn/fused/parameters.cuh"
#include "nn/fused/share.cuh"

template <int I>
struct Conv {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    using Own = Parameters<I>;
    static constexpr Stage S = stage(I);
    static constexpr int K = S.kernel, STRIDE = S.stride, PADDING = S.padding;
    static constexpr int CHANNELS = S.in.channels, FILTERS = S.out.channels;
    static constexpr int IN_QUADS = In::PADDED_WIDTH / 4, OUT_QUADS = Out::PADDED_WIDTH / 4;
    static constexpr bool POOLS = stage_place(I).pools;

    // Calls visit(tap, output column, input column) for each product within a row.
    template <class Visit>
    __device__ __forceinline__ static void for_each_product(Visit visit) {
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
        // A pool drops an odd last row.
        constexpr int HEIGHT = POOLS ? Out::HEIGHT / 2 * 2 : Out::HEIGHT;
        constexpr Share SHARE = quickest_share({FILTERS, SAMPLES * HEIGHT, CHANNELS * K, Out::PADDED_WIDTH,
                                                K * Out::WIDTH, IN_QUADS, 0, K, finishing_cost(S.activation)},
                                               1, POOLS ? 1 : WARP);
        constexpr int GROUP = SHARE.group, GROUPS = ceil_div(FILTERS, GROUP);
        using Lanes = Tasks<SHARE.split>;
        Lanes::template for_each<GROUPS * SAMPLES * HEIGHT>([&](unsigned task, int part, bool real) {
            const int y = task % HEIGHT, sample = task / HEIGHT % SAMPLES, first = task / (HEIGHT * SAMPLES) * GROUP;
            float sums[GROUP * Out::PADDED_WIDTH] = {};
            const auto is_inside = [&](int tap_y) { return has_input_row(y, tap_y); };
            Lanes::template for_each_pair<K, CHANNELS>(part, is_inside, [&](int tap_y, int channel) {
                float inputs[In::PADDED_WIDTH], weights[GROUP * K];
                In::load_row(inputs, sample, channel, y * STRIDE - PADDING + tap_y);
                load_group<GROUP>(weights, parameters, first, channel * K + tap_y);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    for_each_product([&](int tap, int x, int column) {
                        sums[g * Out::PADDED_WIDTH + x] += weights[g * K + tap] * inputs[column];
                    });
                }
            });
            if constexpr (POOLS) {
#pragma unroll
                for (int g = 0; g < GROUP; g++)
                    pool_row(sums + g * Out::PADDED_WIDTH, sample, member<FILTERS, GROUP>(first, g), y,
                             real && first + g < FILTERS);
            } else {
                Lanes::template finish<4>(sums, real, [&](unsigned index, const float* quad) {
                    const int filter = first + index / Out::PADDED_WIDTH, x = index % Out::PADDED_WIDTH;
                    if (FILTERS % GROUP && filter >= FILTERS) return;
                    const float bias = Own::bias(filter);
                    float outputs[4];
#pragma unroll
                    for (int j = 0; j < 4; j++)
                        outputs[j] = x + j < Out::WIDTH ? activate(S.activation, quad[j] + bias) : 0.0f;
                    store_quad(Out::row(sample, filter, y) + x, outputs);
                });
            }
        });
    }

    // A task is one input row of a group of channels. Only some rows of taps reach a row, so a warp's tasks share
    // theirs.
    __device__ static void backward(const float* parameters) {
        constexpr Share SHARE = quickest_share(
            {CHANNELS, SAMPLES * In::HEIGHT, FILTERS * K, In::PADDED_WIDTH, K * Out::WIDTH, OUT_QUADS, 0, K, 3});
        constexpr int GROUP = SHARE.group, GROUPS = ceil_div(CHANNELS, GROUP);
        using Lanes = Tasks<SHARE.split>;
        Lanes::template for_each<GROUPS * SAMPLES * In::HEIGHT>([&](unsigned task, int part, bool real) {
            const int sample = task % SAMPLES, first = task / SAMPLES % GROUPS * GROUP, y = task / (SAMPLES * GROUPS);
            float sums[GROUP * In::PADDED_WIDTH] = {};
            // A negative offset wraps to a large one, and so fails the range test.
            const auto offset = [&](int tap_y) { return unsigned(y + PADDING - tap_y); };
            const auto reaches = [&](int tap_y) {
                return offset(tap_y) % STRIDE == 0 && offset(tap_y) / STRIDE < Out::HEIGHT;
            };
            Lanes::template for_each_pair<K, FILTERS>(part, reaches, [&](int tap_y, int filter) {
                float deltas[Out::PADDED_WIDTH];
                Deltas<I + 1>::load_row(deltas, sample, filter, offset(tap_y) / STRIDE);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    const float* weights =
                        Own::weights(parameters, filter, member<CHANNELS, GROUP>(first, g) * K + tap_y);
                    for_each_product([&](int tap, int x, int column) {
                        sums[g * In::PADDED_WIDTH + column] += weights[tap] * deltas[x];
                    });
                }
            });
            Lanes::template finish<4>(sums, real, [&](unsigned index, const float* quad) {
                const int channel = first + index / In::PADDED_WIDTH;
                if (CHANNELS % GROUP && channel >= CHANNELS) return;
                In::template turn_back<4>(In::row(sample, channel, y) + index % In::PADDED_WIDTH, quad);
            });
        });
    }

    // The gradient over the block's samples, to store_weight(filter, line, tap, sum) and store_bias(filter, sum).
    // A task is one line of a group of filters.
    template <class StoreWeight, class StoreBias>
    __device__ static void gradient(StoreWeight store_weight, StoreBias store_bias) {
        constexpr Share SHARE = quickest_share(
            {FILTERS, CHANNELS * K, SAMPLES * Out::HEIGHT, K, K * Out::WIDTH, IN_QUADS, OUT_QUADS, 0, 8});
        constexpr int GROUP = SHARE.group, GROUPS = ceil_div(FILTERS, GROUP);
        using Lanes = Tasks<SHARE.split>;
        Lanes::template for_each<GROUPS * CHANNELS * K>([&](unsigned task, int part, bool real) {
            const unsigned line = task % (CHANNELS * K), first = task / (CHANNELS * K) * GROUP;
            float sums[GROUP * K] = {};
            const auto is_inside = [&](int y) { return has_input_row(y, line % K); };
            Lanes::template for_each_pair<Out::HEIGHT, SAMPLES>(part, is_inside, [&](int y, int sample) {
                float inputs[In::PADDED_WIDTH];
                In::load_row(inputs, sample, line / K, y * STRIDE - PADDING + line % K);
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    float deltas[Out::PADDED_WIDTH];
                    Deltas<I + 1>::load_row(deltas, sample, member<FILTERS, GROUP>(first, g), y);
                    for_each_product(
                        [&](int tap, int x, int column) { sums[g * K + tap] += deltas[x] * inputs[column]; });
                }
            });
            Lanes::template finish<1>(sums, real, [&](unsigned index, const float* sum) {
                const int filter = first + index / K;
                if (FILTERS % GROUP == 0 || filter < FILTERS) store_weight(filter, line, index % K, *sum);
            });
        });

        // The last warps take the biases, since the first have the most tasks.
        for (int filter = WARPS - 1 - warp_index(); filter < FILTERS; filter += WARPS) {
            float sum = 0;
            for (unsigned row = lane_index(); row < SAMPLES * Out::HEIGHT; row += WARP) {
                float deltas[Out::PADDED_WIDTH];
                Deltas<I + 1>::load_row(deltas, row / Out::HEIGHT, filter, row % Out::HEIGHT);
                sum += tree_sum<Out::WIDTH>(deltas);
            }
            sum = warp_sum(sum);
            if (lane_index() == 0) store_bias(filter, sum);
        }
    }

  private:
    __device__ static bool has_input_row(int y, int tap_y) {
        return PADDING == 0 || unsigned(y * STRIDE - PADDING + tap_y) < In::HEIGHT;
    }

    // One line of a group of filters. In shared memory, a partial group reads on into what lies there.
    template <int GROUP>
    __device__ __forceinline__ static void load_group(float* weights, const float* parameters, int first, int line) {
        constexpr int RUN = Own::BY_LINE ? widest_run(GROUP * K) : 1;
#pragma unroll
        for (int i = 0; i < GROUP * K; i += RUN) {
            const float* from = Own::BY_LINE
                                    ? Own::kept(first, line) + i
                                    : Own::weights(parameters, member<FILTERS, GROUP>(first, i / K), line) + i % K;
            const Floats<RUN> run = floats_at<RUN>(from);
#pragma unroll
            for (int j = 0; j < RUN; j++) weights[i + j] = run.values[j];
        }
    }

    // Pools a row of sums with the neighbouring lane's. Each of the two finishes every other square.
    __device__ __forceinline__ static void pool_row(const float* sums, int sample, int filter, int y, bool real) {
        using Pooled = Tensor<I + 2>;
        constexpr bool IS_MAX = stage(I + 1).op == MAX_POOL;
        const float bias = Own::bias(filter);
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
};
