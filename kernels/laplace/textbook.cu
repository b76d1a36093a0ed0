// A thread to each inner point of one colour, in place.
#include "common/grid.cuh"

extern "C" __global__ void update(int pairs, int inner_rows, double* grid, int width, int colour) {
    for_each_pixel(pairs, inner_rows, [&](int pair, int row) {
        const int x = 1 + 2 * pair + (row + colour) % 2;
        double* point = grid + Index(row + 1) * width + x;
        if (x < width - 1) *point = 0.25 * ((point[-width] + point[width]) + (point[-1] + point[1]));
    });
}
