"""All that programs can rely on, as lines of text."""

import dataclasses
import inspect
import json
import re
import subprocess

import keel
from keel import litert
from support.corpus import ROOT

HEADERS = [
    ROOT / "include/keel/container.h",
    ROOT / "include/keel/contents.h",
    ROOT / "include/keel/fallback.h",
    ROOT / "include/keel/generate.h",
    ROOT / "include/keel/recording.h",
    ROOT / "src/compat/include/keel/tflite_c.h",
]


def c_declarations():
    """Functions with their types, fields with their positions, and constants with their values."""
    for header in HEADERS:
        dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", f"-I{ROOT}/include", "-xc", header]
        for entity in json.loads(subprocess.check_output(["clang-19", *dump]))["inner"]:
            name, members = entity.get("name", ""), entity.get("inner", [])
            if not name.startswith(("keel_", "TfLite")):
                continue
            if entity["kind"] == "FunctionDecl":
                yield f"c {name}: {entity['type']['qualType']}"
            fields = [each for each in members if each["kind"] == "FieldDecl"]
            for index, field in enumerate(fields):
                yield f"c {name}.{field['name']}: field {index}, {field['type']['qualType']}"
            for constant in (each for each in members if each["kind"] == "EnumConstantDecl"):
                value = re.search(r'"value": "(-?\d+)"', json.dumps(constant))
                yield f"c {constant['name']} = {value[1]}"


def exported_symbols(build_dir):
    for library in ("libkeel.so", "libkeel_tflite_c.so", "libkeel_delegate.so"):
        listing = [
            "nm",
            "-D",
            "--defined-only",
            "--format=just-symbols",
            build_dir / "lib" / library,
        ]
        for symbol in subprocess.check_output(listing, text=True).split():
            yield f"symbol {library} {symbol}"


def command_names(run_keel):
    listing = run_keel("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.MULTILINE)


def flags(run_keel):
    for command in command_names(run_keel):
        options = run_keel(command, "--help").stdout.split("Examples:")[0]
        for names in re.findall(r"^  (-\S+)", options, re.MULTILINE):
            yield from (f"flag {command} {name}" for name in names.split(","))
    yield from (f"optimization {name}" for name in keel.OPTIMIZATIONS)


def json_fields(command, value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from json_fields(command, item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"json {command} {path}.{key}"
            yield from json_fields(command, item, f"{path}.{key}")


def _python_entity(name, entity):
    yield f"python {name}"
    if dataclasses.is_dataclass(entity):
        yield from (f"python {name}.{field.name}" for field in dataclasses.fields(entity))
    if inspect.isfunction(entity):
        for index, each in enumerate(inspect.signature(entity).parameters.values()):
            position = "" if each.kind == each.KEYWORD_ONLY else f" {index}"
            if each.name not in ("self", "cls"):
                yield f"python {name}({each.name}){position}"
    for member, value in vars(entity).items() if inspect.isclass(entity) else ():
        is_constructor = member == "__init__" and not dataclasses.is_dataclass(entity)
        if is_constructor or not member.startswith("_"):
            yield from _python_entity(f"{name}.{member}", getattr(value, "__func__", value))


def python_names():
    for name in keel.__all__:
        yield from _python_entity(f"keel.{name}", getattr(keel, name))
    yield from _python_entity("keel.__version__", keel.__version__)
    for name in litert.__all__:
        yield from _python_entity(f"keel.litert.{name}", getattr(litert, name))
