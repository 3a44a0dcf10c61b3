"""Layers that have no kernel of their own, at sizes that take several tiles and parts of K.

The conformance cases cover their types and windows.
"""

import numpy as np
import pytest

from support.builder import Graph, Quant
from support.quantized_layers import check, check_switch, image, run
from support.running import backends, on_and_off

GEMM = "f32 widened GEMM"


def strides(*steps):
    return {f"stride_{axis}": step for axis, step in zip("dhw"[-len(steps) :], steps, strict=True)}


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
def test_sums_of_bytes_are_exact(adj_x, adj_y):
    m, k, n = 201, 1301, 131
    g = Graph()
    a = g.input(g.random((2, k, m) if adj_x else (2, m, k), "int8", -128, -120))
    b = g.input(g.random((2, n, k) if adj_y else (2, k, n), "int8", -128, -120))
    y = g.op("BATCH_MATMUL", [a, b], dtype="int32", quant=None, adj_x=adj_x, adj_y=adj_y)
    left, right = (x.data.swapaxes(1, 2) if t else x.data for x, t in [(a, adj_x), (b, adj_y)])
    output, kernels = run(g.build(y), g.feeds, threads=2)
    assert kernels == [GEMM]
    np.testing.assert_array_equal(output, left.astype(float) @ right.astype(float))


@pytest.mark.parametrize(("taps", "stride"), [(3, 2), (2, 3), (4, 1)])
def test_transposed_convolution_with_int4_weights(taps, stride):
    g = Graph()
    x = image(g, (2, 15, 14, 70), "int8")
    scales = g.rng.uniform(0.001, 0.002, 133)
    w = g.const(g.random((133, taps, taps, 70), "int4"), quant=Quant(scales))
    bias = g.const(g.random((133,), "int32", -999, 999), quant=Quant(0.02 * scales))
    shape = g.ints(2, 15 * stride, 14 * stride, 133)
    options = strides(stride, stride) | {"padding": "SAME", "fused_activation_function": "RELU"}
    y = g.op("TRANSPOSE_CONV", [shape, w, x, bias], None, "int8", Quant(0.01, -3), **options)
    check(g, y, GEMM)


@pytest.mark.parametrize("transposed", [False, True])
def test_volumes(transposed):
    g = Graph()
    x = g.input(g.random((2, 5, 6, 9, 21)))
    # With a constant filter, a CONV_3D would become a CONV_2D.
    shape = (3, 3, 3, 130, 21) if transposed else (3, 3, 3, 21, 130)
    w = g.operand(g.random(shape), constant=transposed)
    inputs = [g.ints(2, 5, 12, 9, 130), w, x] if transposed else [x, w]
    kind = "CONV_3D_TRANSPOSE" if transposed else "CONV_3D"
    y = g.op(kind, inputs, None, "float32", padding="SAME", **strides(1, 2, 1))
    check(g, y, GEMM)
    on, off = on_and_off(g.build(y), g.feeds, "simd")
    assert (backends(on), backends(off)) == (["simd"], ["reference"])


@pytest.mark.parametrize("multiplier", [1, 3])
def test_depthwise_with_a_filter_that_is_not_constant(multiplier):
    g = Graph()
    x = image(g, (2, 15, 16, 131), "int8")
    w = g.input(g.random((1, 17, 16, 131 * multiplier), "int8"), quant=Quant(0.0005, 2))
    y = g.op("DEPTHWISE_CONV_2D", [x, w], quant=Quant(0.03), padding="SAME", **strides(1, 1))
    check(g, y, "f32 widened depthwise")


def test_16_bit_results_are_within_a_step():
    g = Graph()
    a, b = image(g, (3, 40, 300), "int16"), image(g, (3, 300, 50), "int16")
    check_switch(g, g.op("BATCH_MATMUL", [a, b], quant=Quant(300.0)), "simd", GEMM)


@pytest.mark.parametrize("kind", ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
@pytest.mark.parametrize("window", [2, 17])
def test_pools_of_int16_equal_the_reference_kernel(kind, window):
    g = Graph()
    x = image(g, (2, 19, 18, 259), "int16")
    options = strides(2, 1) | {"filter_height": window, "filter_width": window, "padding": "SAME"}
    check(g, g.op(kind, [x], **options), "f32 widened pool")


def test_resize_of_int16_equals_the_reference_kernel():
    g = Graph()
    x = image(g, (2, 9, 8, 259), "int16")
    y = g.op("RESIZE_BILINEAR", [x, g.ints(18, 21)], half_pixel_centers=True)
    check(g, y, "f32 widened resize")
