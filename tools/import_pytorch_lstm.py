#!/usr/bin/env python3
"""Makes a Senone model of a PyTorch state dict: its nn.LSTMs in their order, then its nn.Linear and a softmax.

    import_pytorch_lstm.py checkpoint.pt lstm.nnet

A state dict does not record what forward() does between modules, so the model has nothing between them.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
FIRST_LSTM_WEIGHT = "weight_ih_l0"


class Unplaceable(Exception):
    """The file holds something that has no place in the model, or lacks something."""


@dataclass
class Component:
    tag: str
    inputs: int
    outputs: int
    settings: list[str] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        """In Kaldi's text syntax. Nine digits restore a float."""
        yield " ".join([f"<{self.tag}> {self.outputs} {self.inputs}", *self.settings])
        for tensor in self.tensors:
            rows = "\n  ".join(" ".join(f"{value:.9g}" for value in row.tolist()) for row in torch.atleast_2d(tensor.float()))
            yield f" [\n  {rows} ]" if tensor.dim() == 2 else f" [ {rows} ]"
        yield "<!EndOfComponent>"


def state_dicts(saved: object, key: str = "") -> Iterator[tuple[str, Tensors]]:
    """Every dict in a checkpoint that has an LSTM's weights, with the keys that lead to it."""
    if not isinstance(saved, Mapping):
        return
    tensors = {str(name): value for name, value in saved.items() if isinstance(value, Tensor)}
    if any(name.endswith(FIRST_LSTM_WEIGHT) for name in tensors):
        yield key, tensors
    for name, value in saved.items():
        yield from state_dicts(value, f"{key}/{name}" if key else str(name))


def load(path: Path, key: str | None) -> Tensors:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise Unplaceable(error.strerror) from None
    except Exception:  # The unpickler has no one type for a file that it does not understand.
        raise Unplaceable("it is not a file of plain tensors; write one with torch.save(model.state_dict(), FILE)") from None
    found = dict(state_dicts(saved))
    if not found:
        raise Unplaceable(f"it has no nn.LSTM: no tensor's name ends in {FIRST_LSTM_WEIGHT}")
    if key is None and len(found) == 1:
        return found.popitem()[1]
    if key is None or key not in found:
        raise Unplaceable(f"--key must name one of its state dicts: {', '.join(map(repr, found))}")
    return found[key]


def shape_of(state: Tensors, name: str) -> tuple[int, int]:
    if name not in state or state[name].dim() != 2:
        raise Unplaceable(f"there is no matrix {name}")
    rows, columns = state[name].shape
    return rows, columns


def take(state: Tensors, name: str, *shape: int) -> Tensor:
    """Removes the tensor, so that those that are left in the end are the ones without a place."""
    if name not in state:
        raise Unplaceable(f"{name} is missing")
    tensor = state.pop(name)
    if tensor.shape != shape:
        raise Unplaceable(f"{name} has the shape {tuple(tensor.shape)}, where {shape} would fit")
    if not tensor.is_floating_point() or not tensor.float().isfinite().all():
        raise Unplaceable(f"{name} must hold finite floating-point numbers")
    return tensor.double()


def in_senone_order(gates: Tensor) -> Tensor:
    i, f, g, o = gates.chunk(4)
    return torch.cat([g, i, f, o])


def take_lstm_layer(state: Tensors, prefix: str, layer: int, inputs: int) -> Component:
    def name(tensor: str, direction: str = "") -> str:
        return f"{prefix}{tensor}_l{layer}{direction}"

    directions = ["", "_reverse"] if name("weight_ih", "_reverse") in state else [""]
    projected, biased = name("weight_hr") in state, name("bias_ih") in state
    rows, outputs = shape_of(state, name("weight_hh"))
    cells = shape_of(state, name("weight_hr"))[1] if projected else outputs
    if rows != 4 * cells:
        raise Unplaceable(f"{name('weight_hh')} has {rows} rows for {cells} cells, not an LSTM's four gates; is it a GRU or RNN?")
    lstm = Component("Lstm", inputs, len(directions) * outputs)
    lstm.settings += [f"<CellDim> {cells}"] if projected else []
    lstm.settings += ["<Direction> both"] if len(directions) == 2 else []
    lstm.settings += [] if biased else ["<BiasLearnRateCoef> 0"]
    for direction in directions:
        w_x = take(state, name("weight_ih", direction), rows, inputs)
        w_r = take(state, name("weight_hh", direction), rows, outputs)
        biases = [take(state, name(bias, direction), rows) for bias in ("bias_ih", "bias_hh") if biased]
        lstm.tensors += map(in_senone_order, (w_x, w_r, sum(biases, torch.zeros(rows))))
        lstm.tensors += [take(state, name("weight_hr", direction), outputs, cells)] if projected else []
    return lstm


def take_lstms(state: Tensors) -> list[Component]:
    prefixes = [name.removesuffix(FIRST_LSTM_WEIGHT) for name in state if name.endswith(FIRST_LSTM_WEIGHT)]
    inputs = shape_of(state, prefixes[0] + FIRST_LSTM_WEIGHT)[1]
    lstms = []
    for prefix in prefixes:
        layer = 0
        while f"{prefix}weight_ih_l{layer}" in state:
            lstms.append(take_lstm_layer(state, prefix, layer, inputs))
            inputs, layer = lstms[-1].outputs, layer + 1
    return lstms


def take_linear(state: Tensors, inputs: int) -> Component | None:
    names = [name for name, tensor in state.items() if re.fullmatch(r"(.*\.)?weight", name) and tensor.dim() == 2]
    if len(names) > 1:
        raise Unplaceable(f"only one nn.Linear can be placed, but these all look like one: {', '.join(names)}")
    if not names:
        return None
    outputs, bias = len(state[names[0]]), names[0].removesuffix("weight") + "bias"
    weight = take(state, names[0], outputs, inputs)
    if bias not in state:
        return Component("LinearTransform", inputs, outputs, tensors=[weight])
    return Component("AffineTransform", inputs, outputs, tensors=[weight, take(state, bias, outputs)])


def convert(state: Tensors, last_output_only: bool, softmax: bool) -> list[Component]:
    model = take_lstms(state)
    model[-1].settings += ["<LastOutputOnly> T"] if last_output_only else []
    if linear := take_linear(state, model[-1].outputs):
        model += [linear, Component("Softmax", linear.outputs, linear.outputs)] if softmax else [linear]
    if state:
        raise Unplaceable(f"these belong to neither an nn.LSTM nor an nn.Linear: {', '.join(state)}")
    return model


def write(model: list[Component], path: Path) -> None:
    """Replaces a regular file atomically. A device or a pipe is written in place."""
    text = "\n".join(["<Nnet>", *(line for component in model for line in component.lines()), "</Nnet>\n"])
    if path.exists() and not path.is_file():
        path.write_text(text)
        return
    path = path.resolve()
    partial = path.with_name(f".senone-{path.name}-{os.getpid():x}.partial")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path, help="a state dict from torch.save, or a dict that holds one")
    parser.add_argument("model", type=Path, help="the model to write, in Kaldi's text syntax")
    parser.add_argument("--key", help="which of a checkpoint's several state dicts to take, such as model or ema/model")
    parser.add_argument("--last-output-only", action="store_true", help="give one output an utterance, from the top layer's h_n")
    parser.add_argument("--no-softmax", action="store_true", help="end with the nn.Linear")
    args = parser.parse_args()
    try:
        write(convert(load(args.checkpoint, args.key), args.last_output_only, not args.no_softmax), args.model)
    except Unplaceable as error:
        sys.exit(f"{parser.prog}: {args.checkpoint}: {error}")
    except OSError as error:
        sys.exit(f"{parser.prog}: cannot write {args.model}: {error.strerror}")


if __name__ == "__main__":
    main()
