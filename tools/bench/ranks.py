#!/usr/bin/env python3
"""Times nnet-train on several ranks of this machine, beside as many independent processes with a share each.

A figure is the frames/s of the last epoch, over all processes: the median of --repeats runs.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from command_line import Corpus, run
from workloads import FEATURE_DIM, Workload, select


def write_inputs(folder: Path, load: Workload, frames: int, ranks: int) -> None:
    Corpus(folder, load, seed=0).write_lists(frames * ranks)
    lines = (folder / "feats.scp").read_text().splitlines(keepends=True)
    (folder / "cv.scp").write_text("".join(lines[:ranks]))
    for rank in range(ranks):
        (folder / f"share{rank}.scp").write_text("".join(lines[rank::ranks]))
    (folder / "proto").write_text(load.prototype())
    offsets = " ".join(map(str, range(-load.context, load.context + 1)))
    (folder / "splice").write_text(f"<Splice> {load.input_dim} {FEATURE_DIM} [ {offsets} ]\n")


def rate(folder: Path, command: list[str], name: str) -> float:
    """Trains on NAME.scp."""
    shutil.rmtree(folder / name, ignore_errors=True)
    try:
        run([*command, f"scp:{name}.scp", "ark:post.ark", "proto", name], folder)
    except RuntimeError as error:
        if "no epoch lowered" not in str(error):  # so short a run need not learn anything
            raise
    return float(json.loads((folder / name / "metrics.jsonl").read_text().splitlines()[-1])["frames_per_second"])


def measure(load: Workload, args: argparse.Namespace, folder: Path) -> str:
    write_inputs(folder, load, args.frames, args.ranks)
    train = [str(args.bin / "nnet-train"), *load.trainer()[1:], "--target-format=post", "--feature-transform=splice",
             "--cv-features=scp:cv.scp", f"--max-epochs={args.epochs}", "--num-threads=1", *args.extra_args.split()]
    mpirun = ["mpirun", "--bind-to", "none", "-np", str(args.ranks)]
    rates: dict[str, list[float]] = {}
    with ThreadPoolExecutor(args.ranks) as pool:
        for _ in range(args.repeats):
            shares = pool.map(partial(rate, folder, train), (f"share{rank}" for rank in range(args.ranks)))
            rates.setdefault("independent", []).append(sum(shares))
            for sync in args.sync or ["bmuf", "allreduce"]:
                rates.setdefault(sync, []).append(rate(folder, [*mpirun, *train, *f"--sync={sync}".split()], "feats"))
    return "  ".join(f"{name}: {statistics.median(values):.0f}" for name, values in rates.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--only", default="*", help="comma-separated globs over workload names, or random-N")
    parser.add_argument("--frames", type=int, default=40000, help="for each rank")
    parser.add_argument("--epochs", type=int, default=1, help="a GPU records its graphs in the first")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sync", action="append", help="a value of --sync, and its options; may be repeated")
    parser.add_argument("--extra-args", default="")
    args = parser.parse_args()
    for load in select(args.only):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{load.name:15}{measure(load, args, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
