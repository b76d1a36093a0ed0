// A convolution's outputs, as places × taps times taps × filters. With BACKWARD, S is its mirror
// image: the deltas are the input, the filters are turned round, and the activation is the earlier stage's.
#include "staged/tile.cuh"

constexpr int PLACE_TILES = ceil_div(PLANE, ROWS), GROUPS = ceil_div(S.out.channels, COLUMNS);

// Lays the weights out as the lanes take them: by group of filters, step, tile and lane.
// The previous kernel touches neither them nor their copy, so this runs beside it.
extern "C" __global__ void pack(Index count, const float* parameters, float* packed) {
    for_each_element(count, [&](unsigned i) {
        const unsigned lane = i / 2 % WARP, tile = i / (2 * WARP) % ACROSS, step = i / (8 * COLUMNS) % (DEPTH / 8);
        const unsigned tap = 8 * step + lane % 4 + i % 2 * 4,
                       filter = i / (DEPTH * COLUMNS) * COLUMNS + 8 * tile + lane / 4;
        const unsigned at =
            BACKWARD ? (tap / TAPS * S.out.channels + filter + 1) * TAPS - 1 - tap % TAPS : filter * FAN_IN + tap;
        packed[i] = tap < FAN_IN && filter < S.out.channels ? parameters[S.weights + at] : 0.0f;
    });
    await_previous_kernel();
}

// `beside` is the biases, or on the way back the earlier stage's outputs. There the previous kernel
// finds the gradient, which changes nothing that this one reads, so the two run side by side.
extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void correlate(const float2* packed, const float* inputs,
                                                                          const float* __restrict__ beside,
                                                                          float* __restrict__ outputs) {
    const int group = blockIdx.x % GROUPS, first = blockIdx.x / GROUPS % PLACE_TILES * ROWS, top = first / S.out.width;
    const Index sample = blockIdx.x / (GROUPS * PLACE_TILES);
    int places[2 * DOWN];
#pragma unroll
    for (int r = 0; r < 2 * DOWN; r++) places[r] = place_offset(first + lane_row(r), top);
    if constexpr (!BACKWARD) await_previous_kernel();
    stage_image(shared, inputs + sample * S.in.size(), 0, top);
    group_copies();

    float2 next[STEPS * ACROSS];
    const auto fetch = [&](int round) {
        const float2* own = packed + (group * (DEPTH / 8) + first_step(round)) * ACROSS * WARP + lane_index();
#pragma unroll
        for (int i = 0; i < STEPS * ACROSS; i++) next[i] = own[i * WARP];
    };
    fetch(0);
    await_copies();
    __syncthreads();

    Tiles tiles;
#pragma unroll 1
    for (int round = 0; round < ROUNDS; round++) {
        float2 weights[STEPS * ACROSS];
        int taps[2 * STEPS];
#pragma unroll
        for (int i = 0; i < STEPS * ACROSS; i++) weights[i] = next[i];
        if (round + 1 < ROUNDS) fetch(round + 1);
#pragma unroll
        for (int i = 0; i < 2 * STEPS; i++)
            taps[i] = tap_offset(min(8 * first_step(round) + 4 * i + lane_index() % 4, FAN_IN - 1));
        tiles.add<STEPS>([&](int step, int r, int half) { return shared[places[r] + taps[2 * step + half]]; },
                         [&](int step, int c, int half) {
                             return half ? weights[step * ACROSS + c].y : weights[step * ACROSS + c].x;
                         });
    }

    finish(tiles, [&](int row, int column, float sum) {
        const int place = first + row, filter = group * COLUMNS + column;
        if ((PLANE % ROWS && place >= PLANE) || (S.out.channels % COLUMNS && filter >= S.out.channels)) return;
        const Index at = sample * S.out.size() + (filter * PLANE + place);
        if constexpr (BACKWARD) {
            outputs[at] = S.activation == IDENTITY ? sum : through(S.activation, beside[at], sum);
        } else {
            outputs[at] = activate(S.activation, sum + beside[filter]);
        }
    });
    if constexpr (BACKWARD) await_previous_kernel();
}
