"""PyTorch as an external device of repro, for `train` and `infer`.

On a GPU the step is compiled, and blocks of steps replay as CUDA graphs. A graph has fixed addresses,
so each block reads its samples and rates from buffers that are filled before it replays.
Samples are put in order and turned into floats as part of the upload, outside the compute time.
Dropout's masks must be repro's and not PyTorch's own, so they are drawn beforehand, outside both times.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from timeit import repeat
from typing import Any, TypeVar, cast

from peer_protocol import (
    Floats,
    Job,
    Keys,
    UnavailableError,
    decline,
    quickest_threads,
    serve,
)

try:
    import numpy as np
    import torch
    from numpy.typing import NDArray
    from torch import Tensor, nn

    from torch_parts import Optimiser, dropout_mask, sequential
except ImportError as missing:
    decline(f"PyTorch cannot be imported ({missing}); pip install torch")

# The lengths of block that a request is cut into, longest first.
BLOCK_STEPS = (64, 8, 1)
WARM_UP_RUNS = 2
# Small steps can be quicker on fewer threads, so these counts are tried too.
FEWER_THREADS = (8, 4, 1)
TUNING_SAMPLES = 1024

Function = TypeVar("Function", bound=Callable[..., Any])
Work = Callable[[], None]


def aligned_rows(matrix: Tensor) -> Tensor:
    """The same rows, each starting on 16 bytes. Compiled code would first copy one that did not."""
    width = matrix.shape[1]
    return nn.functional.pad(matrix, (0, -width % 4))[:, :width] if width % 4 else matrix


def by_step(samples: Tensor, steps: int, batch: int) -> tuple[Tensor, ...]:
    """Each step's part of the samples, flattened."""
    return tuple(aligned_rows(samples[: steps * batch].view(steps, -1)).unbind())


class PyTorch:
    """The network on its device, and the ways of running it there."""

    def __init__(self, job: Job, device: str, compiles: bool) -> None:
        self.job, self.device, self.compiles = job, torch.device(device), compiles
        self.on_gpu = device == "cuda"
        if self.on_gpu and not torch.cuda.is_available():
            raise UnavailableError("PyTorch finds no CUDA device; it needs a GPU, a driver and a CUDA build of torch")
        if self.on_gpu and job.tf32 and torch.cuda.get_device_capability() < (8, 0):
            raise UnavailableError('the GPU has no TF32; use precision = "fp32"')
        torch.set_num_threads(job.threads)
        torch.set_flush_denormal(True)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = job.tf32
        torch.backends.cudnn.benchmark = True

        self.network = sequential(job.layers, job.images.shape[1:]).to(self.device)
        if not self.on_gpu:
            # oneDNN convolves and pools much faster with channels last. On a GPU the compiler chooses.
            nn.utils.convert_conv2d_weight_memory_format(self.network, torch.channels_last)
        self.weights = [parameter.detach() for parameter in self.network.parameters()]
        self.scale, self.shift = (torch.from_numpy(a).view(-1, 1, 1).to(self.device) for a in (job.scale, job.shift))
        self.host_images = torch.from_numpy(job.images)
        if self.on_gpu:
            self.host_images = self.host_images.pin_memory()
            self.stream = torch.cuda.Stream()

    def path(self) -> str:
        manner = "CUDA graph" if self.on_gpu else f"threads: {torch.get_num_threads()}"
        return f"torch {torch.__version__}, {'compiled' if self.compiles else 'eager'}, {manner}"

    def trainer(self) -> "Trainer":
        return Trainer(self)

    def predictor(self) -> "Predictor":
        return Predictor(self)

    def inputs(self, pixels: Tensor) -> Tensor:
        if pixels.is_floating_point():
            return pixels.clone()
        return pixels.to(torch.float32).mul_(self.scale).add_(self.shift)

    def set_weights(self, tensors: list[Floats]) -> None:
        for weight, tensor in zip(self.weights, tensors, strict=True):
            weight.copy_(torch.from_numpy(tensor))

    def synchronise(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def compiled(self, function: Function) -> Function:
        return cast(Function, torch.compile(function, dynamic=False)) if self.compiles else function

    def choose_threads(self, work: Work) -> None:
        def seconds_on(threads: int) -> float:
            torch.set_num_threads(threads)
            return min(repeat(work, repeat=3, number=1))

        torch.set_num_threads(quickest_threads(self.job.threads, FEWER_THREADS, seconds_on))

    def replayable(self, work: Work) -> Work:
        """Runs `work` to compile and tune it, and on a GPU records it as a graph."""
        if not self.on_gpu:
            if self.compiles:
                work()
            return work
        self.synchronise()
        with torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_RUNS):
                work()
        self.synchronise()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            work()
        # The first replay uploads the graph.
        graph.replay()
        self.synchronise()
        replay: Work = graph.replay
        return replay


class Trainer:
    def __init__(self, engine: PyTorch) -> None:
        self.engine, self.job, device = engine, engine.job, engine.device
        self.parameters = list(engine.network.parameters())
        self.optimiser = Optimiser(self.job, engine.weights)
        self.images = engine.host_images.to(device)
        self.host_labels = torch.from_numpy(self.job.labels if self.job.regresses else self.job.labels.astype(np.int64))
        self.labels = self.host_labels.to(device)
        self.loss_sum = torch.zeros((), dtype=torch.float64, device=device)
        self.one = torch.ones((), device=device)
        rows = min(BLOCK_STEPS[0] * self.job.batch, len(self.images))
        self.block_inputs = engine.inputs(self.images[:rows])
        self.block_labels = self.labels[:rows].clone()
        self.block_settings = torch.tensor([[0.0, 1.0, 1.0, 1.0]] * BLOCK_STEPS[0], device=device)
        # The values in a sample at each dropout layer, by its number.
        self.dropout_sizes = {
            at: engine.network[:at](self.block_inputs[:1]).numel()
            for at, layer in enumerate(self.job.layers)
            if layer["type"] == "dropout"
        }
        self.block_masks = self.blank_masks(rows)
        self.compiled_loss, self.compiled_update = (
            engine.compiled(self.mean_loss),
            engine.compiled(self.optimiser.update),
        )
        self.blocks: dict[tuple[int, int], Work] = {}
        if not engine.on_gpu:
            steps = max(1, min(rows, TUNING_SAMPLES) // self.job.batch)
            engine.choose_threads(partial(self.run_block, steps, self.job.batch))

    def blank_masks(self, rows: int) -> list[Tensor]:
        return [torch.ones(rows, size, device=self.engine.device) for size in self.dropout_sizes.values()]

    def mean_loss(self, x: Tensor, labels: Tensor, masks: list[Tensor]) -> Tensor:
        remaining = iter(masks)
        for layer in self.engine.network:
            x = x * next(remaining).view(x.shape) if isinstance(layer, nn.Dropout) else layer(x)
        outputs = x.flatten(1)
        if self.job.regresses:
            return (outputs - labels.view(outputs.shape)).square().sum() / (2 * len(outputs))
        if self.job.loss == "cross_entropy":
            return nn.functional.cross_entropy(outputs, labels)
        if self.job.loss == "perceptron":
            return (outputs.gather(1, outputs.argmax(1, keepdim=True)) - outputs.gather(1, labels[:, None])).mean()
        targets = labels[:, None] == torch.arange(self.job.outputs, device=labels.device)
        return (outputs - targets.float()).square().sum() / (2 * len(labels))

    def run_block(self, steps: int, batch: int) -> None:
        # A short batch comes once an epoch, which would not repay its own compilation.
        is_whole = batch == self.job.batch
        mean_loss, update = (
            (self.compiled_loss, self.compiled_update) if is_whole else (self.mean_loss, self.optimiser.update)
        )
        inputs = self.block_inputs[: steps * batch].split(batch)
        labels, *masks = (by_step(samples, steps, batch) for samples in (self.block_labels, *self.block_masks))
        rates, settings = self.block_settings[:steps, 0], self.block_settings[:steps].unbind()
        # A number would be frozen into a graph or a compiled function.
        step_rates = rates.unbind() if self.engine.on_gpu or self.engine.compiles else rates.tolist()
        losses = []
        for step, rate in enumerate(step_rates):
            loss = mean_loss(inputs[step], labels[step], [mask[step] for mask in masks])
            gradients = list(torch.autograd.grad(loss, self.parameters, self.one))
            losses.append(loss.detach())
            update(gradients, rate, settings[step])
        self.loss_sum.add_(torch.stack(losses).sum(dtype=torch.float64), alpha=batch)

    def cut(self, samples: int) -> Iterator[tuple[int, int]]:
        """The steps and the batch of each block in a request."""
        steps, rest = divmod(samples, self.job.batch)
        for length in BLOCK_STEPS:
            count, steps = divmod(steps, length)
            yield from [(length, self.job.batch)] * count
        if rest:
            yield 1, rest

    def prepare(self, samples: int) -> None:
        for shape in set(self.cut(samples)) - self.blocks.keys():
            if not self.engine.on_gpu:
                rows = shape[0] * shape[1]
                self.block_inputs, self.block_labels = self.engine.inputs(self.images[:rows]), self.labels[:rows]
                self.block_masks = self.blank_masks(rows)
            state = self.engine.weights + self.optimiser.state()
            saved = [tensor.clone() for tensor in state]
            self.blocks[shape] = self.engine.replayable(partial(self.run_block, *shape))
            for tensor, before in zip(state, saved, strict=True):
                tensor.copy_(before)
        self.engine.synchronise()

    def start(self, tensors: list[Floats]) -> None:
        self.engine.set_weights(tensors)
        for state in self.optimiser.state():
            state.zero_()
        if self.engine.on_gpu:
            self.images.copy_(self.engine.host_images)
            self.labels.copy_(self.host_labels)
        self.engine.synchronise()

    def take_keys(self, keys: Keys) -> None:
        self.ordered_masks = [
            dropout_mask(keys, at, size, self.job.layers[at]["rate"]).to(self.engine.device)
            for at, size in self.dropout_sizes.items()
        ]
        self.engine.synchronise()

    def upload(self, order: NDArray[np.int32], settings: Floats) -> None:
        samples = torch.from_numpy(order).long().to(self.engine.device)
        self.ordered_inputs, self.ordered_labels = self.engine.inputs(self.images[samples]), self.labels[samples]
        self.settings = torch.from_numpy(settings).to(self.engine.device)
        self.loss_sum.zero_()
        self.engine.synchronise()

    def compute(self) -> None:
        step = 0
        for steps, batch in self.cut(len(self.ordered_labels)):
            rows = slice(step * self.job.batch, step * self.job.batch + steps * batch)
            if self.engine.on_gpu:
                self.block_inputs[: steps * batch].copy_(self.ordered_inputs[rows])
                self.block_labels[: steps * batch].copy_(self.ordered_labels[rows])
                for block, ordered in zip(self.block_masks, self.ordered_masks, strict=True):
                    block[: steps * batch].copy_(ordered[rows])
            else:
                self.block_inputs, self.block_labels = self.ordered_inputs[rows], self.ordered_labels[rows]
                self.block_masks = [ordered[rows] for ordered in self.ordered_masks]
            self.block_settings[:steps].copy_(self.settings[step : step + steps])
            self.blocks[steps, batch]()
            step += steps
        self.engine.synchronise()

    def loss(self) -> float:
        return float(self.loss_sum)

    def tensors(self) -> list[Floats]:
        return [weight.cpu().numpy() for weight in self.engine.weights]


class Predictor:
    def __init__(self, engine: PyTorch) -> None:
        self.engine, job = engine, engine.job
        engine.network.requires_grad_(False)
        self.batch = self.count = min(job.batch, len(job.images))
        self.inputs = engine.inputs(engine.host_images[: self.batch].to(engine.device))
        self.compiled_forward = engine.compiled(self.forward)
        self.batches: dict[int, Work] = {}
        # On a GPU each is the tensor that its graph writes at every replay.
        self.results: dict[int, Tensor] = {}
        if not engine.on_gpu:
            engine.choose_threads(partial(self.run_batch, self.batch))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.engine.network(inputs)
        return outputs.flatten(1)

    def run_batch(self, count: int) -> None:
        forward = self.compiled_forward if count == self.batch else self.forward
        self.results[count] = forward(self.inputs[:count])

    def load(self, tensors: list[Floats]) -> None:
        self.engine.set_weights(tensors)
        self.engine.synchronise()

    def prepare(self, count: int) -> None:
        if count not in self.batches:
            self.batches[count] = self.engine.replayable(partial(self.run_batch, count))

    def upload(self, first: int, count: int) -> None:
        self.count = count
        pixels = self.engine.host_images[first : first + count].to(self.engine.device, non_blocking=True)
        self.inputs[:count].copy_(self.engine.inputs(pixels))
        self.engine.synchronise()

    def compute(self) -> None:
        self.batches[self.count]()
        self.engine.synchronise()

    def outputs(self) -> Floats:
        outputs: Floats = self.results[self.count].cpu().numpy()
        return outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, help="default: only on a GPU")
    arguments = parser.parse_args()
    compiles = arguments.device == "cuda" if arguments.compile is None else arguments.compile
    serve(lambda job: PyTorch(job, arguments.device, compiles))


if __name__ == "__main__":
    main()
