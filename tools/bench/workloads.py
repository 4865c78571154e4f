"""The networks that speed is judged on: sizes taken from Kaldi's recipes and the LSTMP papers."""

import fnmatch
import math
import random
from dataclasses import dataclass
from typing import Literal

FEATURE_DIM = 40
CPU_WORKLOADS = "dnn-timit,dnn-swbd,lstmp-rm,blstmp-rm"


@dataclass(frozen=True)
class Workload:
    name: str
    kind: Literal["dnn", "lstmp", "blstmp", "lstm"]
    context: int  # frames spliced on each side of the current one
    layers: int
    width: int  # hidden units, or cells per direction
    projection: int  # per direction; 0 where there is none
    pdfs: int
    batch: int  # frames per minibatch (dnn) or parallel streams
    steps: int  # frames per stream and update; for blstmp, the mean utterance length

    @property
    def input_dim(self) -> int:
        return FEATURE_DIM * (2 * self.context + 1)

    @property
    def frames_per_update(self) -> int:
        return self.batch * self.steps

    @property
    def momentum(self) -> float:
        return 0.0 if self.kind == "dnn" else 0.9

    def weight_matrices(self) -> list[tuple[int, int, bool]]:
        """Each one's inputs and outputs, and whether its inputs are the features."""
        matrices, dim = [], self.input_dim
        directions, outputs = 2 if self.kind == "blstmp" else 1, self.projection or self.width
        for layer in range(self.layers):
            if self.kind == "dnn":
                matrices.append((dim, self.width, layer == 0))
            else:
                gates = [(dim, 4 * self.width, layer == 0), (outputs, 4 * self.width, False)]
                matrices += (gates + [(self.width, outputs, False)] * (self.projection > 0)) * directions
            dim = directions * outputs
        return [*matrices, (dim, self.pdfs, False)]

    def prototype(self) -> str:
        """The network in Kaldi's prototype syntax. Kaldi itself has no plain <Lstm>."""
        lines, dim = [], self.input_dim

        def add(tag: str, out: int, options: str = "") -> None:
            nonlocal dim
            lines.append(f"<{tag}> <InputDim> {dim} <OutputDim> {out} {options}".rstrip())
            dim = out

        cell = f"<CellDim> {self.width} <ParamRange> 0.04"
        for _ in range(self.layers):
            if self.kind == "dnn":
                add("AffineTransform", self.width, "<BiasMean> -2 <BiasRange> 4 <ParamStddev> 0.1")
                add("Sigmoid", dim)
            elif self.kind == "lstmp":
                add("LstmProjected", self.projection, cell)
            elif self.kind == "blstmp":
                add("BlstmProjected", 2 * self.projection, cell)
            else:
                add("Lstm", self.width, "<ParamRange> 0.04")
        if self.projection:
            add("Tanh", dim)
        add("AffineTransform", self.pdfs, "<BiasMean> 0 <BiasRange> 0 <ParamStddev> 0.04")
        add("Softmax", dim)
        return "\n".join(lines) + "\n"

    def trainer(self) -> list[str]:
        """The program and options that train it, under Kaldi's names."""
        if self.kind == "dnn":
            return ["nnet-train-frmshuff", f"--minibatch-size={self.batch}", "--learn-rate=0.001"]
        common = [f"--num-streams={self.batch}", f"--momentum={self.momentum}", "--learn-rate=0.00001"]
        if self.kind == "blstmp":
            return ["nnet-train-multistream-perutt", f"--max-frames={2 * self.frames_per_update}", *common]
        return ["nnet-train-multistream", f"--batch-size={self.steps}", *common]


WORKLOADS = [
    Workload("dnn-timit", "dnn", 5, 6, 1024, 0, 1943, 256, 1),
    Workload("dnn-swbd", "dnn", 5, 6, 2048, 0, 8876, 256, 1),
    Workload("dnn-swbd-1024", "dnn", 5, 6, 2048, 0, 8876, 1024, 1),
    Workload("lstmp-rm", "lstmp", 1, 2, 640, 400, 1501, 10, 20),
    Workload("lstmp-large", "lstmp", 0, 3, 1024, 512, 8876, 64, 20),
    Workload("blstmp-rm", "blstmp", 1, 2, 320, 200, 1501, 10, 500),
    Workload("blstmp-large", "blstmp", 1, 4, 512, 256, 3370, 32, 500),
    Workload("lstm-plain", "lstm", 0, 3, 512, 0, 1943, 64, 100),
]


def drawn(seed: int) -> Workload:
    """A plausible shape that nobody tuned for."""
    rng = random.Random(seed)

    def size(low: int, high: int) -> int:
        return round(low * math.pow(high / low, rng.random()))

    name, width, pdfs = f"random-{seed}", size(100, 2048), size(40, 15000)
    layers, projection = rng.randint(1, 4), round(width * rng.uniform(0.25, 0.7))
    return [
        Workload(name, "dnn", rng.randint(2, 10), layers + 2, width, 0, pdfs, size(64, 4096), 1),
        Workload(name, "lstmp", rng.randint(0, 2), layers, width, projection, pdfs, size(1, 256), size(10, 200)),
        Workload(name, "blstmp", rng.randint(0, 2), layers, width, projection, pdfs, size(1, 64), 500),
        Workload(name, "lstm", rng.randint(0, 2), layers, width, 0, pdfs, size(1, 256), size(10, 200)),
    ][seed % 4]


def select(patterns: str) -> list[Workload]:
    """The workloads named by comma-separated globs; `random-N` draws one from seed N."""
    chosen = []
    for pattern in patterns.split(","):
        if pattern.startswith("random-"):
            chosen.append(drawn(int(pattern.removeprefix("random-"))))
        else:
            chosen += [load for load in WORKLOADS if fnmatch.fnmatch(load.name, pattern)]
    return chosen
