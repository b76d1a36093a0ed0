"""Regenerates results/reference/ in pieces, each under ten minutes on an H100 with 16 cores.

python3 scripts/reference.py list
python3 scripts/reference.py run target/release/repro bp lenet   # all pieces, if none is named
python3 scripts/reference.py merge target/release/repro
python3 scripts/reference.py rebuild target/release/repro        # the report, the charts and the docs' figures

A piece is a folder under results/pieces/. One that was interrupted goes on when it is run again. Merging needs no GPU,
and replaces only the experiments that have pieces. The peers need PyTorch, JAX, SciPy and threadpoolctl,
and what each page in docs/workloads/ names. ISA-L must be 2.31 or later, as older ones lack GFNI and are far slower.
`speed-fashion` needs data/fashion-mnist, `speed-adam` needs data/rows.csv,
and `transistor` needs hbt.csv.gz in the repository's root.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pages
import readme

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = Path("results/reference")
CHARTED = ("speed", "speed-infer")


@dataclass(frozen=True)
class Experiment:
    name: str
    options: str = ""
    shards: int = 1
    # Whether a skipped device is a fault. It is none where a device wants several cards, or suits only some cases.
    strict: bool = True

    def arguments(self) -> list[str]:
        return ["run", f"experiments/{self.name}.toml", *shlex.split(self.options)]

    def pieces(self) -> dict[str, list[str]]:
        """Each piece's name, and its arguments to `repro`."""
        arguments = self.arguments() + ["--resume"] + ["--strict"] * self.strict
        if self.shards == 1:
            return {self.name: arguments}
        return {f"{self.name}.{i}": [*arguments, "--shard", f"{i}/{self.shards}"] for i in range(self.shards)}


# Those that need options of their own. Any other in experiments/ runs at full size, with its peers.
LISTED = (
    Experiment("bp"),
    Experiment("lenet", "--full"),
    Experiment("recognition", "--full"),
    Experiment("bfgs", "--full --set device.cpu-textbook-1.finish_cases=[]"),
    Experiment("humming", "--full --set data.hums=12"),
    Experiment("streams", strict=False),
    Experiment("multi-gpu", strict=False),
    Experiment("multi-gpu-humming", strict=False),
    Experiment("containers", "--allow-commands", strict=False),
    Experiment("jpeg", "--full --allow-commands", strict=False),
    Experiment("laplace", "--full --allow-commands", strict=False),
    Experiment("transistor", "--data hbt.csv.gz --allow-commands --set repeat_seconds=0.1"),
    Experiment("speed", "--allow-commands", shards=2),
    Experiment("speed-infer", "--allow-commands"),
    Experiment("speed-adam", "--allow-commands"),
    Experiment("speed-fashion"),
    Experiment("speed-heavy", "--allow-commands", shards=3),
    Experiment("speed-random", "--allow-commands", shards=4),
)
OTHERS = sorted({file.stem for file in (ROOT / "experiments").glob("*.toml")} - {each.name for each in LISTED})
EXPERIMENTS = (*LISTED, *(Experiment(name, "--full --allow-commands") for name in OTHERS))
PIECES = {name: arguments for experiment in EXPERIMENTS for name, arguments in experiment.pieces().items()}


def environment(cache: Path, pieces: Path) -> dict[str, str]:
    """Each piece starts with empty kernel caches, ours and the driver's, as a first run does."""
    kernels = {"REPRO_CACHE": str(cache), "CUDA_CACHE_PATH": str(cache / "cuda")}
    # Without stored bytecode, the peers would spend seconds in every case on compiling the modules that they import.
    bytecode = {"PYTHONPYCACHEPREFIX": str(pieces / "__pycache__"), "PYTHONDONTWRITEBYTECODE": ""}
    # This variable can hold the NumPy peers to older instructions than our engines use.
    inherited = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    return inherited | kernels | bytecode


def run(repro: Path, names: list[str], pieces: Path) -> None:
    faulty = []
    for name in names:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as cache:
            command = [str(repro), *PIECES[name], "--out", str(pieces / name)]
            if subprocess.run(command, cwd=ROOT, env=environment(Path(cache), pieces)).returncode:
                faulty.append(name)
        print(f"The piece {name} took {time.monotonic() - start:.0f} s.", flush=True)
    if faulty:
        sys.exit(f"error: not all trials ran in {', '.join(faulty)}; mend what is said above, and run those again")


def folders_of(experiment: Experiment, pieces: Path) -> list[Path]:
    """The results of all its pieces, or of none."""
    folders = [pieces / name / experiment.name for name in experiment.pieces()]
    missing = [folder.parent.name for folder in folders if not (folder / "run.json").exists()]
    if 0 < len(missing) < len(folders):
        sys.exit(f"error: {pieces} has only a part of {experiment.name}; run {', '.join(missing)} too")
    return [] if missing else folders


def trim(folder: Path, experiment: Experiment) -> None:
    """Leaves only what a report is built from, and nothing that tells where it was run."""
    shutil.rmtree(folder / "evidence", ignore_errors=True)
    record = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    record["command"] = ["repro", *experiment.arguments(), "--out", REFERENCE.as_posix()]
    record.pop("shardings", None)
    (folder / "run.json").write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def merge(repro: Path, pieces: Path, out: Path) -> None:
    found = {experiment: folders for experiment in EXPERIMENTS if (folders := folders_of(experiment, pieces))}
    if not found:
        sys.exit(f"error: {pieces} holds no piece; run some first")
    # Nothing in `out` is touched until every merge has worked.
    with tempfile.TemporaryDirectory() as scratch:
        for experiment, folders in found.items():
            subprocess.run([repro, "report", *folders, "--out", scratch], check=True, stdout=subprocess.DEVNULL)
            trim(Path(scratch, experiment.name), experiment)
        for experiment in found:
            shutil.rmtree(out / experiment.name, ignore_errors=True)
            shutil.copytree(Path(scratch, experiment.name), out / experiment.name)
    rebuild(repro, out)
    if others := [experiment.name for experiment in EXPERIMENTS if experiment not in found]:
        print(f"With no pieces, and so left as they were: {', '.join(others)}.")


def rebuild(repro: Path, out: Path) -> None:
    """Everything that is made from the stored trials. Only the project's own reference changes files outside `out`."""
    subprocess.run([repro, "report", out], check=True)
    for lock in list(out.rglob(".lock")):
        lock.unlink()
    if out.resolve() != ROOT / REFERENCE:
        return
    shutil.copyfile(out / "findings.json", readme.FINDINGS)
    shutil.copyfile(out / "overview.svg", ROOT / "docs/overview.svg")
    draw = [sys.executable, str(ROOT / "scripts/chart_speed.py"), *(str(out / name) for name in CHARTED)]
    (ROOT / "docs/speed.svg").write_bytes(subprocess.run(draw, check=True, stdout=subprocess.PIPE).stdout)
    readme.README.write_text(readme.updated(), encoding="utf-8")
    for page, text in pages.updated().items():
        page.write_text(text, encoding="utf-8")


def program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"{name} is not a program; build it with `cargo build --release`")


def piece(name: str) -> str:
    if name in PIECES:
        return name
    raise argparse.ArgumentTypeError(f"there is no piece {name}; choose from {', '.join(PIECES)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("repro", type=program, help="the program")
    shared.add_argument("--pieces", type=Path, default=ROOT / "results/pieces", help="the folder of the pieces")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="print each piece with its command")
    actions.add_parser("run", parents=[shared], help="run pieces").add_argument("names", type=piece, nargs="*")
    for name, purpose in (("merge", "merge the pieces, then rebuild"), ("rebuild", "redo all that the trials yield")):
        actions.add_parser(name, parents=[shared], help=purpose).add_argument(
            "--out", type=Path, default=ROOT / REFERENCE
        )
    options = parser.parse_args()

    if options.action == "list":
        for name, arguments in PIECES.items():
            print(f"{name:18} repro {shlex.join(arguments)}")
    elif options.action == "run":
        run(options.repro, options.names or list(PIECES), options.pieces.absolute())
    else:
        try:
            if options.action == "merge":
                merge(options.repro, options.pieces, options.out)
            else:
                rebuild(options.repro, options.out)
        except subprocess.CalledProcessError as failure:
            sys.exit(failure.returncode)


if __name__ == "__main__":
    main()
