"""The peer's side of the protocol in docs/peers.md: messages, files and clocks, for any framework."""

import ctypes
import json
import math
import platform
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn, Protocol, TypeVar

VERSION = 1
# Settings of glibc's `mallopt`.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

Message = dict[str, Any]


def send(answer: Message) -> None:
    # The first newline ends any line that a library left unfinished.
    print("\n" + json.dumps(answer), flush=True)


def decline(reason: str) -> NoReturn:
    send({"unavailable": reason})
    sys.exit()


try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError as missing:
    decline(f"NumPy cannot be imported ({missing}); pip install numpy")

Floats = NDArray[np.float32]
T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """The `setup` request, with its arrays read."""

    layers: list[Message]
    shapes: list[tuple[int, ...]]
    outputs: int
    batch: int
    images: NDArray[np.uint8]
    labels: NDArray[np.int32]
    # An input is pixel * scale + shift, by channel.
    scale: Floats
    shift: Floats
    tf32: bool
    threads: int
    loss: str
    momentum: float
    weight_decay: float

    @staticmethod
    def read(request: Message) -> "Job":
        mean, deviation = (np.array(request["normalise"][key]) for key in ("mean", "deviation"))
        return Job(
            layers=request["layers"],
            shapes=[tuple(tensor["shape"]) for tensor in request["tensors"]],
            outputs=request["outputs"],
            batch=request["batch"],
            images=np.fromfile(request["files"]["images"], np.uint8).reshape(-1, *request["input"]),
            labels=np.fromfile(request["files"]["labels"], "<u4").astype(np.int32),
            scale=(1 / (255 * deviation)).astype(np.float32),
            shift=(-mean / deviation).astype(np.float32),
            tf32=request["precision"] == "tf32",
            threads=request["threads"],
            loss=request.get("loss", ""),
            momentum=request.get("momentum", 0.0),
            weight_decay=request.get("weight_decay", 0.0),
        )


class Trainer(Protocol):
    """Each method returns only when the device has finished."""

    def start(self, tensors: list[Floats]) -> None: ...

    def prepare(self, samples: int) -> None:
        """Compiles whatever a request of this length needs, off the clock and without changing the weights."""

    def upload(self, order: NDArray[np.int32], rates: Floats) -> None: ...

    def compute(self) -> None: ...

    def loss(self) -> float: ...

    def tensors(self) -> list[Floats]: ...


class Predictor(Protocol):
    """Each method returns only when the device has finished."""

    def load(self, tensors: list[Floats]) -> None: ...

    def prepare(self, count: int) -> None:
        """Compiles whatever a batch of this size needs, off the clock."""

    def upload(self, first: int, count: int) -> None: ...

    def compute(self) -> None: ...

    def outputs(self) -> Floats: ...


class Framework(Protocol):
    def path(self) -> str: ...

    def trainer(self) -> Trainer: ...

    def predictor(self) -> Predictor: ...


class Answerer(Protocol):
    path: str

    def answer(self, request: Message) -> Message: ...


class UnavailableError(Exception):
    """This machine cannot run the peer, so the device is skipped."""


class Session:
    """Answers the requests that follow `setup`."""

    def __init__(self, request: Message, open_framework: Callable[[Job], Framework]) -> None:
        if request["protocol"] != VERSION or request["workload"] not in ("train", "infer"):
            raise UnavailableError(f"this peer serves `train` and `infer` in protocol {VERSION} only")
        self.job = Job.read(request)
        self.files = {name: Path(path) for name, path in request["files"].items()}
        self.offsets: list[int] = [tensor["offset"] for tensor in request["tensors"]]
        framework = open_framework(self.job)
        # Compiling here makes it count as start-up.
        if request["workload"] == "train":
            self.trainer = framework.trainer()
            self.trainer.prepare(len(self.job.images))
        else:
            self.predictor = framework.predictor()
            self.predictor.prepare(min(self.job.batch, len(self.job.images)))
        self.path = framework.path()

    def answer(self, request: Message) -> Message:
        match request["op"]:
            case "start":
                tensors, begun = self.read_tensors(), perf_counter()
                self.trainer.start(tensors)
                return {"seconds": perf_counter() - begun}
            case "train":
                return self.train()
            case "parameters":
                begun = perf_counter()
                tensors = self.trainer.tensors()
                seconds = perf_counter() - begun
                self.files["parameters"].write_bytes(b"".join(tensor.astype("<f4").tobytes() for tensor in tensors))
                return {"seconds": seconds}
            case "load":
                self.predictor.load(self.read_tensors())
                return {}
            case "predict":
                return self.predict(request["first"], request["count"])
            case other:
                raise ValueError(f"unknown request `{other}`")

    def read_tensors(self) -> list[Floats]:
        values = np.fromfile(self.files["parameters"], "<f4")
        places = zip(self.offsets, self.job.shapes, strict=True)
        return [values[offset : offset + math.prod(shape)].reshape(shape) for offset, shape in places]

    def train(self) -> Message:
        order = np.fromfile(self.files["order"], "<u4").astype(np.int32)
        rates = np.fromfile(self.files["rates"], "<f4")
        self.trainer.prepare(len(order))
        loss, times = timed(lambda: self.trainer.upload(order, rates), self.trainer.compute, self.trainer.loss)
        return {"loss": loss if math.isfinite(loss) else None, **times}

    def predict(self, first: int, count: int) -> Message:
        self.predictor.prepare(count)
        outputs, times = timed(
            lambda: self.predictor.upload(first, count), self.predictor.compute, self.predictor.outputs
        )
        self.files["outputs"].write_bytes(outputs.astype("<f4").tobytes())
        return times


def timed(upload: Callable[[], None], compute: Callable[[], None], download: Callable[[], T]) -> tuple[T, Message]:
    begun = perf_counter()
    upload()
    uploaded = perf_counter()
    compute()
    computed = perf_counter()
    result = download()
    return result, {"seconds": perf_counter() - begun, "compute_seconds": computed - uploaded}


def quickest_threads(most: int, fewer: tuple[int, ...], seconds_on: Callable[[int], float]) -> int:
    """Times `most` threads and then each smaller count in `fewer`. It stops at one that is far slower."""
    seconds: dict[int, float] = {}
    for threads in (most, *(count for count in fewer if count < most)):
        seconds[threads] = seconds_on(threads)
        if seconds[threads] > 1.3 * min(seconds.values()):
            break
    return min(seconds, key=seconds.__getitem__)


def serve(open_framework: Callable[[Job], Framework]) -> None:
    converse(lambda request: Session(request, open_framework))


def keep_freed_memory() -> None:
    """glibc would hand large arrays back to the system, and each step would then fault their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)


def converse(set_up: Callable[[Message], Answerer]) -> None:
    keep_freed_memory()
    session = None
    for line in sys.stdin:
        try:
            request = json.loads(line)
            if session is None:
                session = set_up(request)
                send({"path": session.path})
            else:
                send(session.answer(request))
        except UnavailableError as reason:
            decline(str(reason))
        except Exception as error:
            traceback.print_exc()
            place = traceback.extract_tb(error.__traceback__)[-1]
            send({"error": f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {str(error)[:600]}"})
