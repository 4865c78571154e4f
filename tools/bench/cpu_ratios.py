#!/usr/bin/env python3
"""Frames/s on one CPU thread of Senone, its peers and oneDNN's bare products, as a Markdown table.

They take turns, so a shared machine's moods touch all alike. Each figure is the median of --rounds turns.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bare_rate
from command_line import Corpus, give_kaldi_its_best_kernels, initialize, job_command, run
from workloads import CPU_WORKLOADS, Workload, select

MEAN_UTTERANCE = 500  # frames; in training, every stream needs one
RECURRENT_BATCH = 16384  # frames, in nnet-forward
Turn = Callable[[], dict[str, float]]  # gives frames/s by the name of a table's row


def program_turn(name: str, command: list[str], batch_frames: int, corpus: Corpus, seconds: float) -> Turn:
    """The slope between a run of about that many seconds and a quarter of it, which leaves out starting and ending."""

    def timed(wanted_frames: int) -> tuple[int, float]:
        return corpus.write_lists(wanted_frames)[0], run(command, corpus.folder)[0]

    short = fewest_frames = max(1000, batch_frames)
    while (busy_seconds := timed(2 * short)[1] - timed(short)[1]) < seconds / 8:
        short *= 3
    short = max(fewest_frames, int(short * seconds / 4 / busy_seconds))

    def turn() -> dict[str, float]:
        timed(fewest_frames)  # In a virtual machine, memory that has lain free is slow to touch.
        (few, short_seconds), (many, long_seconds) = timed(short), timed(4 * short)
        return {name: (many - few) / (long_seconds - short_seconds)}

    return turn


def peer_turn(name: str, python: str, script: str, options: list[str]) -> dict[str, float]:
    output = subprocess.check_output([python, str(Path(__file__).with_name(script)), *options], text=True)
    return {f"{name}, {precision}": float(rate) for _, _, precision, rate, _ in map(str.split, output.splitlines())}


def bare_turn(load: Workload, precision: str, args: argparse.Namespace) -> dict[str, float]:
    return {f"Bare products, {precision}": bare_rate.frames_per_second(load, args.job, precision, args.bin, args.seconds / 2)}


def stream_turn(precision: str, args: argparse.Namespace, folder: Path) -> dict[str, float]:
    command = [str(args.bin.parent / "bench/stream-rate"), precision, str(args.seconds / 3), "splice.nnet", "net.nnet"]
    return {f"Senone's one stream, {precision}": float(subprocess.check_output(command, cwd=folder))}


def turns_for(load: Workload, args: argparse.Namespace, folder: Path) -> list[Turn]:
    initialize(load, args.bin, folder)
    # The shorter run must fill a batch, so that both take the same memory. Kaldi scores utterances one by one.
    kaldi_batch = load.batch * (1 if load.kind == "dnn" else MEAN_UTTERANCE) if args.job == "train" else 1
    batch = RECURRENT_BATCH if args.job == "forward" and load.kind != "dnn" else 2 * kaldi_batch
    timer = partial(program_turn, corpus=Corpus(folder, load, 0), seconds=args.seconds)
    turns: list[Turn] = []
    if args.kaldi and load.kind != "lstm":
        turns.append(timer("Kaldi, fp32", job_command(load, args.job, args.kaldi, ["--use-gpu=no"]), kaldi_batch))
    for precision in bare_rate.PRECISIONS[args.job]:
        options = ["--use-gpu=no", "--num-threads=1", f"--precision={precision}"]
        turns.append(timer(f"Senone, {precision}", job_command(load, args.job, args.bin, options), batch))
        if load.kind == "dnn":
            turns.append(partial(bare_turn, load, precision, args))
        elif args.job == "forward":
            turns.append(partial(stream_turn, precision, args, folder))
    options = [f"--only={load.name}", f"--seconds={args.seconds / 2}"]
    if args.onnxruntime and args.job == "forward":
        turns.append(partial(peer_turn, "ONNX Runtime", sys.executable, "onnxruntime_peer.py", [*options, f"--bin={args.bin}"]))
    if args.pytorch:
        turns.append(partial(peer_turn, "PyTorch", args.pytorch, "pytorch_cpu_peer.py", [*options, f"--job={args.job}"]))
    return turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--kaldi", type=lambda text: Path(text).absolute(), help="Kaldi's bin folder")
    parser.add_argument("--pytorch", help="a Python that has PyTorch")
    parser.add_argument("--onnxruntime", action="store_true", help="this Python has ONNX Runtime")
    parser.add_argument("--job", choices=["train", "forward"], default="train")
    parser.add_argument("--only", default=CPU_WORKLOADS, help="comma-separated globs over workload names, or random-N")
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    give_kaldi_its_best_kernels()
    loads = select(args.only)
    rates: dict[str, dict[Workload, list[float]]] = {}
    for load in loads:
        with tempfile.TemporaryDirectory() as folder:
            for turn in turns_for(load, args, Path(folder)) * args.rounds:
                for name, rate in turn().items():
                    rates.setdefault(name, {}).setdefault(load, []).append(rate)
                    print(f"{load.name:15}{name:27}{rate:10.0f}", file=sys.stderr)
    print(f"| {args.job} | {' | '.join(load.name for load in loads)} |\n{'|---' * (len(loads) + 1)}|")
    for name in sorted(rates, key=lambda name: bare_rate.PRECISIONS[args.job].index(name.split()[-1])):
        cells = [f"{statistics.median(rates[name][load]):,.0f}" if load in rates[name] else "" for load in loads]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
