"""Prints a synthetic table for speed-adam.toml: two overlapping classes in 30 real-valued columns of unlike scales."""

import random

ROWS, COLUMNS = 20480, 30

if __name__ == "__main__":
    draw = random.Random(1)
    scales = [10 ** draw.uniform(-2, 3) for _ in range(COLUMNS)]
    print(*(f"x{column}" for column in range(COLUMNS)), "class", sep=",")
    for _ in range(ROWS):
        label = draw.randrange(2)
        print(*(f"{scale * draw.gauss(3 + 0.6 * label, 1):.6g}" for scale in scales), label, sep=",")
