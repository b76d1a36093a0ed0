"""Peers for `laplace`: a compiled loop for each colour, in numba or CuPy."""

from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, constants, cupy

UPDATE = """
const int y = 1 + i / (WIDTH / 2), x = 1 + i % (WIDTH / 2) * 2 + (y + 1 + colour) % 2;
double* point = &grid[(long long)y * WIDTH + x];
if (x < WIDTH - 1) *point = 0.25 * ((point[-WIDTH] + point[WIDTH]) + (point[-1] + point[1]));
"""


def on_cpu(task: Task) -> Engine:
    prange = library("numba", "numba").prange

    def sweep(start: Any, grid: Any, sweeps: int) -> None:
        for y in prange(len(grid)):
            grid[y] = start[y]
        for colour in range(2 * sweeps):
            for y in prange(1, len(grid) - 1):
                above, row, below = grid[y - 1], grid[y], grid[y + 1]
                for x in range(1 + (int(y) + 1 + colour & 1), len(row) - 1, 2):
                    row[x] = 0.25 * ((above[x] + below[x]) + (row[x - 1] + row[x + 1]))

    compiled, name = jit(sweep, task.threads)

    def run() -> None:
        compiled(task.inputs["start"], task.outputs["grid"], task.parameters["sweeps"])

    return OnCpu(task, name, run)


def on_cuda(task: Task) -> Engine:
    cp, (rows, width) = cupy(), task.inputs["start"].shape
    kernel = cp.ElementwiseKernel("int32 colour", "raw float64 grid", UPDATE, "update", preamble=constants(WIDTH=width))

    def sweep(start: Any) -> Tensors:
        grid = start.copy()
        for colour in range(2 * task.parameters["sweeps"]):
            kernel(colour, grid, size=(rows - 2) * (width // 2))
        return {"grid": grid}

    return InCupy(task, "a kernel to a colour", sweep)


if __name__ == "__main__":
    serve("laplace", cpu=on_cpu, cuda=on_cuda)
