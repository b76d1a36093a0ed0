// The second half of a fused step: sums what the teams saved over the batch, in a fixed order, and updates the
// parameters.
#pragma once

#include "nn/fused/layout.cuh"
#include "nn/training.cuh"

// A tile of a dense stage's update has this many units, and a warp's width of inputs.
constexpr int UNIT_TILE = WARPS;

// Stage I with the filters or units of all blocks.
__device__ constexpr Stage whole_stage(int index) {
    Stage whole = stage(index);
    whole.out.channels = stage_place(index).channels;
    return whole;
}

// What stage I leaves in the scratch space. Rows are whole tiles, and the inputs end with the bias's 1.
template <int I>
struct Saved {
    static constexpr StagePlace PLACE = stage_place(I);
    static constexpr int INPUT_PITCH = round_up(stage(I).in.size() + 1, WARP);
    static constexpr int UNIT_PITCH = round_up(PLACE.channels, UNIT_TILE);

    __device__ static float* inputs(float* scratch, int row) { return scratch + PLACE.inputs + row * INPUT_PITCH; }
    __device__ static float* deltas(float* scratch, int row) { return scratch + PLACE.deltas + row * UNIT_PITCH; }
    __device__ static float* gradient(float* scratch, int team) {
        return scratch + team * CONV_PARAMETERS + PLACE.gradient;
    }
};

// A parameter and its velocity, which are loaded while the gradient is summed.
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
        float square = ADAM ? __ldcg(run.squares + index) : 0.0f;
        update(weight, velocity, square, sum_of_parts<1, PARTS>(parts, UNIT_TILE * WARP).values[0], size);
        run.parameters[index] = weight;
        if (HAS_MOMENTUM) run.velocity[index] = velocity;
        if (ADAM) run.squares[index] = square;
    }
};

// They take the place of the tensors, which the step no longer needs.
__device__ __forceinline__ float* warp_sums(int warp, int unit) { return shared + (warp * UNIT_TILE + unit) * WARP; }

// A few warps divide a tile's batch, and a lane sums for four units by four inputs.
template <int I>
__device__ __forceinline__ void descend_dense(const Run& run, StepSize size, float* scratch, int job) {
    constexpr Stage S = whole_stage(I);
    constexpr int INPUT_TILES = Saved<I>::INPUT_PITCH / WARP, TILES = INPUT_TILES * Saved<I>::UNIT_PITCH / UNIT_TILE;
    constexpr int SHARERS = stage_place(I).sharers, OWN_UNITS = UNIT_TILE / SHARERS;
    const int warp = warp_index(), part = warp % SHARERS, tile = (job * WARPS + warp) / SHARERS;
    const int first_input = tile % INPUT_TILES * WARP, first_unit = tile / INPUT_TILES * UNIT_TILE;
    Descent descents[OWN_UNITS];
#pragma unroll
    for (int u = 0; u < OWN_UNITS; u++)
        descents[u].load(run, parameter_index(S, first_unit + part * OWN_UNITS + u, first_input + lane_index()));

    const int input = lane_index() % 8 * 4, unit = lane_index() / 8 * 4;
    constexpr int OWN_ROWS = ceil_div(BATCH, SHARERS), AT_ONCE = smaller(OWN_ROWS, 8);
    float sums[4][4] = {};
#pragma unroll 1
    for (int first = 0; first < OWN_ROWS && tile < TILES; first += AT_ONCE) {
        const int row = first * SHARERS + part;
        const float* first_inputs = Saved<I>::inputs(scratch, row) + first_input + input;
        const float* first_deltas = Saved<I>::deltas(scratch, row) + first_unit + unit;
        Floats<4> inputs[AT_ONCE] = {}, deltas[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            if (BATCH % (AT_ONCE * SHARERS) && row + i * SHARERS >= BATCH) continue;
            inputs[i] = floats_at<4>(first_inputs + i * SHARERS * Saved<I>::INPUT_PITCH);
            deltas[i] = floats_at<4>(first_deltas + i * SHARERS * Saved<I>::UNIT_PITCH);
        }
#pragma unroll
        for (int i = 0; i < 16 * AT_ONCE; i++)
            sums[i / 4 % 4][i % 4] += deltas[i / 16].values[i / 4 % 4] * inputs[i / 16].values[i % 4];
    }
#pragma unroll
    for (int u = 0; u < 4; u++) store_quad(warp_sums(warp, unit + u) + input, sums[u]);
    __syncthreads();
#pragma unroll
    for (int u = 0; u < OWN_UNITS; u++)
        descents[u].template finish<SHARERS>(run, size, warp_sums(warp - part, part * OWN_UNITS + u) + lane_index());
}

// A job is a quad of parameters to a lane, and the warps divide the teams.
template <int I>
__device__ __forceinline__ void descend_conv(const Run& run, StepSize size, float* scratch, int job) {
    constexpr int PARAMETERS = stage_place(I).channels * (stage(I).fan_in() + 1), FIRST = stage(I).weights;
    const int warp = warp_index(), index = 4 * (job * WARP + lane_index());
    Descent descent;
    descent.load(run, warp < 4 && index + warp < PARAMETERS ? FIRST + index + warp : -1);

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
    for (int j = 0; j < 4; j++) warp_sums(warp, j)[lane_index()] = sums[j];
    __syncthreads();
    descent.finish<WARPS>(run, size, warp_sums(0, warp) + lane_index());
}

// A block takes a job at a time. The dense stages come last and take longest, so they start first.
__device__ __forceinline__ void descend(const Run& run, StepSize size, float* scratch) {
#pragma unroll 1
    for (int next = blockIdx.x; next < JOBS; next += gridDim.x) {
        if (next >= gridDim.x) __syncthreads();
        int job = next;
        for_each_constant<LAST, -1, -1>([&](auto i) {
            constexpr int I = decltype(i)::value, TAKEN = stage_place(I).jobs;
            if (job >= 0 && job < TAKEN) {
                if constexpr (stage(I).op == DENSE) descend_dense<I>(run, size, scratch, job);
                if constexpr (stage(I).op == CONV) descend_conv<I>(run, size, scratch, job);
            }
            job -= TAKEN;
        });
    }
}
