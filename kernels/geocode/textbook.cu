// Coordinate mapping and bilinear resampling, with a thread to a pixel.
#include "geocode/map.cuh"

extern "C" __global__ void resample(int width, int height, const Affine* maps, const unsigned short* scene,
                                    int scene_width, int scene_height, unsigned short* image) {
    for_each_pixel(width, height, [&](int u, int v) {
        const Affine& map = maps[Index(v / BLOCK) * ceil_div(width, BLOCK) + u / BLOCK];
        image[Index(v) * width + u] = sample(scene, scene_width, scene_height, map.at(u % BLOCK, v % BLOCK));
    });
}
