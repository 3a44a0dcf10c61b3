"""The runtimes under comparison, behind one interface.

Making an engine loads the model until it is ready to run. `invoke` is the runtime's own public
call, on inputs that are already in place, and copies no output.
"""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ai_edge_litert import compiled_model, interpreter

import keel
from comparison import machine
from comparison.errors import Arrays
from support import litert

KEEL = "Keel"
KEEL_WITHOUT_JIT = "Keel without JIT"
BASELINE = "the baseline"  # Another build of Keel, or another choice of its kernels.
DELEGATE = "LiteRT with Keel's delegate"
LITERT_XNNPACK = "LiteRT with XNNPACK"
LITERT_BUILTIN = "LiteRT without XNNPACK"
LITERT_CACHED = "LiteRT with its weight cache"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
FMA_LOOP = "FMA loop"  # No runtime: it shows what the cores could do in the same rounds.

LITERT_MODES = (LITERT_XNNPACK, LITERT_BUILTIN)
ONNX_PEERS = {ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}  # With their packages.
REDUCED_PRECISIONS = {"Keel in dynamic int8": "dynamic-int8", "Keel in bfloat16": "bfloat16"}


@dataclass(frozen=True)
class Settings:
    threads: int
    kernels: Any = "auto"  # This and the next two are Keel's alone.
    precision: Any = "full"
    disabled_optimizations: str = ""
    cache_dir: Path | None = None  # For packed weights: Keel's, and LITERT_CACHED's.
    baseline_build: Path | None = None
    baseline_kernels: Any = "auto"


@dataclass(frozen=True)
class Engine:
    invoke: Callable[[], object]
    outputs: Callable[[], Arrays]


def _keel(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    runner = keel.Runner(
        keel.Model(folder / "model.tflite", cache_dir=settings.cache_dir),
        threads=settings.threads,
        kernels=settings.kernels,
        precision=settings.precision,
        disabled_optimizations=settings.disabled_optimizations,
    )
    for index, value in enumerate(inputs):
        runner.set_input(index, value)
    runner.prepare()
    return Engine(runner.invoke, lambda: [runner.output(i) for i in range(len(runner.outputs))])


def _keel_reduced(precision: str, folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    return _keel(folder, inputs, replace(settings, precision=precision))


def _baseline(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    """Its worker has imported the baseline's package."""
    return _keel(folder, inputs, Settings(settings.threads, settings.baseline_kernels))


def _keel_without_jit(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    keel.set_code_cache_limit(0)
    return _keel(folder, inputs, settings)


def _litert(folder: Path, inputs: Arrays, settings: Settings, *, xnnpack: bool) -> Engine:
    runner = litert.interpreter(folder / "model.tflite", xnnpack=xnnpack, threads=settings.threads)
    litert.set_inputs(runner, inputs)
    return Engine(runner.invoke, lambda: litert.outputs(runner))


def _delegate(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    library = Path(os.environ["KEEL_BUILD_DIR"]) / "lib" / "libkeel_delegate.so"
    path = str(folder / "model.tflite")
    runner = interpreter.Interpreter(
        path,
        experimental_delegates=[interpreter.load_delegate(str(library), {"model_path": path})],
        num_threads=settings.threads,
    )
    litert.set_inputs(runner, inputs)
    return Engine(runner.invoke, lambda: litert.outputs(runner))


def _litert_cached(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    """Only the wheel's CompiledModel takes a weight cache. Its outputs are not read."""
    options = compiled_model.Options.create()
    options.cpu_options.num_threads = settings.threads
    options.cpu_options.xnnpack_weight_cache_path = f"{settings.cache_dir}/litert.cache"
    model = compiled_model.CompiledModel.from_file(str(folder / "model.tflite"), options=options)
    buffers, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer, value in zip(buffers, inputs, strict=True):
        buffer.write(value)
    return Engine(functools.partial(model.run_by_index, 0, buffers, outputs), list)


def _onnx_runtime(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for port, value in zip(session.get_inputs(), inputs, strict=True):
        binding.bind_cpu_input(port.name, value)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    return Engine(
        functools.partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu
    )


def _openvino(folder: Path, inputs: Arrays, settings: Settings) -> Engine:
    # Importing its converter, which is not needed, would send telemetry.
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    configuration = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
        "ENABLE_HYPER_THREADING": True,  # Or two threads may be held to one core.
    }
    model = openvino.Core().compile_model(folder / "model.onnx", "CPU", configuration)
    request = model.create_infer_request()
    for index, value in enumerate(inputs):
        request.set_input_tensor(index, openvino.Tensor(value))
    return Engine(
        functools.partial(request.infer, share_outputs=True),
        lambda: [tensor.data.copy() for tensor in request.output_tensors],
    )


ENGINES: dict[str, Callable[[Path, Arrays, Settings], Engine]] = {
    KEEL: _keel,
    KEEL_WITHOUT_JIT: _keel_without_jit,
    BASELINE: _baseline,
    DELEGATE: _delegate,
    LITERT_XNNPACK: functools.partial(_litert, xnnpack=True),
    LITERT_BUILTIN: functools.partial(_litert, xnnpack=False),
    LITERT_CACHED: _litert_cached,
    ONNX_RUNTIME: _onnx_runtime,
    OPENVINO: _openvino,
    FMA_LOOP: lambda _folder, _inputs, settings: Engine(machine.fma_loop(settings.threads), list),
    **{name: functools.partial(_keel_reduced, word) for name, word in REDUCED_PRECISIONS.items()},
}


def is_installed(onnx_peer: str) -> bool:
    return importlib.util.find_spec(ONNX_PEERS[onnx_peer]) is not None
