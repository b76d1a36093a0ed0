// What both engines share: the plan, the ranks of the groups' values, and the answer.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

struct Stage {
    // `rows` is 0 for a filter on the facts' own column, and `group` is GROUPS where there is none.
    int column, rows, rows_before, first_filter, filters, group, shared_words, shared_before;
};
struct Filter {
    unsigned column, ends[4];
};
struct Group {
    unsigned column, stage, least, count, before;
};
__device__ constexpr Stage STAGE[] = STAGE_ROWS;
__device__ constexpr Filter FILTER[] = FILTER_ROWS;
__device__ constexpr Group GROUP[] = GROUP_ROWS;
constexpr int STAGES = sizeof(STAGE) / sizeof(Stage);

template <int AT>
__device__ __forceinline__ bool keeps(int value) {
    constexpr Filter F = FILTER[AT];
    return (int(F.ends[0]) <= value && value <= int(F.ends[1])) || (int(F.ends[2]) <= value && value <= int(F.ends[3]));
}

struct Cell {
    unsigned long long sum, is_seen;
};

// The table of sums is dense over those values of each group column that pass the filters.
struct Shape {
    int counts[3], cells, copies;
};

struct Query {
    const int* columns[COLUMNS];
    // For each row of each dimension: a code, or a bit.
    int* marks;
    // For each value of each group: whether it passes, and its share of a cell's index. Then the values that pass.
    int *is_seen, *offsets, *values;
    Shape* shape;
    Cell* cells;

    // The value of a dimension's row in its group, from the least; 0 if it has no group; or -1 if the row is rejected.
    template <int AT>
    __device__ int code_of(int row) const {
        constexpr Stage S = STAGE[AT];
        bool is_kept = row < S.rows;
        for_each_constant<S.first_filter, S.first_filter + S.filters>([&](auto filter) {
            constexpr int COLUMN = FILTER[filter.value].column;
            is_kept = is_kept && keeps<filter.value>(columns[COLUMN][row]);
        });
        if (!is_kept || S.group == GROUPS) return is_kept - 1;
        constexpr Group G = GROUP[S.group];
        const int code = columns[G.column][row] - G.least;
        if (!is_seen[G.before + code]) is_seen[G.before + code] = 1;
        return code;
    }

    __device__ long long measure(int fact) const {
        const long long a = columns[FIRST][fact], b = columns[SECOND][fact];
        return MEASURE == 0 ? a : MEASURE == 1 ? a * b : a - b;
    }

    __device__ void add(int cell, long long value) const {
        atomicAdd(&cells[cell].sum, static_cast<unsigned long long>(value));
        cells[cell].is_seen = 1;
    }
};

// Calls take(i, rank) for each i below `count` that is kept, across one block, and returns their number.
template <class Keep, class Take>
__device__ int compact(int count, Keep keep, Take take) {
    __shared__ int counts[THREADS / WARP];
    int total = 0;
    for (int first = 0; first < count; first += THREADS) {
        const int i = first + threadIdx.x;
        const bool is_kept = i < count && keep(i);
        const unsigned kept = __ballot_sync(ALL_LANES, is_kept);
        if (lane_index() == 0) counts[threadIdx.x / WARP] = __popc(kept);
        __syncthreads();
        const int sums = running_sum(counts[lane_index()]), own = __shfl_sync(ALL_LANES, sums, threadIdx.x / WARP);
        if (is_kept) take(i, total + own - __popc(kept >> lane_index()));
        total += __shfl_sync(ALL_LANES, sums, WARP - 1);
        __syncthreads();
    }
    return total;
}

// It also clears the marks of the values for the next run, and the table for this one.
extern "C" __global__ __launch_bounds__(THREADS) void rank(Query query) {
    Shape shape = {{}, 1};
    for_each_constant<GROUPS - 1, -1, -1>([&](auto at) {
        constexpr Group G = GROUP[at.value];
        shape.counts[at.value] = compact(
            G.count, [&](int i) { return query.is_seen[G.before + i]; },
            [&](int i, int rank) {
                query.is_seen[G.before + i] = 0, query.offsets[G.before + i] = rank * shape.cells,
                                         query.values[G.before + rank] = G.least + i;
            });
        shape.cells *= shape.counts[at.value];
    });
    shape.copies = min(LEAST_CELLS / max(shape.cells, 1), MOST_COPIES) + (shape.cells > LEAST_CELLS);
    for (int i = threadIdx.x; i < shape.copies * shape.cells; i += THREADS) query.cells[i] = {};
    if (threadIdx.x == 0) *query.shape = shape;
}

// The groups' columns, and then the sums.
struct Answer {
    void* columns[GROUPS + 1];
};

// `more` is a table from the CPU, if it took some of the facts.
extern "C" __global__ __launch_bounds__(THREADS) void emit(Query query, Answer answer, int room, Index* rows,
                                                           const Cell* more) {
    const Shape shape = *query.shape;
    Cell total;
    const auto sum = [&](int i) {
        total = more ? more[i] : Cell{};
#pragma unroll 8
        for (int copy = 0; copy < shape.copies; copy++) {
            const Cell cell = query.cells[copy * shape.cells + i];
            total = {total.sum + cell.sum, total.is_seen | cell.is_seen};
        }
        return total.is_seen != 0;
    };
    const int count = compact(shape.cells, sum, [&](int i, int row) {
        if (row >= room) return;
        static_cast<long long*>(answer.columns[GROUPS])[row] = total.sum;
        for_each_constant<GROUPS - 1, -1, -1>([&](auto at) {
            constexpr int BEFORE = GROUP[at.value].before;
            static_cast<int*>(answer.columns[at.value])[row] = query.values[BEFORE + i % shape.counts[at.value]];
            i /= shape.counts[at.value];
        });
    });
    if (threadIdx.x <= GROUPS) rows[threadIdx.x] = count;
}
