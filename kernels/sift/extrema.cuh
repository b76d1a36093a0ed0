// Extrema of the difference of Gaussians, refined to less than a pixel.
#pragma once

#include "sift/pyramid.cuh"

constexpr int MOST_MOVES = 5;

// Fits a quadratic, and moves to the pixel nearest to its peak until it stays. Lists it, unless another got there
// first.
__device__ __noinline__ void refine(const Sift& sift, int index, int layer, int x, int y) {
    const Octave octave = sift.octaves[index];
    const int plane = 32 * octave.lines();
    for (int move = 0; move < MOST_MOVES; move++) {
        const float* centre = sift.layer(octave, layer) + y * octave.width + x;
        const auto at = [&](int across, int down, int up) {
            const float* place = centre + up * plane + down * octave.width + across;
            return place[plane] - place[0];
        };
        const float value = at(0, 0, 0), gx = (at(1, 0, 0) - at(-1, 0, 0)) / 2;
        const float gy = (at(0, 1, 0) - at(0, -1, 0)) / 2, gs = (at(0, 0, 1) - at(0, 0, -1)) / 2;
        const float xx = at(1, 0, 0) + at(-1, 0, 0) - 2 * value, yy = at(0, 1, 0) + at(0, -1, 0) - 2 * value;
        const float ss = at(0, 0, 1) + at(0, 0, -1) - 2 * value;
        const float xy = (at(1, 1, 0) - at(-1, 1, 0) - at(1, -1, 0) + at(-1, -1, 0)) / 4;
        const float xs = (at(1, 0, 1) - at(-1, 0, 1) - at(1, 0, -1) + at(-1, 0, -1)) / 4;
        const float ys = (at(0, 1, 1) - at(0, -1, 1) - at(0, 1, -1) + at(0, -1, -1)) / 4;
        const float a = yy * ss - ys * ys, b = xs * ys - xy * ss, c = xy * ys - xs * yy;
        const float d = xx * ss - xs * xs, e = xy * xs - xx * ys, flat = xx * yy - xy * xy;
        const float scale = -1 / (xx * a + xy * b + xs * c), across = scale * (a * gx + b * gy + c * gs);
        const float down = scale * (b * gx + d * gy + e * gs), up = scale * (c * gx + e * gy + flat * gs);
        if (fabsf(across) < 0.5f && fabsf(down) < 0.5f && fabsf(up) < 0.5f) {
            const float peak = value + (gx * across + gy * down + gs * up) / 2;
            if (fabsf(peak) < THRESHOLDS[1] || flat <= THRESHOLDS[2] * (xx + yy) * (xx + yy)) return;
            const unsigned place = y * octave.width + x, bit = 1u << place % 32;
            unsigned* const seen = sift.counts + 4 + SCALES * octave.lines_before + (layer - 1) * octave.lines();
            if (atomicOr(seen + place / 32, bit) & bit) return;
            const unsigned slot = atomicAdd(sift.counts, 1);
            if (slot < sift.room)
                sift.extrema[slot] = {index, layer, x, y, across, down, SIGMA * exp2f((layer + up) / SCALES)};
            return;
        }
        x = x + rintf(across), y = y + rintf(down), layer = layer + rintf(up);
        if (x < BORDER || x >= octave.width - BORDER || y < BORDER || y >= octave.height - BORDER) return;
        if (layer < 1 || layer > SCALES) return;
    }
}
