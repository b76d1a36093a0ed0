// H.264's boundary strengths, and its filter on one line across an edge. An axis is 0 for vertical edges, which are
// crossed along x, and 1 for horizontal ones.
//
// Constants: BY_QP, with the stream's offsets applied.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

using Byte = unsigned char;

struct alignas(8) Thresholds {
    Byte alpha, beta, clips[3], chroma_qp;
};
__device__ const Thresholds THRESHOLDS[] = BY_QP;

// What filtering a line needs. Strength 0 leaves it alone.
struct Edge {
    int strength, alpha, beta, clip;
};

struct Frame {
    const Byte *unfiltered, *qp, *intra, *coded;
    const short2* vectors;
    Byte* pixels;
    // For each macroblock, by axis, edge and four pixels along it.
    Byte* strengths;
    int columns, rows;

    __device__ __forceinline__ int strength(int macroblock, int axis, int edge, int along) const {
        const int x = macroblock % columns, y = macroblock / columns;
        if (edge == 0 && (axis ? y : x) == 0) return 0;
        if (intra[macroblock] || intra[before(macroblock, axis, edge)]) return edge == 0 ? 4 : 3;
        const Index q = Index(4 * y + (axis ? edge : along)) * 4 * columns + 4 * x + (axis ? along : edge);
        const Index p = q - (axis ? 4 * columns : 1);
        if (coded[p] || coded[q]) return 2;
        return abs(vectors[p].x - vectors[q].x) >= 4 || abs(vectors[p].y - vectors[q].y) >= 4;
    }

    // The macroblock on the edge's other side.
    __device__ __forceinline__ int before(int macroblock, int axis, int edge) const {
        return edge ? macroblock : max(macroblock - (axis ? columns : 1), 0);
    }

    __device__ __forceinline__ Edge edge(int macroblock, int axis, int edge, int strength, bool is_chroma) const {
        const auto qp_of = [&](Index at) -> int { return is_chroma ? THRESHOLDS[qp[at]].chroma_qp : qp[at]; };
        const Thresholds& found = THRESHOLDS[(qp_of(macroblock) + qp_of(before(macroblock, axis, edge)) + 1) / 2];
        return {strength, found.alpha, found.beta, found.clips[min(max(strength, 1), 3) - 1]};
    }

    // Planes are luma, blue and red.
    __device__ __forceinline__ Index first_pixel(int macroblock, int plane) const {
        const int side = plane ? 8 : 16;
        const Index start = plane ? Index(columns) * rows * 64 * (3 + plane) : 0;
        return start + (Index(macroblock / columns) * side * columns + macroblock % columns) * side;
    }
};

__device__ __forceinline__ int clamp(int value, int least, int most) { return min(max(value, least), most); }

// `line` has four pixels on each side of the edge. Chroma reads only two, and changes one.
__device__ __forceinline__ void filter_line(int* line, Edge edge, bool is_chroma) {
    const int sides[2][4] = {{line[3], line[2], line[1], line[0]}, {line[4], line[5], line[6], line[7]}};
    const int *p = sides[0], *q = sides[1], gap = abs(p[0] - q[0]);
    if (!edge.strength || gap >= edge.alpha || abs(p[1] - p[0]) >= edge.beta || abs(q[1] - q[0]) >= edge.beta) return;
    const bool is_smooth[] = {!is_chroma && abs(p[2] - p[0]) < edge.beta, !is_chroma && abs(q[2] - q[0]) < edge.beta};
#pragma unroll
    for (int side = 0; side < 2; side++) {
        const int *own = sides[side], *other = sides[1 - side], out = side ? 1 : -1;
        int* to = line + 3 + side;
        if (edge.strength < 4) {
            const int limit = edge.clip + is_chroma + is_smooth[0] + is_smooth[1];
            to[0] = clamp(own[0] - out * clamp((4 * (q[0] - p[0]) + p[1] - q[1] + 4) >> 3, -limit, limit), 0, 255);
            const int change = (own[2] + ((p[0] + q[0] + 1) >> 1) - 2 * own[1]) >> 1;
            if (is_smooth[side]) to[out] = own[1] + clamp(change, -edge.clip, edge.clip);
        } else if (is_smooth[side] && gap < (edge.alpha >> 2) + 2) {
            to[0] = (own[2] + 2 * own[1] + 2 * own[0] + 2 * other[0] + other[1] + 4) >> 3;
            to[out] = (own[2] + own[1] + own[0] + other[0] + 2) >> 2;
            to[2 * out] = (2 * own[3] + 3 * own[2] + own[1] + own[0] + other[0] + 4) >> 3;
        } else {
            to[0] = (2 * own[1] + own[0] + other[1] + 2) >> 2;
        }
    }
}
