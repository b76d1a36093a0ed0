// BFGS with a kernel to an operation: a thread to a value in the network, a block to a weight's gradient,
// a block to a row of the matrix for a product, and a thread to an entry for the update.
// A layer's values lie unit by unit, with the rows of data side by side.
#include "bfgs/common.cuh"

// Thread 0 gets the sum of term(i) for i below count.
template <class Term>
__device__ double block_sum(Index count, Term term) {
    __shared__ double of_warp[WARP];
    double sum = 0;
    for (Index i = threadIdx.x; i < count; i += blockDim.x) sum += term(i);
    sum = lane_sum(sum);
    if (lane_index() == 0) of_warp[threadIdx.x / WARP] = sum;
    __syncthreads();
    return lane_sum(lane_index() < blockDim.x / WARP ? of_warp[lane_index()] : 0.0);
}

extern "C" __global__ void dense(Index count, double* out, const double* in, const double* weights, int inputs,
                                 int rows) {
    for_each_element(count, [&](Index i) {
        const Index unit = i / rows, row = i % rows;
        double sum = weights[count / rows * inputs + unit];
        for (Index k = 0; k < inputs; k++) sum += weights[unit * inputs + k] * in[k * rows + row];
        out[i] = sum;
    });
}

extern "C" __global__ void activate(Index count, double* out, const double* in, int activation) {
    for_each_element(count, [&](Index i) {
        const double z = in[i], rectified = activation == RELU && z < 0 ? 0 : z;
        out[i] = activation == SIGMOID ? 1 / (1 + exp(-z)) : activation == TANH ? tanh(z) : rectified;
    });
}

extern "C" __global__ void carry_back(Index count, double* out, const double* deltas, const double* y, int activation) {
    for_each_element(count, [&](Index i) { out[i] = through(activation, y[i], deltas[i]); });
}

extern "C" __global__ void input_gradient(Index count, double* out, const double* deltas, const double* weights,
                                          int units, int rows) {
    for_each_element(count, [&](Index i) {
        const Index k = i / rows, row = i % rows, inputs = count / rows;
        double sum = 0;
        for (Index unit = 0; unit < units; unit++) sum += weights[unit * inputs + k] * deltas[unit * rows + row];
        out[i] = sum;
    });
}

// The biases follow the weights.
extern "C" __global__ void weight_gradient(double* gradient, const double* deltas, const double* in, int inputs,
                                           int units, int rows) {
    const bool is_bias = blockIdx.x >= inputs * units;
    const Index unit = is_bias ? blockIdx.x - inputs * units : blockIdx.x / inputs, k = blockIdx.x % inputs;
    const double sum =
        block_sum(rows, [&](Index row) { return deltas[unit * rows + row] * (is_bias ? 1 : in[k * rows + row]); });
    if (threadIdx.x == 0) gradient[blockIdx.x] = sum / rows;
}

// Block b takes row b of the table, so one block gives a dot product.
extern "C" __global__ void multiply(double* out, const double* table, const double* vector, Index length,
                                    double factor) {
    const double sum = block_sum(length, [&](Index i) { return table[blockIdx.x * length + i] * vector[i]; });
    if (threadIdx.x == 0) out[blockIdx.x] = factor * sum;
}

extern "C" __global__ void sum_sizes(double* out, const double* values, Index length, double factor) {
    const double sum = block_sum(length, [&](Index i) { return fabs(values[i]); });
    if (threadIdx.x == 0) *out = factor * sum;
}

extern "C" __global__ void identity(Index count, double* matrix, Index side) {
    for_each_element(count, [&](Index i) { matrix[i] = i / side == i % side; });
}

extern "C" __global__ void update(Index count, double* matrix, Index side, const double* s, const double* hy,
                                  const double* s_y, const double* y_hy) {
    const double rho = 1 / *s_y, stretch = rho * (1 + rho * *y_hy);
    for_each_element(count, [&](Index at) {
        const Index i = at / side, j = at % side;
        matrix[at] += stretch * (s[i] * s[j]) - rho * (s[i] * hy[j] + hy[i] * s[j]);
    });
}
