// All strengths at once, and then a wavefront: macroblocks with the same x + 2y do not touch each other's pixels.
#include "deblock/filter.cuh"

// `count` is the frame's bytes.
extern "C" __global__ void prepare(Index count, Frame frame) {
    for_each_element(count, [&](Index at) {
        frame.pixels[at] = frame.unfiltered[at];
        if (at < count / 12) frame.strengths[at] = frame.strength(at / 32, at / 16 % 2, at / 4 % 4, at % 4);
    });
}

// A block to each row of macroblocks, and a thread to each line: 16 of luma, and 8 of each colour.
extern "C" __global__ void filter(Frame frame, int diagonal) {
    const int x = diagonal - 2 * int(blockIdx.x), plane = threadIdx.x < 16 ? 0 : threadIdx.x / 8 - 1;
    if (x < 0 || x >= frame.columns) return;
    const int macroblock = blockIdx.x * frame.columns + x;
    const int side = plane ? 8 : 16, line = threadIdx.x % side, pitch = side * frame.columns;
    for (int axis = 0; axis < 2; axis++) {
        const int across = axis ? pitch : 1, along = axis ? 1 : pitch;
        for (int edge = 0; edge < 4; edge += 16 / side) {
            const int strength = frame.strengths[32ll * macroblock + 16 * axis + 4 * edge + 4 * line / side];
            if (strength == 0) continue;
            Byte* first =
                frame.pixels + frame.first_pixel(macroblock, plane) + line * along + (edge * side / 4 - 4) * across;
            int pixels[8];
            for (int i = 0; i < 8; i++) pixels[i] = first[i * across];
            filter_line(pixels, frame.edge(macroblock, axis, edge, strength, plane), plane);
            for (int i = 1; i < 7; i++) first[i * across] = pixels[i];
        }
        __syncthreads();
    }
}
