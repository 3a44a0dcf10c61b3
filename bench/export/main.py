"""Exports the benchmark models that are missing from a folder."""

import argparse
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path
from typing import Any

import language
from catalog import MODELS, Converted, LanguageModel, Quantized
from check import check
from convert import convert
from quantize import RECIPES, quantize


def write_converted(entry: Converted, folder: Path) -> dict[str, Any]:
    model = entry.load()
    convert(model, folder)
    return {
        "group": entry.group,
        "precision": "f32",
        "source": model.source,
        "flops": model.flops(),
        "note": model.note,
    }


def write_quantized(entry: Quantized, models: Path, folder: Path) -> dict[str, Any]:
    parent = models / entry.parent
    quantize(parent, entry.precision, folder)
    return {
        **json.loads((parent / "info.json").read_text()),
        "group": "quantized",
        "precision": entry.precision,
        "recipe": RECIPES[entry.precision],
    }


def describe(info: dict[str, Any], folder: Path) -> None:
    """Checks the model, and writes the info.json by which bench/compare finds it."""
    error = check(folder, info["precision"])
    info |= {"name": folder.name, "litert_relative_l2_error": float(f"{error:.3g}")}
    (folder / "info.json").write_text(json.dumps(info, indent=2, sort_keys=True) + "\n")
    print(f"{folder.name}: LiteRT differs from PyTorch by {error:.2g}", file=sys.stderr)


def export(name: str, models: Path) -> None:
    """The folder gets its name last, so one that exists is complete."""
    entry = MODELS[name]
    # Staged beside `models`, where no one who lists the models sees it.
    with tempfile.TemporaryDirectory(prefix="export-staging-", dir=models.parent) as staging:
        folder = Path(staging, name)
        folder.mkdir()
        if isinstance(entry, Converted):
            describe(write_converted(entry, folder), folder)
        elif isinstance(entry, LanguageModel):
            language.convert(entry.source, entry.cache_length, folder)
        elif isinstance(MODELS[entry.parent], LanguageModel):
            language.quantize(models / entry.parent, entry.precision, folder)
        else:
            describe(write_quantized(entry, models, folder), folder)
        folder.rename(models / name)
    print(f"{name}: exported", file=sys.stderr)


def with_parents(names: list[str]) -> list[str]:
    parents = {entry.parent for name in names if isinstance(entry := MODELS[name], Quantized)}
    return [name for name in MODELS if name in names or name in parents]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/export/run", description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(MODELS)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MODELS]:
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(MODELS)}")

    args.models.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in with_parents(args.names or list(MODELS)):
        if (args.models / name).exists():
            continue
        print(f"{name}: exporting", file=sys.stderr)
        # A process each: the converter's memory is returned, and its crash costs one model.
        # Forking saves repeating the imports, which take longer than some exports.
        process = multiprocessing.get_context("fork").Process(
            target=export, args=(name, args.models)
        )
        process.start()
        process.join()
        if process.exitcode != 0:
            failed.append(name)
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
