// A block's shared memory on the fused path. src/nn/cuda/fused/plan.rs decides the offsets.
//
// Tensor I is stage I's input, and tensor STAGES the network's output. Each holds SAMPLES samples.
// In the backward pass a tensor is overwritten by the deltas of the stage that made it.
#pragma once

#include "common/network.cuh"
#include "common/warp.cuh"

struct TensorPlace {
    int offset, row_pitch, sample_pitch;
};

struct StagePlace {
    // In shared memory: a convolution's parameters, a dense stage's biases or a max pool's choices.
    int kept;
    // For training, in global memory: a convolution's place in a block's gradient, or a dense
    // stage's inputs and deltas for the whole batch.
    int gradient, inputs, deltas;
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

constexpr int WARPS = THREADS / WARP;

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

    // Calls body(sample, index) for every value.
    template <class Body>
    __device__ static void for_each(Body body) {
        for_each_in_block<SAMPLES * SIZE, THREADS>([&](unsigned i) { body(SAMPLES == 1 ? 0 : i / SIZE, SAMPLES == 1 ? i : i % SIZE); });
    }
};

// Spreads TASKS over the block, SPLIT neighbouring lanes to each: body(task, part, real).
// A warp runs whole, so that it can shuffle; lanes left over repeat the last task with `real` false.
template <int TASKS, int SPLIT, class Body>
__device__ __forceinline__ void for_each_task(Body body) {
#pragma unroll 1
    for (int first = warp_index() * WARP; first < TASKS * SPLIT; first += THREADS) {
        const unsigned task = (first + lane_index()) / SPLIT;
        body(min(task, TASKS - 1u), int(threadIdx.x % SPLIT), task < TASKS);
    }
}
