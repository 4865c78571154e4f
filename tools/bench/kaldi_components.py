#!/usr/bin/env python3
"""Times each of nnet1's components in Senone and in Kaldi, on one CPU thread.

Each stands between two thin affine layers, so that reading and writing cost little. A figure is the least CPU time
of a whole process, in microseconds a frame; the row "(none)" has the thin layers alone.
"""

from __future__ import annotations

import argparse
import os
import resource
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

THIN, WIDE, LENGTH = 8, 1024, 256
PER_UTTERANCE = ("nnet-train-perutt",)
STREAMS = ("nnet-train-multistream", "--num-streams=16")
POOLS = "<PoolSize> 4 <PoolStep> 4 <PoolStride> 64"
REPEATED_AND_DROPPED = " ".join(map(str, 1 + np.random.default_rng(1).integers(WIDE, size=WIDE)))


@dataclass(frozen=True)
class Subject:
    kind: str
    settings: str = ""
    inputs: int = WIDE
    outputs: int = WIDE
    trainer: tuple[str, ...] = PER_UTTERANCE  # Empty if Kaldi cannot train through it.


SUBJECTS = [
    Subject("(none)"),
    Subject("AffineTransform", "<ParamStddev> 0.02", outputs=256),
    Subject("LinearTransform", "<ParamStddev> 0.02", outputs=256),
    Subject("ConvolutionalComponent", "<PatchDim> 8 <PatchStep> 1 <PatchStride> 40", 440, 33 * 64),
    Subject("MaxPoolingComponent", POOLS, outputs=256),
    Subject("AveragePoolingComponent", POOLS, outputs=256),
    Subject("FramePoolingComponent", "<FeatureDim> 64 <CentralOffset> [ -1 0 ] <PoolSize> [ -7 9 ]", WIDE, 128, ()),
    *(Subject(kind) for kind in ("Sigmoid", "Tanh", "ParametricRelu", "Softmax", "HiddenSoftmax", "Dropout")),
    Subject("BlockSoftmax", "<BlockDims> 512:512"),
    Subject("LengthNormComponent"),
    Subject("AddShift"),
    Subject("Rescale", "<InitParam> 1"),
    Subject("Splice", "<BuildVector> -2:1 </BuildVector>", inputs=256),
    Subject("Copy", f"<BuildVector> {REPEATED_AND_DROPPED} </BuildVector>"),
    Subject("Rbm", "<VisibleType> gauss <HiddenType> bern", outputs=256, trainer=()),
    Subject("KlHmm", outputs=256, trainer=()),
    Subject("SimpleSentenceAveragingComponent", "<GradientBoost> 1"),
    Subject("SentenceAveragingComponent", "<NestedNnetProto> tanh", 512),
    Subject("ParallelComponent", "<NestedNnetProto> tanh tanh </NestedNnetProto>"),
    Subject("MultiBasisComponent", "<SelectorProto> selector <BasisProto> tanh", 514, 512),
    Subject("RecurrentComponent", "<GradClip> 0 <DiffClip> 1", 256, 256, STREAMS),
    Subject("LstmProjected", "<CellDim> 128", 128, 64, STREAMS),
    Subject("BlstmProjected", "<CellDim> 64", 128, 64, ("nnet-train-multistream-perutt", "--num-streams=16")),
]


def line(kind: str, inputs: int, outputs: int, settings: str = "") -> str:
    return f"<{kind}> <InputDim> {inputs} <OutputDim> {outputs} {settings}\n"


def prototype(subject: Subject) -> str:
    thin = "<ParamStddev> 0.02 <BiasMean> 1"
    return (
        line("AffineTransform", THIN, subject.inputs, thin)
        + ("" if subject.kind == "(none)" else line(subject.kind, subject.inputs, subject.outputs, subject.settings))
        + line("AffineTransform", subject.outputs, THIN, thin)
        + line("Softmax", THIN, THIN)
    )


def write_data(folder: Path, utterances: int) -> None:
    random = np.random.default_rng(1)
    with (folder / "feats").open("wb") as feats, (folder / "post").open("w") as post:
        for index in range(utterances):
            feats.write(b"u%05d \0BFM " % index + struct.pack("<bibi", 4, LENGTH, 4, THIN))
            feats.write(random.standard_normal((LENGTH, THIN), np.float32).tobytes())
            post.write(f"u{index:05d} " + "".join(f"[ {n} 1 ] " for n in random.integers(THIN, size=LENGTH)) + "\n")
    (folder / "tanh").write_text(line("Tanh", 512, 512))
    (folder / "selector").write_text(line("Softmax", 2, 2))


def cpu_seconds(programs: Path, command: tuple[str, ...], folder: Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([programs / command[0], *command[1:]], cwd=folder, env=environment, check=True, capture_output=True)
    return used() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("senone", type=Path, help="the folder of Senone's programs")
    parser.add_argument("kaldi", type=Path, help="the folder of Kaldi's")
    parser.add_argument("--utterances", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="time the components whose names contain this")
    options = parser.parse_args()
    senone, kaldi = options.senone.resolve(), options.kaldi.resolve()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_data(folder, options.utterances)

        def both(*command: str) -> str:
            runs = [[cpu_seconds(side, command, folder) for side in (kaldi, senone)] for _ in range(options.repeats)]
            return " | ".join(f"{1e6 * least / options.utterances / LENGTH:.1f}" for least in np.min(runs, axis=0))

        print("| Component | Forward: Kaldi | Senone | Training: Kaldi | Senone |\n|---|---|---|---|---|")
        for subject in (subject for subject in SUBJECTS if options.only in subject.kind):
            (folder / "proto").write_text(prototype(subject))
            cpu_seconds(senone, ("nnet-initialize", "proto", "nnet"), folder)
            forward = both("nnet-forward", "nnet", "ark:feats", "ark:scores")
            arguments = ("--use-gpu=no", "--learn-rate=1e-6", "ark:feats", "ark:post", "nnet", "trained")
            training = both(*subject.trainer, *arguments) if subject.trainer else " | "
            print(f"| {subject.kind} | {forward} | {training} |", flush=True)


if __name__ == "__main__":
    main()
