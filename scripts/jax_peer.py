"""JAX as an external device of repro, for `train` and `infer`.

One jitted block of steps serves every request, so it compiles once and the check passes through the
code that is timed. A short batch and a short block are filled up with samples that count for nothing.
Samples are put in order and turned into floats as part of the upload, outside the compute time.
Images are laid out row, column, channel, and the weights are rearranged on the host to suit.
"""

import argparse
import math
import os
from collections.abc import Callable
from timeit import repeat
from typing import NamedTuple, TypeVar

from peer_protocol import Floats, Job, Keys, UnavailableError, decline, quickest_threads, serve

try:
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax import Array, lax
    from jax.extend.backend import clear_backends
    from numpy.typing import NDArray

    from jax_parts import State, Tensors, adam_step, dropout, pool
except ImportError as missing:
    decline(f"JAX cannot be imported ({missing}); pip install jax, or 'jax[cuda13]' for a GPU")

# Roughly what a turn of the loop and a call from Python cost on a GPU, in steps of a small network.
TURN_COST, CALL_COST = 0.5, 16.0
# On a CPU a block holds at most this many samples: enough to hide the call, and few enough to stay in cache.
CPU_BLOCK_SAMPLES = 1024
# More would gain little, and compiling takes time in proportion.
MOST_UNROLLED = 16
# On a CPU, a step of under so many seconds can be quicker on fewer threads, so these counts are tried too.
SHORT_STEP = 2e-3
FEWER_THREADS = (4, 1)

Runner = TypeVar("Runner", "Trainer", "Predictor")


class Block(NamedTuple):
    """Consecutive steps' samples, in order and ready for use."""

    inputs: Array
    # For each sample: its targets or one-hot label, any corrections of Adam's, its share of the batch, and its rate.
    lessons: Array
    # Of each sample's dropout masks, if there are any.
    keys: Array | None


def block_shape(epoch_steps: int, batch: int, on_gpu: bool, convolves: bool) -> tuple[int, int]:
    """The steps in a block and how many of them are unrolled, chosen to waste least of an epoch."""
    fitting = max(CPU_BLOCK_SAMPLES // batch, 1)
    if on_gpu:
        shapes = [(unroll * turns, unroll) for unroll in range(8, MOST_UNROLLED + 1) for turns in range(1, 65)]
    elif convolves:
        # On a CPU, XLA's convolutions are many times slower inside a loop, and a scan of one step is still a loop.
        shapes = [(steps, steps) for steps in range(2, min(max(fitting, 2), MOST_UNROLLED) + 1)]
    else:
        return min(fitting, epoch_steps), 1

    def cost(shape: tuple[int, int]) -> float:
        steps, unroll = shape
        return math.ceil(epoch_steps / steps) * (steps + TURN_COST * steps / unroll + CALL_COST)

    return min(shapes, key=cost)


def typical_seconds(work: Callable[[], None]) -> float:
    return float(np.median(repeat(work, repeat=5, number=1)))


class Jax:
    """The network as a function, and its weights' way to and from the device."""

    def __init__(self, job: Job, device: str) -> None:
        self.job, self.on_gpu = job, device == "cuda"
        # Other devices of the experiment share the card.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        can_confine = not self.on_gpu and hasattr(os, "sched_setaffinity")
        self.cores = sorted(os.sched_getaffinity(0))[: job.threads] if can_confine else []
        if self.cores:
            self.confine(len(self.cores))
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_default_matmul_precision", "tensorfloat32" if job.tf32 else "float32")
        try:
            jax.devices()
        except (RuntimeError, AssertionError) as error:
            raise UnavailableError("JAX finds no CUDA device; it needs a GPU, a driver and 'jax[cuda13]'") from error
        if self.on_gpu and job.tf32 and float(getattr(jax.devices()[0], "compute_capability", "inf")) < 8:
            raise UnavailableError('the GPU has no TF32; use precision = "fp32"')
        # The channels that enter each layer with weights.
        self.channels = [job.images.shape[1], *(shape[0] for shape in job.shapes[1:-1:2])]

    def path(self) -> str:
        threads = f", threads: {len(os.sched_getaffinity(0))}" if self.cores else ""
        return f"jax {jax.__version__}, jit{threads}"

    def trainer(self) -> "Trainer":
        return self.on_best_threads(Trainer)

    def predictor(self) -> "Predictor":
        return self.on_best_threads(Predictor)

    def confine(self, threads: int) -> None:
        """XLA has no setting for its threads; a new backend starts one for each core that it may use."""
        os.sched_setaffinity(0, self.cores[:threads])
        clear_backends()

    def on_best_threads(self, make: Callable[["Jax"], Runner]) -> Runner:
        """Each count of threads costs a compilation, so the latest runner is kept."""
        most = len(self.cores)
        runner, made_for = make(self), most
        if most <= 1 or (first := runner.step_seconds()) > SHORT_STEP:
            return runner

        def on(threads: int) -> Runner:
            nonlocal runner, made_for
            if threads != made_for:
                self.confine(threads)
                runner, made_for = make(self), threads
            return runner

        def seconds_on(threads: int) -> float:
            return first if threads == most else on(threads).step_seconds()

        return on(quickest_threads(most, FEWER_THREADS, seconds_on))

    def to_device(self, tensors: list[Floats]) -> Tensors:
        arranged = []
        for weight, bias, channels in zip(tensors[::2], tensors[1::2], self.channels, strict=True):
            by_place = weight.reshape(len(bias), channels, -1).T
            # Copies, since a CPU device would otherwise share memory that training overwrites.
            arranged += [by_place.reshape(weight.shape[::-1]).copy(), bias.copy()]
        return list(jax.block_until_ready(jax.device_put(arranged)))

    def to_host(self, weights: Tensors) -> list[Floats]:
        tensors: list[Floats] = jax.device_get(weights)
        for at, channels in zip(range(0, len(tensors), 2), self.channels, strict=True):
            tensors[at] = tensors[at].reshape(-1, channels, len(tensors[at + 1])).T.reshape(self.job.shapes[at])
        return tensors

    def blank_weights(self) -> Tensors:
        return self.to_device([np.zeros(shape, np.float32) for shape in self.job.shapes])

    def inputs(self, pixels: Array) -> Array:
        x = jnp.moveaxis(pixels, -3, -1)
        return x if x.dtype == jnp.float32 else x.astype(jnp.float32) * self.job.scale + self.job.shift

    def forward(self, weights: Tensors, x: Array, keys: Array | None = None) -> Array:
        tensors = iter(weights)
        for number, layer in enumerate(self.job.layers):
            match layer["type"]:
                case "dense":
                    x = x.reshape(len(x), -1) @ next(tensors) + next(tensors)
                case "conv":
                    strides, padding = [layer["stride"]] * 2, [(layer["padding"], layer["padding"])] * 2
                    layout = ("NHWC", "HWIO", "NHWC")
                    x = lax.conv_general_dilated(x, next(tensors), strides, padding, dimension_numbers=layout)
                    x += next(tensors)
                case "max_pool" | "avg_pool":
                    x = pool(x, layer)
                case "flatten":
                    pass
                case "sigmoid":
                    x = jax.nn.sigmoid(x)
                case "tanh":
                    x = jnp.tanh(x)
                case "relu":
                    x = jax.nn.relu(x)
                case "leaky_relu":
                    # JAX's own has another slope at zero than PyTorch's.
                    x = jnp.where(x > 0, x, layer["slope"] * x)
                case "gelu":
                    x = jax.nn.gelu(x, approximate=False)
                case "dropout":
                    x = x if keys is None else dropout(x, keys, number, layer["rate"])
                case other:
                    raise ValueError(f"unknown layer `{other}`")
        return jnp.moveaxis(x, -1, 1).reshape(len(x), -1)


class Trainer:
    def __init__(self, engine: Jax) -> None:
        self.engine, self.job = engine, engine.job
        epoch_steps = math.ceil(len(self.job.images) / self.job.batch)
        convolves = any(layer["type"] == "conv" for layer in self.job.layers)
        self.steps, self.unroll = block_shape(epoch_steps, self.job.batch, engine.on_gpu, convolves)
        # Results take the place of earlier ones. XLA must patch its CUDA graph whenever an address moves.
        self.arrange_block = jax.jit(self.arrange, donate_argnums=0, keep_unused=True)
        self.run_block = jax.jit(self.run, donate_argnums=(0, 1, 2), keep_unused=True)
        self.overwrite = jax.jit(lambda _, new: jax.tree.map(jnp.copy, new), donate_argnums=0, keep_unused=True)
        self.sum_losses = jax.jit(self.block_loss)
        self.weights = engine.blank_weights()
        states = 2 if self.job.adam else int(bool(self.job.momentum))
        self.velocities = [state for _ in range(states) for state in engine.blank_weights()]
        self.drops = any(layer["type"] == "dropout" for layer in self.job.layers)
        self.keys: Keys = np.zeros(0, np.uint32)
        self.data: tuple[Array, ...] = ()
        self.blocks: list[Block] = []
        self.outputs: list[Array] = []
        # One step on blank weights compiles them all.
        self.start([np.zeros(shape, np.float32) for shape in self.job.shapes])
        self.prepare(1)
        self.upload(np.zeros(1, np.int32), np.zeros((1, 4), np.float32))
        self.compute()
        self.loss()

    def step_seconds(self) -> float:
        order = np.arange(self.steps * self.job.batch, dtype=np.int32) % len(self.job.images)
        self.upload(order, np.zeros((self.steps, 4), np.float32))
        return typical_seconds(self.compute) / self.steps

    def arrange(
        self, _: Block, images: Array, labels: Array, order: Array, settings: Array, keys: Array | None
    ) -> Block:
        counts, samples = order >= 0, jnp.maximum(order, 0)
        shares = counts / jnp.maximum(counts.sum(1, keepdims=True), 1)
        rates, *corrections = (jnp.broadcast_to(setting[:, None], shares.shape) for setting in settings.T[:3])
        facts = jnp.stack([*(corrections if self.job.adam else []), shares, rates], -1)
        targets = labels[samples] if self.job.regresses else jax.nn.one_hot(labels[samples], self.job.outputs)
        return Block(self.engine.inputs(images[samples]), jnp.concatenate([targets, facts], -1), keys)

    def run(self, weights: Tensors, velocities: Tensors, old_outputs: Array, block: Block) -> tuple[State, Array]:
        job = self.job

        def step(carry: State, batch: Block) -> tuple[State, Array]:
            weights, velocities = carry
            target, share, rate = batch.lessons[:, : job.outputs], batch.lessons[:, -2:-1], batch.lessons[0, -1]
            outputs, backward = jax.vjp(lambda weights: self.engine.forward(weights, batch.inputs, batch.keys), weights)
            errors = (self.answers(outputs) - target) * share
            if job.adam:
                return adam_step(job.adam, job.weight_decay, carry, backward(errors)[0], batch.lessons[0]), outputs
            if not job.momentum and not job.weight_decay:
                # With the rate in the errors, XLA can add each gradient as part of its product.
                (changes,) = backward(-rate * errors)
                return ([w + change for w, change in zip(weights, changes, strict=True)], velocities), outputs
            (gradients,) = backward(errors)
            gradients = [g + job.weight_decay * w for g, w in zip(gradients, weights, strict=True)]
            if job.momentum:
                moved = zip(velocities, gradients, strict=True)
                gradients = velocities = [jnp.where(share[0, 0] > 0, job.momentum * v + g, v) for v, g in moved]
            return ([w - rate * g for w, g in zip(weights, gradients, strict=True)], velocities), outputs

        if self.unroll > 1:
            return lax.scan(step, (weights, velocities), block, unroll=self.unroll)

        def turn(at: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, outputs = step(carry[0], jax.tree.map(lambda steps: steps[at], block))
            return state, carry[1].at[at].set(outputs)

        # A loop that is not unrolled can stop short of the steps that only fill the block.
        real_steps = (block.lessons[:, 0, -2] > 0).sum()
        state, outputs = lax.fori_loop(0, real_steps, turn, ((weights, velocities), old_outputs))
        return state, outputs

    def answers(self, outputs: Array) -> Array:
        """Less the targets, this is the loss's gradient."""
        if self.job.loss == "perceptron":
            return jax.nn.one_hot(outputs.argmax(-1), self.job.outputs)
        return jax.nn.softmax(outputs) if self.job.loss == "cross_entropy" else outputs

    def block_loss(self, outputs: Array, lessons: Array) -> Array:
        targets, counts = lessons[..., : self.job.outputs], lessons[..., -2] > 0
        if self.job.loss == "cross_entropy":
            return -(jax.nn.log_softmax(outputs) * targets).sum(-1).sum(where=counts)
        if self.job.loss == "perceptron":
            return (outputs.max(-1) - (outputs * targets).sum(-1)).sum(where=counts)
        return jnp.square(outputs - targets).sum(-1).sum(where=counts) / 2

    def start(self, tensors: list[Floats]) -> None:
        self.weights = self.overwrite(self.weights, self.engine.to_device(tensors))
        self.velocities = self.overwrite(self.velocities, [jnp.zeros_like(velocity) for velocity in self.velocities])
        # Dropping the old copy first keeps the addresses of all that follows.
        self.data = ()
        self.data = jax.device_put((self.job.images, self.job.labels))
        jax.block_until_ready((self.weights, self.velocities, self.data))

    def prepare(self, samples: int) -> None:
        shape, (channels, height, width) = (self.steps, self.job.batch), self.job.images.shape[1:]
        while len(self.blocks) * math.prod(shape) < samples:
            inputs = jnp.zeros((*shape, height, width, channels))
            lessons = jnp.zeros((*shape, self.job.outputs + (4 if self.job.adam else 2)))
            self.blocks.append(Block(inputs, lessons, jnp.zeros(shape, jnp.uint32) if self.drops else None))
            self.outputs.append(jnp.zeros((*shape, self.job.outputs)))

    def take_keys(self, keys: Keys) -> None:
        self.keys = keys

    def upload(self, order: NDArray[np.int32], settings: Floats) -> None:
        self.used = blocks = math.ceil(len(settings) / self.steps)
        orders = np.full((blocks, self.steps, self.job.batch), -1, np.int32)
        all_settings = np.zeros((blocks, self.steps, settings.shape[1]), np.float32)
        orders.reshape(-1)[: len(order)], all_settings.reshape(-1, settings.shape[1])[: len(settings)] = order, settings
        keys = list(np.resize(self.keys, orders.shape)) if self.drops else [None] * blocks
        for at in range(blocks):
            self.blocks[at] = self.arrange_block(self.blocks[at], *self.data, orders[at], all_settings[at], keys[at])
        jax.block_until_ready(self.blocks)

    def compute(self) -> None:
        for at in range(self.used):
            state, self.outputs[at] = self.run_block(self.weights, self.velocities, self.outputs[at], self.blocks[at])
            self.weights, self.velocities = state
        self.outputs[self.used - 1].block_until_ready()

    def loss(self) -> float:
        losses = [self.sum_losses(self.outputs[at], self.blocks[at].lessons) for at in range(self.used)]
        return float(np.array(losses, np.float64).sum())

    def tensors(self) -> list[Floats]:
        return self.engine.to_host(self.weights)


class Predictor:
    def __init__(self, engine: Jax) -> None:
        self.engine = engine
        self.weights = engine.blank_weights()
        self.convert, self.forward = jax.jit(engine.inputs), jax.jit(engine.forward)
        self.compiled_counts: set[int] = set()

    def step_seconds(self) -> float:
        self.prepare(min(self.engine.job.batch, len(self.engine.job.images)))
        return typical_seconds(self.compute)

    def load(self, tensors: list[Floats]) -> None:
        self.weights = self.engine.to_device(tensors)

    def prepare(self, count: int) -> None:
        if count not in self.compiled_counts:
            self.upload(0, count)
            self.compute()
            self.compiled_counts.add(count)

    def upload(self, first: int, count: int) -> None:
        self.inputs = self.convert(self.engine.job.images[first : first + count]).block_until_ready()

    def compute(self) -> None:
        self.result = self.forward(self.weights, self.inputs).block_until_ready()

    def outputs(self) -> Floats:
        return np.asarray(self.result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    device = parser.parse_args().device
    serve(lambda job: Jax(job, device))


if __name__ == "__main__":
    main()
