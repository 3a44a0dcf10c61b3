"""Runs under qemu: litert_step_guest.py FOLDER OUT

As litert_guest.py, for a folder of language_steps.py. The step runs once, since emulating it takes
minutes and LiteRT has packed its weights by then.
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.cpu_options import CpuOptions
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import Options
from litert_guest import count, mark


def main(folder: Path, out: Path) -> None:
    signature, checked = (folder / "step").read_text().split()
    options = Options(HardwareAccelerator.CPU, cpu_options=CpuOptions(num_threads=1))
    model = CompiledModel.from_file(str(folder / "model.tflite"), options=options)
    inputs = {}
    for name, details in model.get_input_tensor_details(signature).items():
        file, dtype = folder / f"{name}.bin", details["dtype"]
        inputs[name] = model.create_input_buffer_by_name(signature, name)
        inputs[name].write(
            np.fromfile(file, dtype) if file.exists() else np.zeros(details["shape"], dtype)
        )
    shapes = {name: d["shape"] for name, d in model.get_output_tensor_details(signature).items()}
    outputs = {
        name: inputs[name]
        if name in inputs
        else model.create_output_buffer_by_name(signature, name)
        for name in shapes
    }
    mark(-1)
    count(lambda: None)
    count(lambda: model.run_by_name(signature, inputs, outputs))
    outputs[checked].read(int(np.prod(shapes[checked])), np.float32).tofile(out / "output_0.bin")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
