"""Derives a dynamic-range model's folder from its float model's."""

import shutil
from pathlib import Path

from ai_edge_quantizer import Quantizer, recipe

RECIPES = {"int8": "dynamic_wi8_afp32", "int4": "dynamic_wi4b32_afp32"}


def quantize_file(source: Path, precision: str, target: Path) -> None:
    quantizer = Quantizer(str(source), getattr(recipe, RECIPES[precision])())
    result = quantizer.quantize(enable_progress_bar=False, enable_progress_report=False)
    result.export_model(str(target))


def quantize(parent: Path, precision: str, folder: Path) -> None:
    quantize_file(parent / "model.tflite", precision, folder / "model.tflite")
    # The interface is unchanged, and the reference stays PyTorch's float result.
    for array in parent.glob("*.npy"):
        shutil.copy(array, folder)
