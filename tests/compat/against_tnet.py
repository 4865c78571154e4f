#!/usr/bin/env python3
"""Compares the TNet programs with stored outputs of the originals. It needs only NumPy.

    against_tnet.py DATA BIN [--only PATTERN] [-- PROGRAM-OPTION...]

DATA holds TNet's example (features/, lib/) and the originals' outputs (mlp/, recurrent/). The tolerances are for
fp32, so on a GPU end the command with `-- --PRECISION=fp32`; only the published example also holds in bf16.
"""

from __future__ import annotations

import argparse
import csv
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tnet_recurrent_reference as reference
from black_box import Mismatch, parse_arguments, run_matching
from tnet_recurrent_reference import Component

MLF, LABEL_MAP, SCRIPT = "lib/test_3s.mlf", "lib/mono_state_phn_set_135_phn", "lib/test.scp"
LABELS = ["-I", MLF, "-L", "*/", "-X", "lab", "-m", LABEL_MAP]
TRANSFORM = ["--FEATURETRANSFORM=lib/Hamm_dct_norm", "--STARTFRMEXT=25", "--ENDFRMEXT=25"]
PARAMETER_TOLERANCE, OUTPUT_TOLERANCE, XENT_TOLERANCE = 2e-5, 1e-5, 1e-5
# The original's outputs for these hold its defects, so they are judged by the reference without those.
CASES_WITH_DEFECTS = ("weightcost", "momentum", "below", "stacked")


@dataclass(frozen=True)
class Figures:
    xent: float
    frames: int
    correct: int

    @staticmethod
    def of(xent: str, frames: str, percent: str) -> Figures:
        return Figures(float(xent), int(frames), round(float(percent) * int(frames) / 100))

    @staticmethod
    def last_in(text: str) -> Figures:
        return Figures.of(*re.findall(r"Xent:(\S+) frames:(\d+) err/frm:[0-9.]+ correct\[(\S+)%\]", text)[-1])

    def require_like(self, expected: Figures) -> None:
        near_ties = expected.frames // 10000  # Rounding may settle a few frames the other way.
        if (
            self.frames != expected.frames
            or abs(self.xent / expected.xent - 1) > XENT_TOLERANCE
            or abs(self.correct - expected.correct) > near_ties
        ):
            raise Mismatch(f"{self}, but expected {expected}")


@dataclass(frozen=True)
class Setup:
    data: Path
    bin: Path
    scratch: Path
    options: list[str]

    def run(self, program: str, *words: object) -> str:
        command = [str(word) for word in (self.bin / program, *words, *self.options)]
        done = subprocess.run(command, cwd=self.data, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Mismatch(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((self.data / name).read_text().splitlines(), delimiter="\t"))

    def features(self) -> Iterator[tuple[str, reference.Array]]:
        for name in (self.data / SCRIPT).read_text().split():
            yield name, reference.read_htk(self.data / name)[0]


def require_close(what: str, got: list[reference.Array], expected: list[reference.Array], tolerance: float) -> str:
    if [array.shape for array in got] != [array.shape for array in expected]:
        raise Mismatch(f"the {what} have other shapes")
    difference = np.max([np.abs(a - b).max() for a, b in zip(got, expected, strict=True)])
    if not difference <= tolerance:
        raise Mismatch(f"the {what} differ by {difference:.1e}, more than {tolerance}")
    return f"{what} within {difference:.1e}"


def require_same_model(path: Path, expected: list[Component]) -> str:
    got, wanted = ([p for c in model for p in c.params] for model in (reference.read_model(path), expected))
    return require_close("parameters", got, wanted, PARAMETER_TOLERANCE)


def script_of_first_frames(setup: Setup, frames: int) -> Path:
    """The original drops the frames that do not fill a bunch. This list leaves out the same ones."""
    entries = []
    for name, features in setup.features():
        if frames > 0:
            entries.append(f"{name}[0,{min(frames, len(features)) - 1}]\n")
        frames -= len(features)
    script = setup.scratch / "whole_bunches.scp"
    script.write_text("".join(entries))
    return script


def check_mlp(program: str, rate: list[str], setup: Setup) -> str:
    before, training, after = map(Figures.last_in, (setup.data / "mlp/figures.txt").read_text().splitlines())
    script, trained = script_of_first_frames(setup, training.frames), setup.scratch / "epoch1.nnet"

    def run(*words: object) -> Figures:
        options = [*LABELS, *TRANSFORM, "-S", script, "--BUNCHSIZE=256", "--RANDOMIZE=FALSE"]
        return Figures.last_in(setup.run(program, *options, *words))

    run("-c", "-H", "mlp/init.nnet").require_like(before)
    run("-H", "mlp/init.nnet", *rate, f"--TARGETMMF={trained}").require_like(training)
    run("-c", "-H", trained).require_like(after)
    return require_same_model(trained, reference.read_model(setup.data / "mlp/epoch1.nnet"))


def check_outputs(program: str, folder: str, options: list[str], setup: Setup) -> str:
    out = setup.scratch / folder
    setup.run(program, "-H", "mlp/epoch1.nnet", "-S", "mlp/short.scp", *TRANSFORM, "-l", out, "-y", "htk", *options)
    written, stored = sorted(out.iterdir()), sorted((setup.data / "mlp" / folder).iterdir())
    names_and_headers = [[(path.name, path.read_bytes()[:12]) for path in paths] for paths in (written, stored)]
    if names_and_headers[0] != names_and_headers[1]:
        raise Mismatch(f"other names or headers: {names_and_headers}")
    got, expected = ([reference.read_htk(path)[0] for path in paths] for paths in (written, stored))
    return require_close("outputs", got, expected, OUTPUT_TOLERANCE)


def check_norm(program: str, setup: Setup) -> str:
    identity, norm = setup.scratch / "identity.nnet", setup.scratch / "norm.nnet"
    identity.write_text("<expand> 23 23 v 1 0\n")
    setup.run(program, "-H", identity, "-S", SCRIPT, "--STARTFRMEXT=25", "--ENDFRMEXT=25", f"--TARGETMMF={norm}")
    frames = np.concatenate([features for _, features in setup.features()])
    exact = [Component("<bias>", 23, 23, [-frames.mean(axis=0)]), Component("<window>", 23, 23, [1 / frames.std(axis=0)])]
    return require_same_model(norm, exact)


def check_published(program: str, options: list[str], setup: Setup) -> str:
    """TNet's own example. Its initial model has no seed, so its result is known only as a range."""
    lowest, highest = 22.4, 23.8
    random = np.random.RandomState(1)
    init = setup.scratch / "init.nnet"
    reference.write_model(
        init,
        [
            Component("<biasedlinearity>", 1024, 598, [random.normal(0, 0.1, (1024, 598)), random.uniform(-4.1, -3.9, 1024)]),
            Component("<sigmoid>", 1024, 1024, []),
            Component("<biasedlinearity>", 135, 1024, [random.normal(0, 0.1, (135, 1024)), np.zeros(135)]),
            Component("<softmax>", 135, 135, []),
        ],
    )
    training = ["-n", "0.008", "--BUNCHSIZE=960", "--CACHESIZE=14400", "--RANDOMIZE=TRUE", "--SEED=123", *options]
    target = f"--TARGETMMF={setup.scratch / 'out.nnet'}"
    log = setup.run(program, "-T", "4", "-H", init, *LABELS, "-S", SCRIPT, *TRANSFORM, *training, target)
    figures = Figures.last_in(log)
    accuracy = 100 * figures.correct / figures.frames
    if figures.frames != sum(len(features) for _, features in setup.features()) or not lowest <= accuracy <= highest:
        raise Mismatch(f"{accuracy:.2f}% of {figures.frames} frames, but expected {lowest} to {highest}% of all")
    speed = re.findall(r"FPS: ?([^ ,]+)", log)[-1]
    return f"{accuracy:.2f}% correct, {float(speed):.0f} frames/s. {log.splitlines()[-1]}"


def without_defects(case: dict[str, str], setup: Setup) -> tuple[list[Component], Figures]:
    script = setup.scratch / "absolute.scp"
    script.write_text("".join(f"{setup.data / name}\n" for name in (setup.data / "recurrent/train.scp").read_text().split()))
    files = {"scp": str(script), "mlf": MLF, "label_map": LABEL_MAP, "transform": case["transform"]}
    source = argparse.Namespace(
        **{key: setup.data / name for key, name in files.items()}, start_ext=int(case["frmext"]), end_ext=int(case["frmext"])
    )
    rate, momentum, cost = (float(case[key]) for key in ("learningrate", "momentum", "weightcost"))
    options = reference.Options(rate, momentum, cost, int(case["bptt"]), frozenset(reference.FIXES))
    model = reference.read_model(setup.data / case["init"])
    return model, Figures(*reference.run(model, reference.utterances(source), options, train=True))


def check_recurrent(case: dict[str, str], setup: Setup) -> str:
    stored = {
        row["step"]: Figures.of(row["xent"], row["frames"], row["correct_percent"])
        for row in setup.rows("recurrent/figures.tsv")
        if row["case"] == case["case"]
    }
    original, trained = setup.data / f"recurrent/{case['case']}.nnet", setup.scratch / "trained.nnet"
    has_defects = case["case"] in CASES_WITH_DEFECTS
    model, training = without_defects(case, setup) if has_defects else (reference.read_model(original), stored["train"])

    def run(*words: object) -> Figures:
        extension = [f"--{end}FRMEXT={case['frmext']}" for end in ("START", "END")]
        return Figures.last_in(setup.run("TRecurrentCu", *LABELS, f"--FEATURETRANSFORM={case['transform']}", *extension, *words))

    rule = [f"--{key}={case[key]}" for key in ("learningrate", "bptt", "momentum", "weightcost")]
    run("-S", "recurrent/train.scp", "-H", case["init"], *rule, f"--TARGETMMF={trained}").require_like(training)
    run("-S", "recurrent/cv.scp", "-H", case["init"], "--CROSSVALIDATE=TRUE").require_like(stored["cv-init"])
    run("-S", "recurrent/cv.scp", "-H", original, "--CROSSVALIDATE=TRUE").require_like(stored["cv-result"])
    return f"{require_same_model(trained, model)} of {'the reference' if has_defects else 'the original'}"


def checks(setup: Setup) -> Iterator[tuple[str, Callable[[Setup], str]]]:
    yield "mlp/TNet", partial(check_mlp, "TNet", ["-n", "0.002"])
    yield "mlp/TNetCu", partial(check_mlp, "TNetCu", ["-n", str(0.002 * 256)])
    for suffix in ("", "Cu"):
        yield f"posteriors/TFeaCat{suffix}", partial(check_outputs, f"TFeaCat{suffix}", "posteriors", [])
        yield f"gmmbypass/TFeaCat{suffix}", partial(check_outputs, f"TFeaCat{suffix}", "gmmbypass", ["--GMMBYPASS=TRUE"])
        yield f"norm/TNorm{suffix}", partial(check_norm, f"TNorm{suffix}")
    yield "published/TNet", partial(check_published, "TNet", ["--THREADS=1"])
    yield "published/TNetCu", partial(check_published, "TNetCu", ["--GRAD-DIV-FRM=F"])
    for case in setup.rows("recurrent/cases.tsv"):
        yield f"recurrent/{case['case']}", partial(check_recurrent, case)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    arguments, options = parse_arguments(parser)
    setup_in = partial(Setup, arguments.data.resolve(), arguments.bin.resolve(), options=options)
    return run_matching(checks(setup_in(Path())), arguments.only, setup_in)


if __name__ == "__main__":
    sys.exit(main())
