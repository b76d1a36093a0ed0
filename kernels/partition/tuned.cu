// A generation in one launch, with a warp to an individual. Repair looks at 32 tasks at once and moves the first that
// qualifies, which gives the result of taking them one by one.
#include "common/overlap.cuh"
#include "common/random.cuh"
#include "common/warp.cuh"
#include "partition/graph.cuh"

// The cost of a generation's best individual, and then its number.
using Best = unsigned long long;

__device__ Index start_of(int generation, unsigned individual) {
    return (Index(generation % 2) * POPULATION + individual) * WIDTH;
}

// Goes through one word's tasks: forwards to hardware while the load is over, or backwards to software where it fits.
// Unless it `takes_any`, it moves only those that gain by it.
template <bool TO_SOFTWARE>
__device__ __forceinline__ void repair(Graph graph, unsigned* bits, int word, int limit, bool takes_any, int2& costs) {
    const int lane = TO_SOFTWARE ? WARP - 1 - threadIdx.x : threadIdx.x, task = WARP * word + lane;
    bool is_open = task < TASKS && (bits[word] >> lane & 1) != TO_SOFTWARE;
    const Task own = graph.tasks[min(task, TASKS - 1)];
    const int first = graph.links_start(min(task, TASKS - 1)), end = is_open ? own.links_end : first;
    int burden = own.software;
    unsigned near = 0;
#pragma unroll 4
    for (int i = first; i < end; i++) {
        const int2 link = graph.links[i];
        burden += is_set(bits, link.x) ? -link.y : link.y;
        near |= link.x / WARP == word ? 1u << link.x % WARP : 0;
    }
    unsigned moved = 0;
    const auto is_due = [&] {
        return (takes_any || (burden <= own.worth) == TO_SOFTWARE) &&
               (TO_SOFTWARE ? costs.x + burden <= limit : costs.x > limit);
    };
    while (const unsigned ready = __ballot_sync(ALL_LANES, is_open && is_due())) {
        const int mover = __ffs(ready) - 1, bit = TO_SOFTWARE ? WARP - 1 - mover : mover, sign = TO_SOFTWARE ? 1 : -1;
        costs.x += sign * __shfl_sync(ALL_LANES, burden, mover),
            costs.y -= sign * __shfl_sync(ALL_LANES, own.hardware, mover);
        moved |= 1u << bit, is_open &= threadIdx.x > mover;
        for (int i = first; near >> bit & 1 && i < end; i++)
            burden -= graph.links[i].x == WARP * word + bit ? 2 * sign * graph.links[i].y : 0;
    }
    __syncwarp();
    if (threadIdx.x == 0) bits[word] ^= moved;
    __syncwarp();
}

extern "C" __global__ __launch_bounds__(WARP) void breed(Graph graph, unsigned* individuals, Best* bests,
                                                         int generation) {
    __shared__ unsigned bits[WORDS];
    await_previous_kernel();
    const unsigned child = blockIdx.x, key = draw(draw(*graph.key, generation), child);
    const auto parent = [&](unsigned individual) { return individuals + start_of(generation + 1, individual); };
    const auto winner = [&](int tournament) {
        if (child == 0 && generation > 0) return parent(unsigned(bests[generation - 1]));
        unsigned *a = parent(below(draw(key, 2 * tournament), POPULATION)),
                 *b = parent(below(draw(key, 2 * tournament + 1), POPULATION));
        return b[WORDS] < a[WORDS] ? b : a;
    };
    const unsigned *a = winner(0), *b = winner(1);
    for (int i = threadIdx.x; i < WORDS; i += WARP) {
        const unsigned mask = draw(key, 4 + MUTATIONS + i);
        bits[i] = generation == 0 ? mask : b[i] ^ ((a[i] ^ b[i]) & mask);
    }
    __syncwarp();
    if (threadIdx.x < MUTATIONS && generation > 0 && child > 0) {
        const unsigned task = below(draw(key, 4 + threadIdx.x), TASKS);
        atomicXor(bits + task / 32, 1u << task % 32);
    }
    __syncwarp();

    int2 costs = {};
#pragma unroll 4
    for (int task = threadIdx.x; task < TASKS; task += WARP) {
        const int2 own = graph.costs(bits, task);
        costs.x += own.x, costs.y += own.y;
    }
    costs = {__shfl_sync(ALL_LANES, running_sum(costs.x), WARP - 1),
             __shfl_sync(ALL_LANES, running_sum(costs.y), WARP - 1)};
    const int limit = *graph.limit;
    for (int i = 0; i < 2 * WORDS && costs.x > limit; i++)
        repair<false>(graph, bits, i % WORDS, limit, i >= WORDS, costs);
    for (int i = 2 * WORDS - 1; i >= 0; i--) repair<true>(graph, bits, i % WORDS, limit, i < WORDS, costs);

    for (int i = threadIdx.x; i < WIDTH; i += WARP)
        individuals[start_of(generation, child) + i] = i < WORDS ? bits[i] : costs.y;
    if (threadIdx.x == 0) atomicMin(bests + generation, Best(costs.y) << 32 | child);
}

extern "C" __global__ void answer(Index tasks, Graph graph, const unsigned* individuals, const Best* bests,
                                  int generation, unsigned char* assignment, int* cost) {
    const unsigned* best = individuals + start_of(generation, unsigned(bests[generation]));
    for_each_element(tasks, [&](int task) {
        assignment[graph.numbers[task]] = is_set(best, task);
        if (task == 0) *cost = best[WORDS];
    });
}
