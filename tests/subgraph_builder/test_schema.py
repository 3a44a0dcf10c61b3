"""Keel's description of the file format agrees with the schema module of ai-edge-litert."""

import re

import pytest
from ai_edge_litert import schema_py_generated as schema

from support.corpus import ROOT

SOURCE = re.sub("//.*", "", (ROOT / "subgraph_builder/tflite/schema.fbs").read_text())
SCALARS = {
    "bool": "Bool", "byte": "Int8", "ubyte": "Uint8", "short": "Int16", "ushort": "Uint16",
    "int": "Int32", "uint": "Uint32", "long": "Int64", "ulong": "Uint64", "float": "Float32",
}  # fmt: skip
SIZES = {"Bool": 1, "Offset": 4} | {
    t: int(re.sub(r"\D", "", t)) // 8 for t in [*SCALARS.values()][1:]
}


def declarations(keyword):
    """Each name, with its base type and body."""
    found = re.findall(keyword + r" (\w+)(?: : (\w+))? \{(.*?)\}", SOURCE, re.DOTALL)
    return {name: (base, body) for name, base, body in found}


ENUMS, UNIONS, TABLES = map(declarations, ("enum", "union", "table"))


def members(body):
    return re.findall(r"\w+", body)


def numbered(name):
    return {key: value for key, value in vars(getattr(schema, name)).items() if key[0] != "_"}


def stored_type(name):
    return SCALARS.get(ENUMS[name][0] if name in ENUMS else name, "Offset")


class Recorder:
    """Stands in for a flatbuffers.Builder, and returns each call instead of making it."""

    def __getattr__(self, method):
        def record(*arguments):
            self.latest = (method, *arguments)

        return record


def call_of(function, *arguments):
    builder = Recorder()
    getattr(schema, function)(builder, *arguments)
    return builder.latest


def fields(table):
    """(name, type, default) for each slot; the name is None if the field is retired."""
    pattern = r"(\w+): ([\w\[\]]+)(?: = ([\w-]+))?( \(deprecated\))?;"
    for name, kind, default, retired in re.findall(pattern, TABLES[table][1]):
        if kind in UNIONS:
            yield name + "_type", "ubyte", 0
        if kind in ENUMS and default:
            default = members(ENUMS[kind][1]).index(default)
        yield None if retired else name, kind, int({"": 0, "true": 1}.get(default, default))


@pytest.mark.parametrize("name", ENUMS)
def test_enumeration(name):
    assert {member: i for i, member in enumerate(members(ENUMS[name][1]))} == numbered(name)


@pytest.mark.parametrize("name", UNIONS)
def test_union(name):
    ours = ["NONE", *members(UNIONS[name][1])]
    assert {member: i for i, member in enumerate(ours)} == numbered(name)


def test_tables():
    theirs = {name[:-1] for name, value in vars(schema).items() if hasattr(value, "InitFromObj")}
    assert TABLES.keys() == theirs
    for table in TABLES:
        slots = list(fields(table))
        assert call_of(f"{table}Start") == ("StartObject", len(slots)), table
        for slot, (name, kind, default) in enumerate(slots):
            if name is None:
                continue
            field = name.title().replace("_", "")
            method = f"Prepend{stored_type(kind).replace('Offset', 'UOffsetTRelative')}Slot"
            assert call_of(f"{table}Add{field}", 7) == (method, slot, 7, default), (table, name)
            if kind.startswith("["):
                size = call_of(f"{table}Start{field}Vector", 1)[1]
                assert size == SIZES[stored_type(kind[1:-1])], (table, name)


def test_operator_codes():
    header = (ROOT / "subgraph_builder/graph/op.h").read_text()
    listed = header[header.index("#define KEEL_BUILTIN_OPS(X)") :].split("\n\n")[0]
    ours = re.findall(r"\bX\((\w+)\)", listed)
    assert {name: code for code, name in enumerate(ours)} == numbered("BuiltinOperator")
