// The loss of one sample, by one warp.
#pragma once

#include "common/warp.cuh"
#include "nn/activation.cuh"

// Reads the last stage's outputs through output(i), and gives store(i, gradient) the gradient at
// each, scaled by `share`. The two may use the same memory. Every lane returns the loss.
template <class Output, class Store>
__device__ __forceinline__ float warp_loss(int loss, int classes, Target target, float share, Output output,
                                           Store store) {
    const int label = target.label;
    if (loss == MSE) {
        float squares = 0;
        for (int i = lane_index(); i < classes; i += WARP) {
            const float error = output(i) - target.at(i);
            squares += error * error;
            store(i, error * share);
        }
        return 0.5f * warp_sum(squares);
    }
    const float chosen = output(label);
    float peak = chosen, total = 0;
    for (int i = lane_index(); i < classes; i += WARP) peak = fmaxf(peak, output(i));
    peak = warp_max(peak);
    if (loss == PERCEPTRON) {
        int answer = classes;
        for (int i = lane_index(); i < classes; i += WARP) answer = output(i) == peak ? min(answer, i) : answer;
        for (int mask = WARP / 2; mask > 0; mask /= 2) answer = min(answer, __shfl_xor_sync(ALL_LANES, answer, mask));
        __syncwarp();
        for (int i = lane_index(); i < classes; i += WARP) store(i, ((i == answer) - (i == label)) * share);
        return peak - chosen;
    }
    for (int i = lane_index(); i < classes; i += WARP) total += __expf(output(i) - peak);
    total = warp_sum(total);
    __syncwarp();
    for (int i = lane_index(); i < classes; i += WARP) {
        store(i, (__fdividef(__expf(output(i) - peak), total) - (i == label)) * share);
    }
    return __logf(total) + (peak - chosen);
}
