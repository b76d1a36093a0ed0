// Where each stage's tiles, mailboxes and shared memory lie. src/nn/cuda/tiled/layout.rs decides.
#pragma once

#include "nn/pointwise.cuh"
#include "nn/tiled/mailbox.cuh"
#include "nn/training.cuh"

struct Tiling {
    // Whether every owner holds a copy of this stage's weights and applies them itself.
    int copied;
    // A tile's size, how many there are each way, and the block that holds the first.
    int units, inputs, unit_tiles, input_tiles, first_block;
    // Offsets into the mailboxes.
    int mail_inputs, mail_sums, mail_deltas, mail_backs, mail_weights;
    // Offsets into shared memory: the tile's, then the owner's.
    int weights, velocity, squares, values, deltas, copy, outputs, slopes;
    // The pointwise operations that follow the stage's activation. Their owner applies them.
    int first_pointwise, pointwise_count;
};

__device__ constexpr Tiling tiling(int index) {
    constexpr Tiling tilings[] = TILING_TABLE;
    return tilings[index];
}

__device__ constexpr Pointwise pointwise(int index) {
    constexpr Pointwise operations[] = POINTWISE_TABLE;
    return operations[index];
}

extern __shared__ __align__(16) float shared[];

// With pointwise operations, shared memory starts with the key of each owned sample's dropout masks.
__device__ __forceinline__ unsigned& owned_key(int sample) { return reinterpret_cast<unsigned*>(shared)[sample]; }

constexpr int ROWS = round_up(BATCH, 16);

template <int I>
struct Layout {
    static constexpr Tiling T = tiling(I);
    static constexpr int ACTIVATION = stage(I).activation;
    static constexpr int IN = stage(I).in.size(), OUT = stage(I).out.size();
    // The inputs include the bias's 1.
    static constexpr int IN_QUADS = ceil_div(IN + 1, 4), OUT_QUADS = ceil_div(OUT, 4);
    // Row lengths in the mailboxes.
    static constexpr int ALL_INPUTS = T.inputs * T.input_tiles, ALL_UNITS = T.units * T.unit_tiles;
    // Row lengths in shared memory.
    static constexpr int INPUT_PITCH = T.inputs + 4, UNIT_PITCH = T.units + 4, OWNED_PITCH = round_up(OUT + 1, 4);
};

// The block receives a rectangle of quads, of which the first `quads` in each row exist.
template <int HEIGHT, int QUADS>
__device__ __forceinline__ void receive_rows(Mail mail, const float* from, int from_pitch, int quads, float* to,
                                             int to_pitch) {
    const auto row = [](int i) { return (i * THREADS + threadIdx.x) / QUADS; };
    const auto quad = [](int i) { return (i * THREADS + threadIdx.x) % QUADS; };
    mail.receive<ceil_div(HEIGHT * QUADS, THREADS)>(
        [&](int i) { return row(i) < HEIGHT && quad(i) < quads; },
        [&](int i) { return from + (row(i) * from_pitch + 4 * quad(i)); },
        [&](int i, const float* values) { store_quad(to + row(i) * to_pitch + 4 * quad(i), values); });
}
