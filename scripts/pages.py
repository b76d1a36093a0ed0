"""The tables of times in the workloads' pages, from the reference results. `reference.py rebuild` writes them."""

import csv
from pathlib import Path

from readme import END, ROOT, START, filled

REFERENCE = ROOT / "results/reference"
METHOD = (
    "Microseconds without transfers, as the median of the seeds, on the [reference machine](../performance.md). "
    "† marks a time that was scaled up from a prefix."
)


def micros(row: dict[str, str] | None, clock: str) -> str:
    if row is None or row["status"] != "ok":
        return ""
    value = float(f"{1e6 * float(row[clock]):.3g}")
    return "†" * (row["prefix"] == "true") + (f"{value:,.0f}" if value >= 10 else f"{value:g}")


def table(summary: Path) -> str:
    with summary.open(encoding="utf-8", newline="") as file:
        rows = {(row["device"], row["case"]): row for row in csv.DictReader(file)}
    devices, cases = (list(dict.fromkeys(key[part] for key in rows)) for part in range(2))
    series = [(f"`{device}`", device, "compute_seconds") for device in devices]
    series.append(("`cuda`, with transfers", "cuda", "seconds"))
    lines = [[f"`{summary.parent.name}.toml`", *(f"`{case}`" for case in cases)], ["---", *["--:"] * len(cases)]]
    lines += [[label, *(micros(rows.get((device, case)), clock) for case in cases)] for label, device, clock in series]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines if any(cells[1:]))


def updated() -> dict[Path, str]:
    """Each page that has a place for its tables, as it should be."""
    pages = {}
    for page in sorted((ROOT / "docs/workloads").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        if START in text:
            folders = [REFERENCE / page.stem, *sorted(REFERENCE.glob(f"{page.stem}-*"))]
            parts = [filled(METHOD), *(table(folder / "summary.csv") for folder in folders)]
            pages[page] = (
                text[: text.index(START)] + START + "\n" + "\n\n".join(parts) + "\n\n" + text[text.index(END) :]
            )
    return pages
