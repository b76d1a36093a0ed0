// Online training (batch 1) of a network with one hidden layer: one cluster, one launch an epoch.
//
// Each block owns UNITS hidden units, and its warps have three roles:
//   weight warps  hold the hidden weights in registers, UNITS_PER_WARP units each;
//   the head      a lane to a unit: activation, output layer and loss. Its partial outputs are the
//                 only thing that crosses between blocks;
//   the loader    turns coming images into floats in shared memory.
//
// A step is a chain of latencies, so the large products are taken off that chain. Step t changes
// a unit's weights by -rate · δ · x(t), and therefore its next sum by -rate · δ · (x(t) · x(t+1)).
// The weight warps compute the next sum without that change while the head is still finding δ, and
// the head adds the missing term. This is sequential SGD exactly: no weight is stale.
//
// All roles tick together, one barrier a tick. At tick t the head does step t, the weight warps
// apply step t-1 and sum for step t+1, and the loader stores image t+2.
#include "common/cluster.cuh"
#include "common/warp.cuh"
#include "nn/training.cuh"

constexpr Stage HIDDEN = stage(0), OUTPUT = stage(1);
constexpr int WEIGHT_WARPS = ceil_div(UNITS, UNITS_PER_WARP), THREADS = (WEIGHT_WARPS + 2) * WARP;
constexpr int QUADS = ceil_div(INPUTS + 1, 4 * WARP);  // of inputs, in each lane
constexpr int SLOTS = 4, FIRST_TICK = -2;
constexpr int CLASS_QUADS = ceil_div(CLASSES, 4);
constexpr int PADDED_CLASSES = CLASSES <= 4 ? 4 : CLASSES <= 8 ? 8 : CLASSES <= 16 ? 16 : 32;

struct __align__(16) StepFacts {
    float rate;
    float overlap;  // this image's dot product with the one before
    int label;
};

struct Shared {
    __align__(16) float images[SLOTS][QUADS * WARP * 4];
    __align__(16) float partial_outputs[2][BLOCKS][CLASS_QUADS * 4];
    StepFacts facts[SLOTS];
    float sums[2][WARP + UNITS_PER_WARP];
    float deltas[2][WARP + UNITS_PER_WARP];
    Mbarrier arrivals[2];
};

// The roles reach the barrier from different code, which __syncthreads does not allow.
__device__ __forceinline__ void end_tick() { asm volatile("barrier.sync 0;" ::: "memory"); }

__device__ __forceinline__ int first_input(int quad) { return (quad * WARP + lane_index()) * 4; }

__device__ void load_images(const Run& run, int steps, Shared& shared) {
    constexpr int PREFETCH_STEPS = 12, LINE = 128;
    const auto sample_of = [&](int step) { return __ldg(run.order + min(step, steps - 1)); };
    const auto image_of = [&](unsigned sample) { return run.pixels + Index(sample) * INPUTS; };

    // Every load is made a tick before its use.
    unsigned words[QUADS], sample = sample_of(0), distant = sample;
    StepFacts facts;
    const auto fetch = [&](int step) {
#pragma unroll
        for (int q = 0; q < QUADS; q++) words[q] = load_four_pixels(image_of(sample), first_input(q));
        facts.label = __ldg(run.labels + sample);
        facts.rate = __ldg(run.rates + min(step, steps - 1));
        if (lane_index() <= ceil_div(INPUTS, LINE)) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(image_of(distant) + min(lane_index() * LINE, INPUTS - 1)));
        }
        sample = sample_of(step + 1);
        distant = sample_of(step + PREFETCH_STEPS);
    };
    fetch(0);

    float image[QUADS][4] = {};
    for (int tick = FIRST_TICK; tick <= steps; tick++) {
        const int step = tick + 2;
        float overlaps[4] = {};
#pragma unroll
        for (int q = 0; q < QUADS; q++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int input = first_input(q) + i;
                const bool is_pixel = (q + 1) * WARP * 4 <= INPUTS || input < INPUTS;
                const float value = is_pixel ? input_value(byte_value(words[q], i), input) : input == INPUTS;
                overlaps[i] += value * image[q][i];
                image[q][i] = value;
            }
            store_quad(&shared.images[step % SLOTS][first_input(q)], image[q]);
        }
        StepFacts known = facts;
        fetch(step + 1);
        known.overlap = warp_sum((overlaps[0] + overlaps[1]) + (overlaps[2] + overlaps[3]));
        if (lane_index() == 0) shared.facts[step % SLOTS] = known;
        end_tick();
    }
}

__device__ void train_hidden_weights(const Run& run, int steps, Shared& shared, int first_unit) {
    constexpr Sgd RULE = sgd();
    float weights[UNITS_PER_WARP][QUADS][4], velocity[UNITS_PER_WARP][QUADS][4];
    const auto for_each_parameter = [&](auto visit) {
#pragma unroll
        for (int u = 0; u < UNITS_PER_WARP; u++) {
#pragma unroll
            for (int i = 0; i < QUADS * 4; i++) {
                const int unit = blockIdx.x * UNITS + first_unit + u;
                const int index =
                    first_unit + u < UNITS ? parameter_index(stage(0), unit, first_input(i / 4) + i % 4) : -1;
                visit(weights[u][i / 4][i % 4], velocity[u][i / 4][i % 4], index);
            }
        }
    };
    const auto for_each_input = [&](int step, auto visit) {
#pragma unroll
        for (int q = 0; q < QUADS; q++) {
            float inputs[4];
            load_quad(inputs, &shared.images[step % SLOTS][first_input(q)]);
#pragma unroll
            for (int i = 0; i < 4 * UNITS_PER_WARP; i++) {
                const int u = i % UNITS_PER_WARP, j = i / UNITS_PER_WARP;
                visit(u, weights[u][q][j], velocity[u][q][j], inputs[j]);
            }
        }
    };
    for_each_parameter([&](float& w, float& v, int index) {
        w = index < 0 ? 0.0f : run.parameters[index];
        v = index < 0 || !HAS_MOMENTUM ? 0.0f : run.velocity[index];
    });

    float rate = 0;
    for (int tick = FIRST_TICK; tick <= steps; tick++) {
        if (tick >= 1) {
            float deltas[UNITS_PER_WARP];
#pragma unroll
            for (int u = 0; u < UNITS_PER_WARP; u++) deltas[u] = shared.deltas[(tick - 1) & 1][first_unit + u];
            for_each_input(tick - 1, [&](int u, float& w, float& v, float x) {
                w = fmaf(-rate * deltas[u], x, w);
                if (HAS_MOMENTUM) v = fmaf(deltas[u], x, v);
            });
        }
        if (tick >= 0 && tick < steps) {
            // The part of this step's update that does not depend on its δ.
            rate = shared.facts[tick % SLOTS].rate;
            if (!RULE.plain()) for_each_parameter([&](float& w, float& v, int) { update(w, v, 0.0f, rate); });
        }
        if (tick >= -1) {
            float sums[UNITS_PER_WARP] = {};
            for_each_input(tick + 1, [&](int u, float& w, float&, float x) { sums[u] = fmaf(w, x, sums[u]); });
            share_sums<WARP / 2, 1, 1>(sums, [&](int u, const float* sum, int copy) {
                if (copy == 0) shared.sums[(tick + 1) & 1][first_unit + u] = *sum;
            });
        }
        end_tick();
    }

    for_each_parameter([&](float& w, float& v, int index) {
        if (index >= 0) run.parameters[index] = w;
        if (index >= 0 && HAS_MOMENTUM) run.velocity[index] = v;
    });
}

// Sums each class's products over all units of all blocks. Lane c returns the sum for class c.
// Two inboxes suffice: no block can be two steps ahead, since it needs every other block's sums.
__device__ __forceinline__ float sum_over_cluster(float (&products)[PADDED_CLASSES], int step, Shared& shared) {
    constexpr int COPIES = WARP * 4 / PADDED_CLASSES;
    auto& inbox = shared.partial_outputs[step & 1];
    Mbarrier& arrivals = shared.arrivals[step & 1];
    if (lane_index() == 0) arrivals.expect(sizeof(inbox));
    share_sums<WARP / 2, 1, 4>(products, [&](int first, const float* quad, int copy) {
#pragma unroll
        for (int round = 0; round < ceil_div(BLOCKS, COPIES); round++) {
            const int block = round * COPIES + copy;
            if (first < CLASSES && block < BLOCKS) send_floats<4>(block, &inbox[blockIdx.x][first], arrivals, quad);
        }
    });
    arrivals.wait(step / 2);

    float parts[BLOCKS];
#pragma unroll
    for (int block = 0; block < BLOCKS; block++) parts[block] = inbox[block][min(lane_index(), CLASSES - 1)];
    return tree_sum<BLOCKS>(parts);
}

__device__ void train_head(const Run& run, int steps, Shared& shared) {
    const int lane = lane_index(), unit = blockIdx.x * UNITS + lane;
    const bool has_unit = lane < UNITS && unit < HIDDEN.out.channels, has_class = lane < CLASSES;
    const auto weight_index = [&](int c) { return OUTPUT.weights + c * HIDDEN.out.channels + unit; };

    // Every block keeps the output biases, and makes the same changes to them.
    float weights[CLASSES], velocity[CLASSES];
    float bias = has_class ? run.parameters[OUTPUT.biases + lane] : 0.0f;
    float bias_velocity = has_class && HAS_MOMENTUM ? run.velocity[OUTPUT.biases + lane] : 0.0f;
#pragma unroll
    for (int c = 0; c < CLASSES; c++) {
        weights[c] = has_unit ? run.parameters[weight_index(c)] : 0.0f;
        velocity[c] = has_unit && HAS_MOMENTUM ? run.velocity[weight_index(c)] : 0.0f;
    }

    double loss = 0;
    float last_change = 0;
    for (int tick = FIRST_TICK; tick < 0; tick++) end_tick();
    for (int step = 0; step < steps; step++) {
        const StepFacts facts = shared.facts[step % SLOTS];
        const float sum = has_unit ? fmaf(last_change, facts.overlap, shared.sums[step & 1][lane]) : 0.0f;
        const float hidden = has_unit ? activate(HIDDEN.activation, sum) : 0.0f;
        float products[PADDED_CLASSES] = {};
#pragma unroll
        for (int c = 0; c < CLASSES; c++) products[c] = weights[c] * hidden;
        const float output = activate(OUTPUT.activation, sum_over_cluster(products, step, shared) + bias);

        float error = output - (lane == facts.label), lost = 0.5f * error * error;
        const float below_peak = LOSS == MSE ? 0 : output - warp_max(has_class ? output : __int_as_float(0xff800000));
        if constexpr (LOSS == PERCEPTRON) {
            const int answer = __ffs(__ballot_sync(ALL_LANES, has_class && below_peak == 0)) - 1;
            error = (lane == answer) - (lane == facts.label);
            lost = lane == facts.label ? -below_peak : 0.0f;
        } else if constexpr (LOSS == CROSS_ENTROPY) {
            const float odds = __expf(below_peak);
            float all_odds[CLASSES];
#pragma unroll
            for (int c = 0; c < CLASSES; c++) all_odds[c] = __shfl_sync(ALL_LANES, odds, c);
            const float total = tree_sum<CLASSES>(all_odds);
            error = __fdividef(odds, total) - (lane == facts.label);
            lost = lane == facts.label ? __logf(total) - below_peak : 0.0f;
        }
        error = through(OUTPUT.activation, output, error);

        float errors[CLASSES], back[CLASSES];
#pragma unroll
        for (int c = 0; c < CLASSES; c++) {
            errors[c] = __shfl_sync(ALL_LANES, error, c);
            back[c] = errors[c] * weights[c];
        }
        const float delta = through(HIDDEN.activation, hidden, tree_sum<CLASSES>(back));
        shared.deltas[step & 1][lane] = delta;
        end_tick();

        last_change = -facts.rate * delta;
#pragma unroll
        for (int c = 0; c < CLASSES; c++) update(weights[c], velocity[c], errors[c] * hidden, facts.rate);
        update(bias, bias_velocity, error, facts.rate);
        loss += has_class ? lost : 0.0f;
    }
    end_tick();

#pragma unroll
    for (int c = 0; c < CLASSES; c++) {
        if (has_unit) run.parameters[weight_index(c)] = weights[c];
        if (has_unit && HAS_MOMENTUM) run.velocity[weight_index(c)] = velocity[c];
    }
    const float total_loss = warp_sum(loss);
    if (blockIdx.x == 0 && has_class) {
        run.parameters[OUTPUT.biases + lane] = bias;
        if (HAS_MOMENTUM) run.velocity[OUTPUT.biases + lane] = bias_velocity;
        if (lane == 0) run.losses[0] = total_loss;
    }
}

extern "C" __global__ __cluster_dims__(BLOCKS, 1, 1) __launch_bounds__(THREADS, 1) void train(Run run) {
    __shared__ Shared shared;
    const int steps = run.progress->samples, warp = warp_index();
    if (threadIdx.x < 2) shared.arrivals[threadIdx.x].init();
    if (threadIdx.x < 2 * UNITS_PER_WARP) shared.deltas[threadIdx.x & 1][WARP + threadIdx.x / 2] = 0;
    cluster_sync();
    if (warp < WEIGHT_WARPS) {
        train_hidden_weights(run, steps, shared, warp * UNITS_PER_WARP);
    } else if (warp == WEIGHT_WARPS) {
        load_images(run, steps, shared);
    } else {
        train_head(run, steps, shared);
    }
    // No block may leave while another can still write to it.
    cluster_sync();
}
