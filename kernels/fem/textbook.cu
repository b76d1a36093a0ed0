// A thread to an element stores its corners' forces, and then a thread to a node sums those at it.
#include "fem/node.cuh"

extern "C" __global__ void find_forces(Index count, Constants constants, const float2* nodes, const unsigned* elements,
                                       const float2* displacement, float2* forces) {
    for_each_element(count, [&](Index element) {
        const float signs[4][2] = {{-1, -1}, {1, -1}, {1, 1}, {-1, 1}};
        float2 x[4], u[4], sums[4] = {};
        for (int i = 0; i < 4; i++)
            x[i] = nodes[elements[4 * element + i]], u[i] = displacement[elements[4 * element + i]];
        // Differences from the first corner lose fewer digits.
        const auto gradient = [](const float2* values, const float2* slopes) {
            float4 sum = {};
            for (int i = 1; i < 4; i++) {
                const float dx = values[i].x - values[0].x, dy = values[i].y - values[0].y;
                sum = {sum.x + dx * slopes[i].x, sum.y + dx * slopes[i].y, sum.z + dy * slopes[i].x,
                       sum.w + dy * slopes[i].y};
            }
            return sum;
        };
        for (int point = 0; point < 4; point++) {
            float2 slopes[4];
            for (int i = 0; i < 4; i++) {
                slopes[i] = {signs[i][0] / 4 * (1 + signs[i][1] * signs[point][1] * GAUSS),
                             signs[i][1] / 4 * (1 + signs[i][0] * signs[point][0] * GAUSS)};
            }
            const float4 j = gradient(x, slopes);
            const float area = j.x * j.w - j.y * j.z, inverse = 1 / area;
            for (float2& s : slopes) s = {(j.w * s.x - j.z * s.y) * inverse, (j.x * s.y - j.y * s.x) * inverse};
            const float4 h = gradient(u, slopes);
            const float xx = h.x + (h.x * h.x + h.z * h.z) / 2, yy = h.w + (h.y * h.y + h.w * h.w) / 2;
            const float pressure = constants.lambda * (xx + yy),
                        shear = constants.mu * (h.y + h.z + h.x * h.y + h.z * h.w);
            const float sx = pressure + 2 * constants.mu * xx, sy = pressure + 2 * constants.mu * yy;
            for (int i = 0; i < 4; i++) {
                const float a = area * (sx * slopes[i].x + shear * slopes[i].y),
                            b = area * (shear * slopes[i].x + sy * slopes[i].y);
                sums[i].x += a + h.x * a + h.y * b, sums[i].y += b + h.z * a + h.w * b;
            }
        }
        for (int i = 0; i < 4; i++) forces[4 * element + i] = sums[i];
    });
}

extern "C" __global__ void advance(Index count, Constants constants, const unsigned* starts, const unsigned* corners,
                                   const float2* forces, const float* inverse_mass, float2* velocity,
                                   float2* displacement, float kick) {
    for_each_element(count, [&](Index node) {
        float2 sum = {};
        for (unsigned i = starts[node]; i < starts[node + 1]; i++)
            sum.x += forces[corners[i]].x, sum.y += forces[corners[i]].y;
        displacement[node] = moved(constants, kick, sum, inverse_mass[node], velocity[node], displacement[node]);
    });
}
