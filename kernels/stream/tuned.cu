// Filter, join and sums in one kernel. A warp takes a run of facts a window at a time, with each region's count packed
// above its revenue in one register.
#include "common/warp.cuh"
#include "stream/table.cuh"

constexpr int COUNT_SHIFT = 47, TOGETHER = 8;

extern "C" __global__ void sum_windows(int facts, const int* __restrict__ columns, int pitch,
                                       const unsigned char* __restrict__ table, int first, Sums* sums) {
    const int start = (blockIdx.x * (blockDim.x / WARP) + warp_index()) * WARP_FACTS,
              last = min(start + WARP_FACTS, facts);
    for (int from = start, to; from < last; from = to) {
        to = from + min(last - from, WINDOW - (first + from) % WINDOW);
        long long packed[REGIONS] = {};
        for (int base = from + lane_index(); base < to; base += TOGETHER * WARP) {
            int regions[TOGETHER], revenues[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++) {
                const int fact = min(base + i * WARP, to - 1), region = table[columns[Index(pitch) + fact]];
                regions[i] = (columns[fact] < QUANTITY) & (base + i * WARP < to) ? region : -1,
                revenues[i] = columns[2ll * pitch + fact];
            }
#pragma unroll
            for (int i = 0; i < TOGETHER * REGIONS; i++) {
                if (regions[i / REGIONS] == i % REGIONS)
                    packed[i % REGIONS] += revenues[i / REGIONS] + (1ll << COUNT_SHIFT);
            }
        }
#pragma unroll
        for (int region = 0; region < REGIONS; region++) {
            const long long both = running_sum(packed[region]),
                            count = (both + (1ll << (COUNT_SHIFT - 1))) >> COUNT_SHIFT;
            if (lane_index() < WARP - 1 || count == 0) continue;
            Sums& cell = sums[Index((first + from) / WINDOW - first / WINDOW) * REGIONS + region];
            atomicAdd(&cell.count, static_cast<unsigned long long>(count));
            atomicAdd(&cell.revenue, static_cast<unsigned long long>(both - (count << COUNT_SHIFT)));
        }
    }
}
