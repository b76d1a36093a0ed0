// A training step of a convolutional network in two kernels.
//
// `propagate` takes each sample forward and back in shared memory. It leaves in global memory each
// block's convolution gradients, and the dense stages' inputs and deltas. `descend` sums those over
// the batch in a fixed order and updates the parameters.
#include "common/loss.cuh"
#include "common/training.cuh"
#include "fused/forward.cuh"

// A dense stage's deltas are stored in rows of a multiple of this many units.
constexpr int UNIT_TILE = THREADS / WARP;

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

// A warp to a sample. Samples beyond a short batch get no gradient.
__device__ __forceinline__ void find_losses(const Run& run, const Batch& batch, int first, int label) {
    using Out = Tensor<STAGES>;
    const int sample = warp_index();
    if (sample >= SAMPLES) return;
    const bool present = first + sample < batch.rows;
    const float loss = warp_loss(
        LOSS, CLASSES, label, present ? __frcp_rn(batch.rows) : 0.0f, [&](int i) { return Out::at(sample, i); },
        [&](int i, float gradient) { Out::turn_back(Out::at(sample, i), gradient); });
    // Each row has one writer, so the order is fixed; unlike +=, this does not wait for a load.
    if (present && lane_index() == 0 && Team<CLUSTER>::rank() == 0)
        atomicAdd(run.losses + first + sample, double(loss));
}

// Copies tensor I to the scratch space, at row(sample). A cluster's last block has the least to do.
template <int I, class Row>
__device__ __forceinline__ void save(Row row) {
    if (Team<CLUSTER>::rank() != CLUSTER - 1) return;
    Tensor<I>::for_each([&](int sample, int i) { row(sample)[i] = Tensor<I>::at(sample, i); });
}

template <int I>
__device__ __forceinline__ void backward(const Run& run, float* scratch, int first) {
    constexpr int OP = stage(I).op;
    if constexpr (OP == CONV) {
        float* gradient = Saved<I>::gradient(scratch, blockIdx.x / CLUSTER);
        Conv<I>::gradient([&](int index, float sum) {
            if (first < TEAMS * SAMPLES) {
                gradient[index] = sum;
            } else {
                // Each entry has one writer too.
                atomicAdd(gradient + index, sum);
            }
        });
    }
    if constexpr (OP == DENSE) save<I + 1>([&](int sample) { return Saved<I>::deltas(scratch, first + sample); });
    if constexpr (I > FIRST_TRAINED) {
        if constexpr (OP == CONV) StageTeam<I>::finish_reading();
        if constexpr (OP == CONV) Conv<I>::backward();
        if constexpr (OP == DENSE) Dense<I>::backward(run.parameters);
        if constexpr (OP == MAX_POOL || OP == AVG_POOL) Pool<I>::backward();
        if constexpr (OP == COPY) Copy<I>::backward();
        StageTeam<I>::sync();
    }
}

extern "C" __global__ FUSED_LAUNCH void propagate(Run run, int ahead, float* scratch) {
    load_parameters(run.parameters);
    const Batch batch(run, BATCH, ahead);
    for (int first = blockIdx.x / CLUSTER * SAMPLES; first < BATCH; first += TEAMS * SAMPLES) {
        const auto sample_of = [&](int sample) { return __ldg(batch.samples + min(first + sample, batch.rows - 1)); };
        const int label = __ldg(run.labels + sample_of(warp_index()));
        load_images([&](int sample) { return run.pixels + Index(sample_of(sample)) * INPUTS; });
        forward(run.parameters, [&](auto i) {
            constexpr int I = decltype(i)::value;
            if constexpr (stage(I).op == DENSE)
                save<I>([&](int sample) { return Saved<I>::inputs(scratch, first + sample); });
        });
        find_losses(run, batch, first, label);
        __syncthreads();
        for_each_constant<LAST, FIRST_TRAINED - 1, -1>(
            [&](auto i) { backward<decltype(i)::value>(run, scratch, first); });
        __syncthreads();
    }
}

// The blocks of `descend` that a stage takes. src/nn/cuda/fused/plan.rs counts them likewise.
__device__ constexpr int descent_blocks(const Stage& s) {
    if (s.op == DENSE) return ceil_div(s.in.size() + 1, WARP) * ceil_div(s.out.size(), UNIT_TILE);
    return s.op == CONV ? ceil_div(s.out.channels * (s.fan_in() + 1), WARP) : 0;
}

// The parameter and velocity that a thread updates, loaded early so that the sums hide the wait.
struct Descent {
    int index;
    float weight, velocity;

    __device__ Descent(const Run& run, int index) : index(index) {
        if (index >= 0) weight = run.parameters[index];
        if (index >= 0 && HAS_MOMENTUM) velocity = run.velocity[index];
    }

    __device__ void finish(const Run& run, float rate, const float* parts, int pitch) {
        if (index < 0) return;
        float gradient = 0;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) gradient += parts[warp * pitch];
        update(weight, velocity, gradient, rate);
        run.parameters[index] = weight;
        if (HAS_MOMENTUM) run.velocity[index] = velocity;
    }
};

using WarpSums = float[WARPS][UNIT_TILE][WARP];

// A block takes UNIT_TILE units by 32 inputs, and its warps share out the batch.
template <int I>
__device__ __forceinline__ void descend_dense(const Run& run, float rate, float* scratch, int block, WarpSums& parts) {
    constexpr Stage S = stage(I);
    constexpr int IN = S.in.size(), INPUT_TILES = ceil_div(IN + 1, WARP);
    const int warp = warp_index(), input = block % INPUT_TILES * WARP + lane_index(),
              first_unit = block / INPUT_TILES * UNIT_TILE;
    Descent descent(run, parameter_index(S, first_unit + warp, input));
    float sums[UNIT_TILE] = {};
#pragma unroll 4
    for (int round = 0; round < ceil_div(BATCH, WARPS); round++) {
        const int row = min(round * WARPS + warp, BATCH - 1);
        const float stored = __ldg(Saved<I>::inputs(scratch, row) + min(input, IN - 1));
        const float value = round * WARPS + warp >= BATCH ? 0.0f : input < IN ? stored : 1.0f;
#pragma unroll
        for (int u = 0; u < UNIT_TILE; u += 4) {
            const float4 deltas =
                __ldg(reinterpret_cast<const float4*>(Saved<I>::deltas(scratch, row) + first_unit + u));
            sums[u] += deltas.x * value, sums[u + 1] += deltas.y * value;
            sums[u + 2] += deltas.z * value, sums[u + 3] += deltas.w * value;
        }
    }
#pragma unroll
    for (int u = 0; u < UNIT_TILE; u++) parts[warp][u][lane_index()] = sums[u];
    __syncthreads();
    descent.finish(run, rate, &parts[0][warp][lane_index()], UNIT_TILE * WARP);
}

// A block takes 32 parameters, and its warps share out the teams of `propagate`.
template <int I>
__device__ __forceinline__ void descend_conv(const Run& run, float rate, float* scratch, int block, WarpSums& parts) {
    constexpr int PARAMETERS = Conv<I>::WEIGHTS + Conv<I>::FILTERS;
    const int warp = warp_index(), index = block * WARP + lane_index();
    Descent descent(run, warp == 0 && index < PARAMETERS ? Conv<I>::S.weights + index : -1);
    float sum = 0;
#pragma unroll
    for (int round = 0; round < ceil_div(TEAMS, WARPS); round++) {
        const int source = round * WARPS + warp;
        sum += source < TEAMS && index < PARAMETERS ? __ldg(Saved<I>::gradient(scratch, source) + index) : 0.0f;
    }
    parts[warp][0][lane_index()] = sum;
    __syncthreads();
    descent.finish(run, rate, &parts[0][0][lane_index()], UNIT_TILE * WARP);
}

extern "C" __global__ __launch_bounds__(THREADS, 2) void descend(Run run, int ahead, float* scratch) {
    __shared__ WarpSums parts;
    const float rate = run.rates[run.progress->step + ahead];
    // The dense stages come last and take longest, so they start first.
    int block = blockIdx.x;
    for_each_constant<LAST, -1, -1>([&](auto i) {
        constexpr int I = decltype(i)::value, TAKEN = descent_blocks(stage(I));
        if (block >= 0 && block < TAKEN) {
            if constexpr (stage(I).op == DENSE) descend_dense<I>(run, rate, scratch, block, parts);
            if constexpr (stage(I).op == CONV) descend_conv<I>(run, rate, scratch, block, parts);
        }
        block -= TAKEN;
    });
}
