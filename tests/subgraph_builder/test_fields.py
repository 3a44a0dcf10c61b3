"""Each field is honoured, refused or harmless, as docs/internals/file-formats.md says."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import keel
from subgraph_builder.test_schema import ENUMS, TABLES, UNIONS, call_of, fields, members
from support import litert
from support.builder import Graph, Quant, Sparse, serialize
from support.corpus import ROOT
from support.encoding import option_fields, table
from support.running import runner_for

PAGE = (ROOT / "docs/internals/file-formats.md").read_text()
OPTIONS = {
    name: ("builtin" + union, tag)
    for union in ("Options", "Options2")
    for tag, name in enumerate(members(UNIONS["Builtin" + union][1]), 1)
}


def listed(heading):
    """The (table, field) pairs in a section of the page. Each row has a reason or a table."""
    section = PAGE.split(f"### {heading}\n")[1].split("\n#")[0]
    pairs = []
    for first, second in re.findall(r"^\| (`.+`) \| (.+) \|$", section, re.MULTILINE):
        pairs += re.findall(r"`(\w+)\.(\w+)`", first) or [
            (first.strip("`"), field) for field in re.findall(r"`(\w+)`", second)
        ]
    return pairs


REFUSED, LACKING = listed("Refused fields"), listed("Fields of operators that Keel lacks")
HARMLESS, HONOURED = listed("Harmless fields"), listed("Honoured fields")


def camel_case(field):
    return re.sub("_(.)", lambda match: match[1].upper(), field)


def set_field(entry, name, field):
    """Gives a field a value that is not its default."""
    kind, default = next((kind, default) for each, kind, default in fields(name) if each == field)
    value = "x" if kind == "string" else [1] if kind.startswith("[") else int(not default)
    assert camel_case(field) in vars(entry)
    setattr(entry, camel_case(field), value)


def model_with_every_table():
    g = Graph()
    x = g.input(g.random((1, 4)))
    sparse = g.const(np.eye(4, dtype="float32"), sparse=Sparse("ds"), name="sparse")
    for index_dtype in ("uint8", "uint16"):
        g.const(np.eye(4, dtype="float32"), sparse=Sparse("ds", index_dtype=index_dtype))
    blocks = g.const(g.random((4, 4), "int8"), quant=Quant(np.ones((4, 2)), block_size=2))
    y = g.op("FULLY_CONNECTED", [g.op("FULLY_CONNECTED", [x, sparse]), blocks])
    x.table.variantTensors = [table("VariantSubType")]
    g.returns(y).signature("main")
    return g, g.model()


def relu_with_options(name, **values):
    """RELU reads no options, so only the check of the fields can refuse them."""
    g = Graph()
    model = g.model(g.op("RELU", [g.parameter((2,))]))
    union, tag = OPTIONS[name]
    vars(model.subgraphs[0].operators[0]).update(
        {union + "Type": tag, union: table(name, **values)}
    )
    return model


def add_slot(patch, name, beyond=0):
    """Makes the writer set a field of `name` that the schema lacks, and returns its number."""
    slot = call_of(f"{name}Start")[1] + beyond

    def start(builder):
        builder.StartObject(slot + 1)
        builder.PrependInt32Slot(slot, 1, 0)

    patch.setattr(schema, f"{name}Start", start)
    return slot


def assert_refused(model, message):
    with pytest.raises(keel.UnsupportedError, match=message):
        keel.Model(serialize(model))


def test_the_page_lists_each_field_of_litert_once():
    theirs = []
    for name, kind in vars(schema).items():
        if hasattr(kind, "InitFromObj"):
            keys = vars(kind()).keys()
            union_tags = {key + "Type" for key in keys}
            theirs += [(name[:-1], key) for key in keys - union_tags]
    ours = [(name, camel_case(field)) for name, field in REFUSED + LACKING + HARMLESS + HONOURED]
    assert sorted(ours) == sorted(theirs)


def test_the_reader_reads_each_honoured_field():
    source = "".join(file.read_text() for file in (ROOT / "subgraph_builder/tflite").rglob("*.cc"))
    accessors = set(re.findall(r"(?:\.|->)(\w+?)(?:_type|_as_\w+)?\(\)", source))
    accessors |= set(re.findall(r"(?:\.|->)(\w+)\(\)", source))
    assert not [pair for pair in HONOURED if pair[1] not in accessors]


@pytest.mark.parametrize(("name", "field"), REFUSED)
def test_a_refused_field(name, field):
    g = Graph()
    weights = g.const([1, 2], "int8", Quant(0.5), name="w")
    model = g.model(g.op("DEQUANTIZE", [weights], dtype="float32"))
    keel.Model(serialize(model))
    entry = weights.table
    if name != "Tensor":
        entry = weights.table.quantization.details = table(name)
        weights.table.quantization.detailsType = getattr(schema.QuantizationDetails, name)
    set_field(entry, name, field)
    assert_refused(model, f"'w'.*{name}")


@pytest.mark.parametrize("name", sorted({name for name, _ in LACKING}))
def test_the_fields_of_a_lacking_operator_are_refused_with_it(name):
    (kind,) = [
        kind
        for kind in vars(schema.BuiltinOperator)
        if any(type(x).__name__ == name + "T" for x in option_fields(kind, {}).values())
    ]
    g = Graph()
    model = g.model(g.op(kind, [g.parameter((2,))]))
    for field in (field for each, field in LACKING if each == name):
        set_field(getattr(model.subgraphs[0].operators[0], OPTIONS[name][0]), name, field)
    assert_refused(model, f"{kind}, a builtin operator that Keel lacks")


def test_a_new_field_of_any_options_table_is_refused(monkeypatch):
    for name in OPTIONS:
        model = relu_with_options(name)
        keel.Model(serialize(model))
        assert_refused(
            model, rf"operator 0 \(RELU.* field {add_slot(monkeypatch, name)} of {name} "
        )


# The other tables, by what an error calls them.
STRUCTURE = {
    "QuantizationParameters": "quantization",
    "SparsityParameters": "sparsity",
    "DimensionMetadata": "dim_metadata",
    "VariantSubType": "variant_tensors",
    "TensorMap": "inputs",
}
UNREAD = {"Metadata", "ExternalBuffer", "ExternalBufferGroup"}


@pytest.mark.parametrize("beyond", [0, 5, 300])
@pytest.mark.parametrize(
    "name",
    sorted(TABLES.keys() - OPTIONS.keys() - UNREAD - {name for name, _ in REFUSED} | {"Tensor"}),
)
def test_a_new_field_of_the_structure_is_refused(name, beyond, monkeypatch):
    _, model = model_with_every_table()
    keel.Model(serialize(model))
    slot = add_slot(monkeypatch, name, beyond)
    assert_refused(model, f"field {slot} of {STRUCTURE.get(name, name)} is newer than Keel")


def test_a_new_field_of_metadata_is_harmless(monkeypatch):
    g = Graph()
    g.metadata["note"] = b"text"
    add_slot(monkeypatch, "Metadata")
    assert keel.Model(g.build(g.op("RELU", [g.parameter((2,))]))).metadata == {"note": b"text"}


@pytest.mark.parametrize(
    ("name", "field", "kind"),
    [(name, field, kind) for name in OPTIONS for field, kind, _ in fields(name) if kind in ENUMS],
)
def test_a_new_enumerator_of_an_option_is_refused(name, field, kind):
    count = len(members(ENUMS[kind][1]))
    keel.Model(serialize(relu_with_options(name, **{camel_case(field): count - 1})))
    for value in [count] if ENUMS[kind][0] == "uint" else [count, -1]:
        model = relu_with_options(name, **{camel_case(field): value})
        assert_refused(model, f"{name}.{field} {value} is newer than Keel")


@pytest.mark.parametrize(
    ("find", "field"),
    [
        (lambda graph: graph.tensors[0], "type"),
        (lambda graph: graph.tensors[1].sparsity.dimMetadata[1], "format"),
        (lambda graph: graph.tensors[1].sparsity.dimMetadata[1], "array_segments_type"),
        (lambda graph: graph.tensors[1].sparsity.dimMetadata[1], "array_indices_type"),
        (
            lambda graph: next(t.quantization for t in graph.tensors if t.quantization),
            "details_type",
        ),
        (lambda graph: graph.operators[0], "builtin_options_type"),
        (lambda graph: graph.operators[0], "builtin_options_2_type"),
        (lambda graph: graph.operators[0], "custom_options_format"),
    ],
)
def test_a_new_enumerator_or_union_member_of_the_structure_is_refused(find, field):
    _, model = model_with_every_table()
    entry = find(model.subgraphs[0])
    assert camel_case(field) in vars(entry)
    setattr(entry, camel_case(field), 127)
    assert_refused(model, rf"\.{field.replace('_2', '2')} 127 is newer than Keel")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ADD", {"fused_activation_function": "SIGN_BIT"}, "fused_activation_function, SIGN_BIT"),
        ("STABLEHLO_COMPARE", {"compare_type": 2}, "compare_type, total order"),
    ],
)
def test_a_refused_value(kind, options, message):
    g = Graph()
    x = g.parameter((2,))
    assert_refused(g.model(g.op(kind, [x, x], **options)), message)


def test_harmless_fields_of_the_structure_change_nothing():
    g, model = model_with_every_table()
    expected = runner_for(serialize(model)).run(g.feeds)
    graph = model.subgraphs[0]
    # They count only for a tensor that refers to them.
    model.externalBuffers = [table("ExternalBuffer")]
    model.externalBufferGroups = [table("ExternalBufferGroup")]
    entries = {
        "Model": model,
        "SubGraph": graph,
        "Operator": graph.operators[1],
        "Tensor": graph.tensors[0],
        "VariantSubType": graph.tensors[0].variantTensors[0],
        "QuantizationParameters": next(t.quantization for t in graph.tensors if t.quantization),
        "FullyConnectedOptions": graph.operators[1].builtinOptions,
    }
    for name, field in HARMLESS:
        if name in entries and field not in {"variant_tensors", "custom_options_format"}:
            set_field(entries[name], name, field)
    np.testing.assert_array_equal(runner_for(serialize(model)).run(g.feeds), expected)


@pytest.mark.parametrize(("declared", "asked"), [("int32", "int64"), ("int64", "int32")])
@pytest.mark.parametrize("kind", ["ARG_MAX", "ARG_MIN", "SHAPE"])
def test_an_option_decides_the_type_of_indices(kind, declared, asked):
    g = Graph()
    x = g.input(g.random((3, 5)))
    if kind == "SHAPE":
        y = g.op(kind, [x], dtype=declared, out_type=asked)
    else:
        y = g.op(kind, [x, g.ints(1)], dtype=declared, output_type=asked)
    content = g.build(y)
    (ours,), (theirs,) = runner_for(content).run(g.feeds), litert.run(content, g.feeds)
    assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist())


@pytest.mark.parametrize("quirk", ["buffer 0 has contents", "a buffer also has an offset"])
def test_contents_are_found_where_litert_finds_them(quirk):
    g = Graph()
    constant = g.const(g.random((4,)))
    model = g.model(g.op("ADD", [g.input(g.random((4,))), constant]))
    if quirk == "buffer 0 has contents":
        model.buffers[0].data = [1, 2, 3]
    else:
        vars(model.buffers[constant.table.buffer]).update(offset=16, size=16)
    content = serialize(model)
    np.testing.assert_array_equal(runner_for(content).run(g.feeds), litert.run(content, g.feeds))
