// What the host tells kernels about a network and a run. src/nn/cuda/layout.rs mirrors these structs.
#pragma once

#include "common/grid.cuh"

enum : int { DENSE, CONV, MAX_POOL, AVG_POOL, COPY, POINTWISE };
enum : int { IDENTITY, SIGMOID, TANH, RELU };
enum : int { CROSS_ENTROPY, MSE, PERCEPTRON };

struct Shape {
    int channels, height, width;

    __device__ constexpr int plane() const { return height * width; }
    __device__ constexpr int size() const { return channels * plane(); }
};

// An operation and the activation that follows it.
struct Stage {
    int op, activation;
    Shape in, out;
    int kernel, stride, padding;
    int weights, biases;  // offsets into the parameters

    __device__ constexpr int fan_in() const { return op == DENSE ? in.size() : in.channels * kernel * kernel; }
};

// How far a block of steps has come. It lives on the device, so one graph serves every step.
struct Progress {
    int samples, step;
    unsigned mask_seed;
};

// What a sample's outputs should be: its one-hot label or, in a regression, `values`.
struct Target {
    int label;
    const float* values;

    __device__ float at(int output) const { return values ? __ldg(values + output) : output == label; }
};

struct Run {
    const unsigned char* pixels;  // or floats, which the host has normalised
    const unsigned* labels;
    const float* targets;  // null unless it is a regression
    const unsigned* order;
    const float* rates;
    const float2* corrections;  // of Adam's moments, for each step
    float* parameters;
    float* velocity;  // or Adam's first moment
    float* squares;   // Adam's second moment
    double* losses;   // a running sum for each row of the batch
    Progress* progress;

    __device__ Target target(unsigned sample, int outputs) const {
        return {int(__ldg(labels + sample)), targets ? targets + Index(sample) * outputs : nullptr};
    }
};

// The batch of the step that lies `ahead` steps past the recorded progress. One past the last has no rows.
struct Batch {
    const unsigned* samples;
    int rows;

    __device__ Batch(const Run& run, int size, int ahead) {
        const int step = run.progress->step + ahead;
        samples = run.order + step * size;
        rows = min(size, run.progress->samples - step * size);
    }
};
