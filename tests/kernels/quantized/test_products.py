"""Convolutions and fully connected layers with integer weights."""

import numpy as np
import pytest

import keel
from support.builder import Blocks, Graph, Quant
from support.quantized_layers import check, check_switch, image, layer, run

KERNELS = {
    "int8": "int8_gemm",
    "uint8": "int8_gemm",
    "int16": "int16_gemm",
    "float32": "dynamic_int8_gemm",
}


def check_product(g, y):
    check(g, y, KERNELS[y.dtype.name])


@pytest.mark.parametrize("dtype", KERNELS)
@pytest.mark.parametrize("rows", [1, 2, 7, 15, 70])
@pytest.mark.parametrize(("depth", "columns"), [(1, 33), (15, 40), (27, 49), (64, 100), (771, 305)])
def test_fully_connected(dtype, rows, depth, columns):
    g = Graph(seed=rows + depth)
    x = image(g, (rows, depth), dtype)
    check_product(g, layer(g, "FULLY_CONNECTED", x, (columns, depth), bias=rows != 7))


@pytest.mark.parametrize("dtype", KERNELS)
@pytest.mark.parametrize("seed", range(30))
def test_random_convolution(dtype, seed):
    g = Graph(seed)
    pick = lambda *values: values[g.rng.integers(len(values))]  # noqa: E731
    groups, depth, columns = pick(1, 1, 1, 3), pick(1, 3, 5, 16, 37), pick(12, 16, 24, 70)
    columns += 24 if dtype == "float32" else 0  # Narrower ones may be left to XNNPACK.
    x = image(g, (pick(1, 2), pick(9, 14, 33), pick(9, 10, 40), groups * depth), dtype)
    y = layer(
        g,
        "CONV_2D",
        x,
        (groups * columns, pick(1, 1, 3, 5), pick(1, 2, 3), depth),
        padding=pick("SAME", "VALID"),
        stride_h=pick(1, 1, 2),
        stride_w=pick(1, 1, 3),
        dilation_h_factor=pick(1, 1, 2),
        dilation_w_factor=pick(1, 1, 2),
        fused_activation_function=pick("NONE", "RELU", "RELU6"),
    )
    check_product(g, y)


@pytest.mark.parametrize("dtype", KERNELS)
def test_images_that_the_threads_share(dtype):
    g = Graph()
    x = image(g, (2, 61, 67, 50), dtype)
    check_product(g, layer(g, "CONV_2D", x, (12, 3, 3, 50), stride_h=2, stride_w=2))


@pytest.mark.parametrize("dtype", KERNELS)
def test_convolution_along_the_height(dtype):
    g = Graph()
    x = image(g, (2, 50, 1, 6), dtype)
    check_product(g, layer(g, "CONV_2D", x, (20, 5, 1, 6), stride_h=2, stride_w=3))


@pytest.mark.parametrize("dtype", KERNELS)
@pytest.mark.parametrize("columns", [1, 3])
def test_one_row_and_few_columns(dtype, columns):
    g = Graph()
    check_product(g, layer(g, "FULLY_CONNECTED", image(g, (1, 600), dtype), (columns, 600)))


def test_pointwise_convolution_quantizes_each_pixel_apart():
    g = Graph()
    pixels = image(Graph(), (35, 20), "float32").data
    check_product(g, layer(g, "CONV_2D", g.input(pixels.reshape(1, 5, 7, 20)), (40, 1, 1, 20)))


def test_depthwise_of_one_channel():
    g = Graph()
    x = image(g, (1, 20, 17, 1), "int8")
    check_product(g, layer(g, "DEPTHWISE_CONV_2D", x, (1, 10, 8, 8), stride_h=2, stride_w=2))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("weights", ["int4", "uint4", "int2"])
def test_low_bit_weights_in_tiles(dtype, weights):
    g = Graph()
    x = image(g, (9, 45), dtype)
    check_product(g, layer(g, "FULLY_CONNECTED", x, (51, 45), weights=weights))


@pytest.mark.parametrize("spread", [5, 25, 45, 200])
@pytest.mark.parametrize("zero_point", [0, 100, 255])
@pytest.mark.parametrize("largest", [False, True])
def test_dynamic_sums_are_exact_with_any_share_of_outliers(spread, zero_point, largest):
    g = Graph(spread)
    steps = g.rng.normal(zero_point, spread, (23, 300)).round().clip(0, 255)
    steps[:, 17], steps[:, 299] = 0, 255
    values = steps - zero_point
    weights = g.random((135, 300), "int8", low=120 if largest else None)
    y = g.op("FULLY_CONNECTED", [g.input(values, "float32"), g.const(weights, quant=Quant(1.0))])
    output, kernels = run(g.build(y), g.feeds)
    assert kernels == [KERNELS["float32"]]
    np.testing.assert_array_equal(output, values @ weights.T)


@pytest.mark.parametrize(("rows", "columns"), [(1, 8), (5, 8), (5, 64)])
@pytest.mark.parametrize(
    ("dtype", "value", "zero_point", "weight", "offset"),
    [
        ("int8", 127, -128, -128, 0),
        ("int8", -128, 127, 127, 0),
        ("int8", -128, 0, -128, 0),
        ("uint8", 255, 0, 255, 0),
        ("uint8", 0, 255, 0, 255),
        ("int16", -32768, 0, -128, 0),
    ],
)
def test_extreme_sums_do_not_saturate(rows, columns, dtype, value, zero_point, weight, offset):
    depth = 4096
    total = depth * (value - zero_point) * (weight - offset)
    g = Graph()
    x = g.input(np.full((rows, depth), value, dtype), quant=Quant(1.0, zero_point))
    weights = np.full((columns, depth), weight, "uint8" if dtype == "uint8" else "int8")
    w = g.const(weights, quant=Quant(1.0, offset))
    y = g.op("FULLY_CONNECTED", [x, w], quant=Quant(abs(total) / 100))
    output, kernels = run(g.build(y), g.feeds)
    assert kernels == [KERNELS[dtype]]
    assert (output == np.sign(total) * 100).all()


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(("depth", "block"), [(32, 32), (96, 0), (512, 32), (768, 128)])
def test_int4_weights_at_their_stored_width(rows, depth, block):
    g = Graph(depth)
    x = image(g, (rows, depth), "float32")
    scales = g.rng.uniform(0.01, 0.02, (333, depth // block) if block else 333)
    w = g.const(g.random((333, depth), "int4"), quant=Quant(scales, block_size=block))
    y = g.op("FULLY_CONNECTED", [x, w, g.const(g.random((333,)))], fused_activation_function="RELU")
    check(g, y, "dynamic_int4_gemv")


@pytest.mark.parametrize("rows", [5, 16, 70])
@pytest.mark.parametrize(("block", "kernel"), [(0, "dynamic_int8_gemm"), (64, "dynamic_int4_gemv")])
def test_int4_weights_at_their_stored_width_for_many_rows(rows, block, kernel):
    g = Graph(rows)
    x = image(g, (rows, 192), "float32")
    scales = g.rng.uniform(0.01, 0.02, (333, 192 // block) if block else 333)
    w = g.const(g.random((333, 192), "int4"), quant=Quant(scales, block_size=block))
    check(g, g.op("FULLY_CONNECTED", [x, w, g.const(g.random((333,)))]), kernel)


@pytest.mark.parametrize("rows", [1, 2, 19])
@pytest.mark.parametrize("weights", ["int4", "uint4", "int2"])
@pytest.mark.parametrize("block", [(1, 32), (1, 64), (4, 32), (1, 192)])
@pytest.mark.parametrize("zero_points", ["none", "middle", "centred", "whole"])
def test_low_bit_weights_in_blocks(rows, weights, block, zero_points):
    g = Graph(rows)
    counts = (76 // block[0], 192 // block[1])
    zero = {
        "none": None,
        "middle": np.full((1, 1), 8 if weights == "uint4" else 0, "int32"),
        "centred": np.full((1, 1), -0.5, "float32"),
        "whole": g.random(counts, "int32", -2, 2),
    }[zero_points]
    scales = g.random(counts, "float32" if rows == 2 else "float16", 0.01, 0.02)
    w = g.const(g.random((76, 192), weights), quant=Blocks(block, scales, zero))
    y = g.op("FULLY_CONNECTED", [image(g, (rows, 192), "float32"), w, g.const(g.random((76,)))])
    int4_kernel = "dynamic_int8_gemm" if (rows, block[1]) == (19, 192) else "dynamic_int4_gemv"
    check(g, y, "dynamic_int2_gemm" if weights == "int2" else int4_kernel)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(("weights", "weight"), [("int4", -8), ("int4", 7), ("int2", -2)])
@pytest.mark.parametrize(("depth", "block"), [(64, 32), (512, 256), (2**16, 0), (2**17, 0)])
def test_extreme_low_bit_sums_do_not_overflow(rows, weights, weight, depth, block):
    g = Graph()
    values = np.full((rows, depth), -255.0)
    scales = np.ones((8, depth // block) if block else 8)
    w = g.const(np.full((8, depth), weight), weights, Quant(scales, block_size=block))
    y = g.op("FULLY_CONNECTED", [g.input(values, "float32"), w])
    output, _ = run(g.build(y), g.feeds)
    np.testing.assert_allclose(output, -255.0 * weight * depth, rtol=1e-6)


@pytest.mark.parametrize("weights", ["int8", "int4", "int2"])
def test_dynamic_rows_are_quantized_apart(weights):
    g = Graph()
    values = g.random((4, 64)) * np.float32([[1e-20], [1e20], [0], [1]])
    values[3, 5] = np.nan
    y = layer(g, "FULLY_CONNECTED", g.input(values), (50, 64), weights=weights, bias=False)
    content = g.build(y)
    output, _ = run(content, g.feeds)
    expected, _ = run(content, g.feeds, kernels="reference")
    for row in range(3):
        allowed = 0.01 * np.abs(expected[row]).max()  # The reference kernel rounds no input.
        np.testing.assert_allclose(output[row], expected[row], rtol=0, atol=allowed)
    assert np.isnan(output[3]).all()


@pytest.mark.parametrize("depth", [1, 7, 16, 50, 64, 200])
def test_a_row_is_quantized_alike_alone_and_among_many(depth):
    g = Graph(depth)
    values = g.random((50, depth)) * g.rng.choice(np.float32([1e-20, 1, 1e20, 0]), (50, 1))
    values[1], values[2] = np.abs(values[1]), -np.abs(values[2])
    values[20, 0], values[47, -1] = np.nan, np.inf
    content = g.build(layer(g, "FULLY_CONNECTED", g.input(values), (40, depth)))
    runner = keel.Runner(keel.Model(content), threads=1)
    alone = [runner.run([row[None]])[0][0] for row in values]
    np.testing.assert_array_equal(runner.run([values])[0], alone)


def test_switch():
    g = Graph()
    y = layer(g, "CONV_2D", image(g, (1, 8, 8, 16), "int8"), (32, 1, 1, 16))
    check_switch(g, y, "quantized-gemm", "int8_gemm")
