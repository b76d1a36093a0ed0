"""Peers for `motion`: compiled loops in numba on the CPU, and CuPy on the GPU."""

from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip

KEPT = 7
NONE = 0xFFFFFFFF

# A thread gives one candidate its cost, above its rank. With `ranks`, it tries the candidates that those name.
# STEP is 1 for pixels, and 4 for the sums of squares.
COST = """
const int side = 2 * RANGE + 1, rank = CHOSEN ? ranks[i] & 0xffff : i % count + 1;
const long long block = i / count;
const int dx = rank ? (rank - 1) % side - RANGE : 0, dy = rank ? (rank - 1) / side - RANGE : 0;
const int x = block % (WIDTH / 16) * 16, y = block / (WIDTH / 16) % (HEIGHT / 16) * 16;
out = 0xffffffff;
if ((!CHOSEN || ranks[i] != out) && unsigned(x + dx) <= WIDTH - 16 && unsigned(y + dy) <= HEIGHT - 16) {
    const T* here = &plane[(block / (WIDTH / 16) * 16 + HEIGHT) * WIDTH + x];
    const T* there = here + (dy - HEIGHT) * WIDTH + dx;
    unsigned cost = 0;
    for (int row = 0; row < 16; row += STEP)
        for (int column = 0; column < 16; column += STEP)
            cost = __usad(here[row * WIDTH + column], there[row * WIDTH + column], cost);
    out = cost << 16 | (dx || dy ? rank : 0);
}
"""


def square_sums(xp: Any, luma: Any) -> Any:
    """Of the 4x4 square at each pixel."""
    flat, width, sums = luma.ravel().astype(xp.uint16), luma.shape[2], xp.zeros(luma.size, xp.uint16)
    flat = flat[:-1] + flat[1:]
    flat = flat[:-2] + flat[2:]
    flat = flat[:-width] + flat[width:]
    xp.add(flat[: -2 * width], flat[2 * width :], out=sums[: len(flat) - 2 * width])
    return sums.reshape(luma.shape)


def unpack(xp: Any, matches: Any, reach: int) -> Tensors:
    side, rank = 2 * reach + 1, (matches & 0xFFFF).astype(xp.int32)
    raster = xp.where(rank == 0, side * side // 2, rank - 1)
    vectors = xp.stack([raster % side, raster // side], axis=-1) - reach
    return {"vectors": vectors.astype(xp.int8), "sad": (matches >> 16).astype(xp.uint16)}


def on_cpu(task: Task) -> Engine:
    numba, luma = library("numba", "numba"), task.inputs["luma"]
    reach, is_full = task.parameters["range"], task.parameters["method"] == "full"
    (_, height, width), side, matches = luma.shape, 2 * reach + 1, np.empty(task.outputs["sad"].shape, np.uint32)
    step, kept_count = (1, 1) if is_full else (4, KEPT)

    def search(luma: Any, plane: Any, matches: Any) -> None:
        for index in numba.prange(matches.size):
            row, x = divmod(np.int64(index), width // 16)
            frame, y, x = row // (height // 16), row % (height // 16) * 16, 16 * x
            left, kept = max(x - reach, 0), np.full(kept_count, NONE, np.uint32)
            costs = np.empty(min(x + reach, width - 16) + 1 - left, np.uint16)
            for top in range(max(y - reach, 0), min(y + reach, height - 16) + 1):
                costs[:] = 0
                for down in range(0, 16, step):
                    for across in range(0, 16, step):
                        own, line = plane[frame + 1, y + down, x + across], plane[frame, top + down, left + across :]
                        for at in range(len(costs)):
                            costs[at] += max(own, line[at]) - min(own, line[at])
                for at in range(len(costs)):
                    rank = 0 if top == y and left + at == x else (top - y + reach) * side + left + at - x + reach + 1
                    found, place = np.uint32(costs[at]) << 16 | rank, kept_count - 1
                    while place >= 0 and found < kept[place]:
                        kept[min(place + 1, kept_count - 1)] = kept[place]
                        kept[place], place = found, place - 1
            for place in range(0 if is_full else kept_count):
                if kept[place] != NONE:
                    rank = np.int64(kept[place] & 0xFFFF)
                    dy, dx = divmod(rank - 1 if rank else side * side // 2, side)
                    cost: Any = 0
                    for down in range(16):
                        there = luma[frame, y + dy - reach + down, x + dx - reach :]
                        for across in range(16):
                            cost += abs(np.int32(luma[frame + 1, y + down, x + across]) - np.int32(there[across]))
                    kept[place] = cost << 16 | rank
            matches[frame, y // 16, x // 16] = kept.min()

    compiled, name = jit(search, task.threads)

    def run() -> Tensors:
        compiled(luma, luma if is_full else square_sums(np, luma), matches)
        return unpack(np, matches, reach)

    return OnCpu(task, name, run)


def on_cuda(task: Task) -> Engine:
    cp, reach, (_, height, width) = cupy(), task.parameters["range"], task.inputs["luma"].shape

    def costs(plane: Any, step: int, ranks: Any = None) -> Any:
        count, is_chosen = ((2 * reach + 1) ** 2, 0) if ranks is None else (ranks.shape[-1], 1)
        constants = (
            f"const int RANGE = {reach}, WIDTH = {width}, HEIGHT = {height}, STEP = {step}, CHOSEN = {is_chosen};"
        )
        inputs = "raw T plane, raw uint32 ranks, int32 count"
        kernel = cp.ElementwiseKernel(inputs, "uint32 out", COST, "cost", preamble=constants)
        out = cp.empty((*task.outputs["sad"].shape, count), cp.uint32)
        return kernel(plane, ranks if is_chosen else out, count, out)

    def search(luma: Any) -> Tensors:
        if task.parameters["method"] == "full":
            return unpack(cp, costs(luma, 1).min(axis=-1), reach)
        coarse, kept = costs(square_sums(cp, luma), 4), []
        for _ in range(KEPT):
            place = coarse.argmin(axis=-1)[..., None]
            kept.append(cp.take_along_axis(coarse, place, axis=-1))
            cp.put_along_axis(coarse, place, NONE, axis=-1)
        return unpack(cp, costs(luma, 1, cp.concatenate(kept, axis=-1)).min(axis=-1), reach)

    return InCupy(task, "a thread to a candidate", search)


if __name__ == "__main__":
    serve("motion", cpu=on_cpu, cuda=on_cuda)
