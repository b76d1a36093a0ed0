"""Draws our lead over the best peer as an SVG, from the results of experiments/speed*.toml.

python3 scripts/chart_speed.py results/reference/speed results/reference/speed-infer > docs/speed.svg
"""

import argparse
import math
import sys
from html import escape
from pathlib import Path

from summary import PEERS, Summary

# Our device, which also ends its peers' names; its label; and its colour.
SIDES = (("cuda", "GPU", "#0072b2"), ("cpu", "CPU", "#e69f00"))
WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 720, 130, 60, 56, 38, 14


def leads(folder: Path) -> dict[str, list[float]]:
    """For each case, the best peer's time over ours on each side."""
    summary = Summary(folder)
    devices = [prefix + ours for ours, _, _ in SIDES for prefix in ("", *(f"{peer}-" for peer in PEERS))]
    ratios = {}
    for case in summary.cases:
        if missing := [device for device in devices if (case, device) not in summary.rows]:
            print(f"{case} is left out: it has no time on {', '.join(missing)}", file=sys.stderr)
            continue
        ratios[case] = [summary.lead(case, ours) for ours, _, _ in SIDES]
    return ratios


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def chart(cases: dict[str, list[float]]) -> str:
    ratios = [ratio for pair in cases.values() for ratio in pair]
    low, high = math.log(min(1, *ratios)), math.log(max(2, *ratios))
    bottom = TOP + ROW * len(cases)

    def place(ratio: float) -> float:
        return LEFT + (math.log(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [text(LEFT, 22, "Times faster than the better of PyTorch and JAX on the same device, in fp32")]
    for side, (_, label, colour) in enumerate(SIDES):
        parts += [bar(LEFT + 70 * side, 31, BAR, colour), text(LEFT + 70 * side + 20, 43, label)]
    for tick in (tick for tick in (1, 2, 5, 10, 20, 50, 100) if math.log(tick) <= high):
        parts.append(f'<path d="M{place(tick):.0f} {TOP - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(text(place(tick), bottom + 16, f"{tick}\N{MULTIPLICATION SIGN}", "middle"))
    for row, (case, pair) in enumerate(cases.items()):
        parts.append(text(LEFT - 8, TOP + ROW * row + BAR + 5, case, "end"))
        for side, ratio in enumerate(pair):
            y, (start, end) = TOP + ROW * row + (BAR + 1) * side, sorted((place(1), place(ratio)))
            parts += [bar(start, y, end - start, SIDES[side][2]), text(end + 5, y + BAR - 2, f"{ratio:.1f}")]
    size = f'width="{WIDTH}" height="{bottom + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    cases = {case: pair for folder in parser.parse_args().folders for case, pair in leads(folder).items()}
    if not cases:
        parser.error("no case has all its times; run every device, with --allow-commands")
    print(chart(cases))


if __name__ == "__main__":
    main()
