"""Makes the start and end weights of cases in tests/oracle, with PyTorch's own layers and optimisers in float64.

Usage: make_oracle.py FOLDER... It reads each folder's oracle.toml, and shares no code with repro or its peers.
"""

import gzip
import math
import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

MNIST = Path(__file__).resolve().parent.parent / "data" / "mnist"
Table = dict[str, Any]


def mix(x: int) -> int:
    x %= 2**32
    x = (x ^ x >> 16) * 0x85EBCA6B % 2**32
    x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
    return x ^ x >> 16


def dropout_mask(seed: int, epoch: int, samples: range, layer: int, size: int, rate: float) -> Tensor:
    """The rule of docs/peers.md, a value at a time."""
    keys = [mix(mix(mix(mix(seed) + epoch) + sample) + layer) for sample in samples]
    kept = [[mix(key + place) >= int(rate * 2**32) for place in range(size)] for key in keys]
    return torch.tensor(kept, dtype=torch.float64) / (1 - rate)


def module(layer: Table) -> nn.Module:
    match layer["type"]:
        case "dense":
            return nn.LazyLinear(layer["units"])
        case "conv":
            return nn.LazyConv2d(layer["filters"], layer["kernel"], layer.get("stride", 1), layer.get("padding", 0))
        case "avg_pool":
            return nn.AvgPool2d(layer["kernel"])
        case "leaky_relu":
            return nn.LeakyReLU(*([layer["slope"]] if "slope" in layer else []))
        case "dropout":
            return nn.Dropout(layer["rate"])
        case kind:
            return {"flatten": nn.Flatten, "tanh": nn.Tanh, "gelu": nn.GELU}[kind]()


def read_samples(folder: Path, data: Table) -> tuple[Tensor, Tensor]:
    """The inputs, and the labels or targets. A table's targets are its last columns."""
    if "path" in data:
        rows = torch.from_numpy(np.loadtxt(folder / data["path"], np.float32, delimiter=",", skiprows=1)).double()
        return rows[:, : -len(data["targets"])], rows[:, -len(data["targets"]) :]
    images, labels = (
        np.frombuffer(gzip.decompress((MNIST / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    count = data["train_limit"]
    return torch.tensor(images.reshape(-1, 1, 28, 28)[:count] / 255), torch.tensor(labels[:count]).long()


def make(folder: Path) -> None:
    case = tomllib.loads((folder / "oracle.toml").read_text())
    (seed,), training = case["seeds"], case["training"]
    inputs, wanted = read_samples(folder, case["data"])
    torch.manual_seed(seed)
    network = nn.Sequential(*map(module, case["network"]["layers"]))
    network(inputs[:1].float())
    save_file(network.state_dict(), folder / "start.safetensors")
    network.double()

    names = {"learning_rate": "lr", "betas": "betas", "epsilon": "eps", "weight_decay": "weight_decay"}
    keys = {names[key]: value for key, value in training.items() if key in names}
    optimiser = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[training["optimiser"]](
        network.parameters(), **keys
    )
    epochs, batch, schedule = training["epochs"], training["batch"], training.get("schedule", {})
    per = schedule.get("per", "step") if schedule.get("type") == "cosine" else None
    periods = epochs * (math.ceil(len(inputs) / batch) if per == "step" else 1)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, periods)
    for epoch in range(epochs):
        for first in range(0, len(inputs), batch):
            x, y = inputs[first : first + batch], wanted[first : first + batch]
            for number, layer in enumerate(network):
                if isinstance(layer, nn.Dropout):
                    x = x * dropout_mask(seed, epoch, range(first, first + len(x)), number, x[0].numel(), layer.p).view(
                        x.shape
                    )
                else:
                    x = layer(x)
            optimiser.zero_grad()
            loss = (x - y).square().sum() / (2 * len(x)) if y.is_floating_point() else nn.functional.cross_entropy(x, y)
            loss.backward()
            optimiser.step()
            if per == "step":
                cosine.step()
        if per == "epoch":
            cosine.step()
    save_file(network.float().state_dict(), folder / "end.safetensors")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        make(Path(name))
