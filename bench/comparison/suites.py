"""The models to time, and how to tell that an engine's outputs are right."""

import functools
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

import keel
from comparison.engines import (
    FMA_LOOP,
    KEEL_WITHOUT_JIT,
    LITERT_MODES,
    ONNX_PEERS,
    REDUCED_PRECISIONS,
)
from comparison.errors import FLOAT_ERROR, Arrays, error_fault, export_limit, relative_error
from support import graphs, litert
from support.builder import Graph
from support.corpus import load_corpus, numbered_arrays

CACHE = Path(os.environ["KEEL_BUILD_CACHE"])

_QUANTIZED_ERROR = 0.05  # Between two runtimes that quantize activations differently.


@dataclass(frozen=True)
class Benchmark:
    name: str
    group: str
    folder: Path
    fault: Callable[[Arrays], str | None]
    rivals: tuple[str, ...] = LITERT_MODES
    flops: int | None = None
    # The corpus stores no outputs where LiteRT was found to give garbage. If it still does, it does
    # not count as running the model.
    defeats_litert: bool = False
    precision: str | None = None  # Of an exported model's weights.

    def error(self, got: Arrays) -> float:
        """The largest of the outputs' distances from the stored ones, over their norms."""
        return relative_error(got, numbered_arrays(self.folder, "output"))


def _against_stored(folder: Path, limit: float) -> Callable[[Arrays], str | None]:
    return lambda got: error_fault(got, numbered_arrays(folder, "output"), limit)


def _against_reference_kernels(folder: Path) -> Callable[[Arrays], str | None]:
    def fault(got: Arrays) -> str | None:
        runner = keel.Runner(keel.Model(folder / "model.tflite"), kernels="reference", threads=1)
        return error_fault(got, runner.run(numbered_arrays(folder, "input")), _QUANTIZED_ERROR)

    return fault


def _corpus_group(path: Path) -> str:
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    types = {tensor.type for subgraph in model.subgraphs for tensor in subgraph.tensors or ()}
    if types & {schema.TensorType.INT8, schema.TensorType.UINT8, schema.TensorType.INT4}:
        return "quantized"
    codes = {max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes}
    operators = " ".join(
        name
        for name, code in vars(schema.BuiltinOperator).items()
        if name.isupper() and code in codes
    )
    if "BATCH_MATMUL" in operators:
        return "transformer"
    if "CONV" in operators:
        return "float convolutional"
    # An unrolled LSTM shows as its two gate functions.
    is_unrolled = "TANH" in operators and "LOGISTIC" in operators
    is_recurrent = is_unrolled or any(
        word in operators for word in ("LSTM", "RNN", "SVDF", "WHILE")
    )
    return "recurrent" if is_recurrent else "other"


def corpus() -> list[Benchmark]:
    return [
        Benchmark(
            name,
            _corpus_group(model.path),
            model.folder,
            model.fault if is_stored else _against_reference_kernels(model.folder),
            defeats_litert=not is_stored,
        )
        for name, model in load_corpus().items()
        if model.entry["expect"] != "refusal"
        for is_stored in [model.entry["expect"] != "runs"]
    ]


def exported() -> list[Benchmark]:
    found = []
    for path in sorted(CACHE.glob("models/*/info.json")):
        info = json.loads(path.read_text())
        is_float = info["precision"] == "f32"
        found.append(
            Benchmark(
                info["name"],
                info["group"],
                path.parent,
                _against_stored(path.parent, export_limit(info)),
                (*LITERT_MODES, *(ONNX_PEERS if is_float else ()), FMA_LOOP),
                info["flops"],
                precision=info["precision"],
            )
        )
    return found


def reduced_precision() -> list[Benchmark]:
    return [
        replace(each, rivals=tuple(REDUCED_PRECISIONS))
        for each in exported()
        if each.precision == "f32"
    ]


def written(name: str, folder: Path, *, is_float: bool) -> Benchmark:
    """A model that lies in `folder` with its inputs and its right outputs."""
    limit = FLOAT_ERROR if is_float else _QUANTIZED_ERROR
    return Benchmark(name, "other", folder, _against_stored(folder, limit))


@dataclass(frozen=True)
class StressGraph:
    kind: str
    size: int
    parameters: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        details = (f"{key}{value}" for key, value in self.parameters.items())
        return "_".join([self.kind, str(self.size), *details])

    def benchmark(self) -> Benchmark:
        """Writes the model into the cache, unless it is there."""
        folder = CACHE / "graphs" / self.name
        stamp = folder / "generator.sha256"
        if not stamp.exists() or stamp.read_text() != _generator_digest():
            content, inputs = graphs.make(self.kind, size=self.size, **self.parameters)
            graphs.write(folder, content, inputs, litert.run(content, inputs))
            stamp.write_text(_generator_digest())
        rivals = (*LITERT_MODES, KEEL_WITHOUT_JIT)
        return Benchmark(self.name, self.kind, folder, _against_stored(folder, FLOAT_ERROR), rivals)


STRESS_GRAPHS = [
    StressGraph("chain", 4000),
    StressGraph("chain", 8000),
    StressGraph("bilstm", 6286),
    StressGraph("bilstm", 14086),
    StressGraph("bilstm", 6286, {"hidden": 256, "features": 512}),
    StressGraph("ping_pong", 4000),
    StressGraph("wide", 4000),
]
# These are also loaded at ten times the size.
SCALED_GRAPHS = [graph for graph in STRESS_GRAPHS if graph.size < 8000 and not graph.parameters]


@functools.cache
def _generator_digest() -> str:
    return hashlib.sha256(Path(graphs.__file__).read_bytes()).hexdigest()


def write_empty_model(folder: Path) -> None:
    """One operator on one element: what an engine spends on it, it spends on any model."""
    g = Graph()
    x = g.input([1.0])
    graphs.write(folder, g.build(g.op("ADD", [x, x], x.shape)), g.feeds)
