"""Times the training of a PyTorch model on one device, and prints its losses for comparison with another's.

The model's file defines model(), batch(size) and loss(outputs, targets), and may define optimiser(parameters).
batch returns inputs and targets. Inputs that are a tuple or a dict become the model's arguments.
"""

from __future__ import annotations

import argparse
import copy
import random
import runpy
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

# By this exit status, repro skips the device.
CANNOT_RUN_HERE = 77
CHECKED_STEPS = 3
WARM_UP_STEPS = 3
# The timed steps go round this many batches, which are made before the clock starts.
BATCHES = 8


def skip(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(CANNOT_RUN_HERE)


try:
    import torch
except ImportError:
    skip("PyTorch is not installed; pip install torch")


def moved(value: Any, device: torch.device) -> Any:  # noqa: ANN401
    if isinstance(value, Mapping):
        return {key: moved(item, device) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(moved(item, device) for item in value)
    return value.to(device) if hasattr(value, "to") else value


def wait_for(device: torch.device) -> float:
    """The time at which all that was queued on the device is done."""
    if device.type != "cpu":
        getattr(torch, device.type).synchronize()
    return time.perf_counter()


@dataclass
class Job:
    # On the CPU, where one seed gives every device the same weights and data.
    start: torch.nn.Module
    batches: list[tuple[Any, Any]]
    loss: Callable[[Any, Any], torch.Tensor]
    optimiser: Callable[[Any], torch.optim.Optimizer]
    device: torch.device

    def fresh_model(self) -> torch.nn.Module:
        return copy.deepcopy(self.start).to(self.device).train()

    def train(self, model: torch.nn.Module, batches: list[tuple[Any, Any]], steps: int) -> list[torch.Tensor]:
        """The losses stay on the device, since reading one would wait for its step."""
        optimiser, losses = self.optimiser(model.parameters()), []
        for step in range(steps):
            inputs, targets = moved(batches[step % len(batches)], self.device)
            optimiser.zero_grad()
            if isinstance(inputs, dict):
                outputs = model(**inputs)
            else:
                outputs = model(*inputs) if isinstance(inputs, tuple) else model(inputs)
            loss = self.loss(outputs, targets)
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return losses

    def checked_losses(self) -> list[float]:
        """A few steps, before rounding has had time to grow. Dropout is off, since each device draws its own masks."""
        model = self.fresh_model().eval()
        for layer in model.modules():
            # cuDNN gives a recurrent layer's gradient only in training mode.
            if isinstance(layer, torch.nn.RNNBase):
                layer.train().dropout = 0.0
            elif isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.train()
        # One batch throughout, so that the later losses show what the updates did.
        return [loss.item() for loss in self.train(model, self.batches[:1], CHECKED_STEPS)]

    def timed(self, steps: int) -> tuple[float, float]:
        """The seconds and the last loss of a run from the start weights. Each batch is sent from the host."""
        self.train(self.fresh_model(), self.batches, WARM_UP_STEPS)
        model = self.fresh_model()
        start = wait_for(self.device)
        losses = self.train(model, self.batches, steps)
        return wait_for(self.device) - start, losses[-1].item()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="the model's file")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--batch", type=positive, default=64)
    parser.add_argument("--steps", type=positive, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tf32", action="store_true", help="let the GPU use its faster, less exact arithmetic")
    options = parser.parse_args()
    if options.device.type == "cuda":
        if not torch.cuda.is_available():
            skip("PyTorch finds no CUDA device")
        torch.cuda.set_device(options.device.index or 0)
    # By default, convolutions on the GPU would keep fewer digits than on the CPU.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.tf32

    sys.path.insert(0, str(options.file.resolve().parent))
    seed_all(options.seed)
    defined = runpy.run_path(str(options.file), run_name=options.file.stem)
    if missing := [name for name in ("model", "batch", "loss") if not callable(defined.get(name))]:
        sys.exit(f"{options.file} must define the function {missing[0]}; see --help")
    job = Job(
        start=defined["model"]().cpu(),
        batches=[defined["batch"](options.batch) for _ in range(min(BATCHES, options.steps))],
        loss=moved(defined["loss"], options.device),
        optimiser=defined.get("optimiser", lambda parameters: torch.optim.SGD(parameters, lr=0.01)),
        device=options.device,
    )
    print("losses", *job.checked_losses())
    seconds, loss = job.timed(options.steps)
    print(f"repro: seconds={seconds} loss={loss}")


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    # PyTorch has imported NumPy if it is installed.
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


if __name__ == "__main__":
    main()
