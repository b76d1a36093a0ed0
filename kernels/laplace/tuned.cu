// Several sweeps in one pass over memory. A warp walks down a band of 128 columns with the last few rows in registers,
// and each colour follows a row behind the one before. The band's rim goes wrong by a point a colour, and is not
// stored.
#include "common/warp.cuh"
#include "constants.h"

// Rows are loaded so far ahead of their use.
constexpr int AHEAD = 2, RING = HALO + 2 + AHEAD, OWNED = 4 * WARP - 2 * HALO, ACROSS = ceil_div(WIDTH, OWNED);

// Writes rows `first` to `end`, in bands of an even number of rows from an even one.
extern "C" __global__ __launch_bounds__(WARPS* WARP, 3) void sweep(const double* __restrict__ from,
                                                                   double* __restrict__ to, int rows, int first,
                                                                   int end, int band, int colours) {
    const int task = blockIdx.x * WARPS + warp_index(), top = first + task / ACROSS * band,
              bottom = min(top + band, end);
    const int x = task % ACROSS * OWNED - HALO + 4 * lane_index();
    const bool is_stored = 4 * lane_index() >= HALO && 4 * lane_index() < HALO + OWNED;
    if (top >= end) return;

    double ring[RING][4] = {};
    for (int base = top - HALO - AHEAD; base < bottom + HALO; base += RING) {
#pragma unroll
        for (int step = 0; step < RING; step++) {
            const int newest = base + step, loaded = newest + AHEAD, done = newest - HALO, side = (step + 1) % 2;
            if (done >= bottom) break;
            if (loaded >= 0 && loaded < min(rows, bottom + HALO)) {
                double* row = ring[(step + AHEAD) % RING];
                const double* source = from + Index(loaded) * WIDTH + x;
#pragma unroll
                for (int i = 0; i < 4; i += 2 - WIDTH % 2) {
                    if (unsigned(x + i) >= WIDTH) continue;
                    if constexpr (WIDTH % 2 == 0) {
                        const double2 pair = *reinterpret_cast<const double2*>(source + i);
                        row[i] = pair.x, row[i + 1] = pair.y;
                    } else {
                        row[i] = source[i];
                    }
                }
            }
#pragma unroll
            for (int colour = 1; colour <= HALO; colour++) {
                const bool is_due = colour <= colours && newest - colour > 0 && newest - colour < rows - 1;
                const int at = step - colour + RING;
                double *row = ring[at % RING], *above = ring[(at - 1) % RING], *below = ring[(at + 1) % RING];
                const double beside =
                    side ? __shfl_down_sync(ALL_LANES, row[0], 1) : __shfl_up_sync(ALL_LANES, row[3], 1);
#pragma unroll
                for (int i = side; i < 4; i += 2) {
                    const double left = i == 0 ? beside : row[(i + 3) % 4], right = i == 3 ? beside : row[(i + 1) % 4];
                    if (is_due && unsigned(x + i - 1) < WIDTH - 2)
                        row[i] = __dmul_rn(0.25, (above[i] + below[i]) + (left + right));
                }
            }
            if (done >= top && is_stored) {
                const double* row = ring[(step - HALO + RING) % RING];
                double* target = to + Index(done) * WIDTH + x;
#pragma unroll
                for (int i = 0; i < 4; i += 2 - WIDTH % 2) {
                    if (x + i >= WIDTH) continue;
                    if constexpr (WIDTH % 2 == 0) {
                        *reinterpret_cast<double2*>(target + i) = {row[i], row[i + 1]};
                    } else {
                        target[i] = row[i];
                    }
                }
            }
        }
    }
}
