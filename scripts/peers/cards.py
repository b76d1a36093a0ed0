"""GPU peers in PyTorch or CuPy, timed as our own engines are: pinned transfers, a flushed L2, and events."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter
from typing import Any

from arrays import Arrays, Task, library

from peer_protocol import Message, UnavailableError

# Arrays on the card, by name.
Tensors = dict[str, Any]
# The flush writes so many times the L2 cache. It is repeated, so that Python has queued the work before it ends.
FLUSHED_CACHES, FLUSHES = 4, 3


class OnCard(ABC):
    """Each method returns only when the device has finished."""

    path: str

    def run(self, poison: int) -> Message:
        self.poison(poison)
        begun = perf_counter()
        self.upload()
        uploading = perf_counter() - begun
        computing = self.compute()
        begun = perf_counter()
        self.download()
        return {"seconds": uploading + computing + perf_counter() - begun, "compute_seconds": computing}

    @abstractmethod
    def poison(self, byte: int) -> None: ...

    @abstractmethod
    def upload(self) -> None: ...

    @abstractmethod
    def compute(self) -> float:
        """Flushes the cache, does the work, and returns the work's seconds by the card's clock."""

    @abstractmethod
    def download(self) -> None: ...

    @abstractmethod
    def results(self) -> Arrays: ...


class Compiled(OnCard):
    """A function of the inputs, through `torch.compile`, replayed as a CUDA graph."""

    def __init__(self, task: Task, function: Callable[..., Tensors]) -> None:
        self.torch = torch = library("torch", "torch")
        if not torch.cuda.is_available():
            raise UnavailableError("PyTorch finds no GPU; install a CUDA build of it, on a machine with a GPU")
        self.path = f"torch {torch.__version__}, compiled, CUDA graph"
        self.sources = {name: torch.from_numpy(array).pin_memory() for name, array in task.inputs.items()}
        self.targets = {name: torch.from_numpy(array).pin_memory() for name, array in task.outputs.items()}
        self.inputs = {name: source.cuda() for name, source in self.sources.items()}
        cache = torch.cuda.get_device_properties().L2_cache_size
        self.flushed = torch.empty(FLUSHED_CACHES * cache, dtype=torch.uint8, device="cuda")
        compiled = torch.compile(function, dynamic=False, fullgraph=True)
        compiled(**self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = compiled(**self.inputs)

    def poison(self, byte: int) -> None:
        for output in self.outputs.values():
            output.view(self.torch.uint8).fill_(byte)
        self.torch.cuda.synchronize()

    def upload(self) -> None:
        for name, source in self.sources.items():
            self.inputs[name].copy_(source)

    def compute(self) -> float:
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(FLUSHES):
            self.flushed.zero_()
        start.record()
        self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def download(self) -> None:
        for name, target in self.targets.items():
            target.copy_(self.outputs[name])

    def results(self) -> Arrays:
        return {name: target.numpy() for name, target in self.targets.items()}


def cupy() -> Any:
    module = library("cupy", "cupy-cuda13x")
    if not module.cuda.is_available():
        raise UnavailableError("CuPy finds no GPU; run on a machine with one")
    return module


def constants(**values: int) -> str:
    """As CUDA declarations."""
    return "".join(f"constexpr int {name} = {value};\n" for name, value in values.items())


class InCupy(OnCard):
    """A function of the inputs that returns new arrays."""

    def __init__(self, task: Task, method: str, function: Callable[..., Tensors]) -> None:
        self.cupy, self.function = cupy(), function
        self.path = f"CuPy {self.cupy.__version__}, {method}"
        pinned = library("cupyx", "cupy-cuda13x").empty_like_pinned
        self.sources = {name: pinned(array) for name, array in task.inputs.items()}
        for name, array in task.inputs.items():
            self.sources[name][...] = array
        self.targets = {name: pinned(array) for name, array in task.outputs.items()}
        self.inputs = {name: self.cupy.asarray(source) for name, source in self.sources.items()}
        self.flushed = self.cupy.empty(FLUSHED_CACHES * self.cupy.cuda.Device().attributes["L2CacheSize"], "uint8")
        self.outputs = function(**self.inputs)

    def poison(self, byte: int) -> None:
        # The memory pool hands these arrays to the next run.
        while self.outputs:
            self.outputs.popitem()[1].view("uint8").fill(byte)
        self.cupy.cuda.Device().synchronize()

    def upload(self) -> None:
        for name, source in self.sources.items():
            self.inputs[name].set(source)
        self.cupy.cuda.Device().synchronize()

    def compute(self) -> float:
        start, end = self.cupy.cuda.Event(), self.cupy.cuda.Event()
        for _ in range(FLUSHES):
            self.flushed.fill(0)
        start.record()
        self.outputs = self.function(**self.inputs)
        end.record()
        end.synchronize()
        return float(self.cupy.cuda.get_elapsed_time(start, end)) / 1e3

    def download(self) -> None:
        for name, target in self.results().items():
            self.outputs[name].get(out=target)

    def results(self) -> Arrays:
        return {name: target[: len(self.outputs[name])] for name, target in self.targets.items()}
