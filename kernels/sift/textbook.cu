// SIFT with a thread to each pixel, and then to each keypoint.
#include "sift/extrema.cuh"
#include "sift/histograms.cuh"
#include "sift/nearest.cuh"

// An octave's first layer. That of a picture's first octave is still to be blurred.
extern "C" __global__ void resize(int width, int height, SIFT, int index) {
    const Octave &octave = sift.octaves[index], &larger = sift.octaves[max(index - 1, 0)];
    for_each_pixel(width, height, [&](int x, int y) {
        sift.layer(octave, 0)[y * width + x] =
            octave.number == 0 ? sift.doubled(octave, x, y) : sift.layer(larger, SCALES)[2 * y * larger.width + 2 * x];
    });
}

extern "C" __global__ void blur_down(int width, int height, SIFT, int index, int layer, float* spare) {
    const float* from = sift.layer(sift.octaves[index], max(layer - 1, 0));
    const int radius = radius_of(layer);
    for_each_pixel(width, height, [&](int x, int y) {
        float sum = 0;
        for (int i = -radius; i <= radius; i++) sum += weight_of(layer, i) * from[mirrored(y + i, height) * width + x];
        spare[y * width + x] = sum;
    });
}

extern "C" __global__ void blur_across(int width, int height, SIFT, int index, int layer, const float* spare) {
    const int radius = radius_of(layer);
    for_each_pixel(width, height, [&](int x, int y) {
        float sum = 0;
        for (int i = -radius; i <= radius; i++) sum += weight_of(layer, i) * spare[y * width + mirrored(x + i, width)];
        sift.layer(sift.octaves[index], layer)[y * width + x] = sum;
    });
}

extern "C" __global__ void search(int width, int height, SIFT, int index) {
    const auto difference = [&](int layer, int at) {
        return sift.layer(sift.octaves[index], layer + 1)[at] - sift.layer(sift.octaves[index], layer)[at];
    };
    for_each_pixel(width, height, [&](int x, int y) {
        if (x < BORDER || x >= width - BORDER || y < BORDER || y >= height - BORDER) return;
        for (int layer = 1; layer <= SCALES; layer++) {
            const float value = difference(layer, y * width + x);
            bool is_extremum = fabsf(value) > THRESHOLDS[0];
            for (int i = 0; i < 27 && is_extremum; i++) {
                const float other = difference(layer - 1 + i / 9, (y - 1 + i / 3 % 3) * width + x - 1 + i % 3);
                is_extremum = value > 0 ? value >= other : value <= other;
            }
            if (is_extremum) refine(sift, index, layer, x, y);
        }
    });
}

extern "C" __global__ void orient(SIFT) {
    for_each_element(sift.count(0), [&](Index i) {
        float bins[DIRECTIONS] = {}, highest = 0;
        count_directions<1>(sift, sift.extrema[i], 0, [&](int bin, float amount) { bins[bin] += amount; });
        for (int bin = 0; bin < DIRECTIONS; bin++) highest = fmaxf(highest, smoothed(bins, bin));
        for (int bin = 0; bin < DIRECTIONS; bin++) keep_peak(sift, sift.extrema[i], bins, bin, highest);
    });
}

extern "C" __global__ void describe(SIFT) {
    for_each_element(sift.count(1), [&](Index i) {
        const Extremum at = sift.oriented[i];
        float bins[LENGTH] = {}, squares = 0, clipped = 0;
        count_cells<1>(sift, at, 0, [&](int bin, float amount) { bins[bin] += amount; });
        for (float bin : bins) squares += bin * bin;
        for (float& bin : bins) bin = fminf(bin, CLIP * sqrtf(squares)), clipped += bin * bin;
        for (int bin = 0; bin < LENGTH; bin++) descriptor_of(sift, at)[bin] = descriptor_byte(bins[bin], clipped);
    });
}

extern "C" __global__ void match(SIFT, double squared_ratio, int* matches) {
    for_each_element(sift.count(2), [&](Index query) {
        Nearest nearest = {FAR, FAR, -1};
        for (int other = 0; other < sift.count(3); other++) {
            int distance = 0;
            for (int i = 0; i < LENGTH; i++) {
                const int gap =
                    sift.descriptors[0][query * LENGTH + i] - sift.descriptors[1][Index(other) * LENGTH + i];
                distance += gap * gap;
            }
            nearest.take({distance, FAR, other});
        }
        matches[query] = nearest.decide(squared_ratio);
    });
}
