// The blocks that work on one sample together. A small batch leaves most of the card idle, so on
// sm_90 a cluster divides each large stage, and every block ends with a whole copy of the result.
// Small stages are not worth a cluster barrier, and each block repeats them: a block group of 1.
#pragma once

#include "common/cluster.cuh"
#include "common/warp.cuh"
#include "nn/network.cuh"

constexpr int WARPS = THREADS / WARP;

#if ARCHITECTURE >= 90
#define FUSED_LAUNCH __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS, 1)
#else
#define FUSED_LAUNCH __launch_bounds__(THREADS, 1)
#endif

template <int SIZE>
struct BlockGroup {
    static constexpr int BLOCKS = SIZE, ALL_WARPS = SIZE * WARPS;

    __device__ static int rank() { return blockIdx.x % SIZE; }

    // Neighbouring numbers go to different blocks, so that a few warps' work spreads over all.
    __device__ static int warp() { return warp_index() * SIZE + rank(); }

    __device__ static void publish(float& place, float value) {
        if constexpr (SIZE == 1) {
            place = value;
        } else {
#pragma unroll
            for (int block = 0; block < SIZE; block++) store_in_block(block, &place, value);
        }
    }

    __device__ static void publish_quad(float* place, const float* quad) {
        if constexpr (SIZE == 1) {
            store_quad(place, quad);
        } else {
#pragma unroll
            for (int block = 0; block < SIZE; block++) store_quad_in_block(block, place, quad);
        }
    }

    // After this, all that was published can be read.
    __device__ static void sync() {
        if constexpr (SIZE == 1) {
            __syncthreads();
        } else {
            cluster_sync();
        }
    }

    // After this, all that was being read can be overwritten.
    __device__ static void finish_reading() {
        __syncthreads();
        if constexpr (SIZE > 1) cluster_meet();
    }

    // Spreads TASKS over the block group, SPLIT neighbouring lanes to each: body(task, part, real). A warp
    // runs whole, so that it can shuffle; lanes left over repeat the last task with `real` false.
    template <int TASKS, int SPLIT, class Body>
    __device__ __forceinline__ static void for_each_task(Body body) {
#pragma unroll 1
        for (int first = warp() * WARP; first < TASKS * SPLIT; first += ALL_WARPS * WARP) {
            const unsigned task = (first + lane_index()) / SPLIT;
            body(min(task, TASKS - 1u), int(threadIdx.x % SPLIT), task < TASKS);
        }
    }
};
