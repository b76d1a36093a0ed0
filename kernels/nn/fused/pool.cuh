// Pooling, and a lone activation, in shared memory.
#pragma once

#include "nn/fused/layout.cuh"
#include "nn/pool.cuh"

template <int I>
struct Pool {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;
    static constexpr int KEPT = stage_place(I).kept, K = stage(I).kernel;
    static constexpr bool IS_MAX = stage(I).op == MAX_POOL;
    // Then every input lies in exactly one window.
    static constexpr bool TILES = stage(I).stride == K && Out::WIDTH * K == In::WIDTH && Out::HEIGHT * K == In::HEIGHT;
    static constexpr int RUN = widest_run(K | In::PLACE.row_pitch);

    __device__ static unsigned char& choice(int sample, int index) {
        return reinterpret_cast<unsigned char*>(shared + KEPT)[sample * Out::SIZE + index];
    }

    __device__ static void forward() {
        if constexpr (TILES) {
            for_each_window([](int sample, int index, float* window) {
                write_output(sample, index, 0, 0, [&](int r, int c) {
                    return floats_at<RUN>(window + r * In::PLACE.row_pitch + c / RUN * RUN).values[c % RUN];
                });
            });
        } else {
            Out::for_each([](int sample, unsigned index) {
                constexpr Stage S = stage(I);
                const float* image = In::row(sample, index / S.out.plane(), 0);
                const auto input = [&](int y, int x) { return image[y * In::PLACE.row_pitch + x]; };
                write_output(sample, index, index / Out::WIDTH % Out::HEIGHT, index % Out::WIDTH, input);
            });
        }
    }

    __device__ static void backward() {
        if constexpr (TILES) {
            for_each_window([](int sample, int index, float* window) {
                const float delta = Deltas<I + 1>::at(sample, index);
                const int chosen = IS_MAX ? choice(sample, index) : 0;
#pragma unroll
                for (int tap = 0; tap < K * K; tap += RUN) {
                    float gradients[RUN];
#pragma unroll
                    for (int j = 0; j < RUN; j++)
                        gradients[j] = !IS_MAX ? delta * (1.0f / (K * K)) : tap + j == chosen ? delta : 0.0f;
                    In::template turn_back<RUN>(window + tap / K * In::PLACE.row_pitch + tap % K, gradients);
                }
            });
        } else {
            In::for_each([](int sample, unsigned index) {
                constexpr Stage S = stage(I);
                const int channel = index / S.in.plane();
                const auto delta = [&](int y, int x) { return Deltas<I + 1>::row(sample, channel, y)[x]; };
                const auto chosen = [&](int y, int x) {
                    return choice(sample, (channel * Out::HEIGHT + y) * Out::WIDTH + x);
                };
                const float gradient = unpool_at(S, index / In::WIDTH % In::HEIGHT, index % In::WIDTH, delta, chosen);
                In::turn_back(&In::at(sample, index), &gradient);
            });
        }
    }

  private:
    // Pools the window at (y, x) of input(row, column).
    template <class Input>
    __device__ static void write_output(int sample, int index, int y, int x, Input input) {
        constexpr Stage S = stage(I);
        int chosen;
        Out::at(sample, index) = activate(S.activation, pool_at(S, y, x, input, chosen));
        if constexpr (TRAINING && IS_MAX) choice(sample, index) = chosen;
    }

    // Calls body(sample, index, window) for each output.
    template <class Body>
    __device__ static void for_each_window(Body body) {
        Out::for_each([&](int sample, unsigned index) {
            body(sample, index, In::row(sample, 0, index / Out::WIDTH * K) + index % Out::WIDTH * K);
        });
    }
};

template <int I>
struct Copy {
    using In = Tensor<I>;
    using Out = Tensor<I + 1>;

    __device__ static void forward() {
        In::for_each(
            [](int sample, int index) { Out::at(sample, index) = activate(Out::ACTIVATION, In::at(sample, index)); });
    }

    __device__ static void backward() {
        In::for_each(
            [](int sample, int index) { In::turn_back(&In::at(sample, index), &Deltas<I + 1>::at(sample, index)); });
    }
};
