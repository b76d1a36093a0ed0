// A block's shared memory on the fused path. src/nn/cuda/fused/memory.rs decides the offsets.
//
// Tensor I is stage I's input, and tensor STAGES the network's output. Each holds SAMPLES samples.
// In the backward pass a tensor is overwritten by the deltas of the stage that made it.
#pragma once

#include "nn/fused/block_group.cuh"

struct TensorPlace {
    int offset, row_pitch, sample_pitch;
};

struct StagePlace {
    // The blocks that divide the stage.
    int team;
    // In shared memory: its biases, after its weights if it keeps those too, or a max pool's choices.
    int kept, keeps_weights;
    // Whether it is a convolution that does the following pool's work too.
    int pools;
    // For training, in global memory: a convolution's place in a block's gradient, or a dense
    // stage's inputs and deltas for the whole batch.
    int gradient, inputs, deltas;
    // In `descend`: its blocks, and the warps that divide the batch for a tile of a dense stage.
    int descent_blocks, sharers;
};

__device__ constexpr TensorPlace tensor_place(int index) {
    constexpr TensorPlace places[] = TENSOR_TABLE;
    return places[index];
}

__device__ constexpr StagePlace stage_place(int index) {
    constexpr StagePlace places[] = PLACE_TABLE;
    return places[index];
}

extern __shared__ __align__(16) float shared[];

template <int I>
struct Tensor {
    static constexpr Shape SHAPE = I == 0 ? stage(0).in : stage(larger(I - 1, 0)).out;
    static constexpr TensorPlace PLACE = tensor_place(I);
    static constexpr int WIDTH = SHAPE.width, HEIGHT = SHAPE.height, SIZE = SHAPE.size();
    static constexpr int PADDED_WIDTH = round_up(WIDTH, 4);
    static constexpr int ACTIVATION = I == 0 ? IDENTITY : stage(larger(I - 1, 0)).activation;

    __device__ static float* row(int sample, int channel, int y) {
        return shared + PLACE.offset + sample * PLACE.sample_pitch + (channel * HEIGHT + y) * PLACE.row_pitch;
    }

    // The value at an index that counts channels, rows and columns with no padding.
    __device__ static float& at(int sample, unsigned index) {
        if constexpr (PLACE.row_pitch != WIDTH) index += index / WIDTH * (PLACE.row_pitch - WIDTH);
        return row(sample, 0, 0)[index];
    }

    // For a tensor beside a convolution, whose rows start on a quad.
    __device__ static void load_row(float (&values)[PADDED_WIDTH], int sample, int channel, int y) {
#pragma unroll
        for (int x = 0; x < WIDTH; x += 4) load_quad(values + x, row(sample, channel, y) + x);
    }

    // Replaces an output by its delta, given the gradient at it.
    __device__ static void turn_back(float& value, float gradient) { value = through(ACTIVATION, value, gradient); }

    template <class Blocks>
    __device__ static void publish_delta(float& value, float gradient) {
        Blocks::publish(value, through(ACTIVATION, value, gradient));
    }

    // Calls body(sample, index) for every value.
    template <class Body>
    __device__ static void for_each(Body body) {
        for_each_in_block<SAMPLES * SIZE, THREADS>(
            [&](unsigned i) { body(SAMPLES == 1 ? 0 : i / SIZE, SAMPLES == 1 ? i : i % SIZE); });
    }
};

template <int I>
using StageTeam = BlockGroup<stage_place(I).team>;

template <int I>
struct Parameters {
    static constexpr Stage S = stage(I);
    static constexpr bool KEEPS_WEIGHTS = stage_place(I).keeps_weights;
    static constexpr int KEPT = stage_place(I).kept, FIRST = KEEPS_WEIGHTS ? S.weights : S.biases;
    static constexpr int COUNT = S.op == DENSE || S.op == CONV ? S.biases + S.out.channels - FIRST : 0;

    __device__ static void start_keeping(const float* parameters) {
        constexpr int QUADS = FIRST % 4 ? 0 : COUNT / 4;
        float* to = shared + KEPT;
        const float* from = parameters + FIRST;
        for_each_in_block<QUADS, THREADS>([&](int i) { start_copy<4>(to + 4 * i, from + 4 * i); });
        for_each_in_block<COUNT - 4 * QUADS, THREADS>(
            [&](int i) { start_copy<1>(to + 4 * QUADS + i, from + 4 * QUADS + i); });
    }

    __device__ static const float* weights(const float* parameters) {
        return KEEPS_WEIGHTS ? shared + KEPT : parameters + S.weights;
    }

    __device__ static float bias(int index) { return shared[KEPT + S.biases - FIRST + index]; }
};
