"""Prints an experiment of networks drawn at random, to look for shapes on which our engines are slow.

Half are perceptrons and half are like LeNet. Widths and batches are drawn evenly on a log scale.
The devices are those of experiments/speed.toml, less TF32 and with the CPU on fewer threads too.
"""

import argparse
import math
import random
from pathlib import Path

HEAD = '''\
# Made by `scripts/draw_networks.py --seed {seed} --count {count}`.
title = "Training speed on networks drawn at random"
workload = "train"
assumptions = """
This reruns no paper. Grey images are MNIST and colour ones are synthetic. Each case is only long enough to \\
time a step, so its accuracy shows only that the devices agree."""
seeds = [1, 2, 3, 4, 5, 6]
repeat_seconds = 0.05

[data]
name = "mnist"
test_limit = 200

[network]
loss = "cross_entropy"

[training]
epochs = 1
learning_rate = 0.01
'''


def log_uniform(draw: random.Random, low: int, high: int) -> int:
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def layer(kind: str, **keys: int) -> str:
    return "{ " + ", ".join([f'type = "{kind}"', *(f"{key} = {value}" for key, value in keys.items())]) + " }"


def perceptron(draw: random.Random, activation: str) -> tuple[str, list[str]]:
    widths = [log_uniform(draw, 16, 512) for _ in range(draw.randint(1, 3))]
    layers = [text for units in widths for text in (layer("dense", units=units), layer(activation))]
    return "mlp-" + "-".join(map(str, widths)), layers


def lenet(draw: random.Random, activation: str) -> tuple[str, list[str]]:
    filters = sorted(log_uniform(draw, 4, 32) for _ in range(2))
    kernel, pool = draw.choice([3, 5]), draw.choice(["max_pool", "avg_pool"])
    layers = []
    for count in filters:
        conv = layer("conv", filters=count, kernel=kernel, padding=draw.choice([0, kernel // 2]))
        layers += [conv, layer(activation), layer(pool, kernel=2)]
    layers += [layer("dense", units=log_uniform(draw, 64, 256)), layer(activation)]
    return f"lenet-{filters[0]}-{filters[1]}-k{kernel}", layers


def case(draw: random.Random, convolves: bool) -> str:
    name, layers = (lenet if convolves else perceptron)(draw, draw.choice(["relu", "tanh", "sigmoid"]))
    batch, momentum = log_uniform(draw, 1, 256), draw.choice([0.0, 0.9])
    colour = convolves and draw.choice([False, True])
    # Enough steps to hide what a call costs a peer.
    steps = min(512, (16384 if convolves else 57344) // batch)
    source = 'name = "synthetic", shape = [3, 32, 32], ' if colour else ""
    lines = [
        "[[case]]",
        f'name = "{name}{"-colour" * colour}-b{batch}"',
        f"data = {{ {source}train_limit = {steps // 8 * 8 * batch} }}",
        f"training = {{ batch = {batch}, momentum = {momentum} }}",
        "network.layers = [",
        *(f"  {text}," for text in (*layers, layer("dense", units=10))),
        "]\n",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=12)
    arguments = parser.parse_args()
    draw = random.Random(arguments.seed)
    print(HEAD.format(seed=arguments.seed, count=arguments.count))
    for index in range(arguments.count):
        print(case(draw, convolves=2 * index >= arguments.count))
    devices = (Path(__file__).parent / "../experiments/speed.toml").read_text().split("[[device]]")[1:]
    print("".join(f"[[device]]{device}" for device in devices if "tf32" not in device), end="")
    for threads in (4, 8):
        print(f'\n[[device]]\nname = "cpu-{threads}"\nkind = "cpu"\nthreads = {threads}')


if __name__ == "__main__":
    main()
