"""What the peers say on a machine that lacks their packages, and how they keep memory."""

import importlib.util
import json
import platform
import subprocess
import sys
import unittest
from pathlib import Path

COUNT_FAULTS = """
from resource import RUSAGE_SELF, getrusage
from peer_protocol import keep_freed_memory

keep_freed_memory()
for _ in range(2):
    before = getrusage(RUSAGE_SELF).ru_minflt
    b"x" * (128 << 20)
    print(getrusage(RUSAGE_SELF).ru_minflt - before)
"""


@unittest.skipUnless(platform.libc_ver()[0] == "glibc" and importlib.util.find_spec("numpy"), "needs glibc and NumPy")
class Memory(unittest.TestCase):
    def test_a_large_array_faults_its_pages_in_only_once(self) -> None:
        printed = subprocess.check_output([sys.executable, "-c", COUNT_FAULTS], cwd=Path(__file__).parent, timeout=60)
        first, second = map(int, printed.split())
        self.assertLess(second, first / 4)


class BareMachine(unittest.TestCase):
    def test_every_peer_declines_with_the_remedy(self) -> None:
        for peer in ("torch_peer.py", "jax_peer.py", "scipy_peer.py"):
            with self.subTest(peer):
                # -E and -S hide every installed package.
                command = [sys.executable, "-E", "-S", str(Path(__file__).with_name(peer))]
                done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertIn("pip install numpy", json.loads(done.stdout)["unavailable"])
