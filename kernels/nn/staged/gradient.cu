// A convolution's gradient, as taps × places times places × filters. There are too few weights to
// fill the card, so the batch's places are cut into pieces of DEPTH, and dealt into `shares` that
// each get a gradient of their own. One piece arrives while the one before multiplies.
#include "nn/staged/tile.cuh"

constexpr int TAP_TILES = ceil_div(FAN_IN + 1, ROWS), GROUPS = ceil_div(S.out.channels, COLUMNS);
constexpr int PIECES = ceil_div(PLANE, DEPTH), DELTA_PITCH = DEPTH + 4, RUN = PLANE % 4 ? 1 : 4;
constexpr int DELTAS = WARPGROUPS ? ROUNDS * Columns::FLOATS : COLUMNS * DELTA_PITCH;
constexpr int BUFFER = DELTAS + round_up(CHANNELS * CHANNEL_PITCH, WARPGROUPS ? 256 : 4);

// Calls visit(column, depth, its place in the buffer) for the thread's runs of a piece's deltas.
template <class Visit>
__device__ __forceinline__ void for_each_run(float* buffer, Visit visit) {
    for_each_in_block<COLUMNS * DEPTH / RUN, THREADS>([&](unsigned i) {
        const int column = i / (DEPTH / RUN), depth = i % (DEPTH / RUN) * RUN;
        const int in_panels = depth / PANEL_DEPTH * Columns::FLOATS + Columns::offset(column, depth % PANEL_DEPTH);
        visit(column, depth, buffer + (WARPGROUPS ? in_panels : column * DELTA_PITCH + depth));
    });
}

// What lies beyond the image or the filters becomes zero.
__device__ __forceinline__ void stage_deltas(float* buffer, const float* deltas, int first_filter, int first_place) {
    for_each_run(buffer, [&](int column, int depth, float* to) {
        const int filter = first_filter + column, place = first_place + depth;
        const bool present = filter < S.out.channels && place < PLANE;
        start_copy<RUN>(to, deltas + (present ? filter * PLANE + place : 0), present);
    });
}

extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void partial_gradients(int rows, int shares,
                                                                                  const float* inputs,
                                                                                  const float* deltas,
                                                                                  float* __restrict__ partials) {
    const int first_tap = blockIdx.x % TAP_TILES * ROWS, first_channel = first_tap / TAPS;
    const int first_filter = blockIdx.x / TAP_TILES % GROUPS * COLUMNS, share = blockIdx.x / (TAP_TILES * GROUPS);
    int taps[2 * DOWN];
#pragma unroll
    for (int r = 0; r < 2 * DOWN; r++)
        taps[r] =
            DELTAS + tap_offset(min(first_tap + warp_top() + 8 * r + lane_index() / 4, FAN_IN) - first_channel * TAPS);
    const auto fetch = [&](int piece, float* buffer) {
        if (piece < rows * PIECES) {
            const int first_place = piece % PIECES * DEPTH;
            stage_deltas(buffer, deltas + Index(piece / PIECES) * S.out.size(), first_filter, first_place);
            stage_image(buffer + DELTAS, inputs + Index(piece / PIECES) * S.in.size(), first_channel,
                        first_place / S.out.width);
        }
        group_copies();
    };
    // The channel after the last is all ones, so that the bias is one more tap.
    if (const int ones = S.in.channels - first_channel; ones < CHANNELS) {
        for_each_in_block<2 * CHANNEL_PITCH, THREADS>([&](unsigned i) {
            shared[i / CHANNEL_PITCH * BUFFER + DELTAS + ones * CHANNEL_PITCH + i % CHANNEL_PITCH] = 1.0f;
        });
    }
    await_previous_kernel();
    fetch(share, shared);

    Tiles tiles;
#pragma unroll 1
    for (int piece = share, at = 0; piece < rows * PIECES; piece += shares, at = BUFFER - at) {
        await_copies();
        if constexpr (WARPGROUPS) {
            for_each_run(shared + at, [](int, int, float* run) { Columns::store(run, floats_at<RUN>(run)); });
            publish_panels();
        }
        __syncthreads();
        fetch(piece + shares, shared + BUFFER - at);
        const int first_place = piece % PIECES * DEPTH, top = first_place / S.out.width;
#pragma unroll 1
        for (int round = 0; round < ROUNDS; round++) {
            const int depth = 8 * first_step(round) + lane_index() % 4;
            const float* own_deltas = shared + at + 8 * first_step(round);
            const float* places[2 * STEPS];
#pragma unroll
            for (int i = 0; i < 2 * STEPS; i++)
                places[i] = shared + at + place_offset(first_place + depth + 4 * i, top);
            const auto pixels = [&](int step, int m) {
                return split<4>([&](int i) { return pixel_at(places[2 * step + i / 2], taps[2 * m + i % 2]); });
            };
            if constexpr (WARPGROUPS) {
                add_panel(tiles, pixels, shared + at + round * Columns::FLOATS, [] {});
            } else {
                tiles.add<STEPS>(pixels, [&](int step, int n) {
                    return split_quads<2>([&](int filter, int half) {
                        return own_deltas + (8 * n + filter) * DELTA_PITCH + 8 * step + 4 * half;
                    });
                });
            }
        }
    }

    float* partial = partials + Index(share) * S.out.channels * (FAN_IN + 1);
    finish<1>(tiles, [&](int row, int column, Floats<1> sum) {
        const int tap = first_tap + row, filter = first_filter + column;
        if (tap <= FAN_IN && filter < S.out.channels)
            partial[tap < FAN_IN ? filter * FAN_IN + tap : S.out.channels * FAN_IN + filter] = sum.values[0];
    });
}
