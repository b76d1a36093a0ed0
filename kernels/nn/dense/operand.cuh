// A product's tiles, and the slices of its operands in shared memory.
#pragma once

#include "common/copy.cuh"
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "common/tensor.cuh"
#include "constants.h"

// src/nn/cuda/layered/tiling.rs chooses these, and counts the shared memory.
struct Tiling {
    int rows, columns, depth, ring;
    int splits;  // the blocks that divide a tile's depth
};

__device__ constexpr Tiling tiling(int index) {
    constexpr Tiling tilings[] = TILING_TABLE;
    return tilings[index];
}

extern __shared__ __align__(1024) float shared[];

// A block's share of a product. `start` is its first depth.
struct Share {
    int top, left, start, slices;
};

// A matrix in global memory, with HEIGHT rows of WIDTH. DEEP_ROWS says that the product sums along
// each row, and not down the rows.
template <int HEIGHT, int WIDTH, bool DEEP_ROWS, bool ALIGNED = true>
struct Operand {
    static constexpr int SIDE = DEEP_ROWS ? HEIGHT : WIDTH, DEPTH = DEEP_ROWS ? WIDTH : HEIGHT;
    static constexpr bool IS_DEEP = DEEP_ROWS;
    static constexpr int RUN = ALIGNED && WIDTH % 4 == 0 ? 4 : 1;
    const float* values;

    // So many neighbouring threads fetch a slice together.
    template <int SLICE_SIDE, int SLICE_DEPTH, int FETCHERS = THREADS>
    struct Slice {
        static constexpr int LINES = DEEP_ROWS ? SLICE_SIDE : SLICE_DEPTH,
                             LENGTH = DEEP_ROWS ? SLICE_DEPTH : SLICE_SIDE;
        // Either padding puts a fragment's 32 values in 32 banks.
        static constexpr int PITCH = LENGTH + (DEEP_ROWS ? 4 : 8), FLOATS = LINES * PITCH;

        __device__ static constexpr int offset(int side, int depth) {
            return DEEP_ROWS ? side * PITCH + depth : depth * PITCH + side;
        }

        // The fragment whose first value is at `corner`.
        template <int COUNT>
        __device__ static Fragment<COUNT> fragment(const float* corner) {
            if constexpr (DEEP_ROWS) {
                return split_quads<COUNT>([&](int side, int half) { return corner + offset(side, 4 * half); });
            } else {
                const float* own = corner + offset(lane_index() / 4, lane_index() % 4);
                return split<COUNT>([&](int i) { return own[offset(i % (COUNT / 2) * 8, i / (COUNT / 2) * 4)]; });
            }
        }

        // What lies beyond the matrix becomes zero.
        __device__ static void fetch(float* slice, const float* values, int side, int depth) {
            constexpr int RUNS = LENGTH / RUN, AT_ONCE = FETCHERS / RUNS, UNROLLED = RUN == 4 ? 16 : 4;
            constexpr int TILE_SIDE = SLICE_SIDE * THREADS / FETCHERS;
            constexpr bool WHOLE_DOWN = HEIGHT % (DEEP_ROWS ? TILE_SIDE : SLICE_DEPTH) == 0;
            constexpr bool WHOLE_ACROSS = WIDTH % (DEEP_ROWS ? SLICE_DEPTH : TILE_SIDE) == 0;
            const int line = threadIdx.x % FETCHERS / RUNS, place = threadIdx.x % RUNS * RUN;
            const int row = (DEEP_ROWS ? side : depth) + line, column = (DEEP_ROWS ? depth : side) + place;
            const float* first = values + (Index(row) * WIDTH + column);
#pragma unroll UNROLLED
            for (int down = 0; down < LINES; down += AT_ONCE) {
                if (LINES % AT_ONCE && line + down >= LINES) break;
                const bool present = (WHOLE_DOWN || row + down < HEIGHT) && (WHOLE_ACROSS || column < WIDTH);
                start_copy<RUN>(slice + (line + down) * PITCH + place, present ? first + Index(down) * WIDTH : values,
                                present);
            }
        }
    };
};
