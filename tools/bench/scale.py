#!/usr/bin/env python3
"""Time and peak memory of whole programs on a usual input, and on one ten times as large. It needs 8 GB in TMPDIR.

The networks are tiny, so that the work on the data shows. Memory is what is resident, with files that live in memory.
"""

import argparse
import contextlib
import fnmatch
import os
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from command_line import Corpus, initialize, run
from workloads import FEATURE_DIM, Workload

TINY = Workload("tiny", "dnn", 1, 1, 32, 0, 64, 256, 1)
SHORT = 10  # Frames in an utterance, where there are many.
TRAIN = "nnet-train --use-gpu=no --num-threads=1 --max-epochs=1 --feature-transform=splice.nnet"
ONE_EPOCH = "nnet-train-frmshuff --use-gpu=no --num-threads=1 --feature-transform=splice.nnet"
FORWARD = "nnet-forward --feature-transform=splice.nnet net.nnet"


def write_frames(programs: Path, folder: Path, count: int) -> None:
    initialize(TINY, programs, folder)
    Corpus(folder, TINY, 0).write_lists(count)


def write_keys(programs: Path, folder: Path, count: int) -> None:
    """One short utterance under many keys. Labels in the opposite order are the worst, as all must be held."""
    initialize(TINY, programs, folder)
    (folder / "one.mat").write_bytes(b"\0BFM " + struct.pack("<bibi", 4, SHORT, 4, FEATURE_DIM) + noise(SHORT, "<f4"))
    keys = [f"speaker{i // 100:05}-utterance{i:07}" for i in range(count)]
    (folder / "feats.scp").write_text("".join(f"{key} one.mat:0\n" for key in keys))
    labels = " ".join(map(str, range(SHORT)))
    for name, order in ("ali.ark", keys), ("reversed.ark", keys[::-1]):
        (folder / name).write_text("".join(f"{key} {labels}\n" for key in order))


def write_mlf(programs: Path, folder: Path, lines: int) -> None:
    """Entries of 20 lines, each for an utterance of 18 segments of 3 frames."""
    segments = 18
    initialize(TINY, programs, folder)
    header = struct.pack(">iihH", 3 * segments, 100_000, 4 * FEATURE_DIM, 9)
    (folder / "one.fea").write_bytes(header + noise(3 * segments, ">f4"))
    (folder / "states").write_text("".join(f"s{i}\n" for i in range(TINY.pdfs)))
    names = [f"u{i:07}" for i in range(lines // (segments + 2))]
    (folder / "list").write_text("".join(f"{name}.fea=one.fea\n" for name in names))
    body = "".join(f"{300_000 * i} {300_000 * (i + 1)} s{i}\n" for i in range(segments))
    (folder / "all.mlf").write_text("#!MLF!#\n" + "".join(f'"*/{name}.lab"\n{body}.\n' for name in reversed(names)))


def write_model(programs: Path, folder: Path, megabytes: int) -> None:
    """A layer takes about 12.5 MB as text."""
    initialize(replace(TINY, width=1024, layers=1 + round(megabytes / 12.5)), programs, folder)
    for options, name in ("--binary=false", "kaldi.txt"), ("--format=tnet", "tnet.txt"):
        run([str(programs / "nnet-copy"), options, "net.nnet", name], folder)


def noise(frames: int, dtype: str) -> bytes:
    return np.random.default_rng(0).standard_normal((frames, FEATURE_DIM)).astype(dtype).tobytes()


# For each kind of input: what writes it, its usual size, and the commands.
JOBS: dict[str, tuple[Callable[[Path, Path, int], None], int, list[str]]] = {
    "frames": (
        write_frames,
        3_000_000,
        [
            f"{TRAIN} --memory-limit=500M --target-format=post scp:feats.scp ark:post.ark net.nnet exp",
            f"{ONE_EPOCH} scp:feats.scp ark:post.ark net.nnet out.nnet",
            f"{ONE_EPOCH} scp:feats.scp ark,o:post.ark net.nnet out.nnet",
            f"{FORWARD} scp:feats.scp ark:/dev/null",
        ],
    ),
    "keys": (
        write_keys,
        100_000,
        [
            f"{TRAIN} --memory-limit=500M scp:feats.scp ark:ali.ark net.nnet exp",
            f"{TRAIN} --memory-limit=500M scp:feats.scp ark:reversed.ark net.nnet reversed",
            f"{FORWARD} scp:feats.scp ark,scp:o.ark,o.scp",
        ],
    ),
    "mlf-lines": (write_mlf, 100_000, [f"{TRAIN} --memory-limit=500M --label-map=states htk:list mlf:all.mlf net.nnet exp"]),
    "model-megabytes": (
        write_model,
        50,
        ["nnet-copy kaldi.txt out.nnet", "nnet-copy --binary=false net.nnet out.nnet", "nnet-copy tnet.txt out.nnet"],
    ),
}


def bytes_held(pid: int) -> int:
    process = Path("/proc", str(pid))
    with contextlib.suppress(OSError):  # A file may close, or the process end, at any moment.
        in_memory = [link for link in (process / "fd").iterdir() if link.readlink().name.startswith("memfd:")]
        pages = int((process / "statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") + sum(link.stat().st_size for link in in_memory)
    return 0


def measure(command: str, programs: Path, folder: Path) -> str:
    program, *arguments = command.split()
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen([programs / program, *arguments], cwd=folder, stderr=log) as job:
        while job.poll() is None:
            peak = max(peak, bytes_held(job.pid))
            time.sleep(0.005)
        log.seek(0)
        if job.returncode != 0:
            raise RuntimeError(log.read()[-1000:])
    return f"{time.perf_counter() - start:6.1f} s {peak / 2**20:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--only", default="*", help=f"a glob over {', '.join(JOBS)}")
    args = parser.parse_args()
    for kind in fnmatch.filter(JOBS, args.only):
        write, usual, commands = JOBS[kind]
        for size in usual, 10 * usual:
            with tempfile.TemporaryDirectory() as folder:
                write(args.bin, Path(folder), size)
                for command in commands:
                    print(f"{size:>10,} {kind:16}{measure(command, args.bin, Path(folder))}  {command}", flush=True)


if __name__ == "__main__":
    main()
