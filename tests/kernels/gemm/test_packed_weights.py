"""A weight is packed once, whatever the rows of the plans and signatures that use it."""

import numpy as np
import pytest

import keel
from support.builder import Graph, Quant, serialize
from support.cpu import GENERATES_CODE, OWN_KERNELS
from support.quantized_layers import image

K, N = 256, 512
# The input's type, the weights' type and block size, and the most bytes that a weight may take.
LAYERS = {
    "float32": ("float32", "float32", 0, 4),
    "int8": ("int8", "int8", 0, 2),
    "dynamic int8": ("float32", "int8", 0, 2),
    "16x8": ("int16", "int8", 0, 2),
    "int4 by channel": ("float32", "int4", 0, 0.5),
    "int4 by block": ("float32", "int4", 32, 0.5 + 4 / 32),
}


def dense(g, x, weights, block):
    """The same weights in any graph."""
    source = Graph()
    scales = source.rng.uniform(0.001, 0.002, (N, K // block) if block else N)
    quant = None if weights == "float32" else Quant(scales, block_size=block)
    w = g.const(source.random((N, K), weights), quant=quant)
    return g.op("FULLY_CONNECTED", [x, w], quant=x.quant and Quant(0.1))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("order", [(1, 4, 5, 70), (70, 5, 4, 1)])
def test_plans_for_any_rows_share_one_copy(layer, order):
    dtype, weights, block, bytes_each = LAYERS[layer]
    g = Graph()
    content = g.build(dense(g, image(g, (1, K), dtype), weights, block))
    model = keel.Model(content)
    runners = [keel.Runner(model, kernels=OWN_KERNELS) for _ in order]
    reference = keel.Runner(keel.Model(content), kernels="reference")
    for runner, rows in zip(runners, order, strict=True):
        x = image(Graph(), (rows, K), dtype).data
        (expected,) = reference.run([x])
        allowed = 1e-5 * np.abs(expected).max() if dtype == "float32" else 0
        np.testing.assert_allclose(runner.run([x])[0], expected, rtol=0, atol=allowed)
    by_column = 3 * 4 * N  # A scale and two sums at most.
    assert K * N / 2 <= runners[-1].memory().weight_bytes <= bytes_each * K * N + by_column


@pytest.mark.parametrize("order", [("prefill", "decode"), ("decode", "prefill")])
@pytest.mark.parametrize(("weights", "block"), [("int8", 0), ("int4", 0), ("int4", 32)])
def test_prefill_and_decode_share_one_copy(weights, block, order):
    """Each signature has a buffer of its own for the block scales."""
    g = Graph()
    graphs = dict(zip(order, (g, g.subgraph()), strict=True))
    for key, graph in graphs.items():
        rows = 64 if key == "prefill" else 1
        y = dense(graph, image(graph, (rows, K), "float32"), weights, block)
        graph.returns(y).signature(key)
    schema = g.model()
    first, second = (each.tensors[each.operators[0].inputs[1]] for each in schema.subgraphs)
    second.buffer = first.buffer
    model = keel.Model(serialize(schema))

    runners, held = [], []
    for key, graph in graphs.items():
        runners.append(keel.Runner(model, signature=key, kernels=OWN_KERNELS))
        runners[-1].run(graph.feeds)
        held.append(runners[-1].memory().weight_bytes)
    one_copy = K * N if weights == "int8" else K * N / 2
    if weights == "int8" and not GENERATES_CODE:  # Before AVX2, they are packed as int16.
        one_copy *= 2
    assert one_copy <= held[0] == held[1] < 2 * one_copy
