"""The tables of figures in the docs, from the reference results. `reference.py rebuild` writes them."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from readme import ROOT, START, filled, with_blocks
from summary import REFERENCE, TIMES, markdown, reference, rounded

METHOD = (
    "Microseconds without transfers, as the median of the seeds, on the [reference machine](../performance.md). "
    "† marks a time that was scaled up from a prefix."
)
NAMED_NETWORKS = ("speed", "speed-infer", "speed-heavy", "speed-adam")
# Measured on the reference machine, in float32.
OPERATIONS_A_MICROSECOND = {"cuda": 66e6, "cpu": 2.457e6}
# The probe's time over that of the quietest run, from which a run is named.
BUSY = 1.5


def workload(name: str) -> str:
    summary = reference(name)
    series = [(f"`{device}`", device, "compute_seconds") for device in summary.devices]
    series.append(("`cuda`, with transfers", "cuda", "seconds"))
    rows = (
        [label, *(summary.time(case, device, clock, 1e6) for case in summary.cases)] for label, device, clock in series
    )
    return markdown([f"`{name}.toml`", *(f"`{case}`" for case in summary.cases)], rows)


def beside_peers(side: str) -> str:
    rows = []
    for summary in map(reference, NAMED_NETWORKS):
        for case in summary.cases:
            ours, (peer, name) = summary.value(case, side, "step_us"), summary.best_peer(case, side)
            steps = 1e6 * summary.value(case, side, "compute_seconds") / ours
            floor = summary.about[case]["operations"] / steps / OPERATIONS_A_MICROSECOND[side]
            figures = [rounded(ours), rounded(peer), rounded(peer / ours, 2) + TIMES, rounded(floor, 2)]
            if side == "cuda":
                path, tf32 = summary.path(case, side).split()[0], summary.time(case, "cuda-tf32", "step_us")
                rows.append([f"`{case}`", f"`{path}`", name, *figures, tf32])
            else:
                rows.append([f"`{case}`", name, *figures])
    figures = ["Ours", "Peer", "Ratio", "Floor"]
    if side == "cuda":
        return markdown(["Case", "Path", "Best peer", *figures, "Ours in `tf32`"], rows, labels=3)
    return markdown(["Case", "Best peer", *figures], rows, labels=2)


def busy_runs() -> str:
    probes = {}
    for name in sorted(folder.name for folder in REFERENCE.iterdir() if folder.is_dir()):
        if times := [
            float(time) for trial in reference(name).trials if (time := trial.get("cpu_probe_before_seconds"))
        ]:
            probes[name] = median(times)
    quietest = min(probes.values())
    busy = [f"`{name}` {probe / quietest:.1f}" for name, probe in probes.items() if probe >= BUSY * quietest]
    return filled(
        f"The probe's median was {1e3 * quietest:.1f} ms in the quietest run. "
        f"The runs in which it took at least {BUSY} times as long, with that factor, are: {', '.join(busy) or 'none'}."
    )


def denser_images() -> str:
    summary = reference("speed-fashion")
    rows = ([f"`{case}`", *(summary.time(case, side, "step_us") for side in ("cuda", "cpu"))] for case in summary.cases)
    return markdown(["Case", "Tuned CUDA", "Tuned CPU"], rows)


def random_networks() -> str:
    summary, rows = reference("speed-random"), []
    for label, side in (("GPU", "cuda"), ("CPU", "cpu")):
        leads = {summary.lead(case, side): case for case in summary.cases}
        rows.append([label, f"`{leads[min(leads)]}`", *(rounded(pick(leads), 2) + TIMES for pick in (min, median))])
    return markdown(["Device", "Worst case", "Its ratio", "Median ratio"], rows, labels=2)


def bfgs() -> str:
    summary, rows = reference("bfgs"), []
    for case in summary.cases:
        weights = int(summary.about[case]["summary"].split(", ")[1].split()[0])
        row = [f"{weights:,}"]
        for cpu, gpu, ratio in (("cpu-textbook-1", "cuda-textbook", "textbook_speedup"), ("cpu", "cuda", "speedup")):
            row += [summary.time(case, device, "seconds", 1e3) for device in (cpu, gpu)]
            row.append(rounded(summary.value(case, gpu, ratio)) + TIMES)
        rows.append([*row, f"{summary.value(case, 'cuda', 'train_error'):.2f}%"])
    sides = ["Textbook CPU, 1 thread", "Textbook CUDA", "Ratio", "Tuned CPU", "Tuned CUDA", "Ratio"]
    return markdown(["Weights", *sides, "Training error"], rows)


def transistor() -> str:
    summary, rows = reference("transistor"), []
    for device in summary.devices:
        row = summary.rows["default", device]
        errors = [f"{float(row[column]):.2f}%" if row[column] else "" for column in ("test_error", "test_error_high")]
        rows.append([f"`{device}`", summary.time("default", device, "seconds", 1e3), *errors])
    return markdown(["Device", "Time", "Test error", "Worst seed"], rows)


def humming() -> str:
    summary = reference("humming")
    methods = {"plain-dtw": "Three-neighbour DTW", "dtw": "Sloped DTW, the default", "linear-scaling": "Linear scaling"}

    def cell(case: str, device: str) -> str:
        cells = rounded(summary.value(case, device, "cells_per_second") / 1e9, 2)
        return f"{summary.time(case, device, 'query_ms')} ({cells})"

    cases = [f"{method},melodies=100000" for method in methods]
    rows = ([f"`{device}`", *(cell(case, device) for case in cases)] for device in summary.devices)
    return markdown(["Device", *methods.values()], rows)


def streams() -> str:
    summary, rows = reference("streams"), []
    for case in summary.cases:
        for unit, kind in (("layer", "streams"), ("slice", "slices")):
            devices = ["cuda", "streams-1", *(f"{kind}-{slices}" for slices in (2, 4, 8))]
            rows.append([f"`{case}`", unit, *(summary.time(case, device, "step_us") for device in devices)])
    return markdown(["Case", "A stream to a", "Tuned engine", "1 slice", "2", "4", "8"], rows, labels=2)


def blocks() -> Iterator[tuple[Path, list[str]]]:
    """Each page, and the text for each of its marked places in turn."""
    docs = ROOT / "docs"
    sides = [beside_peers("cuda"), beside_peers("cpu")]
    yield docs / "performance.md", [*sides, busy_runs(), denser_images(), random_networks()]
    yield docs / "bfgs.md", [bfgs(), transistor()]
    yield docs / "humming.md", [humming()]
    yield docs / "streams-and-gpus.md", [streams()]
    for page in sorted((docs / "workloads").glob("*.md")):
        if START in page.read_text(encoding="utf-8"):
            names = [page.stem, *sorted(folder.name for folder in REFERENCE.glob(f"{page.stem}-*"))]
            yield page, ["\n\n".join([filled(METHOD), *map(workload, names)])]


def updated() -> dict[Path, str]:
    """Each page that has a place for figures, as it should be."""
    return {page: with_blocks(page, texts) for page, texts in blocks()}
