"""The downloader against a server on the loopback address. Run `python3 -m unittest` in this folder."""

import hashlib
import io
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import download_data
from download_data import DataSet, DownloadError, download

CONTENT = bytes(range(256)) * 100


def packed(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


ARCHIVE = packed({"top/batch.bin": CONTENT, "../stray.bin": b"x"})


class Handler(BaseHTTPRequestHandler):
    """The address says how to answer."""

    stalled = threading.Semaphore(0)

    def do_GET(self) -> None:
        if self.path == "/absent":
            self.send_error(404)
            return
        body = {"/page": b"<html>Sign in</html>", "/set.tar.gz": ARCHIVE}.get(self.path, CONTENT)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path.startswith(("/cut", "/stall")) else body)
        if self.path.startswith("/stall"):
            self.stalled.release()
            self.rfile.read()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Downloads(unittest.TestCase):
    def setUp(self) -> None:
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.enterContext(mock.patch.dict(os.environ, no_proxy="*"))
        self.enterContext(mock.patch("sys.stderr", io.StringIO()))
        self.address = f"http://127.0.0.1:{server.server_port}"
        self.out = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def get(self, files: dict[str, bytes], members: tuple[str, ...] = ()) -> bool:
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return download(DataSet("", self.address, sums, members), self.out / "set", self.address)

    def left(self) -> list[str]:
        return sorted(path.relative_to(self.out).as_posix() for path in self.out.rglob("*"))

    def script(self, route: str) -> subprocess.Popen[str]:
        words = [sys.executable, download_data.__file__, "cifar10", "--mirror", self.address + route]
        return subprocess.Popen([*words, "--out", str(self.out)], stderr=subprocess.PIPE, text=True)

    def test_files_arrive_whole_and_only_once(self) -> None:
        self.assertEqual([self.get({"a": CONTENT, "b": CONTENT}) for _ in range(2)], [True, False])
        self.assertEqual(self.left(), ["set", "set/a", "set/b"])
        self.assertEqual((self.out / "set/b").read_bytes(), CONTENT)

    def test_only_the_named_files_leave_an_archive(self) -> None:
        self.get({"set.tar.gz": ARCHIVE}, ("batch.bin",))
        self.assertEqual(self.left(), ["set", "set/batch.bin"])
        self.assertEqual((self.out / "set/batch.bin").read_bytes(), CONTENT)

    def test_a_bad_answer_leaves_nothing(self) -> None:
        for name, finding in [("absent", "404"), ("cut", "gave 100 bytes"), ("page", "SHA-256")]:
            with self.subTest(name), self.assertRaisesRegex(DownloadError, finding):
                self.get({"good": CONTENT, name: CONTENT})
            self.assertEqual(self.left(), [])

    def test_a_folder_of_other_files_is_left_alone(self) -> None:
        self.get({"mine": CONTENT})
        with self.assertRaisesRegex(DownloadError, "holds other files"):
            self.get({"a": CONTENT})
        self.assertEqual(self.left(), ["set", "set/mine"])

    def test_the_command_holds_a_mirror_to_the_published_sum(self) -> None:
        script = self.script("/")
        self.assertIn("not c4a38c50", script.communicate(timeout=60)[1])
        self.assertEqual((script.returncode, self.left()), (1, []))

    def test_an_interruption_leaves_nothing(self) -> None:
        script = self.script("/stall")
        self.assertTrue(Handler.stalled.acquire(timeout=60))
        self.assertNotEqual(self.left(), [])
        script.send_signal(signal.SIGTERM)
        script.communicate(timeout=60)
        self.assertEqual((script.returncode, self.left()), (130, []))
