// Interleaved RGB to grey. Memory binds, so a thread takes 16 pixels in three 16-byte loads and one 16-byte store.
// The picture is one flat array, so any width is aligned.

// The weights are doubled, which leaves the grey value in byte 2 of the sum.
constexpr unsigned RED = 2 * 9798, GREEN = 2 * 19235, BLUE = 2 * 3735, HALF = 1 << 15;

// Four pixels: r g b r | g b r g | b r g b. Each dp2a weighs the low or high two bytes of a word.
__device__ __forceinline__ unsigned four_greys(unsigned a, unsigned b, unsigned c) {
    constexpr unsigned RED_GREEN = RED | GREEN << 16, GREEN_BLUE = GREEN | BLUE << 16;
    const unsigned first = __dp2a_lo(RED_GREEN, a, __dp2a_hi(BLUE, a, HALF));
    const unsigned second = __dp2a_hi(RED << 16, a, __dp2a_lo(GREEN_BLUE, b, HALF));
    const unsigned third = __dp2a_hi(RED_GREEN, b, __dp2a_lo(BLUE, c, HALF));
    const unsigned fourth = __dp2a_lo(RED << 16, c, __dp2a_hi(GREEN_BLUE, c, HALF));
    return __byte_perm(__byte_perm(first, second, 0x62), __byte_perm(third, fourth, 0x62), 0x5410);
}

extern "C" __global__ void greyscale(const unsigned char* __restrict__ rgb, unsigned char* __restrict__ grey,
                                     size_t pixels) {
    const size_t first = 16 * (size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (first + 16 <= pixels) {
        const uint4* from = reinterpret_cast<const uint4*>(rgb + 3 * first);
        const uint4 a = from[0], b = from[1], c = from[2];
        *reinterpret_cast<uint4*>(grey + first) = {four_greys(a.x, a.y, a.z), four_greys(a.w, b.x, b.y),
                                                   four_greys(b.z, b.w, c.x), four_greys(c.y, c.z, c.w)};
        return;
    }
    for (size_t at = first; at < pixels; at++) {
        grey[at] = (RED * rgb[3 * at] + GREEN * rgb[3 * at + 1] + BLUE * rgb[3 * at + 2] + HALF) >> 16;
    }
}
