// Overlap-save in one pass over memory. Two blocks of the longer signal are the real and the imaginary part of a
// transform that stays in shared memory.
#include "common/fft.cuh"
#include "constants.h"

using Block = Tile<0, BITS, 0, 0, THREADS>;

// A thread needs 16 neighbouring factors, so they are stored apart, for a warp to read side by side.
__device__ int place_of(unsigned index) { return index % 16 << (BITS - 4) | index / 16; }

extern "C" __global__ __launch_bounds__(THREADS) void transform_filter(const float* y, int y_length, float2* filter) {
    Block{0}.decimate_in_frequency<FORWARD>(
        [&](unsigned i) { return float2{i < y_length ? y[i] / (1 << BITS) : 0, 0}; },
        [&](unsigned i, float2 value) { filter[place_of(i)] = conjugate(value); });
}

extern "C" __global__ __launch_bounds__(THREADS) void apply_filter(const float* __restrict__ x, int x_length,
                                                                   int y_length, const float2* __restrict__ filter,
                                                                   int is_reversed, float* __restrict__ values) {
    const unsigned hop = (1 << BITS) + 1 - y_length, first = 2 * hop * blockIdx.x, lags = x_length + y_length - 1;
    const auto sample = [&](unsigned place) { return place + 1 - y_length < x_length ? x[place + 1 - y_length] : 0; };
    const auto put = [&](unsigned place, float value) {
        if (place < lags) values[is_reversed ? lags - 1 - place : place] = value;
    };
    Block{0}.there_and_back<FORWARD, INVERSE>(
        [&](unsigned i) { return float2{sample(first + i), sample(first + hop + i)}; },
        [&](unsigned i, float2 value) { return value * filter[place_of(i)]; },
        [&](unsigned i, float2 value) {
            if (i < hop) put(first + i, value.x), put(first + hop + i, value.y);
        });
}
