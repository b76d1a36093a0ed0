// The tasks, and an individual: a bit for each, set if it is in software, and then the cost of its hardware.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

constexpr int WORDS = ceil_div(TASKS, 32), WIDTH = WORDS + 1;

struct alignas(16) Task {
    int software, hardware, links_end, worth;
};

__device__ __forceinline__ bool is_set(const unsigned* bits, int task) { return bits[task / 32] >> task % 32 & 1; }

struct Graph {
    const Task* tasks;
    // The other end, and the cost.
    const int2* links;
    const int* limit;
    const unsigned *key, *numbers;

    __device__ int links_start(int task) const { return task == 0 ? 0 : tasks[task - 1].links_end; }

    // The task's share of the load and of the hardware's cost. A cut edge counts at its end in software.
    __device__ int2 costs(const unsigned* bits, int task) const {
        const Task own = tasks[task];
        if (!is_set(bits, task)) return {0, own.hardware};
        int load = own.software;
        for (int i = links_start(task); i < own.links_end; i++) load += is_set(bits, links[i].x) ? 0 : links[i].y;
        return {load, 0};
    }
};
