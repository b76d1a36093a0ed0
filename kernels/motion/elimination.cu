// Global elimination in one kernel. The sums of the window's 4×4 squares stay in shared memory. A thread keeps the
// best coarse costs of its column in registers, the columns' lists are merged, and the survivors get their SAD.
//
// Constants: RANGE; BLOCKS; KEPT.
#include "motion/window.cuh"

constexpr unsigned ONES = 0x01010101;
// The rows of sums that a thread makes at a time.
constexpr int RUN = 9, RUNS = ceil_div(ROWS - 3, RUN);

// Four neighbouring sums at a time, as two pairs of 16 bits, from running sums down the window.
__device__ __forceinline__ void sum_squares(const unsigned* window, uint2* sums) {
    for_each_in_block<RUNS * PITCH / 4, THREADS, 1>([&](int i) {
        const int word = i % (PITCH / 4), first = i / (PITCH / 4) * RUN;
        uint2 lines[RUN + 3];
#pragma unroll
        for (int line = 0; line < RUN + 3; line++) {
            const unsigned* from = window + min(first + line, ROWS - 1) * (PITCH / 4) + word;
            const auto across = [&](int x) { return __dp4a(__funnelshift_r(from[0], from[1], 8 * x), ONES, 0u); };
            lines[line] = {across(0) + (across(1) << 16), across(2) + (across(3) << 16)};
            if (line < 3 || first + line >= ROWS) continue;
            const uint2* four = lines + line - 3;
            sums[(first + line - 3) * (PITCH / 4) + word] = {four[0].x + four[1].x + four[2].x + four[3].x,
                                                             four[0].y + four[1].y + four[2].y + four[3].y};
        }
    });
}

extern "C" __global__ void __launch_bounds__(THREADS)
    search(const unsigned char* __restrict__ luma, int width, int height, char2* vectors, unsigned short* sad) {
    extern __shared__ uint2 square_sums[];
    __shared__ Strip<0> strip;
    __shared__ unsigned own_sums[BLOCKS][16], survivors[BLOCKS][KEPT];
    const Place place(width, height);
    place.fetch(strip, luma, width, height);
    sum_squares(reinterpret_cast<const unsigned*>(strip.window), square_sums);
    for_each_in_block<BLOCKS * 16, THREADS>([&](int i) {
        const unsigned* from = reinterpret_cast<const unsigned*>(strip.pixels[i / 16] + i % 16 / 4 * 4) + i % 4;
        unsigned sum = 0;
        for (int y = 0; y < 4; y++) sum = __dp4a(from[4 * y], ONES, sum);
        own_sums[i / 16][i % 16] = sum;
        if (i % 16 < KEPT) survivors[i / 16][i % 16] = NONE;
    });
    __syncthreads();

    unsigned kept[KEPT];
#pragma unroll
    for (unsigned& each : kept) each = NONE;
    if (place.has_column) {
        unsigned own[16];
#pragma unroll
        for (int i = 0; i < 16; i++) own[i] = own_sums[place.block][i];
        const unsigned short* column = reinterpret_cast<const unsigned short*>(square_sums) + place.window_x;
        // Candidates four rows apart share three of their four rows of squares.
#pragma unroll 1
        for (int phase = 0; phase < smaller(4, SIDE); phase++) {
            constexpr int COUNT = ceil_div(SIDE, 4);
            unsigned costs[COUNT] = {};
#pragma unroll
            for (int line = 0; line < COUNT + 3; line++) {
                const unsigned short* from = column + min(phase + 4 * line, ROWS - 4) * PITCH;
#pragma unroll
                for (int square = 0; square < 16; square++) {
                    const int at = line - square / 4;
                    if (at >= 0 && at < COUNT) costs[at] = __usad(from[square % 4 * 4], own[square], costs[at]);
                }
                const int row = phase + 4 * (line - 3);
                if (line < 3 || row >= SIDE || !is_inside(place.y, row, height)) continue;
                unsigned found = match(costs[larger(line - 3, 0)], row, place.column);
#pragma unroll
                for (unsigned& each : kept) {
                    const unsigned lower = min(each, found);
                    found = max(each, found), each = lower;
                }
            }
        }
    }
#pragma unroll
    for (int round = 0; round < KEPT; round++) {
        if (kept[0] != NONE) atomicMin(&survivors[place.block][round], kept[0]);
        __syncthreads();
        if (kept[0] == NONE || kept[0] != survivors[place.block][round]) continue;
#pragma unroll
        for (int i = 0; i < KEPT; i++) kept[i] = i + 1 < KEPT ? kept[(i + 1) % KEPT] : NONE;
    }

    // Four lanes to a survivor.
    for_each_in_block<round_up(4 * BLOCKS * KEPT, 32), THREADS, 1>([&](int i) {
        const int block = min(i / 4 / KEPT, BLOCKS - 1);
        const unsigned survivor = survivors[block][i / 4 % KEPT];
        const int2 at = candidate_of(survivor == NONE ? 0 : survivor);
        unsigned cost = 0;
#pragma unroll
        for (int y = i % 4; y < BLOCK; y += 4) {
            unsigned words[4];
            strip.load(at.y + y, block * BLOCK + at.x + MARGIN - RANGE, words);
            const uint4 own = strip.pixels[block][y];
            cost = add_differences(words[1], own.y, add_differences(words[0], own.x, cost));
            cost = add_differences(words[3], own.w, add_differences(words[2], own.z, cost));
        }
        for (int mask = 1; mask < 4; mask *= 2) cost += __shfl_xor_sync(0xffffffff, cost, mask);
        if (i % 4 == 0 && survivor != NONE) atomicMin(&strip.best[block], match(cost, at.y, at.x));
    });
    place.finish(strip.best, width, vectors, sad);
}
