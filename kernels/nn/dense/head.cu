// The general path's last stage, where that is dense and has few units. It has too little arithmetic
// to repay a kernel each for its outputs, the loss and the backward pass, so one does all three.
#include "common/overlap.cuh"
#include "constants.h"
#include "nn/loss.cuh"

constexpr int WARPS = THREADS / WARP, EACH = ceil_div(INPUTS, THREADS);

// A block to a row. A thread holds the weights of a few inputs, fetched beside the previous kernel.
extern "C" __global__ __launch_bounds__(THREADS) void forward_backward(Run run, int loss, const float* inputs,
                                                                       const float* parameters, float* deltas,
                                                                       float* back, int ahead) {
    __shared__ float parts[UNITS][WARPS], outputs[UNITS], own_deltas[UNITS];
    const auto input_of = [](int i) { return i * THREADS + int(threadIdx.x); };
    const Batch batch(run, BATCH, ahead);
    const int row = blockIdx.x, lane = lane_index();
    const bool present = row < batch.rows;
    const Target target = present ? run.target(batch.samples[row], UNITS) : Target{};
    const float bias = parameters[UNITS * INPUTS + min(lane, UNITS - 1)];
    float weights[UNITS][EACH], values[EACH];
#pragma unroll
    for (int i = 0; i < UNITS * EACH; i++)
        weights[i / EACH][i % EACH] =
            input_of(i % EACH) < INPUTS ? parameters[i / EACH * INPUTS + input_of(i % EACH)] : 0.0f;
    await_previous_kernel();

#pragma unroll
    for (int i = 0; i < EACH; i++) values[i] = input_of(i) < INPUTS ? inputs[row * INPUTS + input_of(i)] : 0.0f;
#pragma unroll
    for (int unit = 0; unit < UNITS; unit++) {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) sum = fmaf(weights[unit][i], values[i], sum);
        sum = warp_sum(sum);
        if (lane == 0) parts[unit][threadIdx.x / WARP] = sum;
    }
    __syncthreads();

    if (threadIdx.x < WARP) {
        if (lane < UNITS) outputs[lane] = activate(ACTIVATION, tree_sum<WARPS>(parts[lane]) + bias);
        __syncwarp();
        const float value = warp_loss(
            loss, UNITS, target, 1.0f / batch.rows, [&](int unit) { return outputs[unit]; },
            [&](int unit, float gradient) {
                deltas[row * UNITS + unit] = own_deltas[unit] =
                    present ? through(ACTIVATION, outputs[unit], gradient) : 0.0f;
            });
        // Each row has one writer, so the order is fixed; unlike +=, this does not wait for a load.
        if (lane == 0 && present) atomicAdd(run.losses + row, double(value));
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < EACH; i++) {
        float sum = 0;
#pragma unroll
        for (int unit = 0; unit < UNITS; unit++) sum = fmaf(weights[unit][i], own_deltas[unit], sum);
        if (input_of(i) < INPUTS) back[row * INPUTS + input_of(i)] = through(EARLIER, values[i], sum);
    }
}

// Nothing needs the gradient until the update, so it is found beside the last kernel of the backward pass.
// A block takes COLUMNS inputs, the bias being one more, and SHARERS threads divide each one's rows.
extern "C" __global__ __launch_bounds__(COLUMNS* SHARERS) void find_gradient(const float* inputs, const float* deltas,
                                                                             float* gradient) {
    __shared__ float parts[SHARERS][UNITS][COLUMNS];
    start_next_kernel();
    const int column = threadIdx.x % COLUMNS, sharer = threadIdx.x / COLUMNS, input = blockIdx.x * COLUMNS + column;
    float sums[UNITS] = {};
#pragma unroll 2
    for (int row = sharer; row < BATCH; row += SHARERS) {
        const float value = input < INPUTS ? inputs[row * INPUTS + input] : 1.0f;
#pragma unroll
        for (int unit = 0; unit < UNITS; unit++) sums[unit] = fmaf(deltas[row * UNITS + unit], value, sums[unit]);
    }
#pragma unroll
    for (int unit = 0; unit < UNITS; unit++) parts[sharer][unit][column] = sums[unit];
    __syncthreads();

    static_assert(UNITS <= SHARERS && UNITS <= WARP);
    if (const int unit = sharer; unit < UNITS && input <= INPUTS) {
        float sum = 0;
#pragma unroll
        for (int part = 0; part < SHARERS; part++) sum += parts[part][unit][column];
        gradient[input < INPUTS ? unit * INPUTS + input : UNITS * INPUTS + unit] = sum;
    }
    // One block is enough to hold the update back, and the others leave it their room.
    if (blockIdx.x == 0) await_previous_kernel();
}
