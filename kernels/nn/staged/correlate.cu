// A convolution's outputs, as places × taps times taps × filters. With BACKWARD, S is its mirror
// image: the deltas are the input, the filters are flipped, and the activation is the earlier stage's.
#include "nn/staged/pooled.cuh"
#include "nn/staged/tile.cuh"

constexpr int PLACE_TILES = ceil_div(PLANE, ROWS), GROUPS = ceil_div(S.out.channels, COLUMNS);

// Where it can, the staged image keeps the pixels of four channels together, so that one load takes
// a whole fragment. The depth then runs over those four first, and then over their taps.
constexpr int TOGETHER = S.in.channels % 4 ? 1 : 4;

// Lays the weights out as the lanes take them: by group of filters, step, tile and lane. The previous kernel
// touches neither them nor their copy, so this runs beside it, unless it may be the update.
extern "C" __global__ void pack(Index count, const float* parameters, float* packed) {
    if constexpr (S.weights == 0) await_previous_kernel();
    for_each_element(count, [&](unsigned i) {
        const unsigned lane = i / 2 % WARP, tile = i / (2 * WARP) % ACROSS, step = i / (8 * COLUMNS) % (DEPTH / 8);
        const unsigned depth = 8 * step + lane % 4 + i % 2 * 4,
                       filter = i / (DEPTH * COLUMNS) * COLUMNS + 8 * tile + lane / 4;
        const unsigned channel = depth / (TOGETHER * TAPS) * TOGETHER + depth % TOGETHER, tap = depth / TOGETHER % TAPS;
        const unsigned at = BACKWARD ? (channel * S.out.channels + filter + 1) * TAPS - 1 - tap
                                     : filter * FAN_IN + channel * TAPS + tap;
        packed[i] = depth < FAN_IN && filter < S.out.channels ? parameters[S.weights + at] : 0.0f;
    });
    await_previous_kernel();
}

// As stage_image, with four channels together.
__device__ __forceinline__ void stage_quads(const float* image, int top) {
    for_each_in_block<CHANNELS / 4 * CHANNEL_PITCH, THREADS, 8>([&](unsigned i) {
        const int source = source_of(i % CHANNEL_PITCH, top);
        const float* first = image + (i / CHANNEL_PITCH * 4 * S.in.plane() + max(source, 0));
#pragma unroll
        for (int j = 0; j < 4; j++) start_copy<1>(shared + 4 * i + j, first + j * S.in.plane(), source >= 0);
    });
}

// `beside` is the biases, or in the backward pass the earlier stage's outputs. There the previous kernel
// finds the gradient, which changes nothing that this one reads, so the two run side by side.
extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void correlate(const float2* packed, const float* inputs,
                                                                          const float* __restrict__ beside,
                                                                          float* __restrict__ outputs,
                                                                          PoolResults pooled) {
    const int group = blockIdx.x % GROUPS, first = blockIdx.x / GROUPS % PLACE_TILES * ROWS, top = first / S.out.width;
    const Index sample = blockIdx.x / (GROUPS * PLACE_TILES);
    const int lane_place = first + warp_top() + (TOGETHER == 4 ? lane_index() % 16 : lane_index() / 4);
    const float* places[2 * DOWN];
#pragma unroll
    for (int r = 0; r < 2 * DOWN; r++) places[r] = shared + TOGETHER * place_offset(lane_place + 8 * r, top);
    if constexpr (!BACKWARD) await_previous_kernel();
    if constexpr (TOGETHER == 4) {
        stage_quads(inputs + sample * S.in.size(), top);
    } else {
        stage_image(shared, inputs + sample * S.in.size(), 0, top);
    }
    group_copies();

    // Each weight's register is refilled as soon as it is used, a round before it is needed again.
    const auto weights_of = [&](int round) {
        return packed + (group * (DEPTH / 8) + first_step(min(round, ROUNDS - 1))) * ACROSS * WARP + lane_index();
    };
    float2 weights[STEPS * ACROSS];
#pragma unroll
    for (int i = 0; i < STEPS * ACROSS; i++) weights[i] = weights_of(0)[i * WARP];
    await_copies();
    __syncthreads();

    Tiles tiles;
#pragma unroll 1
    for (int round = 0; round < ROUNDS; round++) {
        const int first_depth = 8 * first_step(round);
        const float2* next = weights_of(round + 1);
        const auto tap_at = [&](int depth) {
            return tap_offset(min(first_depth + depth, FAN_IN - 1) / unsigned(TOGETHER));
        };
        tiles.add<STEPS>(
            [&](int step, int m) {
                if constexpr (TOGETHER == 4) {
                    return split_quads<4>(
                        [&](int, int half) { return places[2 * m] + 4 * tap_at(8 * step + 4 * half); });
                } else {
                    return split<4>([&](int i) {
                        return pixel_at(places[2 * m + i % 2], tap_at(8 * step + i / 2 * 4 + lane_index() % 4));
                    });
                }
            },
            [&](int step, int n) {
                float2& pair = weights[step * ACROSS + n];
                const Fragment<2> fragment = split<2>([&](int i) { return i ? pair.y : pair.x; });
                pair = next[(step * ACROSS + n) * WARP];
                return fragment;
            });
    }

    if constexpr (POOL.op != CONV) return finish_pooled(tiles, sample, group * COLUMNS, first, beside, outputs, pooled);
    constexpr int RUN = PLANE % 4 ? 1 : 4;
    finish<RUN>(tiles, [&](int row, int column, Floats<RUN> sums) {
        const int place = first + row, filter = group * COLUMNS + column;
        if ((PLANE % ROWS && place >= PLANE) || (S.out.channels % COLUMNS && filter >= S.out.channels)) return;
        const Index at = sample * S.out.size() + (filter * PLANE + place);
        const Floats<RUN> earlier = BACKWARD && S.activation != IDENTITY ? floats_at<RUN>(beside + at) : Floats<RUN>{};
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            float& sum = sums.values[i];
            sum =
                BACKWARD ? through(S.activation, earlier.values[i], sum) : activate(S.activation, sum + beside[filter]);
        }
        floats_at<RUN>(outputs + at) = sums;
    });
    if constexpr (BACKWARD) await_previous_kernel();
}
