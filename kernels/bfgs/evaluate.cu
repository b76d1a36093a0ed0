// The loss and its gradient at the trial point, and all that the line search needs of them, in one launch.
//
// A block takes ROWS rows of data through the whole network and back, and sums their gradient. The values stay in
// shared memory if they fit, and each delta takes its value's place. The grid then adds up the blocks' gradients.
#include "bfgs/product.cuh"
#include "constants.h"

// ROWS × width values, of which row r starts at first + r * stride.
struct Place {
    int first, width, stride;

    __device__ constexpr int at(int row, int unit) const { return first + row * stride + unit; }
};

struct Layer {
    int is_dense, activation, weights, biases;
    Place in, out;
};

__device__ constexpr Layer LAYERS[] = LAYER_TABLE;
constexpr int DEPTH = sizeof(LAYERS) / sizeof(Layer);
// Unrolling makes every shape a constant, but a very deep network would take too long to compile.
constexpr int UNROLLED = DEPTH <= 8 ? DEPTH : 1;
constexpr int PADDED_WEIGHTS = round_up(WEIGHTS, SECTOR);

// As in src/cpu/maths64.rs: exp(x) = scale * (even + odd) / (even - odd), with no branch and one division in all.
__device__ __forceinline__ double activate(int activation, double z) {
    if (activation != SIGMOID && activation != TANH) return activation == RELU && z < 0 ? 0 : z;
    constexpr double ROUNDER = 6755399441055744.0 + 1023;
    const double wide = activation == TANH ? 2 * z : z, limit = activation == TANH ? 40 : 100;
    const double x = fabs(wide) > limit ? copysign(limit, wide) : wide;
    const double biased = fma(x, 1.4426950408889634, ROUNDER), exponent = biased - ROUNDER;
    const double rest = fma(exponent, -1.9082149292705877e-10, fma(exponent, -0.6931471803691238, x));
    const double square = rest * rest, scale = __hiloint2double(__double2loint(biased) << 20, 0);
    const double even = fma(fma(fma(square, 1.0 / 665280, 1.0 / 792), square, 5.0 / 44), square, 1.0);
    const double odd = fma(fma(square, 1.0 / 15840, 1.0 / 66), square, 0.5) * rest;
    const double less = scale - 1, more = scale + 1;
    const double above = activation == TANH ? fma(less, even, more * odd) : scale * (even + odd);
    const double below = fma(more, even, less * odd);
    // The divisor is never extreme, so two Newton steps replace a division and its slow branch.
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(below));
    inverse = fma(fma(-below, inverse, 1.0), inverse, inverse);
    const double quotient = above * inverse;
    return fma(fma(-below, quotient, above), fma(fma(-below, inverse, 1.0), inverse, inverse), quotient);
}

template <class Body>
__device__ __forceinline__ void for_each_value(Place place, Body body) {
    for (int i = threadIdx.x; i < ROWS * place.width; i += THREADS) body(i / place.width, i % place.width);
}

// The last layer finds the targets in its place, and leaves its deltas there.
__device__ __forceinline__ void forward(double* values, const double* weights, int rows, double (&sums)[READINGS]) {
#pragma unroll UNROLLED
    for (int at = 0; at < DEPTH; at++) {
        const Layer layer = LAYERS[at];
        const auto input = [&](int row, int unit) { return values[layer.in.at(row, unit)]; };
        const auto finish = [&](int row, int unit, double sum, bool exists) {
            const double y =
                activate(layer.activation, sum + (layer.is_dense && exists ? weights[layer.biases + unit] : 0));
            if (!exists) return;
            double& value = values[layer.out.at(row, unit)];
            if (at < DEPTH - 1) {
                value = y;
            } else {
                const double miss = row < rows ? y - value : 0;
                sums[LOSS] += miss * miss / 2;
                sums[ERROR] += fabs(miss);
                value = through(layer.activation, y, miss);
            }
        };
        if (layer.is_dense) {
            const auto weight = [&](int k, int unit) { return weights[layer.weights + unit * layer.in.width + k]; };
            product(ROWS, layer.out.width, layer.in.width, input, weight, finish);
        } else {
            for_each_value(layer.out, [&](int row, int unit) { finish(row, unit, input(row, unit), true); });
        }
        __syncthreads();
    }
}

__device__ __forceinline__ void backward(double* values, const double* weights, double* gradient, bool adds) {
#pragma unroll UNROLLED
    for (int at = DEPTH - 1; at >= FIRST_TRAINED; at--) {
        const Layer layer = LAYERS[at];
        const int inputs = layer.in.width, units = layer.out.width;
        const auto delta = [&](int row, int unit) { return values[layer.out.at(row, unit)]; };
        if (layer.is_dense) {
            // A column of ones after the inputs gives the biases' gradient.
            const auto input = [&](int row, int k) { return k < inputs ? values[layer.in.at(row, k)] : 1.0; };
            const auto keep = [&](int unit, int k, double sum, bool exists) {
                double* const entry = gradient + (k < inputs ? layer.weights + unit * inputs + k : layer.biases + unit);
                if (exists) *entry = adds ? *entry + sum : sum;
            };
            product(units, inputs + 1, ROWS, [&](int unit, int row) { return delta(row, unit); }, input, keep);
            __syncthreads();
        }
        if (at == FIRST_TRAINED) break;
        const auto pass_down = [&](int row, int k, double sum, bool exists) {
            double* const value = values + layer.in.at(row, k);
            if (exists) *value = through(LAYERS[larger(at - 1, 0)].activation, *value, sum);
        };
        if (layer.is_dense) {
            const auto weight = [&](int unit, int k) { return weights[layer.weights + unit * inputs + k]; };
            product(ROWS, inputs, units, delta, weight, pass_down);
        } else {
            for_each_value(layer.in, [&](int row, int k) { pass_down(row, k, delta(row, k), true); });
        }
        __syncthreads();
    }
}

// `partials` has a gradient for each block, and `spilled` has its values if shared memory does not.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    evaluate(Grid whole_grid, Vectors v, const double* __restrict__ inputs, const double* __restrict__ targets,
             int rows, double* partials, double* spilled, double* reading) {
    extern __shared__ double shared[];
    whole_grid.stamp(-1);
    double* const values = SHARES_VALUES ? shared : spilled + Index(blockIdx.x) * VALUES;
    double* const copy = shared + (SHARES_VALUES ? VALUES : 0);
    const double* const weights = SHARES_WEIGHTS ? copy : v.trial;
    if (SHARES_WEIGHTS) for_each_in_block<WEIGHTS, THREADS>([&](int i) { copy[i] = __ldg(v.trial + i); });

    double sums[READINGS] = {};
    for (int first = blockIdx.x * ROWS; first < rows; first += gridDim.x * ROWS) {
        const auto fetch = [&](Place place, const double* table) {
            for_each_value(place, [&](int row, int unit) {
                values[place.at(row, unit)] = first + row < rows ? table[Index(first + row) * place.width + unit] : 0;
            });
        };
        fetch(LAYERS[0].in, inputs);
        fetch(LAYERS[DEPTH - 1].out, targets);
        __syncthreads();
        forward(values, weights, rows - first, sums);
        backward(values, weights, partials + Index(blockIdx.x) * PADDED_WEIGHTS, first >= gridDim.x * ROWS);
    }
    whole_grid.barrier();

    const double each = 1.0 / rows;
    for (int first = Grid::warp() * SECTOR; first < WEIGHTS; first += Grid::warps() * SECTOR) {
        const int i = first + lane_index() % SECTOR;
        const double direction = v.direction[i], old = v.gradient[i], moved = v.trial[i] - v.point[i];
        const double gradient = each * lane_sum<SECTOR>(column_share(partials + i, gridDim.x, PADDED_WEIGHTS));
        if (lane_index() < SECTOR) {
            v.trial_gradient[i] = gradient;
            sums[SLOPE] += gradient * direction;
            sums[START_SLOPE] += old * direction;
            sums[CURVATURE] += moved * (gradient - old);
            sums[SQUARED_NORM] += gradient * gradient;
        }
    }
    whole_grid.sum(sums);
#pragma unroll
    for (int i = 0; i < READINGS; i++) {
        if (blockIdx.x == 0 && threadIdx.x == i) __stwt(reading + i, i <= ERROR ? each * sums[i] : sums[i]);
    }
    whole_grid.stamp(1);
}
