"""Past each limit on a model the program refuses, and needs little memory to do so."""

import re
import struct
import zlib

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import keel
from support.builder import Graph, Quant


@pytest.fixture
def run_capped(run_keel_capped, tmp_path):
    """Runs a model with seeded inputs, and returns the messages."""

    def run(content, *flags, status):
        path = tmp_path / "model.tflite"
        path.write_bytes(content)
        flags = (*(flags or ("--seed", 0)), "--threads", 1, "--output-dir", tmp_path)
        return run_keel_capped("run", path, *flags, status=status).stderr

    return run


def repeating(g, outputs, field, count):
    """The model with `count` more entries in a subgraph's list, which all share its last table."""
    model = g.model(outputs)
    main = model.subgraphs[0]
    b = flatbuffers.Builder()
    lists = {}
    for name in ("tensors", "operators"):
        offsets = np.array([each.Pack(b) for each in getattr(main, name)], np.int64)
        offsets = np.append(offsets, np.repeat(offsets[-1:], count if name == field else 0))
        b.Prep(4, 0)
        # The builder counts from the end, and an entry holds the distance to its table.
        places = b.Offset() + 4 * np.arange(len(offsets), 0, -1)
        lists[name] = b.CreateNumpyVector((places - offsets).astype(np.uint32))
    inputs, results = (b.CreateNumpyVector(np.int32(x)) for x in (main.inputs, main.outputs))
    schema.SubGraphStart(b)
    schema.SubGraphAddTensors(b, lists["tensors"])
    schema.SubGraphAddOperators(b, lists["operators"])
    schema.SubGraphAddInputs(b, inputs)
    schema.SubGraphAddOutputs(b, results)
    packed = schema.SubGraphEnd(b)
    main.Pack = lambda _: packed
    b.Finish(model.Pack(b), file_identifier=b"TFL3")
    return bytes(b.Output()) + bytes(1 << 20)  # The verifier allows a table for every four bytes.


def too_many(field, count):
    g = Graph()
    return repeating(g, g.op("MyOp", [g.parameter((1,))], custom_options=b""), field, count)


def with_input(shape):
    g = Graph()
    return g.build(g.op("NEG", [g.parameter(shape)]))


def computing(kind, *operands):
    g = Graph()
    return g.build(g.op(kind, [g.parameter((1, 1)), *(g.const(*x) for x in operands)]))


def call(g, x, body):
    return g.op("STABLEHLO_COMPOSITE", [x], decomposition_subgraph_index=body)


def nested(depth, calls=1, operands=1):
    """`depth` subgraphs, of which each calls the next `calls` times."""
    g = Graph()
    body = g.subgraph()
    body.returns(body.op("ADD_N", [body.parameter((1,))] * (operands + 1)))
    for caller in [*(g.subgraph() for _ in range(depth - 2)), g]:
        x = caller.parameter((1,))
        for _ in range(calls):
            x = call(caller, x, body)
        body = caller.returns(x)
    return g.build()


def recursive():
    g = Graph()
    other = g.subgraph()
    other.returns(call(other, other.parameter((1,)), g))
    return g.build(call(g, g.parameter((1,)), other))


def shared_inputs():
    g = Graph()
    return repeating(g, g.op("ADD_N", [g.parameter((1,))] * 100_000), "operators", 100_000)


def shared_options():
    g = Graph()
    y = g.op("BUCKETIZE", [g.parameter((1,))], dtype="int32", boundaries=list(range(50_000)))
    return repeating(g, y, "operators", 50_000)


def shared_constant(value, quant=None):
    g = Graph()
    return repeating(g, g.const(value, quant=quant), "tensors", 50_000)


BLOCKS = Quant(np.ones((50_000, 1)), block_size=2)
SHARED = "past the limit of 64 MiB plus 32 times"
PAST_A_LIMIT = {
    "operators": (lambda: too_many("operators", 1 << 22), "limit of 4194304 operators"),
    "tensors": (lambda: too_many("tensors", (1 << 23) - 1), "8388608 tensors"),
    "expanded operators": (lambda: nested(60, calls=2), "composites expanded.*4194304 operators"),
    "expanded operands": (lambda: nested(13, calls=2, operands=20_000), "33554432 operands"),
    "declared rank": (lambda: with_input((1,) * 33), "rank 33 is past the limit of 32"),
    "computed rank": (lambda: computing("RESHAPE", ([1] * 33,)), "RESHAPE.*rank 33 is past"),
    "declared bytes": (lambda: with_input((1 << 17, (1 << 17) + 1)), "limit of 64 GiB"),
    "computed bytes": (lambda: computing("TILE", ([1 << 20] * 2,)), "TILE.*limit of 64 GiB"),
    "overflow": (lambda: computing("TILE", ([1 << 62] * 2, "int64")), "TILE.*limit of 64 GiB"),
    "nesting": (lambda: nested(65), "nested past the limit of 64"),
    "recursion": (recursive, "subgraph 0 calls itself"),
    "shared inputs": (shared_inputs, SHARED),
    "shared options": (shared_options, SHARED),
    "shared scales": (
        lambda: shared_constant(np.ones(50_000, "int8"), Quant([1] * 50_000)),
        SHARED,
    ),
    "shared blocks": (lambda: shared_constant(np.ones((50_000, 2), "int8"), BLOCKS), SHARED),
    "shared strings": (lambda: shared_constant(np.array([b"a"] * 50_000, object)), SHARED),
    "shared bools": (lambda: shared_constant(np.ones(500_000, bool)), SHARED),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused(run_capped, limit):
    make, message = PAST_A_LIMIT[limit]
    assert re.search(message, run_capped(make(), status=3))


@pytest.mark.parametrize("make", [lambda: nested(64), lambda: with_input((1,) * 32)])
def test_a_model_at_a_limit_runs(run_capped, make):
    run_capped(make(), status=0)


def png_header(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND")


def test_a_picture_past_the_limit_is_refused(run_capped, tmp_path):
    (tmp_path / "x.png").write_bytes(png_header(1 << 14, (1 << 14) + 1))
    message = run_capped(with_input((1, 8, 8, 3)), "--input", tmp_path / "x.png", status=2)
    assert "past the limit of 268435456 pixels" in message


@pytest.mark.parametrize("stages", [1, 400])
def test_constant_folding_cannot_exhaust_memory(run_capped, tmp_path, stages):
    """400 constants of 4 MiB, each of which is worth folding. A branch ends a stage."""
    g = Graph()
    branch = g.subgraph()
    branch.returns(branch.parameter((1,)))
    index, always = g.input(np.int32([0])), g.input(np.bool_(True))
    total = g.const([0.0])
    for i in range(400):
        filled = g.op("FILL", [g.ints(1 << 20), g.const(float(i))], dtype="float32")
        total = g.op("ADD", [total, g.op("GATHER", [filled, index])])
        if i + 1 < stages:
            options = {"then_subgraph_index": branch, "else_subgraph_index": branch}
            total = g.op("IF", [always, total], dtype="float32", **options)
    np.savez(tmp_path / "inputs.npz", *g.feeds)
    run_capped(g.build(total), "--input", tmp_path / "inputs.npz", status=0)
    assert np.load(tmp_path / "output_0.npy").tolist() == [sum(range(400))]


def test_the_memory_limit_covers_variables():
    g = Graph()
    model = keel.Model(g.build(g.op("NEG", [g.variable((1 << 14, 1 << 14))])))
    with pytest.raises(keel.OutOfMemoryError, match="1073741824 bytes for its variables"):
        keel.Runner(model, memory_limit=1 << 20)


def test_the_memory_limit_is_asked_before_a_kernel_makes_its_tables():
    g = Graph()
    y = g.op("RFFT2D", [g.parameter((1, 1)), g.ints(1, 1 << 30)], dtype="complex64")
    with pytest.raises(keel.OutOfMemoryError, match=r"RFFT2D.*memory limit is 1048576"):
        keel.Runner(keel.Model(g.build(y)), memory_limit=1 << 20).prepare()
