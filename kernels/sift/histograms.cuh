// Histograms of the gradients around a keypoint: one for its orientation, and sixteen for its descriptor.
#pragma once

#include "sift/pyramid.cuh"

constexpr int DIRECTIONS = 36;
constexpr float TURN = 6.2831853f, PEAK_SHARE = 0.8f, CLIP = 0.2f;

// The pixels around an extremum that have a gradient. TEAM threads share them, and `member` is this one's number.
template <int TEAM>
struct Window {
    const float* centre;
    int width, left, top, columns, count, member;
    float falloff;

    __device__ Window(const Sift& sift, const Extremum& at, float reach, float deviation, int member) : member(member) {
        const Octave& octave = sift.octaves[at.octave];
        const int radius = reach * at.sigma + 0.5f;
        width = octave.width, centre = sift.layer(octave, at.layer) + at.y * width + at.x;
        left = max(1 - at.x, -radius), top = max(1 - at.y, -radius);
        columns = min(width - 2 - at.x, radius) + 1 - left;
        count = columns * (min(octave.height - 2 - at.y, radius) + 1 - top);
        falloff = -0.5f / (deviation * at.sigma * deviation * at.sigma);
    }

    template <class Body>
    __device__ void for_each(Body body) const {
        const float inverse = 1.0f / columns;
#pragma unroll 2
        for (int i = member; i < count; i += TEAM) {
            const int row = (i + 0.5f) * inverse;
            body(left + i - row * columns, top + row);
        }
    }

    // Its weighted length, and its angle in turns, from ½ to 1½.
    __device__ float2 gradient(int across, int down) const {
        const float* place = centre + down * width + across;
        const float x = __ldg(place + 1) - __ldg(place - 1), y = __ldg(place - width) - __ldg(place + width);
        const float weight = __expf(falloff * (across * across + down * down));
        return {weight * sqrtf(x * x + y * y), atan2f(y, x) * (1 / TURN) + 1};
    }
};

// Both call add(bin, amount).
template <int TEAM, class Add>
__device__ __forceinline__ void count_directions(const Sift& sift, const Extremum& at, int member, Add add) {
    const Window<TEAM> window(sift, at, 4.5f, 1.5f, member);
    window.for_each([&](int across, int down) {
        const float2 gradient = window.gradient(across, down);
        add(unsigned(gradient.y * DIRECTIONS + 0.5f) % DIRECTIONS, gradient.x);
    });
}

template <int TEAM, class Add>
__device__ __forceinline__ void count_cells(const Sift& sift, const Extremum& at, int member, Add add) {
    const Window<TEAM> window(sift, at, 7.5f * 1.41421356f, 6.0f, member);
    const float sine = sinpif(2 * at.orientation) / (3 * at.sigma),
                cosine = cospif(2 * at.orientation) / (3 * at.sigma);
    window.for_each([&](int across, int down) {
        const float row = across * sine + down * cosine + 1.5f, column = across * cosine - down * sine + 1.5f;
        if (row <= -1 || row >= 4 || column <= -1 || column >= 4) return;
        const float2 gradient = window.gradient(across, down);
        const float direction = 8 * (gradient.y - at.orientation);
        const int top = floorf(row), left = floorf(column), first = floorf(direction);
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            const int y = top + corner / 2, x = left + corner % 2;
            if (unsigned(y) >= 4 || unsigned(x) >= 4) continue;
            const float share = gradient.x * (1 - fabsf(row - y)) * (1 - fabsf(column - x));
            add(32 * y + 8 * x + (first & 7), share * (first + 1 - direction));
            add(32 * y + 8 * x + ((first + 1) & 7), share * (direction - first));
        }
    });
}

template <class Bin>
__device__ float smoothed(const Bin* bins, int at) {
    const auto bin = [&](int step) { return float(bins[(at + DIRECTIONS + step) % DIRECTIONS]); };
    return 6 * bin(0) + 4 * (bin(-1) + bin(1)) + (bin(-2) + bin(2));
}

// Lists a keypoint if the smoothed histogram has a high peak in this bin.
template <class Bin>
__device__ void keep_peak(const Sift& sift, Extremum at, const Bin* bins, int bin, float highest) {
    const float left = smoothed(bins, bin + DIRECTIONS - 1), own = smoothed(bins, bin), right = smoothed(bins, bin + 1);
    if (own <= left || own <= right || own < PEAK_SHARE * highest) return;
    const float turns = (bin + 0.5f * (left - right) / (left - 2 * own + right)) / DIRECTIONS + 1;
    const Octave& octave = sift.octaves[at.octave];
    at.orientation = turns - floorf(turns), at.row = atomicAdd(sift.counts + 2 + octave.picture, 1);
    if (at.row >= sift.rows[octave.picture]) return;
    const float scale = 0.5f * (1 << octave.number), clockwise = at.orientation > 0 ? 1 - at.orientation : 0.0f;
    sift.keypoints[octave.picture][at.row] = {(at.x + at.across) * scale, (at.y + at.down) * scale, at.sigma * scale,
                                              360 * clockwise};
    sift.oriented[atomicAdd(sift.counts + 1, 1)] = at;
}

__device__ unsigned char* descriptor_of(const Sift& sift, const Extremum& at) {
    return sift.descriptors[sift.octaves[at.octave].picture] + Index(at.row) * LENGTH;
}

// Of a clipped bin, given the sum of the squares of all.
__device__ unsigned descriptor_byte(float bin, float squares) {
    return fminf(bin * 512 / fmaxf(sqrtf(squares), 1e-7f) + 0.5f, 255.0f);
}
