"""The parts of reference.py that need no `repro`."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import pages
import readme
from reference import EXPERIMENTS, ROOT, Experiment, environment, folders_of, trim

SHARDED = Experiment("speed", "--allow-commands", shards=2)


class Reference(unittest.TestCase):
    def setUp(self) -> None:
        self.pieces = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def store(self, piece: str) -> Path:
        folder = self.pieces / piece / SHARDED.name
        (folder / "evidence").mkdir(parents=True)
        (folder / "run.json").write_text(json.dumps({"command": ["repro", "--out", str(folder)], "shardings": [{}]}))
        return folder

    def test_every_bundled_experiment_is_regenerated(self) -> None:
        bundled = {file.stem for file in (ROOT / "experiments").glob("*.toml")}
        self.assertEqual(bundled - {experiment.name for experiment in EXPERIMENTS}, set())

    def test_a_peer_stores_its_bytecode_among_the_pieces(self) -> None:
        with mock.patch.dict(os.environ, PYTHONDONTWRITEBYTECODE="1"):
            variables = environment(self.pieces / "kernels", self.pieces)
        subprocess.run([sys.executable, "-c", "import csv"], env=variables, check=True)
        self.assertEqual(len(list(self.pieces.rglob("csv.*.pyc"))), 1)

    def test_an_experiment_is_merged_whole_or_not_at_all(self) -> None:
        self.assertEqual(folders_of(SHARDED, self.pieces), [])
        first = self.store("speed.0")
        with self.assertRaisesRegex(SystemExit, "run speed.1 too"):
            folders_of(SHARDED, self.pieces)
        second = self.store("speed.1")
        self.assertEqual(folders_of(SHARDED, self.pieces), [first, second])

    def test_a_trimmed_folder_has_no_evidence_and_no_path_of_the_machine(self) -> None:
        folder = self.store("speed.0")
        trim(folder, SHARDED)
        self.assertEqual([file.name for file in folder.iterdir()], ["run.json"])
        command = ["repro", "run", "experiments/speed.toml", "--allow-commands", "--out", "results/reference"]
        self.assertEqual(json.loads((folder / "run.json").read_text()), {"command": command})

    def test_the_readme_and_the_pages_give_the_figures_of_the_reference(self) -> None:
        stale = "run `python3 scripts/reference.py rebuild REPRO`"
        self.assertEqual(readme.README.read_text(encoding="utf-8"), readme.updated(), stale)
        for page, text in pages.updated().items():
            self.assertEqual(page.read_text(encoding="utf-8"), text, stale)
