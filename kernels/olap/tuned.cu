// Each dimension becomes a bitmap, which a block keeps in shared memory if it fits. A thread takes 16 facts through one
// stage at a time, and reads a later column only where one of four neighbours is left.
#include "olap/query.cuh"

constexpr int QUADS = 4;

extern "C" __global__ void mark(Query query) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    for_each_constant<0, STAGES>([&](auto at) {
        constexpr Stage S = STAGE[at.value];
        if (blockIdx.y != at.value || row - lane_index() >= S.rows) return;
        const unsigned bits = __ballot_sync(ALL_LANES, query.code_of<at.value>(row) >= 0);
        if (lane_index() == 0) query.marks[(S.rows_before + row) / WARP] = bits;
    });
}

// `first` is a multiple of four.
extern "C" __global__ __launch_bounds__(THREADS) void scan(Query query, int first, int end) {
    extern __shared__ int bitmaps[];
    for_each_constant<0, STAGES>([&](auto at) {
        constexpr Stage S = STAGE[at.value];
        for_each_in_block<S.shared_words, THREADS, 16>(
            [&](int i) { bitmaps[S.shared_before + i] = query.marks[S.rows_before / WARP + i]; });
    });
    __syncthreads();
    const int own_copy = blockIdx.x % query.shape->copies * query.shape->cells;
    long long sum = 0;
    bool is_seen = false;
    const unsigned warp = threadIdx.x / WARP * gridDim.x + blockIdx.x;
    for (unsigned base = first + 4 * (warp * QUADS * WARP + lane_index()); base < end;
         base += 4 * QUADS * THREADS * gridDim.x) {
        const auto fact_of = [&](int bit) { return base + bit / 4 * 4 * WARP + bit % 4; };
        unsigned left = 0;
#pragma unroll
        for (int bit = 0; bit < 4 * QUADS; bit += 4)
            left |= ((1 << min(max(end - int(fact_of(bit)), 0), 4)) - 1) << bit;
        for_each_constant<0, STAGES>([&](auto at) {
            constexpr Stage S = STAGE[at.value];
            if constexpr (S.filters > 0) {
                int4 quads[QUADS] = {};
#pragma unroll
                for (int i = 0; i < QUADS; i++) {
                    if (left >> 4 * i & 15)
                        quads[i] = __ldcs(reinterpret_cast<const int4*>(query.columns[S.column] + fact_of(4 * i)));
                }
                unsigned kept = 0;
#pragma unroll
                for (int bit = 0; bit < 4 * QUADS; bit++) {
                    const int4 quad = quads[bit / 4];
                    const unsigned value = bit % 4 == 0   ? quad.x
                                           : bit % 4 == 1 ? quad.y
                                           : bit % 4 == 2 ? quad.z
                                                          : quad.w;
                    if constexpr (S.rows == 0) {
                        kept |= keeps<S.first_filter>(value) << bit;
                    } else if constexpr (S.shared_words > 0) {
                        kept |= (bitmaps[S.shared_before + value / WARP] >> value % WARP & 1) << bit;
                    } else {
                        kept |= ((left >> bit & 1 ? __ldg(query.marks + S.rows_before / WARP + value / WARP) : 0) >>
                                     value % WARP &
                                 1)
                                << bit;
                    }
                }
                left &= kept;
            }
        });
        for (; left; left &= left - 1) {
            const int fact = fact_of(__ffs(left) - 1);
            const long long value = query.measure(fact);
            int cell = own_copy;
            for_each_constant<0, GROUPS>([&](auto at) {
                constexpr Group G = GROUP[at.value];
                constexpr int KEYS = STAGE[G.stage].column;
                cell += query.offsets[G.before + (query.columns[G.column][query.columns[KEYS][fact]] - G.least)];
            });
            GROUPS > 0 ? query.add(cell, value) : void((sum += value, is_seen = true));
        }
    }
    if constexpr (GROUPS == 0) {
        sum = running_sum(sum);
        if (__ballot_sync(ALL_LANES, is_seen) && lane_index() == WARP - 1) query.add(own_copy, sum);
    }
}
