"""The peer's side of the protocol for workloads that turn named arrays into named arrays. See docs/peers.md."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

sys.path.append(str(Path(__file__).resolve().parent.parent))
from peer_protocol import VERSION, Message, UnavailableError, converse

# This comes after `peer_protocol`, which tells `repro` if NumPy is missing.
import numpy as np  # isort: skip

if TYPE_CHECKING:
    from numpy.typing import NDArray

Arrays = dict[str, "NDArray[Any]"]
T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """The `setup` request, with its inputs read and room for its outputs."""

    parameters: Message
    threads: int
    inputs: Arrays
    outputs: Arrays
    flush_bytes: int


class Engine(Protocol):
    path: str

    def run(self, poison: int) -> Message:
        """Poisons the outputs, flushes the caches, does the work, and returns `seconds` and `compute_seconds`."""

    def results(self) -> Arrays: ...


def library(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as missing:
        raise UnavailableError(f"{module} cannot be imported ({missing}); pip install {package}") from missing


def jit(function: Callable[..., object], threads: int) -> tuple[Callable[..., object], str]:
    """The function through numba, with its `prange` loops on so many threads, and the name of that."""
    numba = library("numba", "numba")
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    return numba.njit(parallel=threads > 1)(function), f"numba {numba.__version__}"


def limit_blas(threads: int) -> None:
    """NumPy and SciPy may each bring a BLAS, whose idle threads would spin on the other's cores. SciPy's gets one."""
    pools = library("threadpoolctl", "threadpoolctl").ThreadpoolController().lib_controllers
    for pool in pools:
        pool.set_num_threads(1 if len(pools) > 1 and Path(pool.filepath).parent.name == "scipy.libs" else threads)


def aligned(layout: Message) -> "NDArray[Any]":
    """An empty array that starts on a cache line, as ours do."""
    dtype = np.dtype(layout["dtype"])
    size = int(np.prod(layout["shape"])) * dtype.itemsize
    storage = np.empty(size + 64, np.uint8)
    return storage[-storage.ctypes.data % 64 :][:size].view(dtype).reshape(layout["shape"])


class Threads:
    """A parallel loop for libraries that have none, and that let go of the interpreter's lock."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pool = ThreadPoolExecutor(count)

    def share(self, items: list[T], work: Callable[[Iterable[T]], object]) -> None:
        """Gives each thread one run of the items."""
        parts = min(self.count, len(items))
        if parts == 1:
            work(items)
        else:
            list(
                self.pool.map(
                    work, (items[len(items) * i // parts : len(items) * (i + 1) // parts] for i in range(parts))
                )
            )


class OnCpu:
    """`compute` fills `task.outputs`, or returns arrays to take their place."""

    def __init__(self, task: Task, path: str, compute: Callable[[], Arrays | None]) -> None:
        self.task, self.path, self.compute = task, path, compute
        self.returned: Arrays = {}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.flusher = Threads(cores)
        self.sweeps = np.array_split(np.ones(task.flush_bytes // 8, np.uint64), cores)

    def run(self, poison: int) -> Message:
        for output in self.task.outputs.values():
            output.view(np.uint8).fill(poison)
        self.flusher.share(self.sweeps, lambda parts: [part.sum() for part in parts])
        begun = perf_counter()
        self.returned = self.compute() or {}
        seconds = perf_counter() - begun
        return {"seconds": seconds, "compute_seconds": seconds}

    def results(self) -> Arrays:
        return self.task.outputs | self.returned


class Session:
    def __init__(self, request: Message, workload: str, open_engine: Callable[[Task], Engine]) -> None:
        if request["protocol"] != VERSION or request["workload"] != workload:
            raise UnavailableError(f"this peer serves `{workload}` in protocol {VERSION} only")
        self.files = {name: Path(path) for name, path in request["files"].items()}
        inputs, outputs = ({each["name"]: aligned(each) for each in request[side]} for side in ("inputs", "outputs"))
        self.task = Task(request["parameters"], request["threads"], inputs, outputs, request["flush_bytes"])
        self.open_engine = open_engine
        self.load()
        self.path = self.engine.path

    def load(self) -> None:
        for name, array in self.task.inputs.items():
            with self.files[name].open("rb") as file:
                file.readinto(array.data)
        self.engine = self.open_engine(self.task)

    def answer(self, request: Message) -> Message:
        match request["op"]:
            case "load":
                self.load()
                # The new engine may compile on its first run, which must not be a timed one.
                self.engine.run(0)
                return {}
            case "run":
                return self.engine.run(request["poison"])
            case "save":
                results = self.engine.results()
                for name, layout in self.task.outputs.items():
                    np.asarray(results[name], layout.dtype).tofile(self.files[name])
                return {}
            case other:
                raise ValueError(f"unknown request `{other}`")


def serve(workload: str, **engines: Callable[[Task], Engine]) -> None:
    """Each keyword is a choice of `--device`."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--device", choices=list(engines), required=True)
    open_engine = engines[parser.parse_args().device]
    converse(lambda request: Session(request, workload, open_engine))
