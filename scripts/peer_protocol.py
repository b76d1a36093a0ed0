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
# What `train` and `infer` may be asked in.
NETWORK_VERSIONS = (1, 2)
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
Keys = NDArray[np.uint32]
T = TypeVar("T")
# A NumPy or JAX array of uint32, and what comes of one.
Words = Any


def mix(x: Words) -> Words:
    """MurmurHash3's finaliser."""
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def dropout_keeps(keys: Words, layer: int, places: Words, rate: float) -> Words:
    """Which of a sample's `places` dropout keeps, with a leading axis for the samples' `keys`."""
    starts = mix(keys + np.uint32(layer)).reshape(-1, *[1] * places.ndim)
    return mix(starts + places) >= np.uint32(int(rate * 2**32))


@dataclass(frozen=True)
class Adam:
    betas: tuple[float, float]
    epsilon: float
    # AdamW: the decay acts on the weights, and stays out of the gradient.
    decouples_decay: bool

    def corrections(self, numbers: NDArray[np.int64]) -> Floats:
        """For each step, numbered from 1: what turns m into m̂, and √v into √v̂."""
        first, second = (1 - beta**numbers for beta in self.betas)
        return np.stack([1 / first, 1 / np.sqrt(second)], 1).astype(np.float32)


@dataclass(frozen=True)
class Job:
    """The `setup` request, with its arrays read."""

    layers: list[Message]
    shapes: list[tuple[int, ...]]
    outputs: int
    batch: int
    images: NDArray[np.uint8] | Floats
    # In a regression, a row of targets for each sample.
    labels: NDArray[np.int32] | Floats
    # An input is pixel * scale + shift, by channel. Floats are inputs already.
    scale: Floats
    shift: Floats
    tf32: bool
    threads: int
    loss: str
    momentum: float
    weight_decay: float
    adam: Adam | None

    @property
    def regresses(self) -> bool:
        return self.labels.ndim == 2

    @staticmethod
    def read(request: Message) -> "Job":
        mean, deviation = (np.array(request["normalise"][key]) for key in ("mean", "deviation"))
        files, optimiser = request["files"], request.get("optimiser", "sgd")
        labels: NDArray[np.int32] | Floats = np.fromfile(files["labels"], "<u4").astype(np.int32)
        if request.get("regression"):
            labels = np.fromfile(files["targets"], "<f4").reshape(len(labels), -1)
        adam = Adam(tuple(request["betas"]), request["epsilon"], optimiser == "adamw") if optimiser != "sgd" else None
        input_type = "<f4" if request.get("input_type") == "float32" else "u1"
        return Job(
            layers=request["layers"],
            shapes=[tuple(tensor["shape"]) for tensor in request["tensors"]],
            outputs=request["outputs"],
            batch=request["batch"],
            images=np.fromfile(files["images"], input_type).reshape(-1, *request["input"]),
            labels=labels,
            scale=(1 / (255 * deviation)).astype(np.float32),
            shift=(-mean / deviation).astype(np.float32),
            tf32=request["precision"] == "tf32",
            threads=request["threads"],
            loss=request.get("loss", ""),
            momentum=request.get("momentum", 0.0),
            weight_decay=request.get("weight_decay", 0.0),
            adam=adam,
        )


class Trainer(Protocol):
    """Each method returns only when the device has finished."""

    def start(self, tensors: list[Floats]) -> None: ...

    def prepare(self, samples: int) -> None:
        """Compiles whatever a request of this length needs, off the clock and without changing the weights."""

    def take_keys(self, keys: Keys) -> None:
        """Takes the key to the dropout masks of each sample of the next upload, off the clock."""

    def upload(self, order: NDArray[np.int32], settings: Floats) -> None:
        """`settings` has a row for each step: its rate, Adam's two corrections, and its number from 1."""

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
        if request["protocol"] not in NETWORK_VERSIONS or request["workload"] not in ("train", "infer"):
            raise UnavailableError(f"this peer serves `train` and `infer` in protocols {NETWORK_VERSIONS} only")
        self.job, self.steps_taken = Job.read(request), 0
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
                self.steps_taken = 0
                tensors, begun = self.read_tensors(), perf_counter()
                self.trainer.start(tensors)
                return {"seconds": perf_counter() - begun}
            case "train":
                return self.train(request.get("mask_seed", 0))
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

    def train(self, mask_seed: int) -> Message:
        order = np.fromfile(self.files["order"], "<u4").astype(np.int32)
        rates = np.fromfile(self.files["rates"], "<f4")
        numbers = self.steps_taken + np.arange(1, len(rates) + 1, dtype=np.int64)
        self.steps_taken += len(rates)
        corrections = self.job.adam.corrections(numbers) if self.job.adam else np.ones((len(rates), 2))
        settings = np.column_stack([rates, corrections, numbers]).astype(np.float32)
        self.trainer.prepare(len(order))
        self.trainer.take_keys(mix(order.astype(np.uint32) + np.uint32(mask_seed)))
        loss, times = timed(lambda: self.trainer.upload(order, settings), self.trainer.compute, self.trainer.loss)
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
                send({"path": session.path, "protocol": request["protocol"]})
            else:
                send(session.answer(request))
        except UnavailableError as reason:
            decline(str(reason))
        except Exception as error:
            traceback.print_exc()
            place = traceback.extract_tb(error.__traceback__)[-1]
            send({"error": f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {str(error)[:600]}"})
