// A convolution's outputs, as places × taps times taps × filters. With BACKWARD, S is its mirror
// image: the deltas are the input, the filters are flipped, and the activation is the earlier stage's.
#include "common/mbarrier.cuh"
#include "nn/staged/pooled.cuh"
#include "nn/staged/tile.cuh"

constexpr int PLACE_TILES = ceil_div(PLANE, ROWS), GROUPS = ceil_div(S.out.channels, COLUMNS);

// Where it can, the staged image keeps the pixels of four channels together, so that one load takes
// a whole fragment. The depth then runs over those four first, and then over their taps.
constexpr int TOGETHER = S.in.channels % 4 ? 1 : 4;

// Warpgroups get the weights through a ring of panels, which lies before the image.
constexpr int RING = smaller(3, ROUNDS), IMAGE = WARPGROUPS ? RING * Columns::FLOATS : 0;

__device__ __forceinline__ float weight_at(const float* parameters, unsigned filter, unsigned depth) {
    const unsigned channel = depth / (TOGETHER * TAPS) * TOGETHER + depth % TOGETHER, tap = depth / TOGETHER % TAPS;
    const unsigned at =
        BACKWARD ? (channel * S.out.channels + filter + 1) * TAPS - 1 - tap : filter * FAN_IN + channel * TAPS + tap;
    return depth < FAN_IN && filter < S.out.channels ? parameters[S.weights + at] : 0.0f;
}

// Lays the weights out by group of filters, and then in panels, or as the lanes take them: by step, tile and lane. The
// previous kernel touches neither them nor their copy, so this runs beside it, unless it may be the update.
extern "C" __global__ void pack(Index count, const float* parameters, float* packed) {
    if constexpr (S.weights == 0) await_previous_kernel();
    for_each_element(count, [&](unsigned i) {
        const unsigned first_filter = i / (DEPTH * COLUMNS) * COLUMNS;
        if constexpr (WARPGROUPS) {
            const unsigned panel = i / Columns::PART, column = i / PANEL_DEPTH % COLUMNS, depth = i % PANEL_DEPTH;
            const float weight = weight_at(parameters, first_filter + column, panel % ROUNDS * PANEL_DEPTH + depth);
            Columns::store<1>(packed + panel * Columns::FLOATS + Columns::offset(column, depth), {weight});
        } else {
            const unsigned lane = i / 2 % WARP, tile = i / (2 * WARP) % ACROSS, step = i / (8 * COLUMNS) % (DEPTH / 8);
            packed[i] = weight_at(parameters, first_filter + 8 * tile + lane / 4, 8 * step + lane % 4 + i % 2 * 4);
        }
    });
    await_previous_kernel();
}

// As stage_image, with four channels together and no gaps.
__device__ __forceinline__ void stage_quads(float* to, const float* image, int top) {
    for_each_staged<larger(CHANNELS / 4, 1)>(top, [&](int line, int x, int source, int quad) {
        const float* first = image + max(source, 0) + quad * 4 * S.in.plane();
        Floats<4> pixels;
#pragma unroll
        for (int j = 0; j < 4; j++) pixels.values[j] = source >= 0 ? first[j * S.in.plane()] : 0.0f;
        floats_at<4>(to + 4 * (line * LINE + x + quad * BAND)) = pixels;
    });
}

// Both ways to multiply wait for the image, and take its fragments from pixels(round).
template <class Pixels>
__device__ __forceinline__ void multiply_by_warps(Tiles& tiles, const float* packed, Pixels pixels) {
    // Each weight's register is refilled as soon as it is used, a round before it is needed again.
    const auto weights_of = [&](int round) {
        return reinterpret_cast<const float2*>(packed) + first_step(min(round, ROUNDS - 1)) * ACROSS * WARP +
               lane_index();
    };
    float2 weights[STEPS * ACROSS];
#pragma unroll
    for (int i = 0; i < STEPS * ACROSS; i++) weights[i] = weights_of(0)[i * WARP];
    await_copies();
    __syncthreads();
#pragma unroll 1
    for (int round = 0; round < ROUNDS; round++) {
        const float2* next = weights_of(round + 1);
        tiles.add<STEPS>(pixels(round), [&](int step, int n) {
            float2& pair = weights[step * ACROSS + n];
            const Fragment<2> fragment = split<2>([&](int i) { return i ? pair.y : pair.x; });
            pair = next[(step * ACROSS + n) * WARP];
            return fragment;
        });
    }
}

// The last warp to be done with a panel fetches another in its place, so none waits for the others.
template <class Pixels>
__device__ __forceinline__ void multiply_by_warpgroups(Tiles& tiles, const float* packed, Pixels pixels) {
    __shared__ Mbarrier filled[RING];
    __shared__ unsigned done[RING];
    const auto panel_of = [](unsigned round) { return shared + round % RING * Columns::FLOATS; };
    const auto fetch = [&](unsigned round) {
        filled[round % RING].fetch(panel_of(round), packed + round * Columns::FLOATS, Columns::FLOATS);
    };
    for (int round = 0; threadIdx.x == 0 && round < RING; round++) {
        done[round] = 0;
        filled[round].init();
        fetch(round);
    }
    await_copies();
    __syncthreads();
#pragma unroll 1
    for (unsigned round = 0; round < ROUNDS; round++) {
        filled[round % RING].wait(round / RING);
        add_panel(tiles, pixels(round), panel_of(round), [] {});
        if (lane_index() == 0 && round + RING < ROUNDS && atomicInc(done + round % RING, PLACES - 1) == PLACES - 1)
            fetch(round + RING);
    }
}

// `beside` is the biases, or in the backward pass the earlier stage's outputs. There the previous kernel
// finds the gradient, which changes nothing that this one reads, so the two run side by side.
extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void correlate(const float* packed, const float* inputs,
                                                                          const float* __restrict__ beside,
                                                                          float* __restrict__ outputs,
                                                                          PoolResults pooled) {
    const int group = blockIdx.x % GROUPS, first = blockIdx.x / GROUPS % PLACE_TILES * ROWS, top = first / S.out.width;
    const Index sample = blockIdx.x / (GROUPS * PLACE_TILES);
    const int lane_place = first + warp_top() + (TOGETHER == 4 ? lane_index() % 16 : lane_index() / 4);
    const float* places[2 * DOWN];
#pragma unroll
    for (int r = 0; r < 2 * DOWN; r++) places[r] = shared + IMAGE + TOGETHER * place_offset(lane_place + 8 * r, top);
    if constexpr (!BACKWARD) await_previous_kernel();
    if constexpr (TOGETHER == 4) {
        stage_quads(shared + IMAGE, inputs + sample * S.in.size(), top);
    } else {
        stage_image(shared + IMAGE, inputs + sample * S.in.size(), 0, top);
    }
    group_copies();

    const auto pixels = [&](int round) {
        return [&, first_depth = 8 * first_step(round)](int step, int m) {
            const auto tap_at = [&](int depth) {
                return tap_offset(min(first_depth + 8 * step + depth, FAN_IN - 1) / unsigned(TOGETHER));
            };
            if constexpr (TOGETHER == 4) {
                return split_quads<4>([&](int, int half) { return places[2 * m] + 4 * tap_at(4 * half); });
            } else {
                return split<4>(
                    [&](int i) { return pixel_at(places[2 * m + i % 2], tap_at(i / 2 * 4 + lane_index() % 4)); });
            }
        };
    };
    Tiles tiles;
    if constexpr (WARPGROUPS) {
        multiply_by_warpgroups(tiles, packed + group * ROUNDS * Columns::FLOATS, pixels);
    } else {
        multiply_by_warps(tiles, packed + group * DEPTH * COLUMNS, pixels);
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
