"""Blockwise quantization: what is refused and how, and which kernels may take which form."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import keel
from support.builder import Blocks, Graph, Quant
from support.encoding import table
from support.quantized_layers import image
from support.running import SUMS, backends, profiled, runner_for
from support.tolerance import Tolerance, assert_close

SCALES = np.full((2, 2), 0.5, "float32")
GRID = Blocks((2, 4), SCALES)


def layer(g, quant=GRID, dtype="int8", bias=None):
    x = g.input(g.random((1, 8), "int8"), quant=Quant(0.1))
    w = g.const(g.random((4, 8), dtype), quant=quant)
    return g.op("FULLY_CONNECTED", [x, w, bias], quant=Quant(1.0))


def with_details(g, kind=None, **fields):
    y = layer(g)
    quantization = next(x.table.quantization for x in g.tensors if x.quant is GRID)
    if kind:
        quantization.detailsType = getattr(schema.QuantizationDetails, kind)
        quantization.details = table(kind)
    vars(quantization.details).update(fields)
    return y


def as_activation(g, op):
    x = g.input(g.random((4, 8), "int8"), quant=GRID)
    return g.op(op, [x, g.const(g.random((8, 8), "int8"), quant=Quant(0.1))], quant=Quant(1.0))


UNSUPPORTED = {
    "MultiAxisQuantization": lambda g: with_details(g, "MultiAxisQuantization"),
    "CustomQuantization": lambda g: with_details(g, "CustomQuantization"),
    "float16 cannot have blockwise": lambda g: layer(g, dtype="float16"),
    "scales of blockwise quantization": lambda g: layer(g, Blocks((2, 4), np.int32(SCALES))),
    "must be a constant of": lambda g: with_details(g, scales=0),
    "blocks of 3 must divide": lambda g: layer(g, Quant(np.ones((4, 3)), block_size=3)),
    "the bias needs a quantization scale": lambda g: layer(g, bias=g.const([1, 2, 3, 4])),
    "FULLY_CONNECTED.*cannot have blockwise": lambda g: as_activation(g, "FULLY_CONNECTED"),
    "BATCH_MATMUL.*cannot have blockwise": lambda g: as_activation(g, "BATCH_MATMUL"),
    "QUANTIZE.*must be in runs": lambda g: g.op(
        "QUANTIZE", [g.input(g.random((4, 8)))], (4, 8), "int8", GRID
    ),
}
DAMAGED = {
    r"blocks of \[2\] do not fit": lambda g: layer(g, Blocks((2,), SCALES)),
    r"blocks of \[0, 4\] do not fit": lambda g: layer(g, Blocks((0, 4), SCALES)),
    "its scales, .* do not fit": lambda g: layer(g, Blocks((1, 4), SCALES)),
    "its zero points, .* do not fit": lambda g: layer(
        g, Blocks((2, 4), SCALES, np.int8([[1] * 3]))
    ),
    "a scale of inf": lambda g: layer(g, Blocks((2, 4), SCALES * np.inf)),
    "zero point is not finite": lambda g: layer(g, Blocks((2, 4), SCALES, SCALES * np.nan)),
    "tensor 99, which does not exist": lambda g: with_details(g, zeroPoints=99),
}


@pytest.mark.parametrize("cause", UNSUPPORTED | DAMAGED)
def test_refusals_tell_the_unsupported_from_the_damaged(cause):
    g = Graph()
    content = g.build((UNSUPPORTED | DAMAGED)[cause](g))
    with pytest.raises(
        keel.UnsupportedError if cause in UNSUPPORTED else keel.InvalidModelError, match=cause
    ):
        runner_for(content).run(g.feeds)


def test_an_integer_bias_has_its_own_scale():
    g = Graph()
    x = g.input([[2, 4]], "int8", Quant(0.5))
    w = g.const([[1, 1], [2, -1]], "int4", Blocks((1, 2), np.float32([[1], [3]])))
    bias = g.const([64, -320], quant=Quant([1 / 16, 1 / 32]))
    content = g.build(g.op("FULLY_CONNECTED", [x, w, bias], quant=Quant(1.0)))
    assert runner_for(content).run(g.feeds)[0].tolist() == [[7, -10]]


@pytest.mark.parametrize("kernels", ["auto", "keel", "xnnpack"])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("dtype", ["int4", "int8"])
@pytest.mark.parametrize(
    ("block", "zero_point"), [((1, 32), -0.5), ((1, 128), 0.25), ((1, 48), 0), ((32, 1), 0)]
)
def test_no_fast_kernel_misreads_a_grid(kernels, rows, dtype, block, zero_point):
    """The sizes are those that the kernels for runs take, and siblings share their input."""
    g = Graph()
    x = image(g, (rows, 128), "float32")
    scales = g.random([-(-n // b) for n, b in zip((64, 128), block, strict=True)], low=0.1)
    quant = Blocks(block, scales, np.float32([[zero_point]]))
    weights = [g.const(g.random((64, 128), dtype), quant=quant) for _ in range(2)]
    content = g.build([g.op("FULLY_CONNECTED", [x, w]) for w in weights])
    expected = [np.float32(x.real @ w.real.T) for w in weights]
    assert_close(runner_for(content, kernels=kernels).run(g.feeds), expected, SUMS)


def test_long_blocks_over_several_rows_get_the_kernel_of_runs():
    def run(quant):
        g = Graph()
        x, w = g.input(g.random((2, 128))), g.const(g.random((64, 128), "int4"), quant=quant)
        return profiled(g.build(g.op("FULLY_CONNECTED", [x, w])), g.feeds)

    scales = Graph().random((8, 4), "float16", 0.1)
    got, profile = run(Blocks((8, 32), scales))
    expected, profile_of_runs = run(Quant(np.repeat(scales, 8, 0), block_size=32))
    assert_close(got, expected)
    assert backends(profile) == backends(profile_of_runs)


def test_an_input_resizes_along_an_axis_that_shares_its_scales():
    g = Graph()
    quant = Blocks((1, 4), np.float32([[0.5, 2]]), np.float32([[0.5, -1]]))
    x = g.parameter((3, 8), "int8", quant)
    runner = runner_for(g.build(g.op("DEQUANTIZE", [x], dtype="float32")))
    for rows in (3, 50, 0):
        stored = g.random((rows, 8), "int8")
        assert_close(runner.run([stored]), [np.float32(quant.dequantize(stored))], Tolerance())
    with pytest.raises(keel.Error, match="does not fit its 2 quantization scales"):
        runner.run([g.random((3, 12), "int8")])


@pytest.mark.parametrize("scale_type", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("zero_points", [None, [[3]], [[3, 3]] * 4, [[0, 1]] * 4])
def test_a_tensor_lists_a_scale_and_a_zero_point_for_each_block(scale_type, zero_points):
    g = Graph()
    scales = g.random((4, 2), scale_type, 0.1, 1)
    quant = Blocks((1, 4), scales, zero_points and np.array(zero_points, "int32"))
    weights = g.const(g.random((4, 8), "int8"), quant=quant)
    content = g.build(g.op("FULLY_CONNECTED", [g.input(g.random((1, 8))), weights]))
    listed = keel.Model(content).tensor(weights.index)
    np.testing.assert_array_equal(listed.scales, scales.astype("float32").ravel())
    expected = np.broadcast_to(zero_points or 0, scales.shape).ravel()
    np.testing.assert_array_equal(listed.zero_points, expected)


@pytest.mark.parametrize("scale_type", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("scale", [np.inf, -np.inf, np.nan])
def test_a_block_scale_must_be_finite_in_any_type(scale_type, scale):
    g = Graph()
    scales = g.random((4, 2), scale_type, 0.1, 1)
    scales[3, 1] = scale
    with pytest.raises(keel.Error, match="it has a scale of"):
        keel.Model(g.build(layer(g, Blocks((1, 4), scales))))
