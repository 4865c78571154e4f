#!/usr/bin/env python3
"""Exports models with nnet-copy --format=onnx, and compares ONNX Runtime's outputs with nnet-forward's.

against_onnxruntime.py BIN [--only PATTERN] [--tolerance X] [-- PROGRAM-OPTION...]
"""

from __future__ import annotations

import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import onnxruntime
from black_box import Check, Mismatch, Setup, random_utterances, require_message, run_checks
from kaldi_suite.formats import Array

INPUTS, STREAMS = 6, 3
LENGTHS = (1, 2, 7, 60)
# Each pattern repeats until the utterance is used up.
PIECE_SIZES = ((1,), (10,), (0, 3, 1, 0, 17))
RECURRENT_OPERATORS = {"LSTM", "RNN", "Scan"}


@dataclass(frozen=True)
class Case:
    layers: str  # `Type outputs settings` for each, parted by semicolons.
    operators: tuple[str, ...] = ()  # The recurrent ones that the graph must use.
    has_state: bool = False


AFFINE = "AffineTransform {} <ParamStddev> 0.5 <BiasMean> 0"
HEAD = f"{AFFINE.format(9)}; Softmax 9"
WIDE = "<ParamRange> 0.8"
PROJECTED = f"LstmProjected 5 <CellDim> 8 {WIDE}"
CONVOLUTION = "ConvolutionalComponent 20 <PatchDim> 2 <PatchStep> 1 <PatchStride> 6 <ParamStddev> 0.5"
POOL = "<PoolSize> 3 <PoolStep> 2 <PoolStride> 4"
BRANCHES = {  # Each takes half of the inputs.
    "ahead": f"Splice 6 <BuildVector> 0 4 </BuildVector>; {PROJECTED}",
    "behind": "Splice 6 <BuildVector> -2 1 </BuildVector>; Tanh 6",
    "pooling": "FramePoolingComponent 1 <FeatureDim> 1 <CentralOffset> [ 0 ] <PoolSize> [ 2 ]",
    "summary": "Lstm 3 <LastOutputOnly> T",
    "factored": f"Splice 6 <BuildVector> -1 2 </BuildVector>; {AFFINE.format(3)}; Relu 3; BatchNorm 3",
    "memory": f"Lstm 3 {WIDE}",
}


def parallel(outputs: int, *branches: str) -> str:
    return f"ParallelComponent {outputs} <NestedNnetProto> {' '.join(branches)} </NestedNnetProto>"


def splice(*offsets: int, dim: int = INPUTS) -> str:
    return f"Splice {dim * len(offsets)} <BuildVector> {' '.join(map(str, offsets))} </BuildVector>"


def strided(stride: int, *offsets: int, dim: int = INPUTS) -> str:
    return f"Strided{splice(*offsets, dim=dim)} <Stride> {stride}"


def bypass(branch: str) -> str:
    return f"Bypass 3 <Scale> 0.66 <NestedNnetProto> {branch}"


def lstm_with(gate: str, cell_input: str, cell_output: str) -> str:
    return f"Lstm 7 <GateActivation> {gate} <InputActivation> {cell_input} <OutputActivation> {cell_output} <ParamRange> 0.3"


CASES = {
    "dnn": Case(f"{splice(-2, -1, 0, 1, 2)}; AddShift 30; Rescale 30; {AFFINE.format(8)}; Sigmoid 8; Dropout 8; {HEAD}"),
    "tdnn": Case(f"{splice(-1, 0, 1)}; {AFFINE.format(8)}; Relu 8; LayerNorm 8; {splice(3, -3, 0, dim=8)}; {HEAD}"),
    "small-layers": Case(
        "LinearTransform 8 <ParamStddev> 1; ParametricRelu 8; Copy 5 <BuildVector> 8 1 1 4:5 </BuildVector>; Tanh 5;"
        "LengthNormComponent 5; HiddenSoftmax 5; Log 5; SparseLinearity 7 <ParamStddev> 1; BlockSoftmax 7 <BlockDims> 3:4"
    ),
    "rbm": Case("Rbm 8 <VisibleType> gauss <HiddenType> bern; RbmSparse 4 <VisibleType> bern <HiddenType> gauss"),
    "max-pooling": Case(f"{splice(-1, 0, 1)}; {CONVOLUTION}; MaxPoolingComponent 8 {POOL}"),
    "cu-recurrent": Case(f"CuRecurrent 8 <ParamScale> 1; CuRecurrent 5 <ParamScale> 1; {HEAD}", ("RNN",), True),
    "kaldi-recurrent": Case(f"RecurrentComponent 8 <ParamScale> 0.4; {HEAD}", ("RNN",), True),
    "lstm": Case(f"Lstm 8 {WIDE}; Lstm 5 {WIDE}; {HEAD}", ("LSTM",), True),
    "lstm-peepholes": Case(f"Lstm 8 <Peepholes> T {WIDE}", ("LSTM",), True),
    "lstm-functions": Case(f"{lstm_with('sigmoid', 'relu', 'sigmoid')}; {lstm_with('tanh', 'sigmoid', 'relu')}", ("LSTM",), True),
    "lstm-relu-gates": Case(f"{lstm_with('relu', 'tanh', 'tanh')} <Peepholes> T", ("LSTM",), True),
    "lstm-linear": Case(f"{lstm_with('sigmoid', 'linear', 'relu')}; {lstm_with('linear', 'tanh', 'linear')}", ("Scan",), True),
    "lstm-clipped": Case(f"Lstm 8 <CellClip> 0.2 {WIDE}", ("Scan",), True),
    "lstm-projection": Case(f"Lstm 5 <CellDim> 8 {WIDE}", ("Scan",), True),
    "lstm-reverse": Case(f"Lstm 8 <Direction> reverse {WIDE}; Lstm 4 <Direction> reverse <CellDim> 6 {WIDE}", ("LSTM", "Scan")),
    "lstm-both": Case(f"Lstm 8 {WIDE}; Lstm 10 <Direction> both <Peepholes> T {WIDE}; {HEAD}", ("LSTM",)),
    "lstm-last": Case(f"{splice(0, 2)}; Lstm 8 <LastOutputOnly> T {WIDE}; {HEAD}", ("LSTM",), True),
    "lstm-last-both": Case(f"Lstm 8 <LastOutputOnly> T <Direction> both {WIDE}; {HEAD}", ("LSTM",)),
    "lstm-last-both-projected": Case(f"Lstm 8 <LastOutputOnly> T <Direction> both <CellDim> 6 {WIDE}", ("Scan",)),
    "lstmp": Case(f"{PROJECTED}; {PROJECTED} <CellClip> 0.2; Tanh 5; {HEAD}", ("Scan",), True),
    "blstmp": Case(f"{splice(-1, 0, 1)}; BlstmProjected 10 <CellDim> 8 <CellClip> 0.3 {WIDE}; {HEAD}", ("Scan",)),
    "delayed-lstmp": Case(f"{splice(5)}; {PROJECTED}; {HEAD}", ("Scan",), True),
    "past-only-lstmp": Case(f"{splice(-4, -1)}; {splice(0, dim=12)}; {PROJECTED}", ("Scan",), True),
    "tdnn-lstm": Case(
        f"{splice(-2, 0, 2)}; {PROJECTED}; LayerNorm 5; {splice(-3, 3, dim=5)}; Lstm 4 {WIDE}; {HEAD}", ("LSTM", "Scan"), True
    ),
    "convolution-lstm": Case(
        f"{splice(-1, 0, 1)}; {CONVOLUTION}; AveragePoolingComponent 8 {POOL}; LengthNormComponent 8; Lstm 4 {WIDE}",
        ("LSTM",),
        True,
    ),
    "parallel": Case(f"{parallel(11, 'ahead', 'behind')}; {HEAD}", ("Scan",), True),
    "batch-norm": Case(f"BatchNorm 6; {splice(-1, 0, 1)}; {CONVOLUTION}; BatchNorm 20 <Channels> 4"),
    "tdnnf": Case(f"{strided(3, -1, 0, 1)}; {AFFINE.format(3)}; {bypass('factored')}; {bypass('factored')}; {HEAD}"),
    "strided-lstm": Case(f"{strided(3, -2, 0, 1)}; Lstm 4 {WIDE}; {HEAD}", ("LSTM",), True),
    "strides-without-context": Case(f"{strided(2, 0)}; {PROJECTED}; {strided(4, 0, dim=5)}", ("Scan",), True),
    "strides-to-one-side": Case(f"{strided(3, 1, 4)}; Lstm 4 {WIDE}; {strided(2, -3, dim=4)}", ("LSTM",), True),
    "strided-blstmp": Case(f"{strided(2, 0, 1)}; BlstmProjected 10 <CellDim> 8 {WIDE}", ("Scan",)),
    "bypassed-lstm": Case(f"{strided(3, 0, 1)}; {AFFINE.format(3)}; {bypass('factored')}; {bypass('memory')}", ("LSTM",), True),
}


def write_prototype(setup: Setup, name: str, layers: str, inputs: int) -> None:
    lines = []
    for layer in layers.split(";"):
        kind, outputs, *settings = layer.split()
        lines.append(f"<{kind}> <InputDim> {inputs} <OutputDim> {outputs} {' '.join(settings)}\n")
        inputs = int(outputs)
    (setup.scratch / name).write_text("".join(lines))


def make_model(setup: Setup, layers: str, inputs: int = INPUTS, name: str = "nnet") -> str:
    """Vectors that start as a constant get noise, or their elements could be mixed up unnoticed."""
    for branch, its_layers in BRANCHES.items():
        write_prototype(setup, branch, its_layers, INPUTS // 2)
    write_prototype(setup, "proto", layers, inputs)
    setup.run("nnet-initialize", "--binary=false", "proto", name)
    random = np.random.default_rng(1)

    def with_noise(vector: re.Match[str]) -> str:
        return f"[ {' '.join(str(float(word) + random.uniform(-1, 1)) for word in vector[0].split()[1:-1])} ]"

    model = setup.scratch / name
    model.write_text(re.sub(r"\[ (\S+ )\1+\]", with_noise, model.read_text()))
    return name


def operators_in(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


class Exported:
    def __init__(self, setup: Setup, *options_and_model: object) -> None:
        setup.run("nnet-copy", "--format=onnx", *options_and_model, "model.onnx")
        model = onnx.load(setup.scratch / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.operators = tuple(sorted(RECURRENT_OPERATORS.intersection(operators_in(model.graph))))
        self.inputs = {value.name: value for value in self.session.get_inputs()}
        self.states = [name for name in self.inputs if name.startswith("state")]
        self.one_output = self.session.get_outputs()[0].shape[0] == 1

    def run(self, pieces: list[Array]) -> Array:
        state = {}
        for name in self.states:
            shape = [pieces[0].shape[1] if size == "streams" else size for size in self.inputs[name].shape]
            state[name] = np.zeros(shape, np.int64 if "int64" in self.inputs[name].type else np.float32)
        scores = []
        for number, piece in enumerate(pieces, 1):
            is_last = {"is_last": np.array(number == len(pieces))} if "is_last" in self.inputs else {}
            ready, *following = self.session.run(
                ["scores", *(f"next_{name}" for name in state)], {"features": piece, **is_last, **state}
            )
            state = dict(zip(state, following, strict=True))
            scores.append(ready)
        return scores[-1] if self.one_output else np.concatenate(scores)


def cut(features: Array, sizes: tuple[int, ...]) -> list[Array]:
    """If the pieces come out even, an empty one ends the utterance."""
    ends = itertools.takewhile(lambda end: end <= len(features), itertools.accumulate(itertools.cycle(sizes)))
    return np.split(features, list(ends))


def compare(setup: Setup, exported: Exported, *options_and_model: object) -> str:
    dim = exported.inputs["features"].shape[2]
    utterances = random_utterances(np.repeat(LENGTHS, STREAMS), dim)
    expected, features = setup.forward(utterances, *options_and_model), list(utterances.values())
    alone = [exported.run([x[:, None]])[:, 0] for x in features]
    batches = [np.stack(features[first : first + STREAMS], 1) for first in range(0, len(features), STREAMS)]
    batched = [y for batch in batches for y in exported.run([batch]).swapaxes(0, 1)]
    report = setup.require_close("outputs", alone + batched, 2 * expected)
    if not exported.states:
        return report
    joined = [y for sizes in PIECE_SIZES for batch in batches for y in exported.run(cut(batch, sizes)).swapaxes(0, 1)]
    return f"{report}, {setup.require_close('pieces', joined, len(PIECE_SIZES) * expected)}"


def check_export(options_and_model: list[str], has_state: bool, setup: Setup) -> tuple[Exported, str]:
    exported = Exported(setup, *options_and_model)
    if bool(exported.states) != has_state:
        raise Mismatch(f"its inputs are {list(exported.inputs)}")
    return exported, compare(setup, exported, *options_and_model)


def check_case(case: Case, setup: Setup) -> str:
    exported, report = check_export([make_model(setup, case.layers)], case.has_state, setup)
    if exported.operators != case.operators:
        raise Mismatch(f"it uses {exported.operators}, not {case.operators}")
    return report


def check_architecture(architecture: str, stride: int, setup: Setup) -> str:
    utterances = random_utterances([20] * 30, 16 if architecture == "cnn-tdnnf" else INPUTS)
    labels = {key: np.minimum(x.argmax(1), 2) for key, x in utterances.items()}  # Uneven, so that any network gains.
    data = setup.write_features(utterances), setup.write_labels(labels)
    setup.run("nnet-train", f"--arch={architecture}", f"--stride={stride}", "--width=16", "--max-epochs=8", *data, "-", "exp")
    return check_export(["--log-likelihoods", "exp"], architecture in ("rnn", "lstm"), setup)[1]


def check_scoring(options: list[str], setup: Setup) -> str:
    """The last class never occurs, so it is ruled out. The weights are so large that posteriors reach the floor."""
    (setup.scratch / "counts").write_text("[ 5 1 20 0.5 0 ]\n")
    make_model(setup, f"{splice(-1, 1)}; Rescale 12", name="transform")
    model = make_model(setup, "AffineTransform 5 <ParamStddev> 8; Softmax 5", 12)
    return check_export(["--feature-transform=transform", *options, model], False, setup)[1]


def check_tnet_transform(setup: Setup) -> str:
    """TNet's usual one: each band's trajectory is windowed and projected, and the result is normalised."""
    frames, kept, random = 5, 3, np.random.default_rng(1)
    spliced, outputs = frames * INPUTS, kept * INPUTS

    def numbers(count: int) -> str:
        return " ".join(map(str, random.uniform(-1, 1, count)))

    (setup.scratch / "transform").write_text(
        f"<expand> {spliced} {INPUTS} v {frames} -2 -1 0 1 2\n<transpose> {spliced} {spliced} {frames}\n"
        f"<window> {spliced} {spliced} v {spliced} {numbers(spliced)}\n"
        f"<blocklinearity> {outputs} {spliced} m {kept} {frames} {numbers(kept * frames)}\n"
        f"<bias> {outputs} {outputs} v {outputs} {numbers(outputs)}\n"
        f"<window> {outputs} {outputs} v {outputs} {numbers(outputs)}\n"
    )
    setup.run("nnet-copy", "--format=tnet", make_model(setup, f"CuRecurrent 8 <ParamScale> 1; {HEAD}", outputs), "tnet")
    return check_export(["--feature-transform=transform", "tnet"], True, setup)[1]


def check_trimmed(setup: Setup) -> str:
    """Components are removed from the network, never from its transform."""
    transform = "--feature-transform=" + make_model(setup, "Rescale 6", name="transform")
    trimming = "--remove-first-components=1", "--remove-last-components=2", make_model(setup, f"Tanh 6; Sigmoid 6; {HEAD}")
    setup.run("nnet-copy", *trimming, "trimmed")
    return compare(setup, Exported(setup, transform, *trimming), transform, "trimmed")


def require_refusal(setup: Setup, words: list[str], expected: str) -> str:
    output = setup.scratch / "kept"
    output.write_text("kept")
    done = setup.attempt("nnet-copy", *words, output)
    if done.returncode != 255 or output.read_text() != "kept":
        raise Mismatch(f"it ended with {done.returncode}, or replaced its output: {done.stderr}")
    return require_message(done.stderr, expected)


REFUSALS = {
    "component": ("Tanh 6; SimpleSentenceAveragingComponent 6", [], "nnet: component 2 <SimpleSentenceAveragingComponent>: "),
    "nested": (parallel(7, "behind", "pooling"), [], "nested network 2: component 1 <FramePoolingComponent>: "),
    "nested-summary": (parallel(9, "behind", "summary"), [], "<LastOutputOnly>"),
    "above-summary": (f"Lstm 6 <LastOutputOnly> T; {splice(0, 1)}", [], "<LastOutputOnly>"),
    "empty": ("Softmax 6", ["--no-softmax"], "nnet: the model has no components"),
    "no-counts": ("Softmax 6", ["--log-likelihoods"], "--log-likelihoods needs"),
    "prior-scale": ("Tanh 6", ["--class-frame-counts=echo [ 1 1 1 1 1 0 ] |", "--prior-scale=1e30"], "--prior-scale=1e+30"),
    "other-format": ("Softmax 6", ["--format=kaldi", "--apply-log"], "need --format=onnx"),
}


def check_refusal(layers: str, options: list[str], expected: str, setup: Setup) -> str:
    return require_refusal(setup, ["--format=onnx", *options, make_model(setup, layers)], expected)


def check_onnx_as_input(setup: Setup) -> str:
    Exported(setup, make_model(setup, HEAD))
    return require_refusal(setup, ["model.onnx"], "model.onnx: this is an ONNX model")


def check_too_large(setup: Setup) -> str:
    dim = 1 << 24
    write_prototype(setup, "proto", ";".join([f"AddShift {dim}"] * 32), dim)
    return require_refusal(setup, ["--format=onnx", f"'{setup.bin}/nnet-initialize' proto - |"], "(2 GB)")


def check_linking(setup: Setup) -> str:
    """The libraries would slow the start of every decoding job."""
    libraries = {path.name: subprocess.check_output(["ldd", path], text=True) for path in setup.bin.iterdir()}
    loading = [name for name, listing in libraries.items() if re.search("libonnx|libprotobuf", listing)]
    if loading != ["nnet-copy"]:
        raise Mismatch(f"these load ONNX: {loading}")
    return f"of {len(libraries)} programs, only nnet-copy loads ONNX"


def checks() -> Iterator[Check]:
    for name, case in CASES.items():
        yield f"model/{name}", partial(check_case, case)
    for architecture, stride in itertools.product(("dnn", "tdnn", "rnn", "lstm", "blstm", "tdnnf", "cnn-tdnnf"), (1, 3)):
        yield f"arch/{architecture}/stride-{stride}", partial(check_architecture, architecture, stride)
    counts = "--class-frame-counts=counts"
    yield "scoring/posteriors", partial(check_scoring, [])
    yield "scoring/log", partial(check_scoring, ["--apply-log"])
    yield "scoring/likelihoods", partial(check_scoring, ["--log-likelihoods", counts])
    yield "scoring/logits", partial(check_scoring, ["--no-softmax", counts, "--prior-scale=0.5", "--prior-floor=0.02"])
    yield "transform/tnet", check_tnet_transform
    yield "transform/trimmed-network", check_trimmed
    for name, refusal in REFUSALS.items():
        yield f"refusal/{name}", partial(check_refusal, *refusal)
    yield "refusal/onnx-as-input", check_onnx_as_input
    yield "refusal/too-large", check_too_large
    yield "linking", check_linking


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, checks(), tolerance=1e-4))
