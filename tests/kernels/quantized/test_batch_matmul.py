"""BATCH_MATMUL of integers."""

import numpy as np
import pytest

from support.builder import Graph, Quant
from support.quantized_layers import check, check_switch, encoding, image, run

KERNELS = {"int8": "int8_matmul", "int16": "int16_matmul", "float32": "dynamic_int8_matmul"}
FORMS = [("int8", False), ("int8", True), ("int16", False), ("int16", True), ("float32", True)]


def product(g, dtype, constant, batches, sizes, adj_x=False, adj_y=False):
    """Each row of floats lies on 256 steps of its own, so that quantizing loses nothing."""
    (m, k, n), (a_batch, b_batch) = sizes, batches
    if dtype == "float32":
        rows = image(Graph(k), (int(np.prod(a_batch)) * m, k), dtype).data.reshape(*a_batch, m, k)
        a = g.input(np.ascontiguousarray(rows.swapaxes(-1, -2)) if adj_x else rows)
    else:
        a = image(g, (*a_batch, *((k, m) if adj_x else (m, k))), dtype)
    shape = (*b_batch, *((n, k) if adj_y else (k, n)))
    step = 1 / np.sqrt(k) / 255
    if constant:
        quant = Quant(step * g.rng.uniform(0.5, 1, n), axis=len(shape) - 1 - adj_y)
    else:
        quant = Quant(step, int(g.rng.integers(-20, 20)) if dtype == "int8" else 0)
    b = g.operand(g.random(shape, "int8"), quant=quant, constant=constant)
    return g.op("BATCH_MATMUL", [a, b], quant=encoding(g, dtype, 0.02), adj_x=adj_x, adj_y=adj_y)


@pytest.mark.parametrize(("dtype", "constant"), FORMS)
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("sizes", [(1, 70, 33), (2, 3, 8), (19, 37, 50), (70, 144, 130)])
def test_each_layout(dtype, constant, adj_x, adj_y, sizes):
    g = Graph(sizes[0])
    check(g, product(g, dtype, constant, ((3,), (3,)), sizes, adj_x, adj_y), KERNELS[dtype])


@pytest.mark.parametrize(("dtype", "constant"), FORMS)
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("batches", [((2, 3), (2, 1)), ((4, 1), (3,)), ((), (2, 4))])
def test_broadcasting(dtype, constant, adj_x, batches):
    g = Graph()
    check(g, product(g, dtype, constant, batches, (33, 48, 40), adj_x), KERNELS[dtype])


def test_sums_that_could_overflow_the_epilogue_are_still_right():
    g = Graph()
    a, b = image(g, (2, 4, 600), "int8"), image(g, (2, 600, 16), "int8")
    content = g.build(g.op("BATCH_MATMUL", [a, b], quant=Quant(1e-6)))
    expected, _ = run(content, g.feeds, kernels="reference")
    np.testing.assert_array_equal(run(content, g.feeds)[0], expected)


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("batches", [((70,), (70,)), ((4, 1), (3,))])
def test_small_matrices_of_int16(adj_x, adj_y, batches):
    g = Graph()
    a = image(g, (*batches[0], *((5, 3) if adj_x else (3, 5))), "int16")
    b = image(g, (*batches[1], *((7, 5) if adj_y else (5, 7))), "int16")
    y = g.op("BATCH_MATMUL", [a, b], quant=Quant(15), adj_x=adj_x, adj_y=adj_y)
    check_switch(g, y, "quantized-gemm", "small_int16_matmul")


def test_switch():
    g = Graph()
    y = product(g, "int8", False, ((2,), (2,)), (9, 20, 16))
    check_switch(g, y, "quantized-gemm", "int8_matmul")
