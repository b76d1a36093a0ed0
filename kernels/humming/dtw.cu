// DTW with no matrix. A few neighbouring lanes share one query, melody and shift. The query is cut into
// strips of up to ROWS frames, each in one lane's registers with its part of the latest columns. A strip
// works one column behind the one above it, whose last row reaches it by a shuffle.
//
// A sloped path from the start reaches only the first 2i + 2 columns of row i. So the strips are dealt
// out in BANDS, one from each to a lane, and a band retires once no path is left in it.
#include "humming/search.cuh"

static_assert(BANDS == 1 || (SLOPED && !ANYWHERE), "only such paths leave a band");

// No total is negative, so they compare as integers, and Hopper takes three of those at once.
__device__ __forceinline__ float least(float a, float b, float c) {
#if ARCHITECTURE >= 90
    return __int_as_float(min(min(__float_as_int(a), __float_as_int(b)), __float_as_int(c)));
#else
    return fminf(fminf(a, b), c);
#endif
}

struct Strip {
    float sung[ROWS];
    // The last column, from the row above the strip; and the column before it, with the cost of a skip.
    float last[ROWS + 1], skipped[ROWS];
    float bottom, next_note;
    bool is_short;

    // The first strips take a row less, so that the last ends with the query.
    __device__ __forceinline__ void begin(Contour query, int place, int strips, float first_note) {
        const int short_strips = strips * ROWS - query.length, top = place * ROWS - min(place, short_strips);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            sung[r] = query.frames[top + r];
            last[r + 1] = skipped[r] = UNREACHED;
        }
        last[0] = place == 0 ? 0 : UNREACHED;
        bottom = UNREACHED;
        next_note = first_note;
        is_short = place < short_strips;
    }

    __device__ __forceinline__ void advance(float note, float above) {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const float way = SLOPED ? least(last[r], skipped[r], above + HOLD) : least(last[r], last[r + 1], above);
            skipped[r] = last[r] + SKIP;
            last[r] = above;
            above = way + cost(sung[r] - note);
        }
        last[ROWS] = above;
        bottom = is_short ? last[ROWS - 1] : above;
    }
};

// Queries `first` onwards take `blocks_each` blocks, and 2^`lane_bits` lanes for each melody and shift.
extern "C" __global__ void __launch_bounds__(THREADS)
    dtw(Contours melodies, int count, Contours queries, int first, int blocks_each, int lane_bits, float* distances) {
    const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1), asked = first + blockIdx.x / blocks_each;
    const int pair = blockIdx.x % blocks_each * (THREADS >> lane_bits) + (threadIdx.x >> lane_bits);
    // Lanes past the end repeat the last melody, since the shuffles need whole warps.
    const int index = min(pair / SHIFTS, count - 1);
    const Contour melody = melodies[index], query = queries[asked];

    float shift = SHIFT[pair % SHIFTS];
    if constexpr (!ANYWHERE) {
        const int heard = min(melody.length, query.length);
        float sum = 0;
        for (int j = lane; j < heard; j += lanes) sum += melody.frames[j];
        for (int mask = 1; mask < lanes; mask *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, mask);
        shift -= sum / heard;
    }

    Strip strips[BANDS];
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
        strips[band].begin(query, band * lanes + lane, BANDS * lanes, melody.frames[0]);
    }

    // The lanes form a ring, in which the last hands the first what lies above its band.
    const bool is_last = lane == lanes - 1;
    const int sender = lane_index() - lane + ((lane - 1) & (lanes - 1));
    const unsigned columns = reach(melody.length, query.length);
    float best = UNREACHED;
    // Outside its columns a strip goes on with any note: before them all is unreached, and after them unread.
    const auto step = [&](int done, int top_band) {
#pragma unroll
        for (int band = BANDS - 1; band >= top_band; band--) {
            Strip& strip = strips[band];
            const int column = done - band * lanes - lane;
            const float over = band > top_band ? strips[band - 1].bottom : ANYWHERE ? 0 : UNREACHED;
            const float above = __shfl_sync(ALL_LANES, is_last ? over : strip.bottom, sender);
            const float note = strip.next_note + shift;
            if (unsigned(column + 1) < columns) strip.next_note = melody.frames[column + 1];
            strip.advance(note, above);
            if (band == BANDS - 1 && unsigned(column) < columns) best = fminf(best, strip.bottom);
        }
    };
    const int steps = int(warp_max(columns)) + BANDS * lanes - 1;
    int done = 0;
    for_each_constant<0, BANDS>([&](auto band) {
        const int until = band.value == BANDS - 1 ? steps : min(steps, (band.value + 1) * lanes * (2 * ROWS + 1));
        // Two columns a pass let the registers swap roles, where one would need a move for each cell.
#pragma unroll 1
        for (; done < until; done += 2) {
            step(done, band.value);
            step(done + 1, band.value);
        }
    });
    if (is_last) keep_least(&distances[Index(asked) * count + index], best / query.length);
}
