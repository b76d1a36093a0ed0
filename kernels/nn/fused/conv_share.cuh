// Chooses how a pass of a convolution is shared among a block's threads.
#pragma once

#include "common/warp.cuh"

// A thread takes `group` filters or channels at once, and `split` lanes share a task's loop.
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
__device__ constexpr Share quickest_share(int blocks, Work w, int most_split = WARP) {
    constexpr int REGISTERS = 88, LOAD_LATENCY = 40;
    Share best = {1, 1};
    Index least = 1ll << 60;
    for (int group = 1; group <= smaller(w.members, 8); group++) {
        const int sums = group * w.sums_per_member;
        if (group > 1 && sums + 4 * (w.quads_loaded + w.quads_per_member) + w.scalars_per_member > REGISTERS) break;
        for (int split = 1; split <= most_split && split < 2 * w.loop; split *= 2) {
            const int warps = ceil_div(ceil_div(w.members, group) * w.tasks_per_group * split, WARP * blocks);
            const int rounds = ceil_div(w.loop, split), shuffles = split > 1 ? sums : 0;
            const int quads = w.quads_loaded + group * w.quads_per_member, scalars = group * w.scalars_per_member;
            const int issued = rounds * (group * w.multiply_adds_per_member + quads + scalars + 12) + 4 * shuffles +
                               ceil_div(sums, split) * w.finish_per_sum + 40;
            const Index by_issue = Index(ceil_div(warps, 4)) * issued + (warps <= 4 ? issued / 2 : 0);
            const Index by_memory = Index(warps) * (rounds * (4 * quads + scalars) + shuffles);
            const Index cost = (by_issue > by_memory ? 4 * by_issue + by_memory : by_issue + 4 * by_memory) +
                               4 * rounds * LOAD_LATENCY;
            if (cost < least) least = cost, best = {group, split};
        }
    }
    return best;
}
