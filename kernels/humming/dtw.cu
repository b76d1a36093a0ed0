// DTW with no matrix. A few neighbouring lanes share one query, melody and shift. Each keeps up to ROWS
// frames of the query in registers, with those rows of the latest columns, and works one column behind
// the lane before it, whose last row reaches it by a shuffle. Nothing is stored but the distance.
#include "humming/search.cuh"

// No total is negative, so they compare as integers, and Hopper takes three of those at once.
__device__ __forceinline__ float least(float a, float b, float c) {
#if __CUDA_ARCH__ >= 900
    return __int_as_float(min(min(__float_as_int(a), __float_as_int(b)), __float_as_int(c)));
#else
    return fminf(fminf(a, b), c);
#endif
}

// One lane's rows of a column, after the row above them.
using Column = float[ROWS + 1];

// Moves `last` on by a column. `skipped` holds the column before it, with the cost of a skip.
__device__ __forceinline__ void advance(Column& last, Column& skipped, const float (&sung)[ROWS], float note,
                                        float above) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const float way = SLOPED ? least(last[r], skipped[r], above + HOLD) : least(last[r], last[r + 1], above);
        skipped[r] = last[r] + SKIP;
        last[r] = above;
        above = way + cost(sung[r] - note);
    }
    last[ROWS] = above;
}

// Queries `first` onwards take `blocks_each` blocks, and 2^`lane_bits` lanes for each melody and shift.
extern "C" __global__ void __launch_bounds__(THREADS)
    dtw(Contours melodies, int count, Contours queries, int first, int blocks_each, int lane_bits, float* distances) {
    const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1), asked = first + blockIdx.x / blocks_each;
    const int pair = blockIdx.x % blocks_each * (THREADS >> lane_bits) + (threadIdx.x >> lane_bits);
    // Lanes past the end repeat the last melody, since the shuffles need whole warps.
    const int index = min(pair / SHIFTS, count - 1);
    const Contour melody = melodies[index], query = queries[asked];

    // The first lanes take a row less, so that the last lane ends with the query.
    const int short_lanes = lanes * ROWS - query.length, top = lane * ROWS - min(lane, short_lanes);
    const bool is_short = lane < short_lanes;
    float sung[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) sung[r] = query.frames[top + r];

    float shift = SHIFT[pair % SHIFTS];
    if constexpr (!ANYWHERE) {
        const int heard = min(melody.length, query.length);
        float sum = 0;
        for (int j = lane; j < heard; j += lanes) sum += melody.frames[j];
        for (int mask = 1; mask < lanes; mask *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, mask);
        shift -= sum / heard;
    }

    Column last, skipped;
#pragma unroll
    for (int r = 0; r <= ROWS; r++) last[r] = skipped[r] = UNREACHED;
    if (lane == 0) last[0] = 0;

    // Outside its columns a lane goes on with any note: before them all is unreached, and after them unread.
    const unsigned columns = reach(melody.length, query.length);
    float best = UNREACHED, bottom = UNREACHED, note = melody.frames[0];
    const auto step = [&](int column) {
        const float shifted = note + shift, handed = __shfl_up_sync(ALL_LANES, bottom, 1);
        if (unsigned(column + 1) < columns) note = melody.frames[column + 1];
        advance(last, skipped, sung, shifted, lane > 0 ? handed : ANYWHERE ? 0 : UNREACHED);
        bottom = is_short ? last[ROWS - 1] : last[ROWS];
        if (unsigned(column) < columns) best = fminf(best, bottom);
    };
    const int steps = int(warp_max(columns)) + lanes - 1;
    // Two columns a pass let the registers swap roles, where one would need a move for each cell.
#pragma unroll 1
    for (int done = 0; done < steps; done += 2) {
        step(done - lane);
        step(done + 1 - lane);
    }
    if (lane == lanes - 1) keep_least(&distances[Index(asked) * count + index], best / query.length);
}
