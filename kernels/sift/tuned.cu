// SIFT with all octaves of both pictures in each launch, a warp to each keypoint, and matching on tensor cores.
#include "sift/blur.cuh"
#include "sift/extrema.cuh"
#include "sift/histograms.cuh"
#include "sift/nearest.cuh"

constexpr int WARPS = THREADS / WARP, SEARCH_COLUMNS = WARP - 2, SEARCH_ROWS = 16;
// Histograms are summed in integers, so that their order does not matter. Neighbouring lanes use different copies.
constexpr float FIXED_POINT = 1 << 14;
constexpr int COPIES = 8;

// A warp walks down a strip, with three rows of each difference in registers.
extern "C" __global__ __launch_bounds__(THREADS) void search(SIFT) {
    int index = 0;
    while (index + 1 < MOST_OCTAVES && sift.octaves[index + 1].first_tile <= int(blockIdx.x)) index++;
    const Octave octave = sift.octaves[index];
    const int columns = ceil_div(octave.width - 2 * BORDER, WARPS * SEARCH_COLUMNS),
              tile = blockIdx.x - octave.first_tile;
    const int left = BORDER + (tile % columns * WARPS + warp_index()) * SEARCH_COLUMNS, x = left - 1 + lane_index();
    const int top = BORDER + tile / columns * SEARCH_ROWS, plane = 32 * octave.lines();
    if (left >= octave.width - BORDER) return;
    const float* from = sift.layer(octave, 0) + min(x, octave.width - 1);

    float rows[3][LAYERS - 1] = {};
    unsigned long long found = 0;
#pragma unroll 6
    for (int step = 0; step < SEARCH_ROWS + 2; step++) {
        const float* row = from + min(top - 1 + step, octave.height - 1) * octave.width;
        float most[LAYERS - 1], least[LAYERS - 1], below = __ldg(row);
#pragma unroll
        for (int layer = 0; layer < LAYERS - 1; layer++) {
            const float above = __ldg(row + Index(layer + 1) * plane);
            rows[0][layer] = rows[1][layer], rows[1][layer] = rows[2][layer], rows[2][layer] = above - below;
            most[layer] = fmaxf(fmaxf(rows[0][layer], rows[1][layer]), rows[2][layer]);
            least[layer] = fminf(fminf(rows[0][layer], rows[1][layer]), rows[2][layer]);
            below = above;
        }
#pragma unroll
        for (int layer = 1; layer <= SCALES; layer++) {
            float high = fmaxf(fmaxf(most[layer - 1], most[layer]), most[layer + 1]);
            float low = fminf(fminf(least[layer - 1], least[layer]), least[layer + 1]);
            high = fmaxf(high, fmaxf(__shfl_up_sync(ALL_LANES, high, 1), __shfl_down_sync(ALL_LANES, high, 1)));
            low = fminf(low, fminf(__shfl_up_sync(ALL_LANES, low, 1), __shfl_down_sync(ALL_LANES, low, 1)));
            const float value = rows[1][layer];
            if (fabsf(value) > THRESHOLDS[0] && value == (value > 0 ? high : low))
                found |= 1ull << (step * SCALES + layer - 1);
        }
    }
    if (lane_index() == 0 || lane_index() == WARP - 1 || x >= octave.width - BORDER) return;
    for (found >>= 2 * SCALES; found != 0; found &= found - 1) {
        const int bit = __ffsll(found) - 1, y = top + bit / SCALES;
        if (y < octave.height - BORDER) refine(sift, index, bit % SCALES + 1, x, y);
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void orient(SIFT) {
    __shared__ unsigned shared[WARPS][DIRECTIONS];
    unsigned* const bins = shared[warp_index()];
    for (int i = warp_index() * gridDim.x + blockIdx.x; i < sift.count(0); i += WARPS * gridDim.x) {
        const Extremum at = sift.extrema[i];
        for (int bin = lane_index(); bin < DIRECTIONS; bin += WARP) bins[bin] = 0;
        __syncwarp();
        count_directions<WARP>(sift, at, lane_index(), [&](int bin, float amount) {
            atomicAdd(bins + bin, __float2uint_rn(amount * FIXED_POINT));
        });
        __syncwarp();
        const float highest = warp_max(fmaxf(smoothed(bins, lane_index()), smoothed(bins, lane_index() + WARP)));
        for (int bin = lane_index(); bin < DIRECTIONS; bin += WARP) keep_peak(sift, at, bins, bin, highest);
        __syncwarp();
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void describe(SIFT) {
    constexpr int EACH = LENGTH / WARP, PITCH = LENGTH + WARP / COPIES;
    __shared__ unsigned shared[WARPS][COPIES][PITCH];
    auto& copies = shared[warp_index()];
    for (int i = warp_index() * gridDim.x + blockIdx.x; i < sift.count(1); i += WARPS * gridDim.x) {
        const Extremum at = sift.oriented[i];
        for (int bin = lane_index(); bin < COPIES * PITCH; bin += WARP) copies[bin / PITCH][bin % PITCH] = 0;
        __syncwarp();
        count_cells<WARP>(sift, at, lane_index(), [&](int bin, float amount) {
            atomicAdd(&copies[lane_index() % COPIES][bin], __float2uint_rn(amount * FIXED_POINT));
        });
        __syncwarp();
        float bins[EACH], squares = 0, clipped = 0;
#pragma unroll
        for (int j = 0; j < EACH; j++) {
            unsigned sum = 0;
#pragma unroll
            for (int copy = 0; copy < COPIES; copy++) sum += copies[copy][j * WARP + lane_index()];
            bins[j] = sum / FIXED_POINT, squares += bins[j] * bins[j];
        }
        const float most = CLIP * sqrtf(warp_sum(squares));
#pragma unroll
        for (int j = 0; j < EACH; j++) bins[j] = fminf(bins[j], most), clipped += bins[j] * bins[j];
        clipped = warp_sum(clipped);
#pragma unroll
        for (int j = 0; j < EACH; j++)
            descriptor_of(sift, at)[j * WARP + lane_index()] = descriptor_byte(bins[j], clipped);
        __syncwarp();
    }
}

// Four lanes hold a descriptor. Returns its squared length.
__device__ __forceinline__ int load_descriptor(const unsigned char* descriptors, int row, unsigned (&words)[8]) {
    const uint4* from = reinterpret_cast<const uint4*>(descriptors + Index(row) * LENGTH) + lane_index() % 4;
    unsigned squares = 0;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const uint4 quad = __ldg(from + 4 * half);
        words[4 * half] = quad.x, words[4 * half + 1] = quad.y, words[4 * half + 2] = quad.z,
                  words[4 * half + 3] = quad.w;
    }
#pragma unroll
    for (unsigned word : words) squares = __dp4a(word, word, squares);
    squares += __shfl_xor_sync(ALL_LANES, squares, 1);
    return squares + __shfl_xor_sync(ALL_LANES, squares, 2);
}

// A block takes 32 queries, and its warps share the candidates, eight at a time.
extern "C" __global__ __launch_bounds__(THREADS) void match(SIFT, double squared_ratio, int* matches) {
    constexpr int GROUPS = WARP / 8;
    __shared__ Nearest found[WARP][4 * WARPS + 1];
    const int queries = sift.count(2), candidates = sift.count(3), first = blockIdx.x * WARP, lane = lane_index();
    if (first >= queries) return;
    unsigned own[GROUPS][8];
    int lengths[GROUPS];
    Nearest nearest[GROUPS];
#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        lengths[group] =
            load_descriptor(sift.descriptors[0], min(first + 8 * group + lane / 4, queries - 1), own[group]);
        nearest[group] = {FAR, FAR, -1};
    }
#pragma unroll 2
    for (int start = 8 * warp_index(); start < candidates; start += 8 * WARPS) {
        unsigned words[8];
        const int length = load_descriptor(sift.descriptors[1], min(start + lane / 4, candidates - 1), words);
        const int column = lane % 4 * 2, held = start + lane / 4 < candidates ? length : FAR;
        const int others[] = {__shfl_sync(ALL_LANES, held, 4 * column), __shfl_sync(ALL_LANES, held, 4 * column + 4)};
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            int sums[2] = {};
#pragma unroll
            for (int word = 0; word < 8; word++) {
                asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                    : "+r"(sums[0]), "+r"(sums[1])
                    : "r"(own[group][word]), "r"(words[word]));
            }
#pragma unroll
            for (int i = 0; i < 2; i++)
                nearest[group].take({lengths[group] + others[i] - 2 * sums[i], FAR, start + column + i});
        }
    }
#pragma unroll
    for (int group = 0; group < GROUPS; group++)
        found[8 * group + lane / 4][4 * warp_index() + lane % 4] = nearest[group];
    __syncthreads();
    if (threadIdx.x >= WARP || first + lane >= queries) return;
    Nearest all = found[lane][0];
    for (int part = 1; part < 4 * WARPS; part++) all.take(found[lane][part]);
    matches[first + lane] = all.decide(squared_ratio);
}
