#!/usr/bin/env python3
"""Frames/s of a workload's matrix products alone, by oneDNN on one thread with every second factor packed beforehand.

That bounds any program built on them. A recurrence's products get as many rows as all the others.
"""

import argparse
import subprocess
from pathlib import Path

from workloads import Workload, select

PRECISIONS = {"forward": ("fp32", "bf16", "int8"), "train": ("fp32", "bf16")}
FORWARD_ROWS = 512


def shapes(load: Workload, job: str, rows: int) -> list[str]:
    """Each product's rows, inner dimension and columns."""
    products = []
    for inputs, outputs, reads_features in load.weight_matrices():
        products.append((rows, inputs, outputs))
        if job == "train":
            products += [(outputs, rows, inputs)] + ([] if reads_features else [(rows, outputs, inputs)])
    return ["x".join(map(str, product)) for product in products]


def frames_per_second(load: Workload, job: str, precision: str, programs: Path, seconds: float) -> float:
    rows = load.frames_per_update if job == "train" else FORWARD_ROWS
    command = [str(programs.parent / "bench/bare-products"), precision, str(seconds), *shapes(load, job, rows)]
    return rows / float(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="a build's bin folder")
    parser.add_argument("--job", choices=list(PRECISIONS), default="train")
    parser.add_argument("--only", default="*", help="comma-separated globs over workload names, or random-N")
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()
    for load in select(args.only):
        for precision in PRECISIONS[args.job]:
            rate = frames_per_second(load, args.job, precision, args.bin.absolute(), args.seconds)
            print(f"{args.job:8}{load.name:15}{precision:6}{rate:10.0f} frames/s", flush=True)


if __name__ == "__main__":
    main()
