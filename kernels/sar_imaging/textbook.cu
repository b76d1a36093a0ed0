// The products between cuFFT's transforms, a thread to a pixel of the padded image.
#include "sar_imaging/phase.cuh"

extern "C" __global__ void deramp(int length, int rows, float2* work, const float2* echo, int samples, int pulses,
                                  const float2* factors) {
    for_each_pixel(length, rows, [&](int x, Index y) {
        work[y * length + x] = x < samples && y < pulses ? echo[y * samples + x] * factors[y] : float2{};
    });
}

extern "C" __global__ void scale_rows(int length, int rows, float2* work, const float2* factors) {
    for_each_pixel(length, rows, [&](int x, Index y) { work[y * length + x] = work[y * length + x] * factors[y]; });
}

extern "C" __global__ void rotate(int length, int rows, float2* work, const double* phases, int step) {
    for_each_pixel(length, rows, [&](int x, Index y) {
        const int column = step == 1 && 2 * x >= length ? x - length : x;
        work[y * length + x] = work[y * length + x] * rotation(phases + 9 * y + 3 * step, column);
    });
}

extern "C" __global__ void crop(int length, int rows, const float2* work, int samples, float2* image) {
    for_each_pixel(samples, rows, [&](int x, Index y) { image[y * samples + x] = work[y * length + x]; });
}
