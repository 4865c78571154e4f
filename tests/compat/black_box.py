"""Runs named checks on the programs, each in a folder of its own."""

from __future__ import annotations

import argparse
import fnmatch
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from kaldi_suite.formats import Array, Table, array_archive, decode_archive

COMPUTING_PROGRAMS = ("nnet-forward", "nnet-train")  # As prefixes: those that take a device's options.

AnySetup = TypeVar("AnySetup")


class Mismatch(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    bin: Path
    scratch: Path
    options: list[str]
    tolerance: float

    def attempt(self, program: str, *words: object) -> subprocess.CompletedProcess[str]:
        options = self.options if program.startswith(COMPUTING_PROGRAMS) else []
        command = [str(word) for word in (self.bin / program, "--print-args=false", *options, *words)]
        return subprocess.run(command, cwd=self.scratch, capture_output=True, text=True, check=False)

    def run(self, program: str, *words: object) -> None:
        done = self.attempt(program, *words)
        if done.returncode != 0:
            raise Mismatch(f"{' '.join(done.args)} ended with {done.returncode}:\n{done.stderr}")

    def write_features(self, utterances: Table) -> str:
        (self.scratch / "features.ark").write_bytes(array_archive(utterances))
        return "ark:features.ark"

    def write_labels(self, labels: Table) -> str:
        (self.scratch / "labels.ark").write_text("".join(f"{key} {' '.join(map(str, ids))}\n" for key, ids in labels.items()))
        return "ark:labels.ark"

    def forward(self, utterances: Table, *options_and_model: object) -> list[Array]:
        self.run("nnet-forward", *options_and_model, self.write_features(utterances), "ark:outputs.ark")
        return list(decode_archive((self.scratch / "outputs.ark").read_bytes()).values())

    def require_close(self, what: str, got: list[Array], expected: list[Array]) -> str:
        shapes = [[array.shape for array in arrays] for arrays in (got, expected)]
        if shapes[0] != shapes[1]:
            raise Mismatch(f"the {what} have the shapes {shapes[0]}, not {shapes[1]}")
        differences = [np.abs(a - b).max(initial=0) for a, b in zip(got, expected, strict=True)]
        worst = np.argmax(differences)
        if not differences[worst] <= self.tolerance:
            raise Mismatch(f"the {what} differ by {differences[worst]:.1e} in array {worst + 1}, more than {self.tolerance}")
        return f"{what} within {differences[worst]:.1e}"


Check = tuple[str, Callable[[Setup], str]]


def random_utterances(lengths: Iterable[int], dim: int) -> Table:
    random = np.random.default_rng(1)
    return {f"utt{index:03}": random.standard_normal((length, dim), np.float32) for index, length in enumerate(lengths)}


def require_message(message: str, expected: str) -> str:
    if expected not in message:
        raise Mismatch(f"expected an error with {expected!r}, but got {message!r}")
    return message.strip().splitlines()[-1]


def parse_arguments(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[str]]:
    """Adds BIN and --only to the parser. Also returns the words after `--`, which are options for the programs."""
    parser.add_argument("bin", type=Path)
    parser.add_argument("--only", default="*", metavar="PATTERN", help="a glob over the checks' names")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end]), words[end + 1 :]


def run_matching(
    checks: Iterable[tuple[str, Callable[[AnySetup], str]]], pattern: str, setup_in: Callable[[Path], AnySetup]
) -> int:
    outcomes = []
    for name, check in checks:
        if not fnmatch.fnmatch(name, pattern):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            try:
                passed, text = True, check(setup_in(Path(scratch)))
            except Mismatch as mismatch:
                passed, text = False, str(mismatch)
        print(f"{'ok' if passed else 'FAILED':6} {name:34} {text}", flush=True)
        outcomes.append(passed)
    print(f"{sum(outcomes)} of {len(outcomes)} checks passed")
    return 0 if outcomes and all(outcomes) else 1


def run_checks(description: str, checks: Iterable[Check], tolerance: float) -> int:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tolerance", type=float, default=tolerance, help="default: %(default)s")
    arguments, options = parse_arguments(parser)
    programs = arguments.bin.resolve()
    return run_matching(checks, arguments.only, lambda scratch: Setup(programs, scratch, options, arguments.tolerance))
