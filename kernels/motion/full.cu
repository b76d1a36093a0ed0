// Full search. Arithmetic binds, so a thread keeps its block in 64 registers and walks down one column of candidates.
// Each row of the window is loaded and aligned once, and serves the 16 candidates that overlap it.
//
// Constants: RANGE; BLOCKS.
#include "motion/window.cuh"

// The candidates of one unrolled pass.
constexpr int PASSES = ceil_div(SIDE, 33), PASS = ceil_div(SIDE, PASSES);

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    search(const unsigned char* __restrict__ luma, int width, int height, char2* vectors, unsigned short* sad) {
    __shared__ Strip<PASSES * PASS - SIDE> strip;
    const Place place(width, height);
    place.fetch(strip, luma, width, height);
    if (place.has_column) {
        uint4 pixels[BLOCK];
#pragma unroll
        for (int y = 0; y < BLOCK; y++) pixels[y] = strip.pixels[place.block][y];
        unsigned best = NONE;
#pragma unroll 1
        for (int first = 0; first < SIDE; first += PASS) {
            unsigned sums[PASS] = {};
#pragma unroll
            for (int line = 0; line < PASS + BLOCK - 1; line++) {
                unsigned words[4];
                strip.load(first + line, place.window_x, words);
#pragma unroll
                for (int y = 0; y < BLOCK; y++) {
                    if (line - y < 0 || line - y >= PASS) continue;
                    unsigned& sum = sums[line - y];
                    sum = add_differences(words[1], pixels[y].y, add_differences(words[0], pixels[y].x, sum));
                    sum = add_differences(words[3], pixels[y].w, add_differences(words[2], pixels[y].z, sum));
                }
                if (line < BLOCK - 1) continue;
                const int done = line - (BLOCK - 1), row = first + done;
                if (row < SIDE && is_inside(place.y, row, height))
                    best = min(best, match(sums[done], row, place.column));
            }
        }
        atomicMin(&strip.best[place.block], best);
    }
    place.finish(strip.best, width, vectors, sad);
}
