"""The vector kernels that rank, suppress and accumulate equal the reference kernels."""

import numpy as np
import pytest

import keel
from support.builder import Graph
from support.running import backends, checked, runner_for
from support.tolerance import EXACT, Tolerance

SPECIAL = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0])


def check(g, outputs, tolerance=EXACT):
    content = g.build(outputs)
    for threads in (1, 2):
        profile = checked(
            content, g.feeds, tolerance, threads=threads, disabled_optimizations="xnnpack"
        )
        assert backends(profile) == ["simd"]
    off = checked(content, g.feeds, disabled_optimizations=["simd", "xnnpack"])
    assert backends(off) == ["reference"]


def sprinkled(g, values):
    places = g.rng.integers(values.size, size=values.size // 20)
    values.flat[places] = g.rng.choice(SPECIAL, places.size)
    return values


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32"])
@pytest.mark.parametrize(
    ("width", "k"), [(1, 1), (7, 7), (64, 2), (999, 32), (999, 33), (2001, 300)]
)
def test_top_k(dtype, width, k):
    g = Graph()
    rows = g.random((9, width), dtype)
    rows[0], rows[1], rows[2] = np.sort(rows[0]), np.sort(rows[1])[::-1], rows.min()
    if dtype == "float32":
        sprinkled(g, rows[5:])
    x = g.input(rows)
    check(g, g.op("TOPK_V2", [x, g.const(k)], outputs=[g.like(x), g.tensor(dtype="int32")]))


@pytest.mark.parametrize("sigma", [0.0, 0.4])
@pytest.mark.parametrize("most", [1, 37, 500])
def test_suppression(sigma, most):
    g = Graph()
    corners = g.random((333, 2), low=0, high=1)
    # Some boxes have their corners swapped, and some have no area.
    boxes = np.hstack([corners, corners + np.round(g.random((333, 2), low=-0.3, high=0.3), 1)])
    boxes[::50, 1] = np.nan
    scores = np.round(g.random((333,)), 1)
    operands = [g.input(boxes), g.input(scores), *map(g.const, (most, 0.3, -0.5, sigma))]
    outputs = [g.tensor(dtype=dtype) for dtype in ("int32", "float32", "int32")]
    check(g, g.op("NON_MAX_SUPPRESSION_V5", operands, outputs=outputs))


def scatter(g, indices, shape):
    updates = g.input(g.random((len(indices), *shape[2:])))
    return g.op("SCATTER_ND", [g.input(indices, "int32"), updates, g.ints(*shape)], dtype="float32")


@pytest.mark.parametrize("inner", [(), (3,), (2, 19)])
def test_scatter_adds_repeated_indices(inner):
    g = Graph()
    check(g, scatter(g, g.random((99, 2), "int32", 0, 4), (5, 6, *inner)))


@pytest.mark.parametrize("index", [(5, 0), (0, -1)])
def test_scatter_refuses_a_bad_index(index):
    g = Graph()
    runner = runner_for(g.build(scatter(g, [(1, 1), index], (5, 6))))
    with pytest.raises(keel.Error, match="out of range"):
        runner.run(g.feeds)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(5, 301, 19), (2, 3, 301)])
def test_cumsum(axis, exclusive, reverse, shape):
    g = Graph()
    operands = [g.input(g.random(shape)), g.const(axis)]
    check(g, g.op("CUMSUM", operands, exclusive=exclusive, reverse=reverse))


def test_magnitudes_of_any_size():
    g = Graph()
    parts = g.random((1003, 2)) * np.float32(10) ** g.random((1003, 1), low=-30, high=30)
    parts[:100] = g.random((100, 2))
    x = g.input(sprinkled(g, parts).view(np.complex64))
    check(g, g.op("COMPLEX_ABS", [x], dtype="float32"), Tolerance(relative=2e-7))


@pytest.mark.parametrize("kind", ["SUM", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("terms", [2, 3, 4, 5, 70])
def test_reductions_of_short_rows_keep_special_values(kind, terms):
    g = Graph()
    x = g.input(sprinkled(g, np.round(g.random((531, terms)))))
    check(g, g.op(kind, [x, g.ints(1)]), Tolerance(absolute=1e-30) if kind == "SUM" else EXACT)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_maximum_of_both_zeros_is_positive_wherever_it_lies(axis):
    g = Graph()
    zeros = np.where(np.eye(71, 70), 0.0, -0.0).astype("float32")
    x = g.input(zeros if axis == 1 else zeros.T.copy())
    (maxima,) = runner_for(g.build(g.op("REDUCE_MAX", [x, g.ints(axis)]))).run(g.feeds)
    assert np.signbit(maxima).tolist() == [False] * 70 + [True]


@pytest.mark.parametrize("depth", [13, 16, 21, 64])
def test_softmax_keeps_its_rows_apart(depth):
    g = Graph()
    rows = g.random((301, depth), low=-30, high=30)
    sprinkled(g, rows[:20])
    check(g, g.op("SOFTMAX", [g.input(rows)], beta=0.7), Tolerance(relative=1e-5, absolute=1e-30))
