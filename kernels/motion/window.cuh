// A strip of BLOCKS neighbouring blocks in shared memory, with the part of the frame before that their candidates
// cover. A thread has one block and one column of its candidates.
#pragma once

#include "common/grid.cuh"
#include "motion/match.cuh"

constexpr int THREADS = round_up(BLOCKS * SIDE, 32);
// The window starts MARGIN left of the strip, so that it is fetched in aligned 16-byte loads.
constexpr int MARGIN = round_up(RANGE, BLOCK), PITCH = BLOCKS * BLOCK + 2 * MARGIN, ROWS = BLOCK + 2 * RANGE;

// The sum of the four absolute differences of bytes, added to `sum`.
__device__ __forceinline__ unsigned add_differences(unsigned a, unsigned b, unsigned sum) {
    asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// SPARE rows of zeros follow the window.
template <int SPARE>
struct Strip {
    uint4 pixels[BLOCKS][BLOCK];
    uint4 window[(ROWS + SPARE) * PITCH / 16 + 1];
    unsigned best[BLOCKS];

    // The 16 bytes from a place in the window.
    __device__ __forceinline__ void load(int row, int x, unsigned* words) const {
        const unsigned* from = reinterpret_cast<const unsigned*>(window) + row * (PITCH / 4) + x / 4;
#pragma unroll
        for (int i = 0; i < 4; i++) words[i] = __funnelshift_r(from[i], from[i + 1], 8 * x);
    }
};

struct Place {
    // The thread's block within the strip, its column of candidates, and that column's x in the window.
    int block, column, window_x;
    // The strip's row of blocks among all frames but the first, and its top left pixel.
    size_t row;
    int x, y;
    bool has_block, has_column;

    __device__ __forceinline__ Place(int width, int height) {
        const int strips = ceil_div(width / BLOCK, BLOCKS);
        row = blockIdx.x / strips, x = blockIdx.x % strips * BLOCKS * BLOCK, y = row % (height / BLOCK) * BLOCK;
        block = threadIdx.x / SIDE, column = threadIdx.x % SIDE, window_x = block * BLOCK + column + MARGIN - RANGE;
        has_block = block < BLOCKS && x + block * BLOCK < width;
        has_column = has_block && is_inside(x + block * BLOCK, column, width);
    }

    template <int SPARE>
    __device__ __forceinline__ void fetch(Strip<SPARE>& strip, const unsigned char* luma, int width, int height) const {
        const unsigned char* before = luma + row * BLOCK * width + x;
        const auto at = [&](int dy, int dx) {
            return __ldg(reinterpret_cast<const uint4*>(before + Index(dy) * width + dx));
        };
        for_each_in_block<(ROWS + SPARE) * PITCH / 16, THREADS>([&](int i) {
            const int dy = i / (PITCH / 16) - RANGE, dx = i % (PITCH / 16) * 16 - MARGIN;
            strip.window[i] = unsigned(y + dy) < height && unsigned(x + dx) < width ? at(dy, dx) : uint4{};
        });
        for_each_in_block<BLOCKS * BLOCK, THREADS>([&](int i) {
            const int dy = i / BLOCKS, dx = i % BLOCKS * BLOCK;
            strip.pixels[i % BLOCKS][dy] = x + dx < width ? at(height + dy, dx) : uint4{};
        });
        if (threadIdx.x < BLOCKS) strip.best[threadIdx.x] = NONE;
        __syncthreads();
    }

    __device__ __forceinline__ void finish(const unsigned* best, int width, char2* vectors, unsigned short* sad) const {
        __syncthreads();
        if (has_block && column == 0) write_match(best[block], (row * width + x) / BLOCK + block, vectors, sad);
    }
};
