"""Runs a model on LiteRT's GPU accelerator, as `keel probe` asks of a command:

keel probe model.tflite --state-dir state -- python3 litert_gpu.py
"""

import argparse
import json
import math
import time
import timeit
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator

TIMED_RUNS = 5


def find_ports(path: Path) -> tuple[int, list[str], list[str]]:
    """The signature of subgraph 0, and its names for the inputs and outputs in Keel's order."""
    model = schema.Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)
    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]
    for index in range(model.SignatureDefsLength()):
        signature = schema.SignatureDefT.InitFromObj(model.SignatureDefs(index))
        if signature.subgraphIndex == 0:
            input_names = {port.tensorIndex: port.name.decode() for port in signature.inputs}
            output_names = {port.tensorIndex: port.name.decode() for port in signature.outputs}
            return index, [input_names[i] for i in inputs], [output_names[i] for i in outputs]
    names = {i: graph.Tensors(i).Name().decode() for i in inputs + outputs}
    return 0, [names[i] for i in inputs], [names[i] for i in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--on", choices=["gpu", "gpu+cpu", "cpu"], default="gpu", help="where operators may run"
    )
    for name in ("model", "input_dir", "output_dir"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    hardware = HardwareAccelerator(0)
    for name in arguments.on.split("+"):
        hardware |= HardwareAccelerator[name.upper()]

    signature, input_names, output_names = find_ports(arguments.model)
    start = time.perf_counter()
    model = CompiledModel.from_file(str(arguments.model), hardware_accel=hardware)
    compile_ms = (time.perf_counter() - start) * 1e3

    key = model.get_signature_by_index(signature)["key"]
    arrays = [np.load(arguments.input_dir / f"input_{i}.npy") for i in range(len(input_names))]
    inputs = {name: model.create_input_buffer_by_name(key, name) for name in input_names}
    outputs = {name: model.create_output_buffer_by_name(key, name) for name in output_names}
    details = model.get_output_tensor_details(key)

    def run() -> list[np.ndarray]:
        """Includes the transfers, which an app pays for too."""
        for name, array in zip(input_names, arrays, strict=True):
            inputs[name].write(array)
        model.run_by_name(key, inputs, outputs)
        results = []
        for name in output_names:
            shape, dtype = details[name]["shape"], np.dtype(details[name]["dtype"])
            results.append(outputs[name].read(math.prod(shape), dtype.type).reshape(shape))
        return results

    for index, array in enumerate(run()):
        np.save(arguments.output_dir / f"output_{index}.npy", array)
    run_ms = min(timeit.repeat(run, number=1, repeat=TIMED_RUNS)) * 1e3
    timing = {"compile_ms": compile_ms, "run_ms": run_ms}
    (arguments.output_dir / "timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main()
