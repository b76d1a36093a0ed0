// The second half of a fused step: sums what `propagate` saved over the batch, in a fixed order,
// and updates the parameters.
#pragma once

#include "common/overlap.cuh"
#include "nn/fused/layout.cuh"
#include "nn/training.cuh"

// A dense stage's deltas are stored in rows of a multiple of this many units.
constexpr int UNIT_TILE = THREADS / WARP;

// What stage I leaves in the scratch space.
template <int I>
struct Saved {
    static constexpr StagePlace PLACE = stage_place(I);
    static constexpr int IN = stage(I).in.size(), PITCH = round_up(stage(I).out.size(), UNIT_TILE);

    __device__ static float* inputs(float* scratch, int row) { return scratch + PLACE.inputs + row * IN; }
    __device__ static float* deltas(float* scratch, int row) { return scratch + PLACE.deltas + row * PITCH; }
    __device__ static float* gradient(float* scratch, int block) {
        return scratch + block * CONV_PARAMETERS + PLACE.gradient;
    }
};

// A parameter and its velocity. `propagate` only reads them, so they are loaded while it still runs.
struct Descent {
    int index;
    float weight, velocity;

    __device__ void load(const Run& run, int at) {
        index = at;
        if (index >= 0) weight = __ldcg(run.parameters + index);
        if (index >= 0 && HAS_MOMENTUM) velocity = __ldcg(run.velocity + index);
    }

    template <int PARTS>
    __device__ void finish(const Run& run, StepSize size, const float* parts) {
        if (index < 0) return;
        float gradient = 0, square = ADAM ? __ldcg(run.squares + index) : 0.0f;
#pragma unroll
        for (int part = 0; part < PARTS; part++) gradient += parts[part * UNIT_TILE * WARP];
        update(weight, velocity, square, gradient, size);
        run.parameters[index] = weight;
        if (HAS_MOMENTUM) run.velocity[index] = velocity;
        if (ADAM) run.squares[index] = square;
    }
};

using WarpSums = float[WARPS][UNIT_TILE][WARP];

// A tile is UNIT_TILE units by 32 inputs, and a few warps divide its batch.
template <int I>
__device__ __forceinline__ void descend_dense(const Run& run, StepSize size, float* scratch, int block,
                                              WarpSums& parts) {
    constexpr Stage S = stage(I);
    constexpr int IN = S.in.size(), INPUT_TILES = ceil_div(IN + 1, WARP),
                  UNIT_TILES = ceil_div(S.out.size(), UNIT_TILE);
    constexpr int SHARERS = stage_place(I).sharers, OWN_UNITS = UNIT_TILE / SHARERS;
    const int warp = warp_index(), part = warp % SHARERS, tile = (block * WARPS + warp) / SHARERS;
    const int input = tile % INPUT_TILES * WARP + lane_index(), first_unit = tile / INPUT_TILES * UNIT_TILE;
    Descent descents[OWN_UNITS];
#pragma unroll
    for (int u = 0; u < OWN_UNITS; u++)
        descents[u].load(run, parameter_index(S, first_unit + part * OWN_UNITS + u, input));
    await_previous_kernel();

    // A warp fetches a few rows at once, so that their loads are in flight together. The deltas,
    // which every lane needs, pass through the memory that will hold its sums.
    constexpr int OWN_ROWS = ceil_div(BATCH, SHARERS), AT_ONCE = smaller(OWN_ROWS, 16), QUADS = UNIT_TILE / 4;
    const int read_unit = min(first_unit, (UNIT_TILES - 1) * UNIT_TILE);
    float *deltas = parts[warp][0], sums[UNIT_TILE] = {};
#pragma unroll 1
    for (int first = 0; first < OWN_ROWS; first += AT_ONCE) {
        const auto row_at = [&](int i) { return (first + i) * SHARERS + part; };
#pragma unroll
        for (int i = 0; i < AT_ONCE * QUADS; i += WARP) {
            const int quad = i + lane_index(), row = row_at(quad / QUADS);
            start_copy<4>(deltas + 4 * quad,
                          Saved<I>::deltas(scratch, min(row, BATCH - 1)) + read_unit + quad % QUADS * 4, row < BATCH);
        }
        group_copies();
        float values[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            values[i] = input < IN ? Saved<I>::inputs(scratch, min(row_at(i), BATCH - 1))[input] : 1.0f;
        await_copies();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < AT_ONCE * QUADS; i++) {
            const Floats<4> quad = floats_at<4>(deltas + 4 * i);
#pragma unroll
            for (int j = 0; j < 4; j++) sums[i % QUADS * 4 + j] += quad.values[j] * values[i / QUADS];
        }
        __syncwarp();
    }
#pragma unroll
    for (int u = 0; u < UNIT_TILE; u++) parts[warp][u][lane_index()] = sums[u];
    __syncthreads();
#pragma unroll
    for (int u = 0; u < OWN_UNITS; u++)
        descents[u].template finish<SHARERS>(run, size, &parts[warp - part][part * OWN_UNITS + u][lane_index()]);
}

// A block takes a quad of parameters to a lane, and its warps divide the block groups of `propagate`.
template <int I>
__device__ __forceinline__ void descend_conv(const Run& run, StepSize size, float* scratch, int block,
                                             WarpSums& parts) {
    constexpr int PARAMETERS = stage(I).out.channels * (stage(I).fan_in() + 1), FIRST = stage(I).weights;
    const int warp = warp_index(), index = 4 * (block * WARP + lane_index());
    Descent descent;
    descent.load(run, warp < 4 && index + warp < PARAMETERS ? FIRST + index + warp : -1);
    await_previous_kernel();

    float sums[4] = {};
#pragma unroll
    for (int round = 0; round < ceil_div(TEAMS, WARPS); round++) {
        const int source = round * WARPS + warp;
        Floats<4> terms = {};
        if (source < TEAMS && index < PARAMETERS) terms = floats_at<4>(Saved<I>::gradient(scratch, source) + index);
#pragma unroll
        for (int j = 0; j < 4; j++) sums[j] += terms.values[j];
    }
#pragma unroll
    for (int j = 0; j < 4; j++) parts[warp][j][lane_index()] = sums[j];
    __syncthreads();
    descent.finish<WARPS>(run, size, &parts[0][warp][lane_index()]);
}

extern "C" __global__ __launch_bounds__(THREADS, 2) void descend(Run run, int ahead, float* scratch) {
    __shared__ __align__(16) WarpSums parts;
    const StepSize size = step_size(run, run.progress->step + ahead);
    // The dense stages come last and take longest, so they start first.
    int block = blockIdx.x;
    for_each_constant<LAST, -1, -1>([&](auto i) {
        constexpr int I = decltype(i)::value, TAKEN = stage_place(I).descent_blocks;
        if (block >= 0 && block < TAKEN) {
            if constexpr (stage(I).op == DENSE) descend_dense<I>(run, size, scratch, block, parts);
            if constexpr (stage(I).op == CONV) descend_conv<I>(run, size, scratch, block, parts);
        }
        block -= TAKEN;
    });
}
