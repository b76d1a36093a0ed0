// Two long signals, as a right-angle convolution: a real one of twice the length is a complex one whose values turn by
// a quarter turn in all. The spectra are never put in order, and padding, product and unpacking ride on the passes.
#include "common/fft.cuh"
#include "constants.h"

constexpr unsigned LENGTH = 1u << BITS;
__device__ constexpr int PASS[][2] = PASSES;

// Calls body(tile) with this block's tile of the pass.
template <class Body>
__device__ void in_pass(int pass, Body body) {
    for_each_constant<0, sizeof(PASS) / sizeof(PASS[0])>([&](auto each) {
        constexpr int LOW = PASS[each.value][0], TAKEN = PASS[each.value][1];
        using Pass = Tile<LOW, TAKEN, TILE_BITS - TAKEN, 0, THREADS>;
        if (pass == each.value) body(Pass{Pass::nth(blockIdx.x)}, each);
    });
}

// The angle is at most a quarter turn, where the quick sine is good to 4e-7.
__device__ float2 weight(unsigned i) {
    const float angle = i * (1.57079633f / LENGTH);
    return {__cosf(angle), __sinf(angle)};
}

extern "C" __global__ __launch_bounds__(THREADS, 2) void descend(int pass, const float* signal, int samples,
                                                                 int is_second, float2* spectrum) {
    const auto sample = [&](unsigned i) { return i < samples ? signal[is_second ? samples - 1 - i : i] : 0; };
    in_pass(pass, [&](auto tile, auto each) {
        tile.template decimate_in_frequency<FORWARD>(
            [&](unsigned i) {
                return decltype(each)::value == 0 ? float2{sample(i), sample(i + LENGTH)} * weight(i) : spectrum[i];
            },
            [&](unsigned i, float2 value) { spectrum[i] = value; });
    });
}

extern "C" __global__ __launch_bounds__(THREADS, 2) void convolve(float2* of_x, const float2* of_y) {
    const Tile<0, TILE_BITS, 0, 0, THREADS> tile{blockIdx.x << TILE_BITS};
    // The last step gives each thread the same 16 values of both spectra.
    static_assert(1 << TILE_BITS == 16 * THREADS);
    float2 factors[16];
    int stored = 0, used = 0;
    tile.decimate_in_frequency<FORWARD>(
        [&](unsigned i) { return of_y[i]; },
        [&](unsigned, float2 value) { factors[stored++ % 16] = value * (1.0f / LENGTH); });
    __syncthreads();
    tile.there_and_back<FORWARD, INVERSE>([&](unsigned i) { return of_x[i]; },
                                          [&](unsigned, float2 value) { return value * factors[used++ % 16]; },
                                          [&](unsigned i, float2 value) { of_x[i] = value; });
}

extern "C" __global__ __launch_bounds__(THREADS, 2) void ascend(int pass, float2* spectrum, int lags, float* values) {
    in_pass(pass, [&](auto tile, auto each) {
        tile.template decimate_in_time<INVERSE>([&](unsigned i) { return spectrum[i]; },
                                                [&](unsigned i, float2 value) {
                                                    if constexpr (decltype(each)::value > 0) {
                                                        spectrum[i] = value;
                                                    } else {
                                                        value = value * conjugate(weight(i));
                                                        if (i < lags) values[i] = value.x;
                                                        if (i + LENGTH < lags) values[i + LENGTH] = value.y;
                                                    }
                                                });
    });
}
