"""How fast archive bombs and oversized input are refused, with the process's memory capped.

python -m benchmarks.oversized
"""

import gzip
import io
import json
import os
import resource
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from tests.servers import SERENLAB, Lab

CAP = 1500 * 2**20
PIECE = 10**7
ROW = {"user_id": "u", "item_id": "i", "timestamp": 1, "review": "Good.", "rating": 5, "label": 1}


def gzipped(path, piece, gigabytes=10):
    path.write_bytes(gzip.compress(piece) * (gigabytes * 10**9 // len(piece)))
    return path


def zipped(path, members):
    """Each member has a start, and then 2 GB of zeros."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, start in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(start)
                for _ in range(200):
                    member.write(bytes(PIECE))
    return path


def cases(folder):
    line = json.dumps(ROW).encode() + b"\n"
    (small := folder / "small.jsonl").write_bytes(line)
    rows = gzipped(folder / "rows.jsonl.gz", line * (PIECE // len(line)))
    one_line = gzipped(folder / "line.csv.gz", b"a" * PIECE)
    zeros = zipped(folder / "zeros.zip", {"manifest.json": b"{"})
    with (plain := folder / "plain.jsonl").open("wb") as file:
        file.writelines([line, b'{"review": "', *[b"a" * PIECE] * 100])
    header = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (500_000, 1000)}
    np.lib.format.write_array_header_1_0(header, shape)
    vectors = zipped(folder / "vectors.npz", {"vectors.npy": header.getvalue()})
    with zipfile.ZipFile(vectors, "a") as archive, archive.open("item_ids.npy", "w") as ids:
        np.save(ids, np.arange(500_000).astype(str))
    for command in ("import_corpus", "import_dataset"):
        yield "10 GB of one row repeated, gzipped", [command, "x", rows]
        yield "One line of 10 GB, gzipped", [command, "x", one_line]
        yield "2 GB of zeros, zipped", [command, "x", zeros]
        yield "A plain file with a 1 GB review", [command, "x", plain]
    yield "2 GB of item vectors, zipped", ["import_dataset", "x", small, "--item-vectors", vectors]
    yield "One line of 10 GB, gzipped", ["replay", one_line, "--rule", "tiebreak"]
    yield "2 GB of zeros, zipped", ["restore", zeros]


def main(folder):
    print("| Input | Command | Wall s | Peak MB | Exit | Message |\n|---|---|---|---|---|---|")
    for number, (name, arguments) in enumerate(cases(folder)):
        lab = Lab(folder / f"home{number}")
        lab.command("doctor", "database")
        began = time.perf_counter()
        with subprocess.Popen(
            [*SERENLAB, *arguments],
            env=lab.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        ) as process:
            message = process.stdout.read().strip().rpartition("\n")[2]
            _, status, usage = os.wait4(process.pid, 0)
        cells = [name, f"`{arguments[0]}`", f"{time.perf_counter() - began:.1f}"]
        cells += [usage.ru_maxrss // 1024, os.waitstatus_to_exitcode(status), message]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
