"""Peers for `fem`, in numba and CuPy. Both find the shape functions' slopes beforehand, off the clock."""

from typing import Any

from arrays import Engine, OnCpu, Task, jit, library, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip

# Each array's last index is the element's, so that a warp's loads are side by side.
FIND_FORCES = """
const long long count = _ind.size();
float u[4][2], sums[4][2] = {};
for (int at = 0; at < 8; at++) u[at / 2][at % 2] = moved[2 * elements[4 * i + at / 2] + at % 2];
for (int point = 0; point < 4; point++) {
    float s[4][2], h[2][2] = {};
    for (int at = 0; at < 8; at++) s[at / 2][at % 2] = slopes[(8 * point + at) * count + i];
    for (int at = 4; at < 16; at++)
        h[at / 2 % 2][at % 2] += (u[at / 4][at / 2 % 2] - u[0][at / 2 % 2]) * s[at / 4][at % 2];
    const float xx = h[0][0] + (h[0][0] * h[0][0] + h[1][0] * h[1][0]) / 2;
    const float yy = h[1][1] + (h[0][1] * h[0][1] + h[1][1] * h[1][1]) / 2;
    const float area = areas[point * count + i], pressure = area * lame * (xx + yy);
    const float shear = area * mu * (h[0][1] + h[1][0] + h[0][0] * h[0][1] + h[1][0] * h[1][1]);
    for (int corner = 0; corner < 4; corner++) {
        const float a = (pressure + 2 * area * mu * xx) * s[corner][0] + shear * s[corner][1];
        const float b = (pressure + 2 * area * mu * yy) * s[corner][1] + shear * s[corner][0];
        sums[corner][0] += a + h[0][0] * a + h[0][1] * b, sums[corner][1] += b + h[1][0] * a + h[1][1] * b;
    }
}
for (int at = 0; at < 8; at++) atomicAdd(&forces[2 * elements[4 * i + at / 2] + at % 2], sums[at / 2][at % 2]);
"""
ADVANCE = """
if (inverse_mass[i / 2] > 0) velocity -= kick * (force * inverse_mass[i / 2] + i % 2 * gravity);
moved += step * velocity, force = 0;
"""


def geometry(task: Task) -> tuple[Any, Any]:
    """By element and Gauss point: each corner's slopes, and the area."""
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    local = signs / 4 * (1 + signs[:, ::-1] * signs[:, None, ::-1] / np.sqrt(3))
    places = task.inputs["nodes"].astype(np.float64)[task.inputs["elements"]]
    (a, b), (c, d) = np.tensordot(places, local, (1, 1)).transpose(1, 3, 0, 2)[..., None]
    area, along, across = a * d - b * c, local[..., 0], local[..., 1]
    slopes = np.stack([(d * along - c * across) / area, (a * across - b * along) / area], axis=-1)
    return slopes.astype(np.float32), area[..., 0].astype(np.float32)


def on_cpu(task: Task) -> Engine:
    prange, (lame, mu, gravity, step, least) = library("numba", "numba").prange, task.inputs["constants"]
    zero, half, two = np.float32(0), np.float32(0.5), np.float32(2)

    def solve(
        elements: Any, slopes: Any, areas: Any, starts: Any, corners: Any, inverse_mass: Any, velocity: Any, steps: int
    ) -> Any:
        moved, forces = np.zeros_like(velocity), np.empty((4 * len(elements), 2), np.float32)
        for number in range(steps):
            for e in prange(len(elements)):
                for corner in range(4):
                    forces[4 * e + corner, 0] = forces[4 * e + corner, 1] = zero
                for point in range(4):
                    a = b = c = d = zero
                    for corner in range(1, 4):
                        x = moved[elements[e, corner], 0] - moved[elements[e, 0], 0]
                        y = moved[elements[e, corner], 1] - moved[elements[e, 0], 1]
                        p, q = slopes[e, point, corner, 0], slopes[e, point, corner, 1]
                        a, b, c, d = a + x * p, b + x * q, c + y * p, d + y * q
                    xx, yy, area = a + half * (a * a + c * c), d + half * (b * b + d * d), areas[e, point]
                    pressure, shear = area * lame * (xx + yy), area * mu * (b + c + a * b + c * d)
                    for corner in range(4):
                        p, q = slopes[e, point, corner, 0], slopes[e, point, corner, 1]
                        x = (pressure + two * area * mu * xx) * p + shear * q
                        y = (pressure + two * area * mu * yy) * q + shear * p
                        forces[4 * e + corner, 0] += x + a * x + b * y
                        forces[4 * e + corner, 1] += y + c * x + d * y
            kick = step if number else half * step
            for node in prange(len(moved)):
                for axis in range(2 if inverse_mass[node] > 0 else 0):
                    force = zero
                    for at in range(starts[node], starts[node + 1]):
                        force += forces[corners[at], axis]
                    speed = velocity[node, axis] - kick * (force * inverse_mass[node] + (gravity if axis else zero))
                    velocity[node, axis] = zero if abs(speed) < least else speed
                    moved[node, axis] += step * velocity[node, axis]
        return moved

    (compiled, name), (_, elements, inverse_mass, velocity, _) = jit(solve, task.threads), task.inputs.values()
    corners = np.argsort(elements.ravel(), kind="stable").astype(np.uint32)
    starts = np.searchsorted(elements.ravel()[corners], np.arange(len(velocity) + 1)).astype(np.uint32)
    mesh = (elements, *geometry(task), starts, corners, inverse_mass)
    return OnCpu(
        task, name, lambda: {"displacement": np.asarray(compiled(*mesh, velocity.copy(), task.parameters["steps"]))}
    )


def on_cuda(task: Task) -> Engine:
    cp, (lame, mu, gravity, step, _) = cupy(), task.inputs["constants"]
    slopes, areas = (cp.ascontiguousarray(cp.moveaxis(cp.asarray(array), 0, -1)) for array in geometry(task))
    given = "raw uint32 elements, raw float32 slopes, raw float32 areas, raw float32 moved, float32 lame, float32 mu"
    find_forces = cp.ElementwiseKernel(given, "raw float32 forces", FIND_FORCES, "find_forces")
    given = "raw float32 inverse_mass, float32 kick, float32 step, float32 gravity"
    advance = cp.ElementwiseKernel(given, "float32 force, float32 velocity, float32 moved", ADVANCE, "advance")

    def solve(elements: Any, inverse_mass: Any, velocity: Any, **_: Any) -> Tensors:
        moved, forces, velocity = cp.zeros_like(velocity), cp.zeros_like(velocity), velocity.copy()
        for number in range(task.parameters["steps"]):
            find_forces(elements, slopes, areas, moved, lame, mu, forces, size=len(elements))
            advance(inverse_mass, step if number else np.float32(step / 2), step, gravity, forces, velocity, moved)
        return {"displacement": moved}

    return InCupy(task, "a thread to an element, atomic sums", solve)


if __name__ == "__main__":
    serve("fem", cpu=on_cpu, cuda=on_cuda)
