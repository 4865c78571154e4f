#!/usr/bin/env python3
"""Milliseconds of whole nnet-forward processes, ours beside Kaldi's, where large products are not what takes the time.

Both have their default options, and take turns. Each figure is the median of --rounds turns.
"""

import argparse
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from command_line import Corpus, give_kaldi_its_best_kernels, initialize, run
from workloads import Workload, select

SMALL_DNN = Workload("small DNN", "dnn", 5, 3, 256, 0, 136, 256, 1)
SMALL_LSTM = Workload("small LSTM", "lstmp", 0, 2, 128, 64, 136, 10, 20)
SMALL_BLSTM = Workload("small BLSTM", "blstmp", 0, 2, 64, 32, 136, 10, 500)
TIMIT, SWBD, LSTM, BLSTM = select("dnn-timit,dnn-swbd,lstmp-rm,blstmp-rm")


@dataclass(frozen=True)
class Case:
    name: str
    load: Workload
    frames: int  # up to 400 are one utterance
    text_scores: bool = False
    text_model: bool = False


CASES = [
    *(Case("50,000 frames", load, 50000) for load in (SMALL_DNN, SMALL_LSTM, SMALL_BLSTM)),
    *(Case("One utterance of 100 frames", load, 100) for load in (SMALL_DNN, SMALL_LSTM, TIMIT, LSTM, BLSTM)),
    Case("2,000 frames, scores as text", TIMIT, 2000, text_scores=True),
    *(Case("Loading, and one frame", load, 1) for load in (TIMIT, SWBD)),
    Case("Loading from text, and one frame", TIMIT, 1, text_model=True),
]


def median_milliseconds(case: Case, args: argparse.Namespace, folder: Path) -> list[float]:
    """Ours, then Kaldi's."""
    initialize(case.load, args.bin, folder)
    if case.text_model:
        run([str(args.kaldi / "nnet-copy"), "--binary=false", "net.nnet", "net.nnet"], folder)
    Corpus(folder, case.load, 0).write_lists(case.frames)
    if case.frames <= 400:
        script = folder / "feats.scp"
        script.write_text(f"{script.read_text().strip()}[0:{case.frames - 1}]\n")
    arguments = ["--feature-transform=splice.nnet", "net.nnet", "scp:feats.scp", f"ark{',t' * case.text_scores}:/dev/null"]
    commands = [[str(programs / "nnet-forward"), *arguments] for programs in (args.bin, args.kaldi)]
    rounds = [[run(command, folder)[0] for command in commands] for _ in range(args.rounds)]
    return [1000 * statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--kaldi", type=lambda text: Path(text).absolute(), required=True, help="Kaldi's bin folder")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    give_kaldi_its_best_kernels()
    print("| Job | Model | Senone | Kaldi | Ratio |\n|---|---|---|---|---|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            ours, kaldi = median_milliseconds(case, args, Path(folder))
        print(f"| {case.name} | {case.load.name} | {ours:,.0f} | {kaldi:,.0f} | {kaldi / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
