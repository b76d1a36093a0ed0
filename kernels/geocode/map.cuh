// Each output block's affine map into the scene, where pixel centres are whole numbers.
//
// Constants: BLOCK.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

struct Affine {
    double2 origin, across, down;

    __device__ double2 at(int u, int v) const {
        return {origin.x + across.x * u + down.x * v, origin.y + across.y * u + down.y * v};
    }
};

// `terms` has the coefficient of u^i v^j at 4 i + j.
__device__ double cubic(const double* terms, double u, double v) {
    double sum = 0;
    for (int i = 3; i >= 0; i--) {
        sum = sum * u + (((terms[4 * i + 3] * v + terms[4 * i + 2]) * v + terms[4 * i + 1]) * v + terms[4 * i]);
    }
    return sum;
}

extern "C" __global__ void block_maps(Index count, int across, const double* terms, Affine* maps) {
    for_each_element(count, [&](Index block) {
        const double left = block % across * BLOCK, top = block / across * BLOCK;
        const auto at = [&](double u, double v) { return double2{cubic(terms, u, v), cubic(terms + 16, u, v)}; };
        const double2 origin = at(left, top);
        const auto slope = [&](double2 to) { return double2{(to.x - origin.x) / BLOCK, (to.y - origin.y) / BLOCK}; };
        maps[block] = {origin, slope(at(left + BLOCK, top)), slope(at(left, top + BLOCK))};
    });
}

// Bilinear, with zeros around the scene.
__device__ unsigned short sample(const unsigned short* scene, int width, int height, double2 at) {
    if (!(at.x > -1 && at.y > -1 && at.x < width && at.y < height)) return 0;
    const int left = floor(at.x), top = floor(at.y);
    const auto pixel = [&](int x, int y) -> float {
        return x >= 0 && x < width && y >= 0 && y < height ? scene[Index(y) * width + x] : 0;
    };
    const float right = at.x - left, down = at.y - top;
    const auto row = [&](int y) { return pixel(left, y) + (pixel(left + 1, y) - pixel(left, y)) * right; };
    return row(top) + (row(top + 1) - row(top)) * down + 0.5f;
}
