// Interleaved RGB to grey, with a thread to each pixel.
#include "common/grid.cuh"

extern "C" __global__ void greyscale(int width, int height, const unsigned char* rgb, unsigned char* grey) {
    for_each_pixel(width, height, [&](int x, int y) {
        const Index at = Index(y) * width + x;
        grey[at] = (9798 * rgb[3 * at] + 19235 * rgb[3 * at + 1] + 3735 * rgb[3 * at + 2] + 16384) >> 15;
    });
}
