"""3x3 convolutions of bytes by Winograd's method, whose sums are exactly those of the GEMM."""

import numpy as np
import pytest

from support import cpu
from support.builder import Graph, Quant
from support.quantized_layers import check, encoding, image, layer, run

pytestmark = pytest.mark.skipif(
    not cpu.has_level("avx2"), reason="only x86 with AVX2 has the method"
)

KERNELS = {"int8": "int8_winograd", "uint8": "int8_winograd", "float32": "dynamic_int8_winograd"}
ASKED = {"overrides": {"*": "winograd=4x4"}}
PLAIN = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def assert_equals_gemm(g, y, *, is_used=True):
    content = g.build(y)
    expected, kernels = run(content, g.feeds, threads=1, disabled_optimizations="winograd")
    assert not any("winograd" in kernel for kernel in kernels)
    for threads in (1, 2, 3):
        output, kernels = run(content, g.feeds, threads=threads, kernels="keel", **ASKED)
        assert (KERNELS[y.dtype.name] in kernels) == is_used
        np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("dtype", KERNELS)
@pytest.mark.parametrize("seed", range(12))
def test_any_shape_equals_the_gemm(dtype, seed):
    g = Graph(seed)
    pick = lambda *values: values[g.rng.integers(len(values))]  # noqa: E731
    channels, columns = pick(1, 7, 16, 33, 80), pick(8, 16, 17, 40, 75)
    x = image(g, (pick(1, 3), pick(3, 6, 13, 32), pick(3, 4, 11, 38), channels), dtype)
    options = {"padding": pick("SAME", "VALID"), "fused_activation_function": pick("NONE", "RELU")}
    assert_equals_gemm(g, layer(g, "CONV_2D", x, (columns, 3, 3, channels), **options))


@pytest.mark.parametrize("dtype", KERNELS)
@pytest.mark.parametrize("side", [10, 27])
def test_with_an_addition(dtype, side):
    g = Graph()
    x = image(g, (2, side, side, 72), dtype)
    y = layer(g, "CONV_2D", x, (72, 3, 3, 72))
    assert_equals_gemm(g, g.op("ADD", [y, x], quant=encoding(g, dtype, 0.04)))


@pytest.mark.parametrize(("channels", "is_used"), [(227, True), (228, False)])
@pytest.mark.parametrize("pattern", ["lowest", "highest", "noise"])
def test_the_largest_sums_are_exact_and_larger_ones_are_left_to_the_gemm(
    channels, is_used, pattern
):
    g = Graph()
    shape = (1, 8, 8, channels)
    signs = {"lowest": -1, "highest": 1, "noise": g.rng.choice([-1, 1], (1, 8, 8, 1))}[pattern]
    values = np.where(np.broadcast_to(signs, shape) < 0, -128, 127).astype("float32")
    values[0, 0, 0, :2] = -128, 127  # So that a step is 1.
    w = g.const(np.full((16, 3, 3, channels), -128, "int8"), quant=Quant(1.0))
    assert_equals_gemm(g, g.op("CONV_2D", [g.input(values), w, None], **PLAIN), is_used=is_used)


@pytest.mark.parametrize(("zero_point", "is_used"), [(29, True), (227, True), (0, False)])
def test_weights_far_from_their_zero_point(zero_point, is_used):
    g = Graph()
    weights = np.full((16, 3, 3, 16), 255 if zero_point < 128 else 0, "uint8")
    w = g.const(weights, quant=Quant(1e-4, zero_point))
    x = image(g, (1, 8, 8, 16), "uint8")
    y = g.op("CONV_2D", [x, w, None], quant=Quant(0.05, 128), **PLAIN)
    assert_equals_gemm(g, y, is_used=is_used)


@pytest.mark.skipif(not cpu.IS_MEASURED, reason="the GEMM is faster on this CPU")
@pytest.mark.parametrize("dtype", KERNELS)
def test_it_is_chosen_for_enough_pixels_and_channels(dtype):
    for side, channels, is_chosen in [(24, 32, True), (7, 32, False), (24, 8, False)]:
        g = Graph()
        y = layer(g, "CONV_2D", image(g, (1, side, side, channels), dtype), (32, 3, 3, channels))
        check(g, y, KERNELS[dtype] if is_chosen else KERNELS[dtype].replace("winograd", "gemm"))
