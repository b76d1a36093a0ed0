"""Peers for `partition`: the exact solver HiGHS on the CPU, and the same genetic algorithm in CuPy."""

from typing import Any

from arrays import Arrays, Engine, OnCpu, Task, library, serve
from cards import InCupy, Tensors, constants, cupy

import numpy as np  # isort: skip

# A thread to an individual. All take the tasks in the same order, so an individual is a column.
BREED = """
extern "C" __global__ void breed(const int4* tasks, const int2* links, const int* limit, const unsigned* parents,
    const int* costs, const long long* best, unsigned* children, int* new_costs, unsigned seed, int is_first) {
    const int child = blockIdx.x * 32 + threadIdx.x;
    if (child >= POPULATION) return;
    unsigned long long state = (seed + 1ull) * 0x9e3779b97f4a7c15ull ^ child * 0xd1b54a32d192ed03ull;
    const auto draw = [&] { return unsigned((state = state * 6364136223846793005ull + 1442695040888963407ull) >> 32); };
    const auto winner = [&] {
        const int a = draw() % POPULATION, b = draw() % POPULATION;
        return child == 0 ? int(*best) : costs[b] < costs[a] ? b : a;
    };
    unsigned bits[WORDS];
    const int a = winner(), b = winner();
    for (int i = 0; i < WORDS; i++) {
        const unsigned mask = draw();
        bits[i] = is_first ? mask : parents[i * POPULATION + a] & mask | parents[i * POPULATION + b] & ~mask;
    }
    const auto is_set = [&](int task) { return int(bits[task / 32] >> task % 32 & 1); };
    const auto flip = [&](int task) { bits[task / 32] ^= 1u << task % 32; };
    for (int i = 0; i < 3 && child > 0; i++) flip(draw() % TASKS);
    const auto burden = [&](int task, int weight) {
        int sum = tasks[task].x;
        for (int i = task ? tasks[task - 1].z : 0; i < tasks[task].z; i++)
            sum += links[i].y * (1 - weight * is_set(links[i].x));
        return sum;
    };
    int load = 0, cost = 0;
    for (int task = 0; task < TASKS; task++) load += is_set(task) * burden(task, 1);
    for (int i = 0; i < 2 * TASKS && load > *limit; i++) {
        const int task = i % TASKS, less = is_set(task) ? burden(task, 2) : 0;
        if (is_set(task) && (i >= TASKS || less > tasks[task].w)) load -= less, flip(task);
    }
    for (int i = 2 * TASKS - 1; i >= 0; i--) {
        const int task = i % TASKS;
        if (is_set(task)) continue;
        const int more = burden(task, 2);
        if (load + more <= *limit && (i < TASKS || more <= tasks[task].w)) load += more, flip(task);
        else if (i < TASKS) cost += tasks[task].y;
    }
    for (int i = 0; i < WORDS; i++) children[i * POPULATION + child] = bits[i];
    new_costs[child] = cost;
}
"""


def on_cpu(task: Task) -> Engine:
    """An unknown for each task, which is 1 in software, and one for each edge, which is 1 if it is cut."""
    optimize, sparse = library("scipy.optimize", "scipy"), library("scipy.sparse", "scipy")
    (software, hardware, ends, _), (others, costs) = task.inputs["tasks"].T, task.inputs["links"].T
    owners = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    owners, others, costs = (values[owners < others] for values in (owners, others, costs))
    tasks, edges = sparse.identity(len(ends), format="csr"), sparse.identity(len(costs))
    gaps = tasks[owners] - tasks[others]
    rows = sparse.vstack([sparse.hstack([gaps, -edges]), sparse.hstack([-gaps, -edges]), np.r_[software, costs][None]])
    limits = optimize.LinearConstraint(rows, ub=np.r_[np.zeros(2 * len(costs)), task.inputs["limit"]])

    def solve() -> Arrays:
        is_task = np.arange(rows.shape[1]) < len(ends)
        found = optimize.milp(np.r_[-hardware, 0 * costs], constraints=limits, integrality=is_task, bounds=(0, 1))
        sides = found.x[is_task].round()
        return {"assignment": sides[task.inputs["numbers"].argsort()], "cost": np.array([hardware @ (1 - sides)])}

    return OnCpu(task, "HiGHS, to the optimum", solve)


def on_cuda(task: Task) -> Engine:
    cp, population, count = cupy(), task.parameters["population"], len(task.inputs["tasks"])
    words, places = -(-count // 32), cp.asarray(task.inputs["numbers"].argsort())
    kernel = cp.RawKernel(constants(TASKS=count, WORDS=words, POPULATION=population) + BREED, "breed")
    seeds: Any = np.random.default_rng(task.inputs["key"]).integers(1 << 32, size=task.parameters["generations"])

    def search(tasks: Any, links: Any, limit: Any, **_: Any) -> Tensors:
        old, new = ((cp.zeros((words, population), cp.uint32), cp.zeros(population, cp.int32)) for _ in range(2))
        for generation, seed in enumerate(seeds):
            arguments = (tasks, links, limit, *old, old[1].argmin(), *new, np.uint32(seed), np.int32(generation == 0))
            kernel((-(-population // 32),), (32,), arguments)
            old, new = new, old
        best = int(old[1].argmin())
        sides = old[0][places // 32, best].astype(cp.int64) >> places % 32 & 1
        return {"assignment": sides.astype(cp.uint8), "cost": old[1][best : best + 1].copy()}

    return InCupy(task, "a thread to an individual", search)


if __name__ == "__main__":
    serve("partition", cpu=on_cpu, cuda=on_cuda)
