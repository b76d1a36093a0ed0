// The Roberts cross, with a thread to each pixel.
#include "common/grid.cuh"

extern "C" __global__ void roberts(int width, int height, const unsigned char* image, unsigned char* edges) {
    for_each_pixel(width, height, [&](int x, int y) {
        const int right = min(x + 1, width - 1);
        const Index row = Index(y) * width, below = Index(min(y + 1, height - 1)) * width;
        const float a = image[row + x] - image[below + right], b = image[row + right] - image[below + x];
        edges[row + x] = fminf(sqrtf(a * a + b * b) + 0.5f, 255.0f);
    });
}
