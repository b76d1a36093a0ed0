"""Reads stored results for the docs, and writes their numbers and tables."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from readme import ROOT

REFERENCE = ROOT / "results/reference"
PEERS = {"torch": "PyTorch", "jax": "JAX"}
TIMES = "\N{MULTIPLICATION SIGN}"

Row = dict[str, str]


def rows_of(file: Path) -> list[Row]:
    with file.open(encoding="utf-8", newline="") as opened:
        return list(csv.DictReader(opened))


class Summary:
    """One experiment's medians."""

    def __init__(self, folder: Path) -> None:
        rows = rows_of(folder / "summary.csv")
        self.rows = {(row["case"], row["device"]): row for row in rows if row["status"] == "ok"}
        self.cases, self.devices = (list(dict.fromkeys(key[part] for key in self.rows)) for part in range(2))
        self.trials = rows_of(folder / "trials.csv")
        cases = json.loads((folder / "run.json").read_text(encoding="utf-8"))["experiment"]["cases"]
        self.about: dict[str, dict[str, Any]] = {case["name"]: case for case in cases}

    def value(self, case: str, device: str, column: str) -> float:
        return float(self.rows[case, device][column])

    def time(self, case: str, device: str, column: str, scale: float = 1) -> str:
        """Marked if it was scaled up from a prefix, and empty if the device did not run."""
        if (case, device) not in self.rows:
            return ""
        return "†" * (self.rows[case, device]["prefix"] == "true") + rounded(scale * self.value(case, device, column))

    def best_peer(self, case: str, side: str) -> tuple[float, str]:
        """Its microseconds a step, and its name. `side` is our device, which also ends its peers' names."""
        return min((self.value(case, f"{peer}-{side}", "step_us"), name) for peer, name in PEERS.items())

    def lead(self, case: str, side: str) -> float:
        return self.best_peer(case, side)[0] / self.value(case, side, "step_us")

    def path(self, case: str, device: str) -> str:
        return next(trial["path"] for trial in self.trials if (trial["case"], trial["device"]) == (case, device))


def reference(name: str) -> Summary:
    return Summary(REFERENCE / name)


def rounded(value: float, digits: int = 3) -> str:
    value = float(f"{value:.{digits}g}")
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:g}"


def markdown(header: list[str], rows: Iterable[list[str]], labels: int = 1) -> str:
    """The columns after the first `labels` are numbers."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
