// The largest eigenvalues of a Gram matrix and their vectors. `src/workloads/faces/eigen.rs` explains the method.
#pragma once

#include "common/barrier.cuh"
#include "faces/common.cuh"

constexpr double MISS = 1e-11, CLUSTER = 1e-7, TINY = 1e-100, EPSILON = 2.2e-16;
constexpr int WARPS = THREADS / WARP, ITERATIONS = 3;
// Each round of the search for an eigenvalue narrows it by the number of threads.
constexpr int ROUNDS = 6;

extern __shared__ double shared[];

struct Eigenproblem {
    double *matrix, *reflectors;
    double* products;  // of even and odd steps
    double *diagonal, *beside;
    double* values;  // and then the norm
    double* vectors;
    unsigned* arrivals;
};

template <class Body>
__device__ __forceinline__ void for_each_below(int count, Body body) {
    for (int i = threadIdx.x; i < count; i += THREADS) body(i);
}

// A warp keeps the same rows throughout. Every block works out each reflection for itself, so a step has one barrier.
extern "C" __global__ __launch_bounds__(THREADS) void reduce(Eigenproblem e, const float* gram) {
    double *u = shared, *v = u + TRAIN, *const w = v + TRAIN;
    const int first_row = warp_index() * gridDim.x + blockIdx.x, lane = lane_index();
    for (Index row = first_row; row < TRAIN; row += WARPS * gridDim.x) {
        for (Index i = lane; i < TRAIN; i += WARP) e.matrix[row * TRAIN + i] = gram[max(row, i) * TRAIN + min(row, i)];
    }
    for_each_below(TRAIN, [&](int i) { v[i] = w[i] = 0; });
    grid_barrier(e.arrivals);
    for_each_below(TRAIN, [&](int i) { u[i] = __ldcg(e.matrix + Index(TRAIN - 1) * TRAIN + i); });

    for (int step = TRAIN - 1; step >= 0; step--) {
        double squares = 0;
        for_each_below(step + 1, [&](int i) {
            u[i] -= v[step] * w[i] + w[step] * v[i];
            squares += i < step ? u[i] * u[i] : 0.0;
        });
        squares = block_sum(squares, 0);
        const double last = u[max(step - 1, 0)], reflected = squares > TINY ? -copysign(sqrt(squares), last) : 0.0;
        const double scale = squares > TINY ? rsqrt(squares - reflected * last) : 0.0;
        if (blockIdx.x == 0 && threadIdx.x == 0) e.diagonal[step] = u[step], e.beside[step] = reflected;
        if (step == 0) return;
        __syncthreads();
        for_each_below(step, [&](int i) {
            u[i] = (i == step - 1 ? last - reflected : u[i]) * scale;
            if (blockIdx.x == step % gridDim.x) e.reflectors[Index(step) * TRAIN + i] = u[i];
        });
        __syncthreads();

        double* const product = e.products + step % 2 * TRAIN;
        for (int row = first_row; row < step; row += WARPS * gridDim.x) {
            double *const values = e.matrix + Index(row) * TRAIN, sum = 0;
            const double own_v = v[row], own_w = w[row];
#pragma unroll 8
            for (int i = lane; i < step; i += WARP) {
                const double value = values[i] - own_v * w[i] - own_w * v[i];
                values[i] = value;
                sum += value * u[i];
            }
            sum = lane_sum(sum);
            if (lane == 0) product[row] = sum;
        }
        grid_barrier(e.arrivals);

        // The next row is fetched with the product, into the place of the spent `v`.
        double both = 0;
        for_each_below(step, [&](int i) {
            v[i] = __ldcg(e.matrix + Index(step - 1) * TRAIN + i);
            w[i] = __ldcg(product + i);
            both += w[i] * u[i];
        });
        both = block_sum(both, 1);
        for_each_below(step, [&](int i) { w[i] -= both / 2 * u[i]; });
        double* const next = v;
        v = u, u = next;
        __syncthreads();
    }
}

// A block to an eigenvalue.
extern "C" __global__ __launch_bounds__(THREADS) void solve(Eigenproblem e) {
    double *const pivots = shared, *const beside = pivots + TRAIN, *const vector = beside + TRAIN;
    for_each_below(TRAIN, [&](int i) { pivots[i] = e.diagonal[i], beside[i] = e.beside[i]; });
    __syncthreads();
    double norm = 1;
    for (int i = 0; i < TRAIN; i++)
        norm = fmax(norm, fabs(pivots[i]) + fabs(beside[i]) + (i + 1 < TRAIN ? fabs(beside[i + 1]) : 0.0));
    double low = 0, width = norm;
    for (int round = 0; round < ROUNDS; round++) {
        width /= THREADS + 1;
        const double shift = low + (threadIdx.x + 1) * width;
        double pivot = 1;
        int above = 0;
#pragma unroll 4
        for (int i = 0; i < TRAIN; i++) {
            pivot = pivots[i] - shift - (beside[i] * beside[i] + TINY) * __drcp_rn(pivot);
            above += pivot > 0;
        }
        low += __syncthreads_count(above > blockIdx.x) * width;
    }
    const double value = low + width / 2;
    for_each_below(TRAIN, [&](int i) {
        const unsigned mixed = (i + 1) * 0x9e3779b9u ^ (blockIdx.x + 1) * 0x85ebca6bu;
        vector[i] = int((mixed ^ mixed >> 15) * 0xc2b2ae35u);
    });
    __syncthreads();
    if (threadIdx.x == 0) {
        e.values[blockIdx.x] = value;
        if (blockIdx.x == 0) e.values[COMPONENTS] = norm;
        double inverse = 0, scale = 1;
        for (int i = 0; i < TRAIN; i++) {
            const double pivot = pivots[i] - (value + MISS * norm) - beside[i] * beside[i] * inverse;
            pivots[i] = inverse = __drcp_rn(pivot + copysign(EPSILON * MISS * norm, pivot));
        }
        for (int iteration = 0; iteration < ITERATIONS; iteration++) {
            double carried = 0, squares = TINY;
#pragma unroll 4
            for (int i = 0; i < TRAIN; i++) {
                vector[i] = scale * vector[i] - beside[i] * carried;
                carried = pivots[i] * vector[i];
            }
            carried = 0;
#pragma unroll 4
            for (int i = TRAIN - 1; i >= 0; i--) {
                const double x = vector[i] = (vector[i] - carried) * pivots[i];
                carried = beside[i] * x, squares += x * x;
            }
            scale = rsqrt(squares);
        }
    }
    __syncthreads();

    // Each thread keeps the same entries, and fetches a reflector while the one before is summed.
    constexpr int EACH = ceil_div(TRAIN, THREADS);
    double own[EACH], u[EACH] = {};
#pragma unroll
    for (int j = 0; j < EACH; j++) own[j] = j * THREADS + threadIdx.x < TRAIN ? vector[j * THREADS + threadIdx.x] : 0.0;
    for (int step = 1; step <= TRAIN; step++) {
        double next[EACH], sum = 0;
#pragma unroll
        for (int j = 0; j < EACH; j++) {
            const int i = j * THREADS + threadIdx.x;
            next[j] = i < step && step < TRAIN ? e.reflectors[Index(step) * TRAIN + i] : 0.0;
            sum += u[j] * own[j];
        }
        sum = block_sum(sum, step % 2);
#pragma unroll
        for (int j = 0; j < EACH; j++) own[j] -= sum * u[j], u[j] = next[j];
    }
#pragma unroll
    for (int j = 0; j < EACH; j++) {
        if (j * THREADS + threadIdx.x < TRAIN)
            e.vectors[Index(blockIdx.x) * TRAIN + j * THREADS + threadIdx.x] = own[j];
    }
}

// The block of the first of a cluster of eigenvalues makes all their vectors orthonormal.
extern "C" __global__ __launch_bounds__(THREADS) void finish(Eigenproblem e, float* weights, float* variances) {
    const auto follows = [&](int i) { return e.values[i - 1] - e.values[i] < CLUSTER * e.values[COMPONENTS]; };
    if (blockIdx.x > 0 && follows(blockIdx.x)) return;
    int sums = 0;
    for (int index = blockIdx.x; index == blockIdx.x || (index < COMPONENTS && follows(index)); index++) {
        double* const vector = e.vectors + Index(index) * TRAIN;
        for (int earlier = blockIdx.x; earlier <= index; earlier++) {
            const double* const other = e.vectors + Index(earlier) * TRAIN;
            double sum = 0;
            for_each_below(TRAIN, [&](int i) { sum += vector[i] * other[i]; });
            sum = block_sum(sum, sums++ % 2);
            for_each_below(TRAIN, [&](int i) {
                vector[i] = earlier < index ? vector[i] - sum * other[i] : vector[i] * rsqrt(sum + TINY);
            });
        }
        const double scale = normaliser(e.values[index], e.values[0]);
        for_each_below(TRAIN, [&](int i) { weights[Index(index) * TRAIN + i] = scale * vector[i]; });
        if (threadIdx.x == 0) variances[index] = e.values[index] / (TRAIN - 1);
    }
}
