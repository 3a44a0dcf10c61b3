"""Language models as LiteRT's own exporter makes them: prefill and decode in a .litertlm."""

import sys
import types
from pathlib import Path
from typing import cast

from ai_edge_litert import schema_py_generated
from litert_lm_builder.litertlm_builder import LitertLmFileBuilder, TfLiteModelType
from quantize import quantize_file

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def load_exporter() -> types.ModuleType:
    # The exporter imports TensorFlow for the .tflite schema alone, which LiteRT has too.
    stand_in = types.ModuleType("tensorflow.lite.python")
    stand_in.schema_py_generated = schema_py_generated  # type: ignore[attr-defined]
    sys.modules[stand_in.__name__] = stand_in
    # With this package in sight, the exporter's patches of Transformers fail as they are imported.
    sys.modules["kernels"] = None  # type: ignore[assignment]
    from litert_torch.generative.export_hf import export

    return cast(types.ModuleType, export)


def convert(source: str, cache_length: int, folder: Path) -> None:
    """Leaves the float32 model.litertlm, and beside it the parts that it is made of."""
    load_exporter().export(
        source,
        str(folder),
        keep_temporary_files=True,
        cache_length=cache_length,
        quantization_recipe="none",
    )


def quantize(parent: Path, precision: str, folder: Path) -> None:
    """The exporter's own last two steps, which spares converting the model once for each recipe."""
    quantize_file(parent / "model.tflite", precision, folder / "model.tflite")
    container = LitertLmFileBuilder()
    container.add_llm_metadata(str(parent / "llm_metadata.pb"))
    container.add_executor_metadata(str(parent / "executor_metadata.pb"))
    container.add_hf_tokenizer(str(parent / "tokenizer.json"))
    container.add_tflite_model(str(folder / "model.tflite"), TfLiteModelType.PREFILL_DECODE)
    with (folder / "model.litertlm").open("wb") as file:
        container.build(file)
