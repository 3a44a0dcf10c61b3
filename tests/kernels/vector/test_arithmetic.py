"""The vector kernels for elementwise operators, conversions and reductions, without XNNPACK."""

import itertools

import numpy as np
import pytest

import keel
from conformance.harness import all_grids
from conformance.operands import covering, operand
from support.builder import Graph, Quant
from support.cpu import GENERATES_CODE
from support.tolerance import EXACT, Tolerance, assert_close

FAMILIES = ("unary", "binary", "conversion", "reduction")
CLOSE = Tolerance(relative=1e-5, of_largest=1e-6)
LARGE = (7, 301, 67)  # Enough for threads, and no multiple of any vector.


def run(model, feeds, *, simd, threads=1):
    """The outputs, and the backends that computed them."""
    off = ["xnnpack", "elementwise-fusion", "quantized-add", *([] if simd else ["simd"])]
    runner = keel.Runner(model, kernels="xnnpack", threads=threads, disabled_optimizations=off)
    return runner.run(feeds), {step.backend for step in runner.plan().steps}


@pytest.mark.parametrize("family", FAMILIES)
def test_they_agree_with_the_reference_on_the_conformance_grids(family, full):
    taken = 0
    for grid in (grid for grid in all_grids() if grid.name.startswith(f"{family}-")):
        for name, g, case in itertools.islice(grid.cases(), None if full else 12):
            model = keel.Model(g.build(case.outputs))
            got, backends = run(model, g.feeds, simd=True)
            if "simd" in backends:
                taken += 1
                expected, _ = run(model, g.feeds, simd=False)
                try:
                    quantized = g.outputs[0].quant is not None
                    assert_close(got, expected, grid.tolerance, quantized=quantized)
                except AssertionError as error:
                    pytest.fail(f"{name}: {error}")
    assert taken > 10


def unary(op, kind, low=-4, **options):
    return lambda g: g.op(op, [operand(g, kind, LARGE, low)], **options)


def binary(op, kind, shape, **options):
    return lambda g: g.op(op, [operand(g, kind, LARGE), operand(g, kind, shape)], **options)


def reduction(op, kind, *axes, **options):
    return lambda g: g.op(op, [operand(g, kind, LARGE), g.ints(*axes)], **options)


def select(g):
    condition = g.input(g.random((301, 1), "bool"))
    return g.op(
        "SELECT_V2", [condition, operand(g, "float32", LARGE), g.const(0.5)], dtype="float32"
    )


LARGE_CASES = {
    "byte table": (unary("HARD_SWISH", "qint8"), EXACT),
    "word table": (unary("GELU", "qint16"), EXACT),
    "half table": (unary("TANH", "float16"), EXACT),
    "root": (unary("RSQRT", "float32"), EXACT),
    "logarithm": (unary("LOG", "float32"), CLOSE),
    "cast": (unary("CAST", "float32", dtype="int32"), EXACT),
    "index cast": (unary("CAST", "int32", dtype="int64"), EXACT),
    "quantize": (unary("QUANTIZE", "float32", dtype="int8", quant=covering("qint8", -3, 3)), EXACT),
    "dequantize": (unary("DEQUANTIZE", "quint8", dtype="float32"), EXACT),
    "softmax": (unary("SOFTMAX", "float32", beta=1.0), CLOSE),
    "quantized softmax": (
        unary("SOFTMAX", "qint8", beta=1.0, quant=covering("qint8", 0, 1)),
        CLOSE,
    ),
    "comparison": (binary("LESS", "float32", (67,), dtype="bool"), EXACT),
    "maximum": (binary("MAXIMUM", "float32", (7, 1, 67)), EXACT),
    "quantized product": (binary("MUL", "qint16", (301, 1)), EXACT),
    "select": (select, EXACT),
    "inner mean": (reduction("MEAN", "qint8", 2), EXACT),
    "middle mean": (reduction("MEAN", "qint16", 1), EXACT),
    "outer sum": (reduction("SUM", "float32", 0), CLOSE),
    "scattered minimum": (reduction("REDUCE_MIN", "float32", 0, 2), EXACT),
    "outer byte sum": (
        reduction("SUM", "quint8", 0, 1, quant=covering("quint8", -900, 900)),
        EXACT,
    ),
    "outer byte maximum": (reduction("REDUCE_MAX", "qint8", 0), EXACT),
    "inner byte minimum": (reduction("REDUCE_MIN", "quint8", 2), EXACT),
    "inner search": (reduction("ARG_MAX", "quint8", 2, dtype="int64"), EXACT),
    "middle search": (reduction("ARG_MIN", "float32", 1, dtype="int32"), EXACT),
}


@pytest.mark.parametrize("name", LARGE_CASES)
def test_they_take_large_tensors_and_threads_change_nothing(name):
    make, tolerance = LARGE_CASES[name]
    g = Graph()
    y = make(g)
    model = keel.Model(g.build(y))
    expected, plain_backends = run(model, g.feeds, simd=False, threads=3)
    alone, backends = run(model, g.feeds, simd=True)
    shared, _ = run(model, g.feeds, simd=True, threads=3)
    lacks_shuffles = name == "byte table" and not GENERATES_CODE  # As SSE2 does.
    assert (plain_backends, backends) == (
        {"reference"},
        {"reference" if lacks_shuffles else "simd"},
    )
    assert_close(alone, expected, tolerance, quantized=y.quant is not None)
    assert_close(shared, alone)


@pytest.mark.parametrize(("off", "backend"), [([], "simd"), (["simd"], "xnnpack")])
@pytest.mark.parametrize("op", ["SOFTMAX", "SUM"])
def test_short_rows_are_taken_from_xnnpack(op, off, backend):
    g = Graph()
    x = operand(g, "float32", (999, 3))
    y = g.op(op, [x], beta=1.0) if op == "SOFTMAX" else g.op(op, [x, g.ints(1)])
    model = keel.Model(g.build(y))
    runner = keel.Runner(model, disabled_optimizations=off)
    assert_close(runner.run(g.feeds), run(model, g.feeds, simd=False)[0], CLOSE)
    assert [step.backend for step in runner.plan().steps] == [backend]


@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
def test_the_extreme_of_channels_with_scales_of_their_own(op):
    g = Graph()
    x = g.input(g.random((9, 16), "int8"), quant=Quant(g.rng.uniform(0.01, 1, 16), axis=1))
    model = keel.Model(g.build(g.op(op, [x, g.const(1)], (9,), "int32", output_type="int32")))
    (found,), _ = run(model, g.feeds, simd=True)
    np.testing.assert_array_equal(found, (np.argmax if op == "ARG_MAX" else np.argmin)(x.real, 1))


@pytest.mark.parametrize("value", [1e19, 3e37, 3e38])
def test_l2_normalization_of_huge_values(value):
    g = Graph()
    y = g.op("L2_NORMALIZATION", [g.input(np.full((2, 64), value, "float32"))])
    (found,), backends = run(keel.Model(g.build(y)), g.feeds, simd=True)
    assert backends == {"simd"}
    np.testing.assert_allclose(found, 0.125, rtol=1e-6)
