// The pyramids of both pictures, and the lists that are made from them.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

constexpr int SCALES = 3, LAYERS = SCALES + 3, BORDER = 5, LONGEST_RADIUS = 13, LENGTH = 128;
constexpr float SIGMA = 1.6f;

__device__ constexpr int radius_of(int layer) {
    constexpr int radii[][LAYERS] = RADII;
    return radii[0][layer];
}

__device__ constexpr float weight_of(int layer, int offset) {
    return WEIGHTS[layer * (LONGEST_RADIUS + 1) + (offset < 0 ? -offset : offset)];
}

// The edge itself is not repeated.
__device__ __forceinline__ int mirrored(int at, int side) {
    if (unsigned(at) < side) return at;
    at = abs(at) % (2 * side - 2);
    return min(at, 2 * side - 2 - at);
}

struct Octave {
    int picture, number, width, height;
    int lines_before;  // of 32 floats, in one layer of each earlier octave
    int first_tile;    // of the tuned search

    __device__ int lines() const { return ceil_div(width * height, 32); }
};

struct Extremum {
    int octave, layer, x, y;
    float across, down, sigma;
    float orientation;  // in turns, anticlockwise
    int row, unused;    // in the outputs
};

struct Sift {
    const unsigned char* images[2];
    float4* keypoints[2];
    unsigned char* descriptors[2];
    float* pyramid;
    unsigned* counts;  // of extrema, of all keypoints and of each picture's; then a bit to each place
    Extremum *extrema, *oriented;
    int room, rows[2];
    Octave octaves[MOST_OCTAVES];

    __device__ float* layer(const Octave& octave, int layer) const {
        return pyramid + (Index(octave.lines_before) * LAYERS + octave.lines() * layer) * 32;
    }

    __device__ int count(int list) const { return min(counts[list], unsigned(list < 2 ? room : rows[list - 2])); }

    // A pixel of the picture at twice its size.
    __device__ float doubled(const Octave& octave, int x, int y) const {
        const int width = octave.width / 2, left = x / 2, right = min((x + 1) / 2, width - 1);
        const unsigned char* upper = images[octave.picture] + y / 2 * width;
        const unsigned char* lower = images[octave.picture] + min((y + 1) / 2, octave.height / 2 - 1) * width;
        return 0.25f * (__ldg(upper + left) + __ldg(upper + right) + __ldg(lower + left) + __ldg(lower + right));
    }
};

// Its table is then read where it lies, and not copied for each thread.
#define SIFT const __grid_constant__ Sift sift

// The outputs are the first picture's keypoints and descriptors, the second's, and the matches.
extern "C" __global__ void count_rows(SIFT, unsigned long long* rows, int outputs) {
    for (int output = 0; output < outputs; output++) rows[output] = sift.counts[2 + output / 2 % 2];
}
