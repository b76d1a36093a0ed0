// The general path's dense stage, backward. The first blocks find the gradient of the weights and
// biases. The others carry the deltas back, through the earlier stage's activation too.
#include "nn/dense/product.cuh"

constexpr int BACK_RUN = INPUTS % 4 ? 1 : 4, GRADIENT_RUN = ALIGNED_WEIGHTS ? BACK_RUN : 1;

using Gradient = Product<0, Operand<BATCH, UNITS, false>, Operand<BATCH, INPUTS, false>, GRADIENT_RUN>;

// The first block in each row of tiles also sums the deltas that pass through it, for the biases.
__device__ __forceinline__ void find_gradient(const float* deltas, const float* inputs, float* __restrict__ gradient) {
    constexpr int TILE_UNITS = Gradient::TILE_ROWS, SHARERS = THREADS / TILE_UNITS;
    const bool has_biases = blockIdx.x % Gradient::ACROSS == 0;
    float sum = 0;
    Gradient::run(
        blockIdx.x, {deltas}, {inputs},
        [&](const float* slice) {
            if (!has_biases) return;
#pragma unroll
            for (int row = 0; row < Gradient::SLICE_DEPTH; row += SHARERS)
                sum += slice[Gradient::SliceA::offset(threadIdx.x % TILE_UNITS, row + threadIdx.x / TILE_UNITS)];
        },
        [&](int unit, int input, Floats<GRADIENT_RUN> sums) {
            floats_at<GRADIENT_RUN>(gradient + Index(unit) * INPUTS + input) = sums;
        });
    if (!has_biases) return;
    __syncthreads();
    shared[threadIdx.x] = sum;
    __syncthreads();
    const int unit = blockIdx.x / Gradient::ACROSS * TILE_UNITS + threadIdx.x;
    if (threadIdx.x >= TILE_UNITS || unit >= UNITS) return;
#pragma unroll
    for (int sharer = 1; sharer < SHARERS; sharer++) sum += shared[sharer * TILE_UNITS + threadIdx.x];
    gradient[Index(UNITS) * INPUTS + unit] = sum;
}

// The biases' gradient follows the weights'.
extern "C" __global__ __launch_bounds__(THREADS, 1) void backward(const float* deltas, const float* __restrict__ inputs,
                                                                  const float* weights, float* gradient,
                                                                  float* __restrict__ back) {
    if (blockIdx.x < Gradient::TILES) return find_gradient(deltas, inputs, gradient);
    if constexpr (GOES_BACK) {
        Product<GOES_BACK, Operand<BATCH, UNITS, true>, Operand<UNITS, INPUTS, false, ALIGNED_WEIGHTS>, BACK_RUN>::run(
            blockIdx.x - Gradient::TILES, {deltas}, {weights}, [](const float*) {},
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
