// The graph that a picture defines. Directions are right, left, down and up, so `way ^ 1` is the opposite one.
#pragma once

#include "common/warp.cuh"

constexpr int UNREACHABLE = 1 << 30;

struct __align__(8) Edges {
    unsigned short to[4];
};

struct Graph {
    const unsigned char* image;
    unsigned char* mask;
    unsigned long long* flow;
    const unsigned short* capacities;  // by the difference of two greys
    int* excess;                       // if negative, the sink can still take so much
    int* heights;
    Edges* residual;
    int width, height;

    __device__ bool has(int x, int y, int way) const {
        return way == 0 ? x + 1 < width : way == 1 ? x > 0 : way == 2 ? y + 1 < height : y > 0;
    }

    __device__ int step(int way) const { return (way < 2 ? 1 : width) * (way % 2 ? -1 : 1); }

    __device__ void build(int x, int y) const {
        const int at = y * width + x, grey = image[at];
        Edges edges;
#pragma unroll
        for (int way = 0; way < 4; way++)
            edges.to[way] = has(x, y, way) ? capacities[abs(grey - image[at + step(way)])] : 0;
        residual[at] = edges;
        excess[at] = abs(grey - 60) - abs(grey - 180);
        heights[at] = 0;
    }

    // Writes the pixel's side, and returns what it gave to the sink.
    __device__ int finish(int at) const {
        mask[at] = __ldcg(heights + at) < UNREACHABLE;
        return abs(image[at] - 180) + min(__ldcg(excess + at), 0);
    }
};
