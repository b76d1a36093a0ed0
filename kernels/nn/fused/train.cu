// A training step of a convolutional network in two kernels.
//
// `propagate` takes each sample forward and back in shared memory. It leaves in global memory each
// block's convolution gradients, and the dense stages' inputs and deltas. `descend` sums those over
// the batch in a fixed order and updates the parameters.
#include "nn/fused/descend.cuh"
#include "nn/fused/forward.cuh"
#include "nn/loss.cuh"

// A warp to a sample. Samples beyond a short batch get no gradient.
__device__ __forceinline__ void find_losses(const Run& run, const Batch& batch, int first, Target target) {
    using Out = Tensor<STAGES>;
    const int sample = warp_index();
    if (sample >= SAMPLES) return;
    const bool present = first + sample < batch.rows;
    const float loss = warp_loss(
        LOSS, CLASSES, target, present ? __frcp_rn(batch.rows) : 0.0f, [&](int i) { return Out::at(sample, i); },
        [&](int i, float gradient) { Out::turn_back(Out::at(sample, i), gradient); });
    // Each row has one writer, so the order is fixed; unlike +=, this does not wait for a load.
    if (present && lane_index() == 0 && BlockGroup<CLUSTER>::rank() == 0)
        atomicAdd(run.losses + first + sample, double(loss));
}

// Copies tensor I to the scratch space, at row(sample). A cluster's last block has the least to do.
template <int I, class Row>
__device__ __forceinline__ void save(Row row) {
    if (BlockGroup<CLUSTER>::rank() != CLUSTER - 1) return;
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
        if constexpr (OP == CONV) Conv<I>::backward(run.parameters);
        if constexpr (OP == DENSE) Dense<I>::backward(run.parameters);
        if constexpr (OP == MAX_POOL || OP == AVG_POOL) Pool<I>::backward();
        if constexpr (OP == COPY) Copy<I>::backward();
        StageTeam<I>::sync();
    }
}

extern "C" __global__ FUSED_LAUNCH void propagate(Run run, int ahead, float* scratch) {
    const Batch batch(run, BATCH, ahead);
    for (int first = blockIdx.x / CLUSTER * SAMPLES; first < BATCH; first += TEAMS * SAMPLES) {
        const auto sample_of = [&](int sample) { return __ldg(batch.samples + min(first + sample, batch.rows - 1)); };
        const Target target = target_of(run, sample_of(warp_index()));
        load_images([&](int sample) { return run.pixels + Index(sample_of(sample)) * INPUTS; });
        if (first < TEAMS * SAMPLES) {
            // The first images came while the previous step was still updating.
            await_previous_kernel();
            load_parameters(run.parameters);
        }
        forward(run.parameters, [&](auto i) {
            constexpr int I = decltype(i)::value;
            if constexpr (stage(I).op == DENSE)
                save<I>([&](int sample) { return Saved<I>::inputs(scratch, first + sample); });
        });
        find_losses(run, batch, first, target);
        __syncthreads();
        for_each_constant<LAST, FIRST_TRAINED - 1, -1>(
            [&](auto i) { backward<decltype(i)::value>(run, scratch, first); });
        __syncthreads();
    }
}
