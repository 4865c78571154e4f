#!/usr/bin/env python3
"""Compares <Lstm>, as tools/import_pytorch_lstm.py makes it, with PyTorch's nn.LSTM in float64, and CTC with its ctc_loss.

    against_pytorch.py BIN [--only PATTERN] [--tolerance X] [-- PROGRAM-OPTION...]

The options go to nnet-forward and the trainers. The default tolerance is for fp32, so on a GPU end the command with
`-- --use-gpu=yes --precision=fp32`, or with `--tolerance 0.05 -- --use-gpu=yes --precision=bf16`.
"""

from __future__ import annotations

import json
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from black_box import Check, Mismatch, Setup, random_utterances, require_message, run_checks
from kaldi_suite.formats import Array, Table, decode_model, posterior_archive
from torch import nn

IMPORTER = str(Path(__file__).resolve().parents[2] / "tools/import_pytorch_lstm.py")
INPUTS, CELLS, PROJECTION, CLASSES = 13, 40, 24, 7
LENGTHS = (17, 1, 30, 9, 2, 23, 30)
LEARN_RATE = 0.5  # Large, so that an update stands well above the rounding of the weights.


@dataclass(frozen=True)
class Design:
    lstm: dict = field(default_factory=dict)  # nn.LSTM's arguments.
    last_only: bool = False


DESIGNS = {
    "plain": Design(),
    "stacked": Design({"num_layers": 3}),
    "bidirectional": Design({"num_layers": 2, "bidirectional": True}),
    "projected": Design({"num_layers": 2, "proj_size": PROJECTION}),
    "projected-both": Design({"num_layers": 2, "proj_size": PROJECTION, "bidirectional": True}),
    "no-bias": Design({"num_layers": 2, "bias": False}),
    "last": Design({"num_layers": 2}, last_only=True),
    "last-both": Design({"num_layers": 2, "proj_size": PROJECTION, "bidirectional": True}, last_only=True),
}


class Network(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        torch.manual_seed(1)
        self.last_only = design.last_only
        self.lstm = nn.LSTM(INPUTS, CELLS, **design.lstm)
        self.directions = 2 if self.lstm.bidirectional else 1
        self.output = nn.Linear(self.directions * (self.lstm.proj_size or CELLS), CLASSES, bias=self.lstm.bias)
        for parameter in self.parameters():  # PyTorch's own range would leave the gates nearly linear.
            nn.init.uniform_(parameter, -0.4, 0.4)
        self.double()

    def forward(self, features: Array) -> torch.Tensor:
        every_frame, (h_n, _) = self.lstm(torch.tensor(features).double())
        return self.output(h_n[-self.directions :].reshape(1, -1) if self.last_only else every_frame)

    def options(self) -> list[str]:
        return ["--last-output-only"] if self.last_only else []


def run_importer(setup: Setup, saved: object, *options: str) -> str:
    """Returns its error, if any. It runs in this process, because PyTorch takes seconds to load."""
    checkpoint = setup.scratch / "checkpoint.pt"
    torch.save(saved, checkpoint)
    with patch("sys.argv", [IMPORTER, *options, str(checkpoint), str(setup.scratch / "imported.nnet")]):
        try:
            runpy.run_path(IMPORTER, run_name="__main__")
        except SystemExit as stop:
            return str(stop.code)
    return ""


def imported(setup: Setup, saved: object, *options: str) -> Path:
    if error := run_importer(setup, saved, *options):
        raise Mismatch(error)
    return setup.scratch / "imported.nnet"


def tensors_in(model: Path) -> list[Array]:
    return [item for item in decode_model(model.read_bytes()) if isinstance(item, np.ndarray)]


def check_outputs(design: Design, setup: Setup) -> str:
    network, utterances = Network(design), random_utterances(LENGTHS, INPUTS)
    model = imported(setup, network.state_dict(), *network.options())
    expected = [network(features).softmax(1).detach().numpy() for features in utterances.values()]
    alone = [setup.forward({key: features}, model)[0] for key, features in utterances.items()]
    batched = setup.require_close("batched outputs", setup.forward(utterances, model), expected)
    return f"{batched}, {setup.require_close('single ones', alone, expected)}"


def gradients_of(network: Network, utterances: Table, labels: Table) -> dict[str, torch.Tensor]:
    """Of the summed cross-entropy. The importer adds the two biases, whose sum has the gradient of either."""
    for key, features in utterances.items():
        nn.functional.cross_entropy(network(features), torch.tensor(labels[key]), reduction="sum").backward()
    return {name: parameter.grad * ("bias_hh" not in name) for name, parameter in network.named_parameters()}


def check_gradients(design: Design, trainer: list[str], lengths: tuple[int, ...], setup: Setup) -> str:
    network, utterances = Network(design), random_utterances(lengths, INPUTS)
    random = np.random.default_rng(2)
    labels = {key: random.integers(CLASSES, size=1 if design.last_only else len(x)) for key, x in utterances.items()}
    posteriors = {key: [[(label, 1.0)] for label in ids] for key, ids in labels.items()}
    (setup.scratch / "targets.ark").write_bytes(posterior_archive(posteriors))
    expected = tensors_in(imported(setup, gradients_of(network, utterances, labels)))

    model, trained = imported(setup, network.state_dict(), *network.options()), setup.scratch / "trained.nnet"
    data = setup.write_features(utterances), "ark:targets.ark"
    setup.run(*trainer, f"--learn-rate={LEARN_RATE}", "--binary=false", *data, model, trained)
    got = [(before - after) / LEARN_RATE for before, after in zip(tensors_in(model), tensors_in(trained), strict=True)]
    scales = [np.abs(gradient).max() or 1 for gradient in expected]
    relative = ([array / scale for array, scale in zip(arrays, scales, strict=True)] for arrays in (got, expected))
    return setup.require_close(f"{len(got)} gradients, each over its largest element,", *relative)


def check_wrapping(wrap, options: list[str], setup: Setup) -> str:
    network, utterances = Network(DESIGNS["stacked"]), random_utterances(LENGTHS, INPUTS)
    model = imported(setup, wrap(network.state_dict()), "--no-softmax", *options)
    expected = [network(features).detach().numpy() for features in utterances.values()]
    return setup.require_close("logits", setup.forward(utterances, model), expected)


def in_checkpoint(state):
    """As a training script saves a wrapped model whose output layer was made first."""
    renamed = {f"module.encoder.{name}": state[name] for name in reversed(state)}
    return {"epoch": 3, "state_dict": renamed, "optimizer": {"state": {0: {"exp_avg": torch.zeros(3)}}}}


def beside_another(state):
    return {"model": Network(DESIGNS["plain"]).state_dict(), "ema": {"model": state}}


def as_separate_modules(state):
    return {f"rnn{name[-1]}.{name[5:-1]}0" if name.startswith("lstm.") else name: value for name, value in state.items()}


def check_refusal(saved: object, expected: str, setup: Setup) -> str:
    model = setup.scratch / "imported.nnet"
    model.write_text("kept")
    error = run_importer(setup, saved)
    if model.read_text() != "kept":
        raise Mismatch("the output was replaced")
    require_message(error, "checkpoint.pt: ")
    return require_message(error.split("checkpoint.pt: ")[1], expected)


def refusals() -> Iterator[tuple[str, object, str]]:
    network = Network(DESIGNS["bidirectional"])
    state = network.state_dict()
    yield "whole-module", network.lstm, "state_dict()"
    yield "no-lstm", network.output.state_dict(), "no nn.LSTM"
    yield "gru", nn.GRU(INPUTS, CELLS).state_dict(), "GRU"
    yield "two-models", beside_another(state), "--key must name one of its state dicts: 'model', 'ema/model'"
    yield "two-linears", {**state, "hidden.weight": torch.zeros(3, 3)}, "output.weight, hidden.weight"
    yield "other-module", {**state, "norm.weight": torch.ones(3)}, "nor an nn.Linear: norm.weight"
    yield "misfit", {**state, "output.weight": torch.zeros(CLASSES, 5)}, "output.weight has the shape (7, 5)"
    yield "missing", {k: v for k, v in state.items() if k != "lstm.bias_hh_l1_reverse"}, "lstm.bias_hh_l1_reverse is missing"
    yield "nan", {**state, "output.bias": torch.full([CLASSES], torch.nan)}, "output.bias must hold finite"


def check_classifier(direction: str, setup: Setup) -> str:
    """Only an utterance's first frame tells its class, so a forward layer has to carry it to the last."""
    classes, held_out = 3, 60
    random = np.random.default_rng(3)
    utterances = random_utterances(random.integers(2, 9, 600), INPUTS)
    labels = {key: random.integers(classes, size=1) for key in utterances}
    for key, features in utterances.items():
        features[0, labels[key]] += 8
    test = dict(utterances.popitem() for _ in range(held_out))
    (setup.scratch / "proto").write_text(
        f"<Lstm> <InputDim> {INPUTS} <OutputDim> 32 <Direction> {direction} <LastOutputOnly> T <ParamRange> 0.3\n"
        f"<AffineTransform> <InputDim> 32 <OutputDim> {classes} <BiasMean> 0 <BiasRange> 0\n"
        f"<Softmax> <InputDim> {classes} <OutputDim> {classes}\n"
    )
    data = setup.write_features(utterances), setup.write_labels(labels)
    setup.run("nnet-train", "--optimizer=adamw", "--learn-rate=0.01", *data, "proto", "exp")
    outputs = setup.forward(test, "exp")
    if any(output.shape != (1, classes) for output in outputs):
        raise Mismatch("an utterance did not get exactly one row")
    correct = sum(output.argmax() == labels[key][0] for key, output in zip(test, outputs, strict=True))
    if correct < 0.9 * held_out:
        raise Mismatch(f"only {correct} of {held_out} new utterances are classified correctly")
    return f"{correct} of {held_out} new utterances are classified correctly"


def check_ctc(stride: int, sharpness: float, setup: Setup) -> str:
    """One step of plain SGD on one batch. The transcripts have repeated letters, and one has no frame to spare."""
    texts = {"utt000": "abba cab", "utt001": "c", "utt002": "aa ab", "utt003": "", "utt004": "bc cb a"}
    utterances = random_utterances((70, 1, 5 * stride + 1, 9, 41), INPUTS)
    units = ["sil", "a", "b", "c", "spn"]
    torch.manual_seed(1)
    layer = nn.Linear(INPUTS, len(units)).double()
    layer.weight.data *= sharpness
    rows = "\n".join(" ".join(map(str, row)) for row in layer.weight.tolist())
    start = setup.scratch / "start"
    start.mkdir()
    (start / "final.units").write_text(f"topology ctc\nletters {' '.join(units)}\n")
    (start / "final.feature_transform").write_text("<Nnet> </Nnet>\n")
    (start / "final.nnet").write_text(
        f"<StridedSplice> {INPUTS} {INPUTS} <Stride> {stride} [ 0 ]\n"
        f"<AffineTransform> {len(units)} {INPUTS} [\n{rows} ] [ {' '.join(map(str, layer.bias.tolist()))} ]\n"
        f"<Softmax> {len(units)} {len(units)}\n"
    )
    (setup.scratch / "text").write_text("".join(f"{key} {text}\n" for key, text in texts.items()))
    frames = sum(len(x[::stride]) for x in utterances.values())
    loss = torch.zeros((), dtype=torch.float64)
    for key, features in utterances.items():
        scores = layer(torch.tensor(features[::stride]).double()).log_softmax(1)
        labels = torch.tensor([units.index(letter) for letter in texts[key].replace(" ", "")], dtype=torch.long)
        loss += nn.functional.ctc_loss(scores, labels, (len(scores),), (len(labels),), reduction="sum")
    expected = [gradient.numpy() for gradient in torch.autograd.grad(loss, (layer.weight, layer.bias))]

    archive, rate = setup.write_features(utterances), 0.02
    sgd = "--optimizer=sgd", "--momentum=0", f"--learn-rate={rate}", "--max-epochs=1", "--augment=none"
    data = "--target-format=text", f"--cv-features={archive}", archive, "text"
    setup.run("nnet-train", "--objective-function=ctc", *sgd, *data, start, "exp")
    setup.run("nnet-copy", "--binary=false", "exp/final.nnet", "trained.nnet")
    trained = tensors_in(setup.scratch / "trained.nnet")[-2:]
    got = [(before.detach().numpy() - after) / rate for before, after in zip(layer.parameters(), trained, strict=True)]
    scale = np.abs(expected[0]).max()
    gradients = setup.require_close("gradients", [each / scale for each in got], [each / scale for each in expected])
    initial = json.loads((setup.scratch / "exp/metrics.jsonl").read_text().splitlines()[0])["cv_loss"]
    return f"{gradients}, {setup.require_close('losses', [np.array(initial * frames / loss.item())], [np.array(1)])}"


def checks() -> Iterator[Check]:
    side_by_side = ["nnet-train-multistream-perutt", f"--num-streams={len(LENGTHS)}"]
    for name, design in DESIGNS.items():
        yield f"outputs/{name}", partial(check_outputs, design)
        yield f"gradients/{name}/one", partial(check_gradients, design, ["nnet-train-perutt"], LENGTHS[:1])
        yield f"gradients/{name}/ragged", partial(check_gradients, design, side_by_side, LENGTHS)
    yield "import/checkpoint", partial(check_wrapping, in_checkpoint, [])
    yield "import/key", partial(check_wrapping, beside_another, ["--key=ema/model"])
    yield "import/separate-modules", partial(check_wrapping, as_separate_modules, [])
    for name, saved, expected in refusals():
        yield f"refusal/{name}", partial(check_refusal, saved, expected)
    for direction in ("forward", "both"):
        yield f"nnet-train/{direction}", partial(check_classifier, direction)
    for name, stride, sharpness in (("plain", 1, 1), ("strided", 3, 1), ("sharp", 2, 8)):
        yield f"ctc/{name}", partial(check_ctc, stride, sharpness)


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, checks(), tolerance=1e-5))
