// The Roberts cross. A thread takes 16 pixels of the picture as one flat array, so its loads and its store are aligned
// at any width: the row below is fetched from the aligned address before it, and shifted in registers.
//
// Constants: WIDTH.
#include "common/bytes.cuh"
#include "constants.h"

// A float with these bits is 2^23. Its last place is 1, so its low bits hold a whole number with no conversion.
constexpr unsigned MAGIC_BITS = 0x4b000000;
constexpr float MAGIC = 8388608.0f;

// The rounded length, in the lowest byte, of the vector in those bytes of `differences` that `mask` keeps.
// The root of a whole number below 255^2 is at least 4.9e-4 from a half, so the approximate root rounds right.
__device__ __forceinline__ unsigned magnitude(unsigned differences, unsigned mask) {
    const float square = __uint_as_float(__dp4a(differences, differences & mask, MAGIC_BITS)) - MAGIC;
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
    return __float_as_uint(fminf(root, 255.0f) + MAGIC);
}

__device__ __forceinline__ unsigned four_edges(unsigned here, unsigned right, unsigned below, unsigned below_right) {
    const unsigned a = __vabsdiffu4(here, below_right), b = __vabsdiffu4(right, below);
    const unsigned low = __byte_perm(a, b, 0x5140), high = __byte_perm(a, b, 0x7362);
    return __byte_perm(__byte_perm(magnitude(low, 0xffff), magnitude(low, 0xffff0000), 0x40),
                       __byte_perm(magnitude(high, 0xffff), magnitude(high, 0xffff0000), 0x40), 0x5410);
}

__device__ __forceinline__ unsigned char one_edge(const unsigned char* image, size_t at, int right, int down) {
    return four_edges(image[at], image[at + right], image[at + down], image[at + down + right]);
}

extern "C" __global__ void roberts(const unsigned char* __restrict__ image, unsigned char* __restrict__ edges,
                                   size_t pixels) {
    constexpr int SHIFT = WIDTH % 16;
    // The last row is the slowest, so it starts first.
    const size_t first = 16 * (size_t(gridDim.x - 1 - blockIdx.x) * blockDim.x + threadIdx.x);
    if (first + WIDTH + 32 > pixels) {
#pragma unroll 4
        for (size_t at = first; at < min(first + 16, pixels); at++) {
            edges[at] = one_edge(image, at, at % WIDTH != WIDTH - 1, at + WIDTH < pixels ? WIDTH : 0);
        }
        return;
    }
    unsigned upper[8], lower[8], result[4];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        load_16(image + first + 16 * i, upper + 4 * i);
        load_16(image + first + (WIDTH - SHIFT) + 16 * i, lower + 4 * i);
    }
#pragma unroll
    for (int i = 0; i < 16; i += 4) {
        result[i / 4] = four_edges(word_at(upper, i), word_at(upper, i + 1), word_at(lower, SHIFT + i),
                                   word_at(lower, SHIFT + i + 1));
    }
    store_16(edges + first, result);
    // A row's last pixel has been given the next row's first as its neighbour.
    for (size_t at = first + WIDTH - 1 - first % WIDTH; at < first + 16; at += WIDTH) {
        edges[at] = one_edge(image, at, 0, WIDTH);
    }
}
