"""Peers for `ant_colony`: the same rules with floats for weights and other draws, in numba and in CuPy."""

from collections.abc import Callable
from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, constants, cupy

import numpy as np  # isort: skip

BEST_EVERY = 25

# A warp to an ant. Each lane divides its city's weight by an exponential draw, and the largest wins, as in a roulette.
WALK = """
__device__ int winner(float key, int city) {
    for (int mask = 16; mask > 0; mask /= 2) {
        const float other = __shfl_xor_sync(~0u, key, mask);
        const int its = __shfl_xor_sync(~0u, city, mask);
        if (other > key || (other == key && its > city)) key = other, city = its;
    }
    return key < 0 ? -1 : city;
}

extern "C" __global__ void walk(const float* weights, const unsigned* neighbours, const unsigned* seeds, int* tours) {
    __shared__ bool visited[CITIES];
    const int lane = threadIdx.x;
    for (int i = lane; i < CITIES; i += 32) visited[i] = false;
    unsigned long long state = seeds[32 * blockIdx.x + lane];
    int city = seeds[32 * blockIdx.x + 31] % CITIES;
    for (int step = 0; step < CITIES; step++) {
        __syncwarp();
        if (lane == 0) tours[(long long)blockIdx.x * CITIES + step] = city, visited[city] = true;
        __syncwarp();
        const float* row = weights + city * CITIES;
        int to = lane < CANDIDATES ? neighbours[city * CANDIDATES + lane] : city;
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        city = winner(visited[to] ? -1 : row[to] / -logf(((state >> 41) + 0.5f) / 8388608), to);
        if (city >= 0) continue;
        float heaviest = -1;
        for (int i = lane; i < CITIES; i += 32)
            if (!visited[i] && row[i] > heaviest) heaviest = row[i], to = i;
        city = winner(heaviest, to);
    }
}
"""


def search(xp: Any, task: Task, walk: Callable[[Any], Any], distances: Any) -> Tensors:
    """`walk` turns the weights into a tour for each ant."""
    first, evaporation, least_share = task.inputs["trails"]
    trails, appeals = xp.full(distances.shape, first), (distances.astype("float32") + np.float32(0.1)) ** -2
    best, best_length = xp.zeros(len(distances), "int32"), xp.full(1, 1 << 62)
    for iteration in range(1, task.parameters["iterations"] + 1):
        tours = walk(trails * appeals)
        lengths = distances[tours, xp.roll(tours, 1, axis=1)].sum(axis=1, dtype="int64")
        shortest = lengths.argmin()[None]
        tour, length = tours[shortest][0], lengths[shortest]
        best, best_length = xp.where(length < best_length, tour, best), xp.minimum(length, best_length)
        if iteration % BEST_EVERY == 0:
            tour, length = best, best_length
        trails *= 1 - evaporation
        before, most = xp.roll(tour, 1), (1 / (evaporation * xp.maximum(best_length, 1))).astype("float32")
        trails[tour, before] = trails[before, tour] = trails[tour, before] + 1 / xp.maximum(length, 1)
        xp.clip(trails, most * least_share, most, out=trails)
    return {"tour": best.astype("uint32"), "length": best_length}


def on_cpu(task: Task) -> Engine:
    prange, ants = library("numba", "numba").prange, task.parameters["ants"]

    def walk(weights: Any, neighbours: Any, draws: Any) -> Any:
        count, candidates = neighbours.shape
        near, tours = np.empty(neighbours.shape, np.float32), np.empty(draws.shape, np.int32)
        for city in prange(count):
            near[city] = weights[city][neighbours[city]]
        for ant in prange(len(draws)):
            is_open, sums, own = (
                np.ones(count, np.float32),
                np.empty(candidates, np.float32),
                int(draws[ant, 0] * count),
            )
            for step in range(count):
                tours[ant, step], is_open[own], total = own, 0, np.float32(0)
                for at in range(candidates):
                    total += near[own, at] * is_open[neighbours[own, at]]
                    sums[at] = total
                row, target = weights[own], total * np.float64(draws[ant, (step + 1) % count])
                if total > 0:
                    passed = 0
                    for at in range(candidates):
                        passed += sums[at] <= target
                    own = np.int64(neighbours[own, passed]).item()
                    continue
                heaviest = np.float32(0)
                for other in range(count):
                    if row[other] * is_open[other] > heaviest:
                        heaviest, own = row[other], other
        return tours

    (compiled, name), (distances, neighbours, _, key) = jit(walk, task.threads), task.inputs.values()

    def run() -> Tensors:
        draw = np.random.default_rng(key).random
        return search(
            np, task, lambda weights: compiled(weights, neighbours, draw((ants, len(weights)), np.float32)), distances
        )

    return OnCpu(task, name, run)


def on_cuda(task: Task) -> Engine:
    cp, ants, (count, candidates) = cupy(), task.parameters["ants"], task.inputs["neighbours"].shape
    kernel = cp.RawKernel(constants(CITIES=count, CANDIDATES=candidates) + WALK, "walk")
    drawn = np.random.default_rng(task.inputs["key"]).integers(1 << 32, size=(task.parameters["iterations"], ants, 32))
    seeds = cp.asarray(drawn.astype(np.uint32))

    def run(distances: Any, neighbours: Any, **_: Any) -> Tensors:
        tours, each = cp.empty((ants, count), cp.int32), iter(seeds)

        def walk(weights: Any) -> Any:
            kernel((ants,), (32,), (weights, neighbours, next(each), tours))
            return tours

        return search(cp, task, walk, distances)

    return InCupy(task, "a warp to an ant", run)


if __name__ == "__main__":
    serve("ant_colony", cpu=on_cpu, cuda=on_cuda)
