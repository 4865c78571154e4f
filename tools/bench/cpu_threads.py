#!/usr/bin/env python3
"""What threads gain, by the frames/s that the programs report. Run it with as many idle cores as --threads.

The first figure is one process with that many threads, as a share of that many processes with one. The second is the
same process while a busy loop takes one of its cores, as a share of one process with one thread.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from command_line import Corpus, initialize, job_command, run
from workloads import CPU_WORKLOADS, Workload, select


def shares(load: Workload, args: argparse.Namespace, folder: Path) -> list[float]:
    def rate(threads: int) -> float:
        options = ["--use-gpu=no", f"--precision={args.precision}", f"--num-threads={threads}"]
        _, log = run(job_command(load, args.job, args.bin, options), folder)
        return float(re.findall(r"(?:fps|processing) ([\d.e+]+)", log)[-1])

    def one_round() -> tuple[float, float]:
        with ThreadPoolExecutor(args.threads) as pool:
            processes = sum(pool.map(rate, [1] * args.threads))
        quiet = rate(args.threads)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_loop:
            try:
                crowded = rate(args.threads)
            finally:
                busy_loop.kill()
        return quiet / processes, crowded / (processes / args.threads)

    initialize(load, args.bin, folder)
    corpus = Corpus(folder, load, 0)
    corpus.write_lists(max(2000, load.frames_per_update))
    corpus.write_lists(int(rate(1) * args.seconds))
    return [statistics.median(each) for each in zip(*(one_round() for _ in range(args.rounds)), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--job", choices=["train", "forward"], default="train")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--only", default=CPU_WORKLOADS, help="comma-separated globs over workload names, or random-N")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for load in select(args.only):
        with tempfile.TemporaryDirectory() as folder:
            quiet, crowded = shares(load, args, Path(folder))
        print(f"{args.job:8}{load.name:15}{quiet:5.2f} of processes, {crowded:5.2f} of one thread when crowded", flush=True)


if __name__ == "__main__":
    main()
