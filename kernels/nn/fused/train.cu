// Training of a convolutional network: one launch an epoch.
//
// A team, which is a block or a cluster, takes each of its samples forward and back in shared memory. It leaves in
// global memory its convolutions' gradients, and the dense stages' inputs and deltas. Between two barriers, all blocks
// then sum those over the batch and update the parameters. With RESIDENT weights, a lone team does without both.
#include "common/barrier.cuh"
#include "nn/fused/descend.cuh"
#include "nn/fused/forward.cuh"
#include "nn/fused/resident.cuh"
#include "nn/loss.cuh"

// A team's turn at the samples from row `first` of a step's batch.
struct Round {
    const Run& run;
    float* scratch;
    int step, first;
    StepSize size;

    // A warp to a sample. Samples beyond a short batch get no gradient.
    __device__ void find_losses(int rows, Target target) const {
        using Out = Tensor<STAGES>;
        const int sample = warp_index();
        if (sample >= SAMPLES) return;
        const bool present = first + sample < rows;
        const float loss = warp_loss(
            LOSS, CLASSES, target, present ? __frcp_rn(rows) : 0.0f, [&](int i) { return Out::at(sample, i); },
            [&](int i, float gradient) { Out::turn_back(&Out::at(sample, i), &gradient); });
        // Each row has one writer, so the order is fixed; unlike +=, this does not wait for a load.
        if (present && lane_index() == 0 && cluster_rank() == 0) atomicAdd(run.losses + first + sample, double(loss));
    }

    // Every block of a cluster has the inputs, and its last block has the least to do.
    template <int I>
    __device__ void save_inputs() const {
        using In = Tensor<I>;
        if (cluster_rank() != CLUSTER - 1) return;
        In::for_each([&](int sample, int i) { Saved<I>::inputs(scratch, first + sample)[i] = In::at(sample, i); });
        if (thread_index() < SAMPLES) Saved<I>::inputs(scratch, first + thread_index())[In::SIZE] = 1.0f;
    }

    // Updates stage I, or saves what its update needs.
    template <int I>
    __device__ void learn() const {
        using Own = Parameters<I>;
        if constexpr (RESIDENT) {
            Resident<I>::learn(size);
        } else if (stage_place(I).role == SLICE || cluster_rank() == CLUSTER - 1) {
            if constexpr (stage(I).op == CONV) save_gradient<I>();
            if constexpr (stage(I).op == DENSE) {
                Deltas<I + 1>::for_each([&](int sample, int unit) {
                    float* deltas = Saved<I>::deltas(scratch, first + sample) + Own::first_unit();
                    if (Own::exists(unit)) deltas[unit] = Deltas<I + 1>::at(sample, unit);
                });
            }
        }
    }

    // Where the deltas lie apart, a stage learns while they are on their way to the other blocks.
    template <int I>
    __device__ void backward() const {
        constexpr int OP = stage(I).op;
        if constexpr (!DELTAS_APART) learn<I>();
        if constexpr (I > FIRST_TRAINED) {
            if constexpr (OP == CONV && !DELTAS_APART) __syncthreads();
            if constexpr (OP == CONV) Conv<I>::backward(run.parameters);
            if constexpr (OP == DENSE) Dense<I>::backward(run.parameters);
            if constexpr (OP == MAX_POOL || OP == AVG_POOL) Pool<I>::backward();
            if constexpr (OP == COPY && stage_place(I).role != GATHER) Copy<I>::backward();
            if constexpr (stage_place(I).role == GATHER) Gather<I>::backward(step);
            __syncthreads();
            if constexpr (stage_place(I - 1).role == GATHER) Gather<I - 1>::start_backward();
        }
        if constexpr (DELTAS_APART) learn<I>();
    }

  private:
    template <int I>
    __device__ void save_gradient() const {
        using Own = Parameters<I>;
        constexpr int K = stage(I).kernel, WEIGHTS = stage_place(I).channels * Own::FAN_IN;
        float* gradient = Saved<I>::gradient(scratch, blockIdx.x / CLUSTER);
        const auto add = [&](int filter, int index, float sum) {
            if (!Own::exists(filter)) return;
            if (BATCH <= TEAMS * SAMPLES || first < TEAMS * SAMPLES) {
                gradient[index] = sum;
            } else {
                // Each entry has one writer too.
                atomicAdd(gradient + index, sum);
            }
        };
        Conv<I>::gradient(
            [&](int filter, int line, int tap, float sum) {
                add(filter, (Own::first_unit() + filter) * Own::FAN_IN + line * K + tap, sum);
            },
            [&](int filter, float sum) { add(filter, WEIGHTS + Own::first_unit() + filter, sum); });
    }
};

// Blocks beyond the teams only update.
extern "C" __global__ FUSED_LAUNCH void train(const __grid_constant__ Run run, float* scratch, unsigned* barrier) {
    const int samples = run.progress->samples, own_first = blockIdx.x / CLUSTER * SAMPLES;

    // Each lane looks up one sample, a round ahead.
    unsigned sample;
    NextImages next;
    Target next_target;
    const auto look_up = [&](int step, int first) {
        sample = __ldg(run.order + min(step * BATCH + min(first + lane_index(), BATCH - 1), samples - 1));
    };
    const auto fetch = [&] {
        const auto sample_at = [&](int lane) { return __shfl_sync(ALL_LANES, sample, lane); };
        next_target = target_of(run, sample_at(warp_index()));
        next.fetch([&](int lane) { return run.pixels + Index(sample_at(lane)) * INPUTS; });
    };
    look_up(0, own_first);
    fetch();
    prepare_arrivals();
    if constexpr (RESIDENT) for_each_constant<0, STAGES>([&](auto i) { Resident<decltype(i)::value>::load(run); });

    for (int step = 0; step * BATCH < samples; step++) {
        const StepSize size = step_size(run, step);
        if (!RESIDENT && own_first < BATCH) load_parameters(run.parameters);
        for (int first = own_first; first < BATCH; first += TEAMS * SAMPLES) {
            const Round round = {run, scratch, step, first, size};
            const Target target = next_target;
            next.store();
            const bool is_last = first + TEAMS * SAMPLES >= BATCH;
            look_up(step + is_last, is_last ? own_first : first + TEAMS * SAMPLES);
            forward(run.parameters, step, [&](auto i) {
                constexpr int I = decltype(i)::value;
                if (!RESIDENT && I == 0 && first == own_first) fetch_parameters(run.parameters);
                // No block may send before all have ended the last step.
                if constexpr (RESIDENT && CLUSTER > 1 && I == 0) cluster_arrive();
                if constexpr (RESIDENT && CLUSTER > 1 && I == 1) cluster_wait();
                if constexpr (!RESIDENT && stage(I).op == DENSE) round.save_inputs<I>();
            });
            round.find_losses(min(BATCH, samples - step * BATCH), target);
            fetch();
            __syncthreads();
            for_each_constant<LAST, FIRST_TRAINED - 1, -1>([&](auto i) { round.backward<decltype(i)::value>(); });
            __syncthreads();
        }
        if constexpr (!RESIDENT) {
            grid_barrier(barrier);
            descend(run, size, scratch);
            grid_barrier(barrier);
        }
    }
    if constexpr (RESIDENT) for_each_constant<0, STAGES>([&](auto i) { Resident<decltype(i)::value>::store(run); });
}
