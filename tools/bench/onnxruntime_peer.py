#!/usr/bin/env python3
"""Speed of ONNX Runtime on one CPU thread, data already in memory, with models from nnet-copy --format=onnx.

As in command_line.py's forward job, the networks splice their features and have no softmax. int8 is ONNX Runtime's
dynamic quantisation, of the products inside a recurrence too.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from command_line import run
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_dynamic
from workloads import FEATURE_DIM, Workload, select

ELEMENT_TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(bool)": np.bool_}


def export(load: Workload, programs: Path, folder: Path) -> dict[str, Path]:
    """The workload's model in each precision."""
    splice = f"<Splice> <InputDim> {FEATURE_DIM} <OutputDim> {load.input_dim} <BuildVector> {-load.context}:{load.context}\n"
    (folder / "proto").write_text(splice + load.prototype())
    models = {precision: folder / f"{precision}.onnx" for precision in ("fp32", "int8")}
    run([str(programs / "nnet-initialize"), "proto", "nnet"], folder)
    run([str(programs / "nnet-copy"), "--format=onnx", "--no-softmax", "nnet", str(models["fp32"])], folder)
    quantize_dynamic(models["fp32"], models["int8"], weight_type=QuantType.QInt8, extra_options={"EnableSubgraph": True})
    return models


def whole_utterances(session: onnxruntime.InferenceSession, frames: int, streams: int) -> dict[str, NDArray[Any]]:
    sizes = {"frames": frames, "streams": streams}
    inputs: dict[str, NDArray[Any]] = {
        value.name: np.zeros([sizes.get(size, size) for size in value.shape], ELEMENT_TYPES[value.type])
        for value in session.get_inputs()
    }
    inputs["features"] = np.random.default_rng(0).standard_normal(inputs["features"].shape, np.float32)
    if "is_last" in inputs:
        inputs["is_last"] = np.array(True)
    return inputs


def frames_per_second(model: Path, frames: int, streams: int, seconds: float) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = whole_utterances(session, frames, streams)
    session.run(["scores"], inputs)
    start, repeats = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        session.run(["scores"], inputs)
        repeats += 1
    return repeats * frames * streams / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--only", default="*", help="comma-separated globs over workload names, or random-N")
    parser.add_argument("--streams", type=int, default=16, help="utterances in one call")
    parser.add_argument("--frames", type=int, default=100, help="frames in an utterance")
    parser.add_argument("--seconds", type=float, default=3.0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # The quantiser's advice.
    for load in select(args.only):
        with tempfile.TemporaryDirectory() as folder:
            for precision, model in export(load, args.bin, Path(folder)).items():
                rate = frames_per_second(model, args.frames, args.streams, args.seconds)
                print(f"{'forward':8}{load.name:15}{precision:6}{rate:10.0f} frames/s", flush=True)


if __name__ == "__main__":
    main()
