// How a pass of a stage is shared among a block's threads.
#pragma once

#include "nn/fused/layout.cuh"

// A thread takes `group` filters, channels or units at once, and `split` lanes share a task's loop.
struct Share {
    int group, split;
};

// One pass's work. Each pair is a cost for the task and a cost for each member of its group.
struct Work {
    int members, tasks_per_group, loop;
    int sums_per_member, multiply_adds_per_member;
    int quads_loaded, quads_per_member, scalars_per_member;
    int finish_per_sum;
};

// The share that is quickest under two limits: four warp schedulers, and shared-memory bandwidth.
__device__ constexpr Share quickest_share(Work w, int least_split = 1, int most_split = WARP) {
    constexpr int REGISTERS = 92, LOAD_LATENCY = 40;
    Share best = {1, least_split};
    Index least = 1ll << 60;
    for (int group = 1; group <= smaller(w.members, LARGEST_GROUP); group++) {
        const int sums = group * w.sums_per_member;
        if (group > 1 && sums + 4 * (w.quads_loaded + w.quads_per_member) + w.scalars_per_member > REGISTERS) break;
        for (int split = least_split; split <= most_split && (split == least_split || split < 2 * w.loop); split *= 2) {
            const int warps = ceil_div(ceil_div(w.members, group) * w.tasks_per_group * split, WARP);
            const int rounds = ceil_div(w.loop, split), shuffles = split > 1 ? sums : 0;
            const int quads = w.quads_loaded + group * w.quads_per_member, scalars = group * w.scalars_per_member;
            // What follows the loop runs once, and so misses the instruction cache.
            const int issued = rounds * (group * w.multiply_adds_per_member + quads + scalars + 12) + 8 * shuffles +
                               ceil_div(sums, split) * w.finish_per_sum * 3 / 2 + 40;
            const Index by_issue = Index(ceil_div(warps, 4)) * issued + (warps <= 4 ? issued / 2 : 0);
            const Index by_memory = Index(warps) * (rounds * (4 * quads + scalars) + shuffles);
            const Index cost = (by_issue > by_memory ? 4 * by_issue + by_memory : by_issue + 4 * by_memory) +
                               4 * rounds * LOAD_LATENCY;
            if (cost < least) least = cost, best = {group, split};
        }
    }
    return best;
}

// Tasks that SPLIT lanes share. Neighbouring lanes take the parts of a task if ADJACENT, and otherwise neighbouring
// tasks.
template <int SPLIT, bool ADJACENT = false>
struct Tasks {
    static constexpr int PER_WARP = WARP / SPLIT;

    // Calls body(task, part, real). A warp runs whole, so that it can shuffle; lanes left over repeat the last task.
    template <int COUNT, class Body>
    __device__ __forceinline__ static void for_each(Body body) {
        const unsigned lane = lane_index();
#pragma unroll 1
        for (int first = warp_index() * PER_WARP; first < COUNT; first += WARPS * PER_WARP) {
            const unsigned task = first + (ADJACENT ? lane / SPLIT : lane % PER_WARP);
            body(min(task, COUNT - 1u), ADJACENT ? lane % SPLIT : lane / PER_WARP, task < COUNT);
        }
    }

    // Calls body(outer, inner) for a part's share of the pairs, where wanted(outer).
    template <int OUTER, int INNER, class Wanted, class Body>
    __device__ __forceinline__ static void for_each_pair(unsigned part, Wanted wanted, Body body) {
        if constexpr (INNER % SPLIT == 0) {
#pragma unroll 1
            for (int outer = 0; outer < OUTER; outer++) {
                if (!wanted(outer)) continue;
#pragma unroll 1
                for (int inner = 0; inner < INNER; inner += SPLIT) body(outer, inner + part);
            }
        } else {
#pragma unroll 1
            for (int outer = part % OUTER, inner = part / OUTER; inner < INNER;) {
                if (wanted(outer)) body(outer, inner);
                outer += SPLIT % OUTER, inner += SPLIT / OUTER;
                if (outer >= OUTER) outer -= OUTER, inner++;
            }
        }
    }

    // Adds up the parts' sums, and calls take(index, run) once for each run of them.
    template <int RUN, int COUNT, class Take>
    __device__ __forceinline__ static void finish(float (&sums)[COUNT], bool real, Take take) {
        share_sums<ADJACENT ? SPLIT / 2 : WARP / 2, ADJACENT ? 1 : PER_WARP, RUN>(
            sums, [&](unsigned index, const float* run, int copy) {
                if (real && copy == 0) take(index, run);
            });
    }
};

// A last, partial group repeats its last member.
template <int MEMBERS, int GROUP>
__device__ __forceinline__ int member(int first, int g) {
    return MEMBERS % GROUP ? min(first + g, MEMBERS - 1) : first + g;
}

// About how many instructions finish a sum.
__device__ constexpr int finishing_cost(int activation) {
    return activation == TANH ? 14 : activation == SIGMOID ? 8 : 3;
}
