// The general path's dense stage, forward: the product, the bias and the activation in one kernel.
#include "nn/dense/product.cuh"

extern "C" __global__ DENSE_LAUNCH void forward(const float* inputs, const float* weights, const float* biases,
                                                float* __restrict__ outputs) {
    constexpr int RUN = UNITS % 4 ? 1 : 4;
    // The first stage may come straight after the update, which writes its weights.
    if constexpr (FIRST) await_previous_kernel();
    Product<0, Operand<BATCH, INPUTS, true>, Operand<UNITS, INPUTS, true, ALIGNED_WEIGHTS>, RUN>::run(
        blockIdx.x, {inputs}, {weights}, nullptr, [&](int row, int unit, Floats<RUN> sums) {
#pragma unroll
            for (int j = 0; j < RUN; j++) sums.values[j] = activate(ACTIVATION, sums.values[j] + biases[unit + j]);
            floats_at<RUN>(outputs + Index(row) * UNITS + unit) = sums;
        });
}
