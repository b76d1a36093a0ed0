"""Peers for `amt`: the whole inversion by batched dense algebra, in NumPy with SciPy or in CuPy.

A column of nodes meets only its two neighbours, so each system is block tridiagonal. The step is solved in data space.
"""

from functools import partial
from typing import Any

from arrays import Engine, OnCpu, Task, library, limit_blas, serve
from cards import InCupy, Tensors, cupy

SMALLNESS, LONGEST_STEP = 0.01, 2.0


class Forward:
    """All frequencies of both modes at one model. Arrays go by system, column of nodes and row."""

    def __init__(self, xp: Any, elements: Any, omega_mu: Any, logarithms: Any) -> None:
        self.xp, (columns, layers), rows = xp, logarithms.shape, elements.shape[1] + 1
        self.air = air = rows - 1 - layers
        self.omega_mu, self.is_tm = xp.tile(omega_mu, 2), xp.arange(2 * len(omega_mu)) >= len(omega_mu)
        earth, is_tm = xp.pad(xp.exp(logarithms), ((0, 0), (air, 0))), self.is_tm[:, None, None]
        conductivity = xp.pad(xp.exp(-logarithms), ((0, 0), (air, 0)))
        stiffness, mass = xp.where(is_tm, earth, 1.0), self.omega_mu[:, None, None] * xp.where(is_tm, 1.0, conductivity)
        self.matrices = stiffness[..., None, None] * elements[:, :, 0] + 1j * mass[..., None, None] * elements[:, :, 1]
        self.is_free = xp.arange(rows) > xp.where(is_tm, air, 0)

        blocks = xp.zeros((2, len(is_tm), columns + 1, rows, rows), complex)
        source = xp.zeros(blocks.shape[1:4], complex)
        for a in range(4):
            source[:, a // 2 :][:, :columns, a % 2 :][..., : rows - 1] -= 1j * self.matrices[..., a, :].imag.sum(
                axis=-1
            )
            for b in range(a // 2 * 2, 4):
                entries = blocks[b // 2 - a // 2].reshape(len(is_tm), columns + 1, -1)[:, a // 2 :][:, :columns]
                entries[..., a % 2 * rows + b % 2 :: rows + 1][..., : rows - 1] += self.matrices[..., a, b]
        blocks *= self.is_free[..., None] & self.is_free[..., None, :]
        blocks[0] += xp.eye(rows) * ~self.is_free[..., None]
        self.inverses, self.factors = [xp.linalg.inv(blocks[0, :, 0])], []
        for column in range(columns):
            self.factors.append(self.inverses[-1] @ blocks[1, :, column])
            self.inverses.append(
                xp.linalg.inv(blocks[0, :, column + 1] - blocks[1, :, column].swapaxes(1, 2) @ self.factors[-1])
            )
        self.field = self.solve(source[..., None])[..., 0]

    def solve(self, sources: Any) -> Any:
        values = sources * self.is_free[..., None]
        for column, factor in enumerate(self.factors):
            values[:, column + 1] -= factor.swapaxes(1, 2) @ values[:, column]
        values[:, -1] = self.inverses[-1] @ values[:, -1]
        for column in reversed(range(len(self.factors))):
            values[:, column] = self.inverses[column] @ values[:, column] - self.factors[column] @ values[:, column + 1]
        return values

    def under(self, columns: Any) -> Any:
        """The entries of the stations' rows in the earth, each with its node's column and row."""
        for side in range(2):
            for b in range(4):
                yield (
                    self.matrices[:, :, self.air, 2 * side, b][:, columns - side],
                    columns - side + b // 2,
                    self.air + b % 2,
                )

    def responses(self, columns: Any, lengths: Any) -> Any:
        xp, omega_mu = self.xp, self.omega_mu[:, None]
        self.flux = sum(entry * self.field[..., row][:, at] + 1j * entry.imag for entry, at, row in self.under(columns))
        self.surface = 1 + self.field[..., self.air][:, columns]
        impedance = xp.where(
            self.is_tm[:, None], self.flux / lengths, 1j * omega_mu * lengths * self.surface / self.flux
        )
        return xp.stack([xp.log(abs(impedance) ** 2 / omega_mu), xp.angle(impedance)], axis=-1)

    def sensitivities(self, columns: Any) -> Any:
        """By system, station, kind of datum, and the cell's column and layer."""
        xp, air, stations, is_tm = self.xp, self.air, self.xp.arange(len(columns)), self.is_tm[:, None]
        own, sources = xp.where(is_tm, 1, -1) / self.flux, xp.zeros((*self.field.shape, len(columns)), complex)
        for entry, at, row in self.under(columns):
            sources[:, :, row][:, at, stations] -= own * entry
        sources[:, :, air][:, columns, stations] -= 1 / self.surface
        adjoints = self.solve(sources)
        adjoints[:, :, air][:, columns, stations] += own

        def corners(values: Any) -> Any:
            ends = (slice(None, -1), slice(1, None))
            return xp.stack([values[:, across, air:][:, :, down] for across in ends for down in ends], axis=3)

        matrices, field = self.matrices[:, :, air:], corners(self.field)[..., None, :]
        changes = xp.where(is_tm[..., None, None, None], matrices.real * field, -1j * matrices.imag * (1 + field)).sum(
            -1
        )
        found = (changes[..., None] * corners(adjoints)).sum(axis=3).transpose(0, 3, 1, 2)
        return xp.stack([2 * found.real, found.imag], axis=2)


def cosines(xp: Any, count: int) -> tuple[Any, Any]:
    """The eigenvectors and eigenvalues of the squared differences along a row of cells."""
    angles = xp.arange(count) * (xp.pi / count)
    vectors = xp.cos((xp.arange(count)[:, None] + 0.5) * angles)
    return vectors / xp.sqrt((vectors * vectors).sum(axis=0)), 2 - 2 * xp.cos(angles)


def invert(xp: Any, solve_triangular: Any, parameters: Any, **inputs: Any) -> Tensors:
    elements, stations, omega_mu, observed, weights, start = inputs.values()
    columns, logarithms, misfits = stations[:, 0].astype(int), start.copy(), []
    (along, a), (down, b) = (cosines(xp, count) for count in start.shape)
    scale = (a[:, None] + b + SMALLNESS) ** -0.5
    while True:
        forward = Forward(xp, elements, omega_mu, logarithms)
        responses = forward.responses(columns, stations[:, 1]).reshape(observed.shape)
        residuals = (weights * (observed - responses)).ravel()
        misfits.append(xp.sqrt(residuals @ residuals / (weights > 0).sum()))
        if len(misfits) > parameters["iterations"]:
            return {"resistivity": xp.exp(logarithms), "responses": responses, "misfits": xp.stack(misfits)}
        jacobian = forward.sensitivities(columns).reshape(len(residuals), -1) * weights.reshape(-1, 1)
        data = residuals + jacobian @ (logarithms - start).ravel()
        rows = (along.T @ (jacobian.reshape(-1, len(b)) @ down).reshape(-1, *start.shape) * scale).reshape(
            len(data), -1
        )
        gram = rows @ rows.T
        gram.ravel()[:: len(data) + 1] += parameters["smoothing"] * xp.maximum(misfits[-1] ** 2, 1)
        lower = xp.linalg.cholesky(gram)
        data = solve_triangular(lower, solve_triangular(lower, data, lower=True), lower=True, trans="T")
        step = along @ ((data @ rows).reshape(start.shape) * scale) @ down.T - (logarithms - start)
        logarithms += step * (LONGEST_STEP / xp.maximum(abs(step).max(), LONGEST_STEP))


def on_cpu(task: Task) -> Engine:
    np, solve = (
        library("numpy", "numpy"),
        partial(library("scipy.linalg", "scipy").solve_triangular, check_finite=False),
    )
    limit_blas(task.threads)
    return OnCpu(task, f"NumPy {np.__version__}, SciPy", lambda: invert(np, solve, task.parameters, **task.inputs))


def on_cuda(task: Task) -> Engine:
    cp, solve = cupy(), library("cupyx.scipy.linalg", "cupy-cuda13x").solve_triangular
    return InCupy(task, "cuBLAS and cuSOLVER", partial(invert, cp, solve, task.parameters))


if __name__ == "__main__":
    serve("amt", cpu=on_cpu, cuda=on_cuda)
