// Direct sums. A thread keeps neighbouring lags in registers, so that each load from shared memory serves many
// products. The grid's rows share out the shorter signal, since a short input has too few lags to fill a card.
#include "common/floats.cuh"
#include "common/grid.cuh"
#include "constants.h"

constexpr int SPAN = THREADS * LAGS, GROUP = 16;

extern "C" __global__ __launch_bounds__(THREADS) void sum_lags(const float* x, int x_length, const float* y,
                                                               int y_length, int part, float* sums) {
    __shared__ __align__(16) float near[SPAN + RUN], samples[RUN];
    const int first = blockIdx.x * SPAN, lag = first - (y_length - 1), lags = x_length + y_length - 1;
    const int end = min(min(y_length, int(blockIdx.y + 1) * part), x_length - lag);
    double totals[LAGS] = {};
    for (int run = blockIdx.y * part; run < end; run += RUN) {
        if (run + lag + SPAN + RUN <= 0) continue;
        __syncthreads();
        for_each_in_block<SPAN + RUN, THREADS, 32>(
            [&](int i) { near[i] = unsigned(run + lag + i) < x_length ? x[run + lag + i] : 0; });
        for_each_in_block<RUN, THREADS>([&](int i) { samples[i] = run + i < end ? y[run + i] : 0; });
        __syncthreads();
        float own[LAGS] = {};
#pragma unroll 4
        for (int group = 0; group < RUN; group += GROUP) {
            float window[LAGS + GROUP], factors[GROUP];
#pragma unroll
            for (int i = 0; i < LAGS + GROUP; i += 4) load_quad(window + i, near + threadIdx.x * LAGS + group + i);
#pragma unroll
            for (int i = 0; i < GROUP; i += 4) load_quad(factors + i, samples + group + i);
#pragma unroll
            for (int i = 0; i < GROUP * LAGS; i++) own[i % LAGS] += window[i % LAGS + i / LAGS] * factors[i / LAGS];
        }
#pragma unroll
        for (int i = 0; i < LAGS; i++) totals[i] += own[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < LAGS; i++) near[threadIdx.x * LAGS + i] = totals[i];
    __syncthreads();
    for_each_in_block<SPAN, THREADS>([&](int i) {
        if (first + i < lags) sums[Index(blockIdx.y) * lags + first + i] = near[i];
    });
}

extern "C" __global__ void add_parts(Index lags, const float* sums, int parts, int is_reversed, float* values) {
    for_each_element(lags, [&](Index i) {
        double total = 0;
#pragma unroll 8
        for (int part = 0; part < parts; part++) total += sums[part * lags + i];
        values[is_reversed ? lags - 1 - i : i] = total;
    });
}
