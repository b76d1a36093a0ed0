"""Peers for `deblock`. Decoders do not offer their filter apart, so it is written here, for numba and for CuPy."""

from collections.abc import Callable
from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, constants, cupy

import numpy as np  # isort: skip

# From index 16 on: alpha, beta, and the clips of strengths 1 to 3. Then the chroma QP from 30 on.
TABLES = """
4 4 5 6 7 8 9 10 12 13 15 17 20 22 25 28 32 36 40 45 50 56 63 71 80 90 101 113 127 144 162 182 203 226 255 255
2 2 2 3 3 3 3 4 4 4 6 6 7 7 8 8 9 9 10 10 11 11 12 12 13 13 14 14 15 15 16 16 17 17 18 18
0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 1 1 2 2 2 2 3 3 3 4 4 4 5 6 6 7 8 9 10 11 13
0 0 0 0 0 1 1 1 1 1 1 1 1 1 1 2 2 2 2 3 3 3 4 4 5 5 6 7 8 8 10 11 12 13 15 17
0 1 1 1 1 1 1 1 1 1 1 2 2 2 2 3 3 3 4 4 4 5 6 6 7 8 9 10 11 13 14 16 18 20 23 25
"""
CHROMA_QP = "29 30 31 32 32 33 34 34 35 35 36 36 37 37 37 38 38 38 39 39 39 39"


# A warp to a row of macroblocks, a lane to a line. Each waits for the next vertical edges of the row above.
WAVEFRONT = """
extern "C" __global__ void wavefront(volatile unsigned char* frame, const unsigned char* qp, const unsigned char* intra,
    const unsigned char* coded, const short2* vectors, const int* tables, const int* chroma_qp, volatile int* done) {
    const int y = blockIdx.x, plane = threadIdx.x < 16 ? 0 : threadIdx.x / 8 - 1, side = plane ? 8 : 16;
    const int line = threadIdx.x % side, pitch = side * COLUMNS, start = plane ? ROWS * COLUMNS * 64 * (3 + plane) : 0;
    for (int turn = 0; turn < 2 * COLUMNS; turn++) {
        const int x = turn / 2, axis = turn % 2, step = axis ? pitch : 1, own = y * COLUMNS + x;
        while (axis && y > 0 && done[y - 1] < min(turn + 2, 2 * COLUMNS)) {}
        for (int edge = (axis ? y : x) == 0 ? 16 / side : 0; edge < 4; edge += 16 / side) {
            const int row = 4 * y + (axis ? edge : 4 * line / side), column = 4 * x + (axis ? 4 * line / side : edge);
            const int block = 4 * COLUMNS * row + column, before = block - (axis ? 4 * COLUMNS : 1);
            const int other = edge > 0 ? own : own - (axis ? COLUMNS : 1);
            const short2 a = vectors[block], b = vectors[before];
            const int strength = intra[own] || intra[other] ? 3 + (edge == 0)
                : coded[block] || coded[before] ? 2 : abs(a.x - b.x) >= 4 || abs(a.y - b.y) >= 4;
            if (strength == 0) continue;
            const int mean = (plane ? chroma_qp[qp[own]] + chroma_qp[qp[other]] + 1 : qp[own] + qp[other] + 1) / 2;
            const int alpha = tables[mean], beta = tables[52 + mean], clip = tables[52 + 52 * min(strength, 3) + mean];
            const int at = start + side * (y * pitch + x) + line * (axis ? 1 : pitch) + edge * side / 4 * step;
            int v[2][4];
            for (int i = 0; i < 4; i++) v[0][i] = frame[at - (i + 1) * step], v[1][i] = frame[at + i * step];
            const int *p = v[0], *q = v[1], gap = abs(p[0] - q[0]);
            if (gap >= alpha || abs(p[1] - p[0]) >= beta || abs(q[1] - q[0]) >= beta) continue;
            const bool smooth[2] = {!plane && abs(p[2] - p[0]) < beta, !plane && abs(q[2] - q[0]) < beta};
            const int limit = clip + (plane ? 1 : smooth[0] + smooth[1]), middle = (p[0] + q[0] + 1) >> 1;
            const int change = min(max((4 * (q[0] - p[0]) + p[1] - q[1] + 4) >> 3, -limit), limit);
            for (int s = 0; s < 2; s++) {
                const int *a = v[s], *b = v[1 - s], out = s ? step : -step;
                volatile unsigned char* first = frame + at - (s ? 0 : step);
                if (strength < 4) {
                    first[0] = min(max(a[0] + (s ? -change : change), 0), 255);
                    if (smooth[s]) first[out] = a[1] + min(max((a[2] + middle - 2 * a[1]) >> 1, -clip), clip);
                } else if (smooth[s] && gap < (alpha >> 2) + 2) {
                    first[0] = (a[2] + 2 * a[1] + 2 * a[0] + 2 * b[0] + b[1] + 4) >> 3;
                    first[out] = (a[2] + a[1] + a[0] + b[0] + 2) >> 2;
                    first[2 * out] = (2 * a[3] + 3 * a[2] + a[1] + a[0] + b[0] + 4) >> 3;
                } else {
                    first[0] = (2 * a[1] + a[0] + b[1] + 2) >> 2;
                }
            }
        }
        __threadfence();
        __syncwarp();
        if (threadIdx.x == 0) done[y] = turn + 1;
    }
}
"""


def offset_tables(task: Task) -> tuple[Any, Any]:
    a, b, c = (task.parameters[key] for key in ("filter_offset_a", "filter_offset_b", "chroma_qp_offset"))
    tables = np.array([[0] * 16 + line.split() for line in TABLES.strip().splitlines()], np.int32)
    tables = np.array([table[(np.arange(52) + (b if at == 1 else a)).clip(0, 51)] for at, table in enumerate(tables)])
    return tables, np.array([*range(30), *CHROMA_QP.split()], np.int32)[(np.arange(52) + c).clip(0, 51)]


def line_filter(task: Task) -> Callable[..., None]:
    """It filters one line of a macroblock across all its edges. Lines 16 to 31 are the two colours'."""
    (tables, chroma_qp), (rows, columns) = offset_tables(task), task.inputs["qp"].shape

    def filter_line(
        frame: Any, qp: Any, intra: Any, coded: Any, vectors: Any, x: int, y: int, axis: int, line: int
    ) -> None:
        plane = 0 if line < 16 else line // 8 - 1
        side, start = (8, rows * columns * 64 * (3 + plane)) if plane else (16, 0)
        line, pitch, down, right = line % side, side * columns, axis, 1 - axis
        step = pitch if axis else 1
        for edge in range(0, 4, 16 // side):
            if edge == 0 and (y if axis else x) == 0:
                continue
            row, column = 4 * y + (edge if axis else 4 * line // side), 4 * x + (4 * line // side if axis else edge)
            other = ((row - down) // 4, (column - right) // 4)
            if intra[y, x] or intra[other]:
                strength = 4 if edge == 0 else 3
            elif coded[row, column] or coded[row - down, column - right]:
                strength = 2
            else:
                dx = vectors[row, column, 0] - vectors[row - down, column - right, 0]
                dy = vectors[row, column, 1] - vectors[row - down, column - right, 1]
                if abs(dx) < 4 and abs(dy) < 4:
                    continue
                strength = 1
            mean = (
                chroma_qp[qp[y, x]] + chroma_qp[qp[other]] + 1
                if plane
                else np.int64(qp[y, x]) + np.int64(qp[other]) + 1
            ) // 2
            alpha, beta, clip = tables[0, mean], tables[1, mean], tables[1 + min(strength, 3), mean]
            at = start + side * (y * pitch + x) + line * (1 if axis else pitch) + edge * side // 4 * step
            p0, p1, p2 = np.int64(frame[at - step]), np.int64(frame[at - 2 * step]), np.int64(frame[at - 3 * step])
            q0, q1, q2 = np.int64(frame[at]), np.int64(frame[at + step]), np.int64(frame[at + 2 * step])
            if abs(p0 - q0) >= alpha or abs(p1 - p0) >= beta or abs(q1 - q0) >= beta:
                continue
            smooth_p, smooth_q = not plane and abs(p2 - p0) < beta, not plane and abs(q2 - q0) < beta
            limit = clip + (1 if plane else int(smooth_p) + int(smooth_q))
            change = min(max((4 * (q0 - p0) + p1 - q1 + 4) >> 3, -limit), limit)
            for sign in (-1, 1):
                first, out, smooth = (at, step, smooth_q) if sign > 0 else (at - step, -step, smooth_p)
                a0, a1, a2, b0, b1 = (q0, q1, q2, p0, p1) if sign > 0 else (p0, p1, p2, q0, q1)
                if strength < 4:
                    frame[first] = min(max(a0 - sign * change, 0), 255)
                    if smooth:
                        frame[first + out] = a1 + min(max((a2 + ((p0 + q0 + 1) >> 1) - 2 * a1) >> 1, -clip), clip)
                elif smooth and abs(p0 - q0) < (alpha >> 2) + 2:
                    frame[first] = (a2 + 2 * a1 + 2 * a0 + 2 * b0 + b1 + 4) >> 3
                    frame[first + out] = (a2 + a1 + a0 + b0 + 2) >> 2
                    frame[first + 2 * out] = (2 * np.int64(frame[first + 3 * out]) + 3 * a2 + a1 + a0 + b0 + 4) >> 3
                else:
                    frame[first] = (2 * a1 + a0 + b1 + 2) >> 2

    return filter_line


def on_cpu(task: Task) -> Engine:
    filter_line = library("numba", "numba").njit(inline="always")(line_filter(task))
    (unfiltered, *arrays), frame = task.inputs.values(), task.outputs["frame"].ravel()

    def filter_frame(frame: Any, qp: Any, intra: Any, coded: Any, vectors: Any) -> None:
        for y, x in np.ndindex(qp.shape):
            for axis in range(2):
                for line in range(32):
                    filter_line(frame, qp, intra, coded, vectors, x, y, axis, line)

    compiled, name = jit(filter_frame, 1)

    def run() -> None:
        frame[:] = unfiltered.ravel()
        compiled(frame, *arrays)

    return OnCpu(task, f"{name}, one thread", run)


def on_cuda(task: Task) -> Engine:
    cp, (rows, columns) = cupy(), task.inputs["qp"].shape
    kernel = cp.RawKernel(constants(ROWS=rows, COLUMNS=columns) + WAVEFRONT, "wavefront")
    tables = [cp.asarray(table) for table in offset_tables(task)]

    def run(unfiltered: Any, **arrays: Any) -> Tensors:
        frame = cp.copy(unfiltered)
        kernel((rows,), (32,), (frame, *arrays.values(), *tables, cp.zeros(rows, cp.int32)))
        return {"frame": frame}

    return InCupy(task, "a wavefront in one kernel", run)


if __name__ == "__main__":
    serve("deblock", cpu=on_cpu, cuda=on_cuda)
