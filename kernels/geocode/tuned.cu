// Bilinear resampling with a thread to ROWS pixels down one block. Float64 and conversions are slow, so it steps in
// fixed point, and turns integers into floats by their bits. All its loads are in flight at once.
//
// Constants: BLOCK; ROWS, which divides it.
#include "geocode/map.cuh"

// A place relative to the column's first has 8 whole bits with a sign, and 24 bits of fraction.
constexpr int FRACTION = 24;
constexpr double ONE = 1 << FRACTION, LONGEST_STEP = 7.0;
// A float with these bits is 2^23. Its last place is 1.
constexpr unsigned MAGIC_BITS = 0x4b000000;
constexpr float MAGIC = 8388608.0f;

__device__ __forceinline__ float fraction_of(int place) {
    return __uint_as_float(0x3f800000 | (place >> 1 & 0x7fffff)) - 1.0f;
}

// Of two 16-bit values.
__device__ __forceinline__ float between(unsigned left, unsigned right, float share) {
    const float a = __uint_as_float(left | MAGIC_BITS), b = __uint_as_float(right | MAGIC_BITS);
    return fmaf(b - a, share, a - MAGIC);
}

extern "C" __global__ void resample(int width, int height, const Affine* __restrict__ maps,
                                    const unsigned short* __restrict__ scene, int scene_width, int scene_height,
                                    unsigned short* __restrict__ image) {
    const int tiles = ceil_div(width, blockDim.x), u = blockIdx.x % tiles * blockDim.x + threadIdx.x;
    const int top = blockIdx.x / tiles * ROWS, rows = min(ROWS, height - top);
    if (u >= width) return;
    const Affine map = maps[Index(top / BLOCK) * ceil_div(width, BLOCK) + u / BLOCK];
    const double2 first = map.at(u % BLOCK, top % BLOCK), last = map.at(u % BLOCK, top % BLOCK + ROWS - 1);
    const double2 least = {fmin(first.x, last.x), fmin(first.y, last.y)};
    const double2 most = {fmax(first.x, last.x), fmax(first.y, last.y)};
    unsigned short* to = image + Index(top) * width + u;
    const bool is_inside = least.x >= 1 && least.y >= 1 && most.x < scene_width - 2 && most.y < scene_height - 2;
    if (!is_inside || rows < ROWS || !(fabs(map.down.x) < LONGEST_STEP && fabs(map.down.y) < LONGEST_STEP)) {
        const bool is_outside = most.x <= -1 || most.y <= -1 || least.x >= scene_width || least.y >= scene_height;
#pragma unroll 1
        for (int v = 0; v < rows; v++) {
            to[Index(v) * width] =
                is_outside ? 0 : sample(scene, scene_width, scene_height, map.at(u % BLOCK, top % BLOCK + v));
        }
        return;
    }
    const int2 corner = {int(first.x), int(first.y)};
    const int2 start = {__double2int_rn((first.x - corner.x) * ONE), __double2int_rn((first.y - corner.y) * ONE)};
    const int2 step = {__double2int_rn(map.down.x * ONE), __double2int_rn(map.down.y * ONE)};
    const unsigned short* from = scene + Index(corner.y) * scene_width + corner.x;
#pragma unroll
    for (int v = 0; v < ROWS; v++) {
        const int x = start.x + v * step.x, y = start.y + v * step.y;
        const unsigned short* upper = from + ((y >> FRACTION) * scene_width + (x >> FRACTION));
        const unsigned short* lower = upper + scene_width;
        const float a = between(upper[0], upper[1], fraction_of(x)), b = between(lower[0], lower[1], fraction_of(x));
        to[v * width] = __float_as_uint(fmaf(b - a, fraction_of(y), a) + MAGIC);
    }
}
