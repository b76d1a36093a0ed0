// A thread to a lag, and the steps around cuFFT's transforms.
#include "common/grid.cuh"
#include "constants.h"

extern "C" __global__ void sum_lags(Index lags, const float* x, int x_length, const float* y, int y_length,
                                    float* values) {
    for_each_element(lags, [&](int place) {
        const int lag = place - (y_length - 1), end = min(y_length, x_length - lag);
        double total = 0;
        for (int run = max(0, -lag); run < end; run += RUN) {
            float sum = 0;
            for (int n = run; n < min(run + RUN, end); n++) sum += x[n + lag] * y[n];
            total += sum;
        }
        values[place] = total;
    });
}

extern "C" __global__ void pad(Index length, const float* signal, int samples, float2* padded) {
    for_each_element(length, [&](Index i) { padded[i] = {i < samples ? signal[i] : 0, 0}; });
}

extern "C" __global__ void multiply(Index length, float2* of_x, const float2* of_y) {
    for_each_element(length, [&](Index i) {
        const float2 x = {of_x[i].x / length, of_x[i].y / length}, y = of_y[i];
        of_x[i] = {x.x * y.x + x.y * y.y, x.y * y.x - x.x * y.y};
    });
}

// Negative lags wrap around to the end.
extern "C" __global__ void unwrap(Index lags, const float2* sums, int length, int y_length, float* values) {
    for_each_element(lags, [&](Index i) { values[i] = sums[(i + 1 - y_length) & (length - 1)].x; });
}
