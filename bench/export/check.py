"""Holds a finished folder to PyTorch's results, reading it as the benchmarks will."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

Arrays = list[npt.NDArray[Any]]

# Relative L2 error. The quantized limits catch a broken export, not a loss of accuracy.
TOLERANCES = {"f32": 1e-4, "int8": 0.3, "int4": 0.5}


def check(folder: Path, precision: str) -> float:
    """Returns LiteRT's error; raises if it, or ONNX Runtime's, is too large."""
    inputs, expected = _load(folder, "input"), _load(folder, "output")
    errors = {"LiteRT": _error(_run_litert(folder / "model.tflite", inputs), expected)}
    if precision == "f32":
        errors["ONNX Runtime"] = _error(_run_onnx(folder / "model.onnx", inputs), expected)
    for runtime, error in errors.items():
        if not error <= TOLERANCES[precision]:  # Written so that NaN fails.
            raise ValueError(f"{runtime} differs from PyTorch by {error:.3g}")
    return errors["LiteRT"]


def _load(folder: Path, kind: str) -> Arrays:
    count = len(list(folder.glob(f"{kind}_*.npy")))
    return [np.load(folder / f"{kind}_{i}.npy") for i in range(count)]


def _run_litert(path: Path, inputs: Arrays) -> Arrays:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def _run_onnx(path: Path, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def _error(actual: Arrays, expected: Arrays) -> float:
    errors = []
    for a, e in zip(actual, expected, strict=True):
        if a.shape != e.shape:
            raise ValueError(f"an output has shape {a.shape}, but {e.shape} in PyTorch")
        errors.append(np.linalg.norm(a - e) / np.linalg.norm(e))
    return float(np.max(errors))
