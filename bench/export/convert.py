"""Writes a float model's folder: both formats, the inputs and PyTorch's results."""

from collections.abc import MutableSequence
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import onnx
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from float_model import FloatModel


def convert(model: FloatModel, folder: Path) -> None:
    outputs = model.run()
    with torch.no_grad():
        litert_torch.convert(model.module, model.inputs).export(str(folder / "model.tflite"))
    input_order, output_order = _file_order(folder / "model.tflite")
    for i, position in enumerate(input_order):
        np.save(folder / f"input_{i}.npy", model.inputs[position].contiguous().numpy())
    for i, position in enumerate(output_order):
        np.save(folder / f"output_{i}.npy", outputs[position].contiguous().numpy())

    program = torch.onnx.export(model.module, model.inputs, dynamo=True, verbose=False)
    proto = program.model_proto
    _permute(proto.graph.input, input_order)
    _permute(proto.graph.output, output_order)
    onnx.save(proto, folder / "model.onnx")


def _file_order(path: Path) -> tuple[list[int], list[int]]:
    """PyTorch's position for each input and output of subgraph 0.

    The converter may shuffle them; only the signature's names (args_N, output_N) keep track.
    """
    interpreter = Interpreter(
        str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    signature = interpreter.get_signature_runner()

    def positions(named: dict[str, Any], listed: list[Any]) -> list[int]:
        by_tensor = {d["index"]: int(name.rpartition("_")[2]) for name, d in named.items()}
        return [by_tensor[d["index"]] for d in listed]

    return (
        positions(signature.get_input_details(), interpreter.get_input_details()),
        positions(signature.get_output_details(), interpreter.get_output_details()),
    )


def _permute(values: MutableSequence[Any], order: list[int]) -> None:
    """Reorders a repeated protobuf field, which cannot be assigned to."""
    ordered = [values[position] for position in order]
    del values[:]
    values.extend(ordered)
