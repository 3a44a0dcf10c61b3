"""The models whose cost is modelled, their groups, and whether outputs are right."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from comparison.errors import Arrays, error_fault, export_limit
from support.corpus import load_corpus, numbered_arrays
from support.emulation.qemu import GUEST

GROUPS = ("float", "8-bit", "dynamic range", "int4")
_EXPORTED = ("minilm_f32", "minilm_int8", "distilgpt2_decode_int4")


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    expected: Callable[[], Arrays]  # Empty where the right outputs are not known.
    fault: Callable[[Arrays], str | None] = lambda _: None
    # The corpus stores no outputs where LiteRT was found to give garbage.
    defeats_litert: bool = False

    def group(self) -> str:
        """By the types with which most of its weights are multiplied."""
        types = schema.TensorType
        model = schema.Model.GetRootAs((self.folder / "model.tflite").read_bytes())
        weights = Counter({"float": 0})
        for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
            for operator in map(graph.Operators, range(graph.OperatorsLength())):
                inputs = operator.InputsAsNumpy() if operator.InputsLength() else []
                if len(inputs) < 2 or min(inputs[:2]) < 0:
                    continue
                first, second = map(graph.Tensors, inputs[:2])
                buffer = model.Buffers(second.Buffer())
                is_lookup = first.Type() in (types.INT32, types.INT64)
                if (
                    is_lookup
                    or second.ShapeLength() < 2
                    or not (buffer.DataLength() or buffer.Size())
                ):
                    continue
                if second.Type() in (types.INT4, types.INT2):
                    group = "int4"
                elif second.Type() not in (types.INT8, types.UINT8):
                    group = "float"
                else:
                    group = "dynamic range" if first.Type() == types.FLOAT32 else "8-bit"
                weights[group] += int(np.prod(second.ShapeAsNumpy()))
        return weights.most_common(1)[0][0]


def in_folder(folder: Path) -> Model:
    """The folder has model.tflite and input_<i>.npy, and may have output_<i>.npy."""
    return Model(folder.name, folder.resolve(), lambda: numbered_arrays(folder, "output"))


def _exported(folder: Path) -> Model:
    limit = export_limit(json.loads((folder / "info.json").read_text()))
    expected = in_folder(folder).expected
    return Model(folder.name, folder, expected, lambda got: error_fault(got, expected(), limit))


def suite() -> list[Model]:
    """Both corpora, and those of the three exported models that have been made."""
    corpus = [
        Model(name, each.folder, each.outputs, each.fault, each.entry["expect"] == "runs")
        for name, each in load_corpus().items()
        if each.entry["expect"] != "refusal"
    ]
    folders = (GUEST.parent / "models" / name for name in _EXPORTED)
    return corpus + [_exported(folder) for folder in folders if (folder / "info.json").exists()]
