"""What the peers say on a machine that lacks their packages."""

import json
import subprocess
import sys
import unittest
from pathlib import Path


class BareMachine(unittest.TestCase):
    def test_every_peer_declines_with_the_remedy(self) -> None:
        for peer in ("torch_peer.py", "jax_peer.py", "scipy_peer.py"):
            with self.subTest(peer):
                # -E and -S hide every installed package.
                command = [sys.executable, "-E", "-S", str(Path(__file__).with_name(peer))]
                done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertIn("pip install numpy", json.loads(done.stdout)["unavailable"])
