"""Quantized forms that converters emit and other runtimes lack or round badly, against float64."""

import numpy as np
import pytest

from support.builder import Graph, Quant
from support.running import SUMS, runner_for
from support.tolerance import assert_close

pytestmark = pytest.mark.parametrize("choice", ["auto", "xnnpack", "reference"])


def assert_nearest_step(g, y, real, choice):
    (stored,) = runner_for(g.build([y]), kernels=choice).run(g.feeds)
    assert np.abs(y.quant.dequantize(stored) - real).max() <= 0.51 * y.quant.scale


def test_int16_squared_difference(choice):
    g = Graph()
    a, b = (g.input(g.random((50,), "int16"), quant=Quant(1e-4)) for _ in range(2))
    y = g.op("SQUARED_DIFFERENCE", [a, b], quant=Quant(2e-3))
    assert_nearest_step(g, y, (a.real - b.real) ** 2, choice)


def test_int16_rsqrt(choice):
    g = Graph()
    x = g.input(g.random((50,), "int16", 100), quant=Quant(1e-3))
    assert_nearest_step(g, g.op("RSQRT", [x], quant=Quant(1e-4)), x.real**-0.5, choice)


@pytest.mark.parametrize("constant", [False, True])
def test_int16_by_int8_batch_matmul(choice, constant):
    g = Graph()
    a = g.input(g.random((2, 3, 8), "int16"), quant=Quant(1e-4))
    b = g.operand(g.random((8, 5), "int8"), quant=Quant(0.01), constant=constant)
    assert_nearest_step(g, g.op("BATCH_MATMUL", [a, b], quant=Quant(2e-3)), a.real @ b.real, choice)


def test_int8_fully_connected_with_float_output(choice):
    g = Graph()
    x = g.input(g.random((3, 8), "int8"), quant=Quant(0.1, 5))
    weights = g.const(g.random((4, 8), "int8"), quant=Quant(0.01))
    content = g.build([g.op("FULLY_CONNECTED", [x, weights], dtype="float32")])
    expected = np.float32(x.real @ weights.real.T)
    assert_close(runner_for(content, kernels=choice).run(g.feeds), [expected], SUMS)


def test_a_step_of_a_mean_does_not_grow_through_rsqrt(choice):
    """Near zero, one step of the mean is dozens of steps of its reciprocal root."""
    g = Graph()
    x = g.input(g.random((200, 7), "int8", 1, 4), quant=Quant(0.25))
    y = g.op("RSQRT", [g.op("MEAN", [x, g.ints(1)])], quant=Quant(1 / 128, -128))
    expected = np.minimum((np.rint(x.data.mean(axis=1)) * 0.25) ** -0.5, 255 / 128)
    assert_nearest_step(g, y, expected, choice)
