// Motion estimation with a thread block to each block of pixels, and a thread to each candidate.
//
// Constants: RANGE; KEPT, the candidates that survive elimination.
#include "common/grid.cuh"
#include "motion/match.cuh"

constexpr int WINDOW = BLOCK + 2 * RANGE;

struct Block {
    int x, y, width, height;
    // Its first pixel, among all frames.
    size_t here;

    __device__ Block(int width, int height) : width(width), height(height) {
        const size_t row = blockIdx.x / (width / BLOCK);
        x = blockIdx.x % (width / BLOCK) * BLOCK, y = row % (height / BLOCK) * BLOCK;
        here = (row * BLOCK + height) * width + x;
    }
    __device__ bool has(int row, int column) const { return is_inside(y, row, height) && is_inside(x, column, width); }
    __device__ size_t candidate(int row, int column) const {
        return here + Index(row - RANGE - height) * width + column - RANGE;
    }
};

extern "C" __global__ void full_search(const unsigned char* luma, int width, int height, char2* vectors,
                                       unsigned short* sad) {
    __shared__ unsigned char pixels[BLOCK][BLOCK], window[WINDOW][WINDOW];
    __shared__ unsigned best;
    const Block block(width, height);
    for (int i = threadIdx.x; i < BLOCK * BLOCK; i += blockDim.x) {
        pixels[i / BLOCK][i % BLOCK] = luma[block.here + i / BLOCK * width + i % BLOCK];
    }
    for (int i = threadIdx.x; i < WINDOW * WINDOW; i += blockDim.x) {
        const int row = i / WINDOW, column = i % WINDOW, y = block.y + row - RANGE, x = block.x + column - RANGE;
        if (y >= 0 && y < height && x >= 0 && x < width) window[row][column] = luma[block.candidate(row, column)];
    }
    if (threadIdx.x == 0) best = NONE;
    __syncthreads();
    for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) {
        const int row = i / SIDE, column = i % SIDE;
        if (!block.has(row, column)) continue;
        unsigned cost = 0;
        for (int y = 0; y < BLOCK; y++) {
            for (int x = 0; x < BLOCK; x++) cost += abs(pixels[y][x] - window[row + y][column + x]);
        }
        atomicMin(&best, match(cost, row, column));
    }
    __syncthreads();
    if (threadIdx.x == 0) write_match(best, blockIdx.x, vectors, sad);
}

extern "C" __global__ void square_sums(Index count, const unsigned char* luma, int width, unsigned short* sums) {
    for_each_element(count, [&](Index at) {
        unsigned sum = 0;
        for (int i = 0; i < 16; i++) sum += luma[at + i / 4 * width + i % 4];
        sums[at] = sum;
    });
}

extern "C" __global__ void eliminate(const unsigned char* luma, int width, int height, char2* vectors,
                                     unsigned short* sad, const unsigned short* sums) {
    __shared__ unsigned short costs[SIDE * SIDE];
    __shared__ unsigned kept[KEPT], best;
    const Block block(width, height);
    for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) {
        if (!block.has(i / SIDE, i % SIDE)) continue;
        unsigned cost = 0;
        for (int square = 0; square < 16; square++) {
            const int offset = square / 4 * 4 * width + square % 4 * 4;
            cost += abs(sums[block.here + offset] - sums[block.candidate(i / SIDE, i % SIDE) + offset]);
        }
        costs[i] = cost;
    }
    if (threadIdx.x < KEPT) kept[threadIdx.x] = best = NONE;
    __syncthreads();
    for (int round = 0; round < KEPT; round++) {
        unsigned least = NONE;
        for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) {
            if (!block.has(i / SIDE, i % SIDE)) continue;
            const unsigned found = match(costs[i], i / SIDE, i % SIDE);
            if (round == 0 || found > kept[round - 1]) least = min(least, found);
        }
        atomicMin(&kept[round], least);
        __syncthreads();
    }
    if (threadIdx.x < KEPT && kept[threadIdx.x] != NONE) {
        const int2 at = candidate_of(kept[threadIdx.x]);
        unsigned cost = 0;
        for (int i = 0; i < BLOCK * BLOCK; i++) {
            const int offset = i / BLOCK * width + i % BLOCK;
            cost += abs(luma[block.here + offset] - luma[block.candidate(at.y, at.x) + offset]);
        }
        atomicMin(&best, match(cost, at.y, at.x));
    }
    __syncthreads();
    if (threadIdx.x == 0) write_match(best, blockIdx.x, vectors, sad);
}
