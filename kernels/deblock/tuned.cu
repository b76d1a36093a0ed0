// Conformant deblocking with no wavefront. Along a luma line, pixels 10 to 15 do not depend on the first two edges,
// and those are all that the next macroblock reads. So a line is filtered in two parts: its end, and later its start.
// In this order, every macroblock at once, each part reads what the standard's order would have given it:
//
//   0. the ends of all rows
//   1. the ends of columns 12 to 15
//   2. the starts of rows 12 to 15
//   3. the starts of columns 12 to 15
//   4. the starts of the other rows
//   5. the ends of the other columns
//   6. their starts
//
// Chroma lines have no such end, and their last two take the place of the last four.
#include "deblock/filter.cuh"

enum Lines { ALL, LAST, FIRST };

template <int AXIS, Lines LINES>
struct Line {
    static constexpr int COUNT = LINES == ALL ? 16 : LINES == LAST ? 4 : 12;
    const Frame& frame;
    int macroblock;
    int plane, index, across;
    Index first;
    bool exists;

    // The grid's second row has the chroma, with the lines of both colours.
    __device__ __forceinline__ Line(const Frame& frame) : frame(frame) {
        const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
        const int line = thread % COUNT;
        macroblock = thread / COUNT, exists = macroblock < Index(frame.columns) * frame.rows;
        plane = blockIdx.y ? 1 + line / (COUNT / 2) : 0;
        index = plane ? line % (COUNT / 2) + (LINES == LAST ? 6 : 0) : line + (LINES == LAST ? 12 : 0);
        const int pitch = (plane ? 8 : 16) * frame.columns;
        across = AXIS ? pitch : 1, first = frame.first_pixel(macroblock, plane) + index * (AXIS ? 1 : pitch);
    }

    __device__ __forceinline__ Byte& operator[](int at) const { return frame.pixels[first + at * across]; }

    __device__ __forceinline__ Edge edge(int edge) const {
        const int strength =
            frame.strengths[32ll * macroblock + 16 * AXIS + 4 * edge + (plane ? index / 2 : index / 4)];
        return frame.edge(macroblock, AXIS, edge, strength, plane);
    }

    __device__ __forceinline__ Index slot() const { return 32ll * macroblock + 16 * AXIS + index; }
};

// Pixels 12 and 13 are written. 10 and 11 are saved, since the line's start still reads 10 as it was.
template <class Line>
__device__ __forceinline__ void filter_end(const Line& line, int* pixels, Edge third, Edge fourth, uchar2* saved) {
    filter_line(pixels + 4, third, false);
    filter_line(pixels + 8, fourth, false);
    saved[line.slot()] = make_uchar2(pixels[10], pixels[11]);
    line[12] = pixels[12], line[13] = pixels[13];
}

template <Lines LINES>
__device__ __forceinline__ void column_ends(const Frame& frame, uchar2* saved) {
    const Line<1, LINES> line(frame);
    if (!line.exists || line.plane) return;
    int pixels[16] = {};
#pragma unroll
    for (int i = 6; i < 15; i++) pixels[i] = line[i];
    filter_end(line, pixels, line.edge(2), line.edge(3), saved);
}

template <int AXIS, Lines LINES>
__device__ __forceinline__ void starts(const Frame& frame, const uchar2* saved) {
    const Line<AXIS, LINES> line(frame);
    if (!line.exists) return;
    const Edge first = line.edge(0), third = line.edge(2);
    // From four before the macroblock.
    int pixels[16] = {};
    if (line.plane) {
#pragma unroll
        for (int i = -2; i < 6; i++) pixels[4 + i] = i >= 0 || first.strength ? line[i] : 0;
        filter_line(pixels, first, true);
        filter_line(pixels + 4, third, true);
        if (first.strength) line[-1] = pixels[3], line[0] = pixels[4];
        line[3] = pixels[7], line[4] = pixels[8];
        return;
    }
    const Edge second = line.edge(1);
    const uchar2 end = saved[line.slot()];
#pragma unroll
    for (int i = -4; i < 11; i++) pixels[4 + i] = i >= 0 || first.strength ? line[i] : 0;
    filter_line(pixels, first, false);
    filter_line(pixels + 4, second, false);
    filter_line(pixels + 8, third, false);
    pixels[14] = end.x, pixels[15] = end.y;
#pragma unroll
    for (int i = -3; i < 12; i++) {
        if (i >= 0 || first.strength) line[i] = pixels[4 + i];
    }
}

// It also copies the frame, and works out the strengths.
extern "C" __global__ void phase_0(Frame frame, uchar2* saved) {
    const Line<0, ALL> line(frame);
    if (!line.exists) return;
    const int lane = threadIdx.x % 16;
    frame.strengths[32ll * line.macroblock + 16 * blockIdx.y + lane] =
        frame.strength(line.macroblock, blockIdx.y, lane / 4, lane % 4);
    if (line.plane) {
        *reinterpret_cast<uint2*>(&line[0]) = *reinterpret_cast<const uint2*>(frame.unfiltered + line.first);
        return;
    }
    const uint4 row = *reinterpret_cast<const uint4*>(frame.unfiltered + line.first);
    *reinterpret_cast<uint4*>(&line[0]) = row;
    const unsigned words[] = {row.x, row.y, row.z, row.w};
    int pixels[16];
#pragma unroll
    for (int i = 0; i < 16; i++) pixels[i] = words[i / 4] >> i % 4 * 8 & 0xff;
    const auto edge = [&](int edge) {
        return frame.edge(line.macroblock, 0, edge, frame.strength(line.macroblock, 0, edge, lane / 4), false);
    };
    filter_end(line, pixels, edge(2), edge(3), saved);
}

extern "C" __global__ void phase_1(Frame frame, uchar2* saved) { column_ends<LAST>(frame, saved); }
extern "C" __global__ void phase_2(Frame frame, uchar2* saved) { starts<0, LAST>(frame, saved); }
extern "C" __global__ void phase_3(Frame frame, uchar2* saved) { starts<1, LAST>(frame, saved); }
extern "C" __global__ void phase_4(Frame frame, uchar2* saved) { starts<0, FIRST>(frame, saved); }
extern "C" __global__ void phase_5(Frame frame, uchar2* saved) { column_ends<FIRST>(frame, saved); }
extern "C" __global__ void phase_6(Frame frame, uchar2* saved) { starts<1, FIRST>(frame, saved); }
