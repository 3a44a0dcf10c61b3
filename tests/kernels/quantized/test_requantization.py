"""From integer sums to bytes: every shortcut and stand-in gives the reference kernel's result."""

import numpy as np
import pytest

from support.builder import Graph, Quant
from support.quantized_layers import RANGES, check, encoding, image, layer, run

DEPTH = 24


def scaled_layer(g, dtype, scales, biases, zero_point, activation="NONE"):
    """A layer whose sums are multiplied by `scales`. `zero_point` counts from the least byte."""
    x = image(g, (61, DEPTH), dtype)
    step = x.quant.scale
    w = g.const(g.random((len(scales), DEPTH), "int8"), quant=Quant(np.float32(scales)))
    b = g.const(np.int32(biases), quant=Quant(step * np.float32(scales)))
    quant = Quant(step, RANGES[dtype][0] + zero_point)
    return g.op("FULLY_CONNECTED", [x, w, b], quant=quant, fused_activation_function=activation)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("zero_point", [0, 1, 100, 255])
@pytest.mark.parametrize("activation", ["NONE", "RELU"])
def test_each_size_of_sums_and_steps(dtype, zero_point, activation):
    g = Graph(zero_point)
    # Sixteen channels of each: plain, with many ties, beyond an int16, and with sums beyond 2^23.
    scales = np.repeat([0.003, 2**-7, 0.7, 4e-6, 4e-6, 5e-8], 16)
    biases = np.repeat([0, 0, 0, 2**23, -(2**24), -(2**30)], 16) + g.rng.integers(-999, 999, 96)
    check(g, scaled_layer(g, dtype, scales, biases, zero_point, activation), "int8_gemm")


@pytest.mark.parametrize("activation", ["NONE", "RELU"])
@pytest.mark.parametrize(
    ("scale", "bias"),
    [
        (2e-22, -(2**31)),
        (6e-11, 2**31 - 1),
        (40.2 / 2**31, 2**31 - 1),
        (40.5 / 2**31, 2**31 - 1),  # These three change from one result to the next.
        (41.5 / 2**31, 2**31 - 1),
        (7.5 / 2**31, -(2**31)),
        (0.01, 2**31 - 1),
        (0.01, -(2**31)),
        (300, 0),
        (1e30, 5),
    ],
)
def test_an_odd_channel_leaves_the_layer_its_kernel(scale, bias, activation):
    g = Graph()
    scales, biases = np.full(20, 0.003), g.rng.integers(-999, 999, 20)
    scales[7], biases[7] = scale, bias
    check(g, scaled_layer(g, "int8", scales, biases, 90, activation), "int8_gemm")


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("odd", [[0], [17, 39], range(40)])
@pytest.mark.parametrize(
    ("kind", "shape", "filter_shape"),
    [
        ("FULLY_CONNECTED", (1, 1500), (40, 1500)),
        ("FULLY_CONNECTED", (70, 1500), (40, 1500)),
        ("CONV_2D", (2, 5, 6, 130), (40, 3, 3, 130)),
        ("CONV_2D", (1, 5, 6, 260), (40, 3, 3, 130)),
    ],
)
def test_live_channels_that_overflow_any_scale_are_computed_apart(
    dtype, odd, kind, shape, filter_shape
):
    """Thousands of weights with a scale in the hundreds, or a huge bias and several results."""
    g = Graph()
    scales, biases = np.full(40, 3e-4), g.rng.integers(-999, 999, 40)
    for channel in odd:
        scales[channel], biases[channel] = (7e-8, 2**31 - 1) if channel == 39 else (300, 5)
    x = image(g, shape, dtype)
    step = x.quant.scale
    weights = g.rng.choice([-127, 127], filter_shape).astype("int8")
    w = g.const(weights, quant=Quant(np.float32(scales)))
    b = g.const(np.int32(biases), quant=Quant(step * np.float32(scales)))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} if kind == "CONV_2D" else {}
    y = g.op(kind, [x, w, b], quant=Quant(step, RANGES[dtype][0] + 90), **options)
    check(g, y, "int8_gemm")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(
    ("activation", "low", "high"), [("RELU", 0, np.inf), ("RELU6", 0, 6), ("RELU_N1_TO_1", -1, 1)]
)
@pytest.mark.parametrize(
    "kind",
    ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "ADD"],
)
def test_an_activation_bounds_an_output_of_negative_scale(dtype, activation, low, high, kind):
    g = Graph(3)
    scale = -(2**-6)
    x = image(g, (1, 6, 7, DEPTH), dtype)
    options = {"fused_activation_function": activation}
    if kind == "ADD":
        y = g.op(kind, [x, image(g, x.shape, dtype)], quant=encoding(g, dtype, scale), **options)
    elif kind.endswith("POOL_2D"):
        options |= {"filter_height": 2, "filter_width": 2, "stride_h": 1, "stride_w": 1}
        y = g.op(kind, [x], quant=encoding(g, dtype, scale), padding="SAME", **options)
    else:
        leading = {"FULLY_CONNECTED": (20,), "CONV_2D": (20, 3, 3), "DEPTHWISE_CONV_2D": (1, 3, 3)}
        y = layer(g, kind, x, (*leading[kind], DEPTH), output_scale=scale, **options)

    expected, _ = run(g.build(y), g.feeds, kernels="reference")
    reals = (expected.astype(int) - y.quant.zero_point) * scale
    assert low <= reals.min() < reals.max() <= high
    for kernels in ("auto", "keel", "xnnpack"):
        output, _ = run(g.build(y), g.feeds, kernels=kernels)
        np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("kernels", ["auto", "keel", "reference"])
def test_quantizing_to_a_negative_scale(dtype, kernels):
    g = Graph()
    steps = np.arange(-150, 150)
    y = g.op("QUANTIZE", [g.input(np.float32(steps * -0.25))], dtype=dtype, quant=Quant(-0.25, 0))
    output, _ = run(g.build(y), g.feeds, kernels=kernels)
    np.testing.assert_array_equal(output, np.clip(steps, *RANGES[dtype]))
