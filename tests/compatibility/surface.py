"""All that programs can rely on, as lines of text."""

import dataclasses
import inspect
import json
import re
import subprocess
import zipfile

import keel
from keel import litert, text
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


def _cpp_entity(scope, entity):
    kind, name = entity["kind"], f"{scope}{entity.get('name', '')}"
    if entity.get("isImplicit") or entity.get("explicitlyDeleted") or name == "keel::detail":
        return
    if kind in ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl",
                "FieldDecl", "TypeAliasDecl", "VarDecl"):  # fmt: skip
        yield f"c++ {name}: {entity['type']['qualType']}"
    elif kind in ("FunctionTemplateDecl", "ClassTemplateDecl"):
        # What follows the template's own declaration are its instances.
        declared = next(each for each in entity["inner"] if not each["kind"].endswith("ParmDecl"))
        yield from _cpp_entity(scope, declared)
    elif kind in ("NamespaceDecl", "CXXRecordDecl"):
        is_public = entity.get("tagUsed") != "class"
        for member in entity.get("inner", []):
            is_public = member["access"] == "public" if "access" in member else is_public
            if is_public:
                yield from _cpp_entity(f"{name}::", member)


def cpp_declarations():
    """All that is public in the namespace keel, with its type."""
    source = "".join(f'#include "{path}"\n' for path in ROOT.glob("include/keel/*.hpp"))
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=keel"]
    command = ["clang-19", "-std=c++20", *dump, f"-I{ROOT}/include", "-xc++", "-"]
    documents = subprocess.check_output(command, input=source, text=True)
    for entity in map(json.loads, re.findall(r"^{$.*?^}$", documents, re.MULTILINE | re.DOTALL)):
        if (entity["kind"], entity.get("name")) == ("NamespaceDecl", "keel"):
            yield from _cpp_entity("", entity)


def java_declarations(build_dir):
    jar = build_dir / "java" / "keel.jar"
    files = [name for name in zipfile.ZipFile(jar).namelist() if name.endswith(".class")]
    classes = [name.removesuffix(".class") for name in files]
    listing = subprocess.check_output(["javap", "-public", "-cp", jar, *classes], text=True)
    for heading, body in re.findall(r"^(public .*) {\n((?:  .*\n)*)", listing, re.MULTILINE):
        name = re.search(r"(?:class|interface) ([\w.$]+)", heading)[1]
        yield f"java {name}"
        yield from (f"java {name}: {member.strip(' ;')}" for member in body.splitlines())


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
    for module in (litert, text):
        for name in module.__all__:
            yield from _python_entity(f"{module.__name__}.{name}", getattr(module, name))
