// A block's shared memory on the fused path. src/nn/cuda/fused/plan.rs decides the offsets.
//
// Tensor I is stage I's input, and tensor STAGES the network's output. Each holds SAMPLES samples.
// In the backward pass a tensor is overwritten by the deltas of the stage that made it.
#pragma once

#include "fused/team.cuh"

struct TensorPlace {
    int offset, row_pitch, sample_pitch;
};

struct StagePlace {
    // The blocks that share out the stage.
    int team;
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
using StageTeam = Team<stage_place(I).team>;

// Starts copying parameters to shared memory, so that all stages' loads are in flight together.
template <int COUNT>
__device__ __forceinline__ void start_keeping(int offset, const float* from) {
    for_each_in_block<COUNT, THREADS>([&](int i) {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(shared + offset + i)),
                     "l"(from + i));
#else
        shared[offset + i] = from[i];
#endif
    });
}

__device__ __forceinline__ void finish_keeping() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
