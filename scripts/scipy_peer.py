"""SciPy's BFGS over a PyTorch loss, as a peer for the `bfgs` workload. docs/bfgs.md has the protocol."""

import itertools
from pathlib import Path
from time import perf_counter

from peer_protocol import VERSION, Message, UnavailableError, converse, decline

try:
    import numpy as np
    import scipy
    import threadpoolctl
    import torch
    from numpy.typing import NDArray
    from scipy.optimize import OptimizeResult, minimize
except ImportError as missing:
    decline(f"{missing}; pip install scipy threadpoolctl torch")

Vector = NDArray[np.float64]

TUNING_ITERATIONS = 10


class Session:
    def __init__(self, request: Message) -> None:
        if request["protocol"] != VERSION or request["workload"] != "bfgs":
            raise UnavailableError(f"this peer serves `bfgs` in protocol {VERSION} only")
        self.files = {name: Path(path) for name, path in request["files"].items()}
        self.layers: list[Message] = request["layers"]
        self.rows: int = request["rows"]
        self.memory: int | None = request["memory"]
        self.error = 0.0
        self.evaluation_seconds = 0.0
        scipy_threads, torch_threads = self.choose_threads(request)
        method = "L-BFGS-B" if self.memory else "BFGS"
        self.path = (
            f"SciPy {scipy.__version__} {method} on {scipy_threads} threads + "
            f"PyTorch {torch.__version__} on {torch_threads} threads"
        )

    def choose_threads(self, request: Message) -> tuple[int, int]:
        """The two libraries' idle threads spin, so they share the cores, in the way that a short trial finds best."""
        random = np.random.default_rng(0)
        self.inputs, self.targets = (
            torch.from_numpy(random.uniform(-1, 1, (self.rows, request[key]))) for key in ("inputs", "outputs")
        )
        widths = [request["inputs"], *(layer["units"] for layer in self.layers if layer["type"] == "dense")]
        start = random.uniform(-0.3, 0.3, sum((inputs + 1) * units for inputs, units in itertools.pairwise(widths)))

        def seconds(threads: tuple[int, int]) -> float:
            use_threads(*threads)
            self.evaluate(start)
            answer, _, _ = self.fit(start, {"iterations": TUNING_ITERATIONS, "gradient_goal": 0, "error_goal": 0})
            return float(answer["seconds"])

        most = request["threads"]
        shares = {max(1, most * quarters // 4) for quarters in range(4)}
        pairs = {(1, 1), (most, 1), (1, most)} | {(share, max(1, most - share)) for share in shares if share > 1}
        seconds((1, most))
        best = min(sorted(pairs), key=seconds)
        use_threads(*best)
        return best

    def answer(self, request: Message) -> Message:
        self.inputs, self.targets = (
            torch.from_numpy(self.read(name).reshape(self.rows, -1)) for name in ("inputs", "targets")
        )
        match request["op"]:
            case "evaluate":
                loss, gradient = self.evaluate(self.read("parameters"))
                self.write("gradient", gradient)
                return {"loss": loss}
            case "fit":
                answer, parameters, curve = self.fit(self.read("parameters"), request)
                self.write("parameters", parameters)
                self.write("curve", curve)
                return answer
            case other:
                raise ValueError(f"unknown request `{other}`")

    def read(self, name: str) -> Vector:
        return np.fromfile(self.files[name], "<f8")

    def write(self, name: str, values: Vector) -> None:
        self.files[name].write_bytes(values.astype("<f8").tobytes())

    def evaluate(self, point: Vector) -> tuple[float, Vector]:
        begun = perf_counter()
        parameters = torch.tensor(point, requires_grad=True)
        values, first = self.inputs, 0
        for layer in self.layers:
            if layer["type"] == "dense":
                middle = first + layer["units"] * values.shape[1]
                weights, first = parameters[first:middle].view(layer["units"], -1), middle + layer["units"]
                values = torch.nn.functional.linear(values, weights, parameters[middle:first])
            elif layer["type"] != "flatten":
                values = getattr(torch, layer["type"])(values)
        loss = torch.nn.functional.mse_loss(values, self.targets, reduction="sum") / (2 * self.rows)
        (gradient,) = torch.autograd.grad(loss, parameters)
        self.error = torch.dist(values.detach(), self.targets, 1).item() / self.rows
        self.evaluation_seconds += perf_counter() - begun
        return loss.item(), gradient.numpy()

    def fit(self, start: Vector, goals: Message) -> tuple[Message, Vector, Vector]:
        self.evaluate(start)
        curve, self.evaluation_seconds, begun = [(0.0, self.error)], 0.0, perf_counter()

        def observe(intermediate_result: OptimizeResult) -> None:
            curve.append((perf_counter() - begun, self.error))
            if self.error <= goals["error_goal"]:
                raise StopIteration

        options = {"maxiter": goals["iterations"], "gtol": goals["gradient_goal"]}
        options |= {"maxcor": self.memory, "ftol": 0, "maxfun": 10**9} if self.memory else {"norm": 2}
        method = "L-BFGS-B" if self.memory else "BFGS"
        result = minimize(self.evaluate, start, jac=True, method=method, callback=observe, options=options)
        seconds, iterations = perf_counter() - begun, len(curve) - 1
        stops = {
            "error": curve[-1][1] <= goals["error_goal"],
            "iterations": iterations == goals["iterations"],
            "gradient": result.success,
            "stuck": True,
        }
        answer = {
            "stop": next(stop for stop, is_met in stops.items() if is_met),
            "iterations": iterations,
            "evaluations": result.nfev,
            "seconds": seconds,
            "evaluation_seconds": self.evaluation_seconds,
        }
        return answer, result.x, np.array(curve)


def use_threads(scipy_threads: int, torch_threads: int) -> None:
    threadpoolctl.threadpool_limits(scipy_threads, user_api="blas")
    torch.set_num_threads(torch_threads)


if __name__ == "__main__":
    converse(Session)
