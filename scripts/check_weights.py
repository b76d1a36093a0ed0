"""Checks that weights move both ways between repro and a PyTorch nn.Sequential, with the same predictions.

PyTorch's predictions on MNIST's test images become the labels of a new data set. If repro then scores
100% on it with the same weights, every prediction agrees.
"""

import argparse
import csv
import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

MNIST = Path(__file__).resolve().parent.parent / "data" / "mnist"
IMAGES, SIDE, BATCH = 2000, 28, 50

# The flatten is left implied, to show that it takes a number.
NETWORK = """
[network]
loss = "cross_entropy"
layers = [
  { type = "conv", filters = 6, kernel = 5, padding = 2 },
  { type = "tanh" },
  { type = "avg_pool", kernel = 2 },
  { type = "conv", filters = 8, kernel = 3, stride = 2 },
  { type = "max_pool", kernel = 3, stride = 2, ceil = true },
  { type = "dense", units = 32 },
  { type = "relu" },
  { type = "dense", units = 10 },
]
"""


def same_network() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 6, 5, padding=2),
        nn.Tanh(),
        nn.AvgPool2d(2),
        nn.Conv2d(6, 8, 3, stride=2),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(8 * 3 * 3, 32),
        nn.ReLU(),
        nn.Linear(32, 10),
    )


def read_idx(name: str, header_bytes: int) -> Tensor:
    content = gzip.decompress((MNIST / name).read_bytes())
    return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header_bytes).copy())


def write_idx(path: Path, values: Tensor) -> None:
    header = struct.pack(f">HBB{values.dim()}I", 0, 8, values.dim(), *values.shape)
    path.write_bytes(header + values.to(torch.uint8).numpy().tobytes())


def run(repro: str, folder: Path, name: str, settings: str) -> Path:
    """Runs an experiment on the tuned CPU, and returns its folder of results."""
    experiment = folder / f"{name}.toml"
    experiment.write_text(f'seeds = [1]\n{settings}\n[[device]]\nname = "cpu"\nkind = "cpu"\n')
    command = [repro, "run", str(experiment), "--strict", "--save-weights", "--out", str(folder / "results")]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder / "results" / name


def agreement(repro: str, weights: Path, pixels: Tensor, outputs: Tensor) -> float:
    """The percentage of the images on which repro, given `weights`, chooses what `outputs` choose."""
    chosen, data = outputs.argmax(1), weights.with_suffix("")
    if len(chosen.unique()) < 10:
        sys.exit("the network has not learnt all the digits, so agreeing would prove little")
    data.mkdir()
    for split in ("train", "t10k"):
        write_idx(data / f"{split}-images-idx3-ubyte", pixels.squeeze(1))
        write_idx(data / f"{split}-labels-idx1-ubyte", chosen)
    settings = f'workload = "infer"\ndata.path = "{data.name}"\ninference.batch = {BATCH}\n'
    results = run(repro, weights.parent, data.name, f'{settings}{NETWORK}weights = "{weights.name}"')
    with (results / "trials.csv").open() as trials:
        return float(next(csv.DictReader(trials))["test_accuracy"])


def from_repro(repro: str, folder: Path, pixels: Tensor) -> float:
    settings = 'workload = "train"\ndata = { name = "mnist", train_limit = 10000, test_limit = 100 }\n'
    training = f"training = {{ epochs = 1, batch = {BATCH}, learning_rate = 0.2 }}\n"
    results = run(repro, folder, "training", settings + training + NETWORK)
    weights = (results / "weights" / "default.cpu.1.safetensors").rename(folder / "ours.safetensors")
    network = same_network()
    network.load_state_dict(load_file(weights))
    with safe_open(weights, "pt") as file:
        scaling = json.loads(file.metadata()["input_scaling"])
    inputs = (pixels / scaling["divisor"] - scaling["mean"][0]) / scaling["deviation"][0]
    return agreement(repro, weights, pixels, network(inputs))


def from_pytorch(repro: str, folder: Path, pixels: Tensor) -> float:
    torch.manual_seed(1)
    network, inputs, labels = same_network(), pixels / 255, read_idx("t10k-labels-idx1-ubyte.gz", 8)[:IMAGES]
    optimiser = torch.optim.SGD(network.parameters(), lr=0.2)
    for _ in range(5):
        for batch, answers in zip(inputs.split(BATCH), labels.split(BATCH), strict=True):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(batch), answers.long()).backward()
            optimiser.step()
    weights = folder / "theirs.safetensors"
    save_file(network.state_dict(), weights)
    return agreement(repro, weights, pixels, network(inputs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repro", default="repro", help="the program to check")
    repro = parser.parse_args().repro
    pixels = read_idx("t10k-images-idx3-ubyte.gz", 16).view(-1, 1, SIDE, SIDE)[:IMAGES]
    with tempfile.TemporaryDirectory() as folder:
        shares = [check(repro, Path(folder), pixels) for check in (from_repro, from_pytorch)]
    for direction, share in zip(("repro to PyTorch", "PyTorch to repro"), shares, strict=True):
        print(f"{direction}: {share:g}% of {IMAGES} predictions agree")
    sys.exit(shares != [100, 100])


if __name__ == "__main__":
    main()
