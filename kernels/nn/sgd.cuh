// PyTorch's rules for one parameter. src/nn/optimiser.rs gives them.
#pragma once

struct Sgd {
    float momentum, decay;
    float floor;  // a smaller velocity becomes zero, as on the CPU

    __device__ constexpr bool plain() const { return momentum == 0 && decay == 0; }

    __device__ float flushed(float velocity) const { return fabsf(velocity) < floor ? 0.0f : velocity; }

    // Without momentum `velocity` is neither read nor written.
    __device__ __forceinline__ void update(float& weight, float& velocity, float gradient, float rate) const {
        if (decay != 0) gradient = fmaf(decay, weight, gradient);
        if (momentum != 0) gradient = fmaf(momentum, velocity, gradient);
        if (!plain()) gradient = flushed(gradient);
        if (momentum != 0) velocity = gradient;
        weight = fmaf(-rate, gradient, weight);
    }
};

// A step's learning rate, and the corrections of Adam's moments.
struct StepSize {
    float rate;
    float2 corrections;
};

struct Adam {
    float decay, own_decay;  // the second is AdamW's
    float first_share, second_share, beta, epsilon;
    float floor, squares_floor;

    __device__ __forceinline__ void update(float& weight, float& mean, float& square, float gradient,
                                           StepSize size) const {
        if (decay != 0) gradient = fmaf(decay, weight, gradient);
        const float next_mean = fmaf(first_share, gradient - mean, mean);
        const float next_square = fmaf(second_share * gradient, gradient, beta * square);
        mean = fabsf(next_mean) < floor ? 0.0f : next_mean;
        square = next_square < squares_floor ? squares_floor : next_square;
        const float divisor = fmaf(square * rsqrtf(square), size.corrections.y, epsilon);
        float direction = __fdividef(mean * size.corrections.x, divisor);
        if (own_decay != 0) direction = fmaf(own_decay, weight, direction);
        weight = fmaf(-size.rate, direction, weight);
    }
};
