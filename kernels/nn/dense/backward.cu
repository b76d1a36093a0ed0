// The general path's dense stage, backward. The first blocks find the gradient of the weights and
// biases. The others carry the deltas back, through the earlier stage's activation too.
#include "nn/dense/product.cuh"

constexpr int BACK_RUN = INPUTS % 4 ? 1 : 4, GRADIENT_RUN = ALIGNED_WEIGHTS ? BACK_RUN : 1;

using Gradient = Product<0, Operand<BATCH, UNITS, false>, Operand<BATCH, INPUTS, false>, GRADIENT_RUN>;

// The biases' gradient follows the weights'.
extern "C" __global__ DENSE_LAUNCH void backward(const float* deltas, const float* __restrict__ inputs,
                                                 const float* weights, float* gradient, float* __restrict__ back) {
    if (blockIdx.x < Gradient::BLOCKS) {
        return Gradient::run(blockIdx.x, {deltas}, {inputs}, gradient + Index(UNITS) * INPUTS,
                             [&](int unit, int input, Floats<GRADIENT_RUN> sums) {
                                 floats_at<GRADIENT_RUN>(gradient + Index(unit) * INPUTS + input) = sums;
                             });
    }
    if constexpr (GOES_BACK) {
        Product<GOES_BACK, Operand<BATCH, UNITS, true>, Operand<UNITS, INPUTS, false, ALIGNED_WEIGHTS>, BACK_RUN>::run(
            blockIdx.x - Gradient::BLOCKS, {deltas}, {weights}, nullptr,
            [&](int row, int input, Floats<BACK_RUN> sums) {
                const Index at = Index(row) * INPUTS + input;
                const Floats<BACK_RUN> earlier = floats_at<BACK_RUN>(inputs + at);
#pragma unroll
                for (int j = 0; j < BACK_RUN; j++)
                    sums.values[j] = through(ACTIVATION, earlier.values[j], sums.values[j]);
                floats_at<BACK_RUN>(back + at) = sums;
            });
    }
}
