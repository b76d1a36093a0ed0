// A block's stages and shared memory on the fused path. src/nn/cuda/fused/memory.rs decides the offsets.
//
// Tensor I is stage I's input, and tensor STAGES the network's output. Each holds SAMPLES samples.
//
// A small batch leaves most of the card idle, so on sm_90 a cluster shares a sample. Each block then has a
// slice of a stage's filters or units, and a stage that gathers the slices comes before the next one with weights.
#pragma once

#include "constants.h"
// These come later, since they read OPAQUE_THREAD_INDEX.
#include "common/cluster.cuh"
#include "common/warp.cuh"
#include "nn/network.cuh"

constexpr int WARPS = THREADS / WARP;

#if ARCHITECTURE >= 90
#define FUSED_LAUNCH __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS, 1)
#else
#define FUSED_LAUNCH __launch_bounds__(THREADS, 1)
#endif

enum : int { WHOLE, SLICE, GATHER };

struct TensorPlace {
    // Unless DELTAS_APART, the deltas take the place of the values in the backward pass.
    int values, deltas, row_pitch, sample_pitch;
};

struct StagePlace {
    // `channels` counts the outputs of all blocks' slices.
    int role, channels;
    // Whether it is a convolution that does the following pool's work too.
    int pools;
    // In shared memory: its weights if it keeps those, a max pool's choices, or the deltas that other blocks send.
    int kept, keeps_weights;
    // The floats from line to line of a convolution's weights, the biases, and the floats to the optimiser's next
    // array.
    int line_pitch, biases, state_pitch;
    // For training, in global memory: a convolution's place in a team's gradient, or a dense
    // stage's inputs and deltas for the whole batch.
    int gradient, inputs, deltas;
    // In `descend`: its jobs, and the warps that divide the batch for a tile of a dense stage.
    int jobs, sharers;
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

// What each stage waits for, going forward and back. A round of each is a step.
__shared__ Mbarrier arrivals[STAGES][2];

__device__ __forceinline__ int cluster_rank() { return blockIdx.x % CLUSTER; }

__device__ __forceinline__ void prepare_arrivals() {
#if ARCHITECTURE >= 90
    for (int i = 0; thread_index() == 0 && i < 2 * STAGES; i++) arrivals[i / 2][i % 2].init();
    cluster_sync();
#endif
}

template <int I, bool DELTAS = false>
struct Tensor {
    static constexpr Shape SHAPE = I == 0 ? stage(0).in : stage(larger(I - 1, 0)).out;
    static constexpr TensorPlace PLACE = tensor_place(I);
    static constexpr int WIDTH = SHAPE.width, HEIGHT = SHAPE.height, SIZE = SHAPE.size();
    static constexpr int PADDED_WIDTH = round_up(WIDTH, 4), OFFSET = DELTAS ? PLACE.deltas : PLACE.values;
    static constexpr int ACTIVATION = I == 0 ? IDENTITY : stage(larger(I - 1, 0)).activation;
    static constexpr bool IS_PACKED = PLACE.row_pitch == WIDTH;

    __device__ static float* row(int sample, int channel, int y) {
        return shared + OFFSET + sample * PLACE.sample_pitch + (channel * HEIGHT + y) * PLACE.row_pitch;
    }

    // The value at an index that counts channels, rows and columns with no padding.
    // A constant `further` costs no instruction, where the tensor is packed.
    __device__ static float& at(int sample, unsigned index, int further = 0) {
        if constexpr (IS_PACKED) return (row(sample, 0, 0) + index)[further];
        index += further;
        return row(sample, 0, 0)[index + index / WIDTH * (PLACE.row_pitch - WIDTH)];
    }

    // For a tensor beside a convolution, whose rows start on a quad.
    __device__ static void load_row(float (&values)[PADDED_WIDTH], int sample, int channel, int y) {
#pragma unroll
        for (int x = 0; x < WIDTH; x += 4) load_quad(values + x, row(sample, channel, y) + x);
    }

    // Stores the deltas of a run of values, given the gradients at them.
    template <int RUN = 1>
    __device__ static void turn_back(float* values, const float* gradients) {
        Floats<RUN> run = floats_at<RUN>(values);
#pragma unroll
        for (int j = 0; j < RUN; j++) run.values[j] = through(ACTIVATION, run.values[j], gradients[j]);
        floats_at<RUN>(values + (PLACE.deltas - PLACE.values)) = run;
    }

    // Calls body(sample, index) for every value.
    template <class Body>
    __device__ static void for_each(Body body) {
        for_each_in_block<SAMPLES * SIZE, THREADS>(
            [&](unsigned i) { body(SAMPLES == 1 ? 0 : i / SIZE, SAMPLES == 1 ? i : i % SIZE); });
    }
};

template <int I>
using Deltas = Tensor<I, true>;

// The most floats that one instruction can move, at multiples of this count.
__device__ constexpr int widest_run(int floats) { return floats % 2 ? 1 : floats % 4 ? 2 : 4; }
