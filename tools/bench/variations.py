#!/usr/bin/env python3
"""Time training under the options and inputs that the main benchmark leaves out, and TNet's online recurrence.

Rates are the ones that the programs report, so they leave out loading and saving the model, but not reading the
archives. Each variation is given as a share of the plain run on as many frames.
"""

import argparse
import json
import re
import struct
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from command_line import run
from numpy.typing import NDArray
from workloads import FEATURE_DIM, Workload, select

DISTINCT_UTTERANCES = 400


@dataclass(frozen=True)
class Data:
    ragged: bool = False  # 20 to 2,000 frames, in place of 400 to 600
    compressed: bool = False
    targets_per_frame: int = 1


@dataclass(frozen=True)
class Variation:
    data: Data = Data()
    options: tuple[str, ...] = ()
    edit: Callable[[str], str] = str  # of the prototype


def with_dropout(prototype: str) -> str:
    hidden = r"(<(?:Sigmoid|\w*[Ll]stm\w*)> <InputDim> \d+ <OutputDim> (\d+).*\n)"
    return re.sub(hidden, r"\1<Dropout> <InputDim> \2 <OutputDim> \2 <DropoutRate> 0.2\n", prototype)


VARIATIONS = {
    "plain": Variation(),
    "momentum": Variation(options=("--momentum=0.9",)),
    "l2": Variation(options=("--l2-penalty=1e-5",)),
    "max-norm": Variation(edit=lambda text: text.replace("<ParamStddev>", "<MaxNorm> 3 <ParamStddev>")),
    "dropout": Variation(edit=with_dropout),
    "cv": Variation(options=("--cross-validate=true",)),
    "ragged": Variation(Data(ragged=True)),
    "compressed": Variation(Data(compressed=True)),
    "soft-targets": Variation(Data(targets_per_frame=10)),
}


def encoded(features: NDArray[np.float64], compressed: bool) -> bytes:
    rows, cols = features.shape
    if not compressed:
        return b"\0BFM " + struct.pack("<bibi", 4, rows, 4, cols) + features.astype("<f4").tobytes()
    quartiles = np.tile(np.array([0, 16448, 49344, 65535], "<u2"), cols)  # so that the codes are evenly spaced
    codes = np.clip((features.T + 5) * 25.5, 0, 255).astype("u1")
    return b"\0BCM " + struct.pack("<ffii", -5, 10, rows, cols) + quartiles.tobytes() + codes.tobytes()


def write_corpus(folder: Path, load: Workload, data: Data, wanted_frames: int) -> int:
    """Writes feats.scp and post.ark, and cv.scp with a tenth of the former. Returns the frames."""
    rng = np.random.default_rng(0)
    means, count = rng.standard_normal((load.pdfs, FEATURE_DIM)), data.targets_per_frame
    pair = np.dtype([("a", "u1"), ("pdf", "<i4"), ("b", "u1"), ("mass", "<f4")])
    frame = np.dtype([("a", "u1"), ("count", "<i4"), ("pairs", pair, (count,))])
    utterances = []
    with open(folder / "feats.ark", "wb") as ark:
        for _ in range(DISTINCT_UTTERANCES):
            frames = round(20 * 100 ** rng.random()) if data.ragged else int(rng.integers(400, 601))
            labels = np.repeat(rng.integers(0, load.pdfs, frames // 8 + 1), 8)[:frames]
            targets = np.full(frames, np.array((4, count, [(4, 0, 4, 1 / count)] * count), frame))
            targets["pairs"]["pdf"] = (labels[:, None] + np.arange(count)) % load.pdfs
            utterances.append((ark.tell(), frames, b"\0B" + struct.pack("<bi", 4, frames) + targets.tobytes()))
            ark.write(encoded(0.8 * means[labels] + 0.6 * rng.standard_normal((frames, FEATURE_DIM)), data.compressed))
    total, lines = 0, list[str]()
    with open(folder / "post.ark", "wb") as post:
        while total < wanted_frames:
            offset, frames, encoded_targets = utterances[len(lines) % DISTINCT_UTTERANCES]
            post.write(f"k{len(lines):08d} ".encode() + encoded_targets)
            lines.append(f"k{len(lines):08d} feats.ark:{offset}\n")
            total += frames
    (folder / "feats.scp").write_text("".join(lines))
    (folder / "cv.scp").write_text("".join(lines[: len(lines) // 10 + 1]))
    return total


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder

    def run(self, program: str, *arguments: str) -> tuple[float, str]:
        return run([str(self.args.bin / program), *arguments], self.folder)

    def initialize(self, name: str, prototype: str) -> None:
        (self.folder / f"{name}.proto").write_text(prototype)
        self.run("nnet-initialize", f"{name}.proto", f"{name}.nnet")

    def epoch(self, load: Workload, options: tuple[str, ...] = (), scp: str = "feats") -> tuple[float, float]:
        """The wall time and the rate of Kaldi's one-epoch program."""
        program, *usual = load.trainer()
        out = [] if "--cross-validate=true" in options else ["out.nnet"]
        seconds, log = self.run(program, *usual, *options, "--feature-transform=splice.nnet",
                                f"--use-gpu={self.args.use_gpu}", f"scp:{scp}.scp", "ark:post.ark", "net.nnet", *out)
        return seconds, float(re.findall(r"processing (\d+) frames", log)[-1])

    def whole_run(self, load: Workload, name: str, epochs: int, *options: str) -> tuple[float, float]:
        """The wall time of nnet-train, and the rate of its last epoch."""
        seconds, _ = self.run("nnet-train", *options, f"--max-epochs={epochs}", "--feature-transform=splice.nnet",
                              f"--use-gpu={self.args.use_gpu}", "--target-format=post", "--cv-features=scp:cv.scp",
                              "scp:feats.scp", "ark:post.ark", "net.nnet", name)
        last = json.loads((self.folder / name / "metrics.jsonl").read_text().splitlines()[-1])
        return seconds, float(last["frames_per_second"])

    def compare_whole_runs(self, load: Workload, plain_seconds: float, plain_rate: float) -> None:
        epochs, (_, *usual) = 3, load.trainer()
        cv_seconds, _ = self.epoch(load, ("--cross-validate=true",), "cv")
        one_by_one = epochs * plain_seconds + (epochs + 1) * cv_seconds
        seconds, rate = self.whole_run(load, "sgd", epochs, *usual)
        report(load.name, "nnet-train", rate, plain_rate, f"{epochs} epochs: {seconds:.1f} s against {one_by_one:.1f} s")
        batching = [option for option in usual if not option.startswith(("--momentum", "--learn-rate"))]
        _, rate = self.whole_run(load, "adamw", 1, *batching, "--optimizer=adamw", "--learn-rate=0.0001")
        report(load.name, "adamw", rate, plain_rate)

    def vary(self, load: Workload) -> None:
        offsets = f"<BuildVector> {-load.context}:{load.context} </BuildVector>"
        self.initialize("splice", f"<Splice> <InputDim> {FEATURE_DIM} <OutputDim> {load.input_dim} {offsets}\n")
        plain_rate, made = 0.0, dict[str, object]()
        for name, variation in VARIATIONS.items():
            if name == "momentum" and load.momentum > 0:
                continue
            prototype = variation.edit(load.prototype())
            if made.get("data") != variation.data:
                write_corpus(self.folder, load, variation.data, self.args.frames)
            if made.get("prototype") != prototype:
                self.initialize("net", prototype)
            made = {"data": variation.data, "prototype": prototype}
            seconds, rate = self.epoch(load, variation.options)
            plain_rate = plain_rate or rate
            report(load.name, name, rate, plain_rate, f"{seconds - self.args.frames / rate:.2f} s outside the epoch")
            if name == "plain":
                self.compare_whole_runs(load, seconds, rate)

    def online(self) -> None:
        """598 -> 512 -> 135 with an update after every frame, unrolled 4 steps."""
        load = replace(select("dnn-timit")[0], pdfs=135)
        write_corpus(self.folder, load, Data(), self.args.frames // 10)
        self.initialize("splice", f"<LinearTransform> <InputDim> {FEATURE_DIM} <OutputDim> 598\n")
        self.initialize("net", "<CuRecurrent> <InputDim> 598 <OutputDim> 512\n"
                               "<AffineTransform> <InputDim> 512 <OutputDim> 135 <BiasMean> 0\n"
                               "<Softmax> <InputDim> 135 <OutputDim> 135\n")
        _, rate = self.whole_run(load, "online", 1, "--batching=online", "--bptt=4")
        report("tnet-online", "plain", rate, rate)


def report(workload: str, variation: str, rate: float, plain_rate: float, remark: str = "") -> None:
    print(f"{workload:15}{variation:14}{rate:10.0f} frames/s {rate / plain_rate:5.2f}  {remark}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--only", default="tnet-online,dnn-timit,lstmp-rm,blstmp-rm")
    parser.add_argument("--use-gpu", choices=["yes", "no"], default="yes")
    parser.add_argument("--frames", type=int, default=2_000_000)
    args = parser.parse_args()
    if "tnet-online" in args.only.split(","):
        with tempfile.TemporaryDirectory() as folder:
            Bench(args, Path(folder)).online()
    for load in select(args.only):
        with tempfile.TemporaryDirectory() as folder:
            Bench(args, Path(folder)).vary(load)


if __name__ == "__main__":
    main()
