"""The model that is tuned."""

import pytest

from support.builder import Graph


@pytest.fixture(scope="session")
def network():
    """A model with every kind of tunable step, and its inputs."""
    g = Graph(seed=2)

    def conv(x, inputs, outputs, size):
        shape = (1, size, size, inputs) if outputs is None else (outputs, size, size, inputs)
        weights = g.const(g.random(shape) / (size * inputs**0.5))
        operands = [x, weights, g.const(g.random((outputs or inputs,)))]
        kind = "CONV_2D" if outputs else "DEPTHWISE_CONV_2D"
        return g.op(kind, operands, padding="SAME", stride_h=1, stride_w=1)

    x = conv(g.input(g.random((1, 30, 30, 24))), 24, 40, 3)
    x = conv(conv(conv(x, 40, 72, 1), 72, None, 3), 72, 20, 1)
    rows = g.op("RESHAPE", [x, g.ints(30, 600)])
    y = g.op("FULLY_CONNECTED", [rows, g.const(g.random((70, 600)) / 24), None])
    return g.build(g.op("SOFTMAX", [y], beta=1.0)), g.feeds
