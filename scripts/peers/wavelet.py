"""Peers for the forward `wavelet`. No library has directional lifting, so it is written for numba and CuPy."""

from collections.abc import Callable
from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, cupy

from peer_protocol import UnavailableError

import numpy as np  # isort: skip

DIRECTIONS = (0, -1, 1, -2, 2, -3, 3, -4, 4)
TAPS = (
    (0, 0, 0, 64, 0, 0, 0, 0),
    (-1, 4, -10, 58, 17, -5, 1, 0),
    (-1, 4, -11, 40, 40, -11, 4, -1),
    (0, 1, -5, 17, 58, -10, 4, -1),
)

# The sum of two neighbouring rows, each interpolated along direction `d`.
ALONG = """
__constant__ int TAPS[4][8] = %s;
template <class Rows> __device__ int along(const Rows& rows, int upper, int x, int d) {
    const int height = rows.shape()[0], width = rows.shape()[1];
    int sum = 0;
    for (int side = 0; side < 2; side++, d = -d) {
        for (int k = 0; k < 8; k++) {
            const int row = upper + side, column = x + (d >> 2) + k - 3;
            const ptrdiff_t at[] = {min(max(row, 0), height - 1), min(max(column, 0), width - 1)};
            sum += TAPS[d & 3][k] * rows[at];
        }
    }
    return sum;
}
""".replace("%s", str(TAPS).replace("(", "{").replace(")", "}"))

# From a plane to its low band, its high band and its blocks' directions.
Split = Callable[[Any], tuple[Any, Any, Any]]


def directions_of(task: Task) -> Any:
    return np.array(DIRECTIONS if task.parameters["adaptive"] else DIRECTIONS[:1], np.int8)


def transform(xp: Any, split: Split, task: Task) -> Callable[[Any], Tensors]:
    levels = task.parameters["levels"]
    if "image" not in task.inputs or any(side % (16 << levels) for side in task.inputs["image"].shape):
        raise UnavailableError("this peer has only the forward transform, on whole blocks at every level")

    def forward(image: Any) -> Tensors:
        corner = coefficients = image.astype(xp.int16)
        chosen = []
        for _ in range(levels):
            *bands, first = split(corner)
            chosen.append(first.ravel())
            height, width = (side // 2 for side in corner.shape)
            for half, band in zip((corner[:height], corner[height:]), bands, strict=True):
                low, high, later = split(band.T)
                half[:, :width], half[:, width:] = low.T, high.T
                chosen.append(later.ravel())
            corner = corner[:height, :width]
        return {"coefficients": coefficients, "directions": xp.concatenate(chosen)}

    return forward


def on_cpu(task: Task) -> Engine:
    numba, directions, taps = library("numba", "numba"), directions_of(task), np.array(TAPS, np.int32)

    def along(upper: Any, lower: Any, d: Any, sums: Any) -> None:
        a, b, above, below = taps[d & 3], taps[-d & 3], upper[(d >> 2) + 1 :], lower[(-d >> 2) + 1 :]
        for x in range(len(sums)):
            total = np.int32(0)
            for k in range(8):
                total += a[k] * above[x + k] + b[k] * below[x + k]
            sums[x] = total

    along = numba.njit(along)

    def predict(even: Any, odd: Any, high: Any, chosen: Any) -> None:
        for block in numba.prange(len(chosen)):
            top, least = 8 * block, np.full(chosen.shape[1], 1 << 30, np.int32)
            trial, costs = np.empty((8, odd.shape[1]), np.int32), np.empty(odd.shape[1], np.int32)
            for d in directions:
                costs[:] = 0
                for row in range(8):
                    along(even[top + row], even[top + row + 1], np.int64(d), trial[row])
                    for x in range(len(costs)):
                        trial[row, x] = odd[top + row, x] - (trial[row, x] >> 7)
                        costs[x] += abs(trial[row, x])
                for at in range(len(least)):
                    cost = costs[16 * at : 16 * at + 16].sum()
                    if cost < least[at]:
                        least[at], chosen[block, at] = cost, d
                        for row in range(8):
                            for x in range(16 * at, 16 * at + 16):
                                high[top + row, x] = trial[row, x]

    def update(high: Any, chosen: Any, low: Any) -> None:
        for row in numba.prange(len(low)):
            sums = np.empty(16, np.int32)
            for left in range(0, low.shape[1], 16):
                along(high[row, left:], high[row + 1, left:], np.int64(chosen[row // 8, left // 16]), sums)
                for x in range(16):
                    low[row, left + x] += (sums[x] + 128) >> 8

    (predicting, name), (updating, _) = jit(predict, task.threads), jit(update, task.threads)

    def split(plane: Any) -> tuple[Any, Any, Any]:
        low, odd = plane[::2].copy(), plane[1::2].copy()
        high, chosen = np.empty_like(odd), np.empty((len(odd) // 8, odd.shape[1] // 16), np.int8)
        predicting(np.pad(low, ((0, 1), (4, 5)), "edge"), odd, high, chosen)
        updating(np.pad(high, ((1, 0), (4, 5)), "edge"), chosen, low)
        return low, high, chosen

    forward = transform(np, split, task)
    return OnCpu(task, name, lambda: forward(task.inputs["image"]))


def on_cuda(task: Task) -> Engine:
    cp = cupy()
    directions, inputs = cp.asarray(directions_of(task)), "raw int16 rows, int16 own, int32 y, int32 x, int8 d"
    predict, update = (
        cp.ElementwiseKernel(inputs, "int16 out", f"out = own {change}", "lift", preamble=ALONG, reduce_dims=False)
        for change in ("- (along(rows, y, x, d) >> 7)", "+ ((along(rows, y - 1, x, d) + 128) >> 8)")
    )
    places = cp.arange(max(task.outputs[next(iter(task.outputs))].shape), dtype=cp.int32)

    def split(plane: Any) -> tuple[Any, Any, Any]:
        even, odd = (cp.ascontiguousarray(plane[first::2]) for first in range(2))
        blocks = (len(odd) // 8, 8, odd.shape[1] // 16, 16)
        y, x = places[: len(odd)].reshape(-1, 8, 1, 1), places[: odd.shape[1]].reshape(-1, 16)
        trials = predict(even, odd.reshape(blocks), y, x, directions.reshape(-1, 1, 1, 1, 1))
        chosen = directions[abs(trials).sum(axis=(2, 4), dtype=cp.int32).argmin(axis=0)]
        high = predict(even, odd.reshape(blocks), y, x, chosen[:, None, :, None]).reshape(odd.shape)
        return update(high, even.reshape(blocks), y, x, chosen[:, None, :, None]).reshape(odd.shape), high, chosen

    return InCupy(task, "a thread to a value", transform(cp, split, task))


if __name__ == "__main__":
    serve("wavelet", cpu=on_cpu, cuda=on_cuda)
