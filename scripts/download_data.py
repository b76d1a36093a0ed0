#!/usr/bin/env python3
"""Downloads CIFAR-10 or Fashion-MNIST into FOLDER/<name>, ready for `repro run --data`.

Each file is checked against its SHA-256. A set's folder appears whole or not at all.
"""

import argparse
import hashlib
import http.client
import shutil
import signal
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

DEFAULT_FOLDER = Path(__file__).resolve().parent.parent / "data"
PATIENCE_SECONDS = 60
# Far above any of the files, so that an endless answer cannot fill the disk.
MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class DataSet:
    credit: str
    address: str
    sums: Mapping[str, str]
    """Each download's SHA-256."""
    members: Sequence[str] = ()
    """If the download is an archive, the files to take from it."""


SETS = {
    "cifar10": DataSet(
        "CIFAR-10, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton",
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
        [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin", "batches.meta.txt"],
    ),
    "fashion-mnist": DataSet(
        "Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence)",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
        {
            "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
}


class DownloadError(Exception):
    """Its message names the cause and the remedy."""


def fetch(url: str, file: Path, expected_sum: str) -> None:
    digest, size = hashlib.sha256(), 0
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as answer, file.open("wb") as sink:
            while size <= MOST_BYTES and (block := answer.read(1 << 20)):
                digest.update(block)
                size += sink.write(block)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(f"{url} could not be fetched ({error}); try again, or give --mirror") from error
    if digest.hexdigest() != expected_sum:
        raise DownloadError(
            f"{url} gave {size} bytes with the SHA-256 {digest.hexdigest()}, not {expected_sum}: "
            "it was cut off, or is another file; try again, or give --mirror"
        )


def unpack(archive: Path, members: Sequence[str]) -> None:
    """Replaces the archive by the named files. No path within it is followed."""
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if name in members and member.isfile() and (source := tar.extractfile(member)):
                with archive.with_name(name).open("wb") as sink:
                    shutil.copyfileobj(source, sink)
    archive.unlink()


def download(data: DataSet, folder: Path, address: str) -> bool:
    """Returns False if the set was already there."""
    present = {file.name for file in folder.iterdir()} if folder.exists() else set()
    if present.issuperset(data.members or data.sums):
        return False
    if present:
        raise DownloadError(f"{folder} holds other files, or a part of the set; move it away, or give --out")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as temporary:
        staged = Path(temporary, folder.name)
        staged.mkdir()
        for name, expected_sum in data.sums.items():
            print(f"Fetching {name}", file=sys.stderr)
            fetch(f"{address.rstrip('/')}/{name}", staged / name, expected_sum)
            if data.members:
                unpack(staged / name, data.members)
        staged.replace(folder)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=SETS, help="the sets to download")
    parser.add_argument("--out", type=Path, default=DEFAULT_FOLDER, metavar="FOLDER", help="default: %(default)s")
    parser.add_argument("--mirror", metavar="URL", help="another address that has the same files")
    arguments = parser.parse_args()
    # Ends as Ctrl-C does, which removes the temporary folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for name in arguments.names:
            data, folder = SETS[name], arguments.out / name
            is_new = download(data, folder, arguments.mirror or data.address)
            print(f"{folder} {'now' if is_new else 'already'} holds {data.credit}.")
    except (DownloadError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
