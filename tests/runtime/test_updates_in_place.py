"""An output that is bound to the buffer of an input."""

import numpy as np
import pytest

import keel
from support.builder import Graph
from support.running import runner_for

SHAPE = (4, 64, 32)


def write_row(g, cache):
    row = g.input(g.random((4, 1, 32)))
    return g.op("DYNAMIC_UPDATE_SLICE", [cache, row, g.input(np.int32([0, 9, 0]))], SHAPE)


def kv_cache(g, cache):
    updated = write_row(g, cache)
    return [updated, g.op("SUM", [updated, g.ints(1)])]


def read_afterwards(g, cache):
    updated = write_row(g, cache)
    return [updated, g.op("SUM", [g.op("SUB", [updated, cache]), g.ints(1)])]


def passed_through(g, cache):
    return [write_row(g, cache), cache]


def reversed_rows(g, cache):
    return [g.op("REVERSE_V2", [cache, g.ints(1)], SHAPE)]


def shifted(g, cache):
    rest = g.op("SLICE", [cache, g.ints(0, 0, 0), g.ints(3, 64, 32)])
    return [g.op("CONCATENATION", [g.op("ABS", [g.input(g.random((1, 64, 32)))]), rest], axis=0)]


def broadcast_of_itself(g, cache):
    return [g.op("ADD", [cache, g.op("SLICE", [cache, g.ints(0, 0, 0), g.ints(1, 64, 32)])])]


def two_results(g, cache):
    return [g.op("ADD", [cache, cache]), g.op("MUL", [cache, cache])]


def replaced_by_another_input(g, cache):
    return [g.input(g.random(SHAPE)), g.op("NEG", [cache])]


@pytest.mark.parametrize("disabled", ["", "in-place", "elementwise-fusion"])
@pytest.mark.parametrize("allocate", [keel.empty, np.empty])
@pytest.mark.parametrize(
    "build",
    [kv_cache, read_afterwards, passed_through, reversed_rows, shifted, broadcast_of_itself,
     two_results, replaced_by_another_input],
)  # fmt: skip
def test_each_run_replaces_the_input(build, allocate, disabled):
    g = Graph()
    content = g.build(build(g, g.input(g.random(SHAPE))))
    state, *others = g.feeds
    runner = runner_for(content, disabled_optimizations=disabled, threads=2)
    apart = runner_for(content, disabled_optimizations=disabled)
    buffer = allocate(SHAPE, np.float32)
    buffer[...] = state
    for index, value in enumerate(others, 1):
        runner.set_input(index, value)
    runner.bind({0: buffer}, {0: buffer})
    for _ in range(3):
        expected = apart.run([state, *others])
        state = expected[0]
        for got, wanted in zip(runner.run(), expected, strict=True):
            np.testing.assert_array_equal(got, wanted)
        np.testing.assert_array_equal(buffer, state)


@pytest.mark.parametrize(("disabled", "copies"), [("", 0), ("in-place", 1)])
def test_a_kv_cache_is_not_copied(disabled, copies):
    g = Graph()
    runner = runner_for(
        g.build(kv_cache(g, g.input(g.random(SHAPE)))), disabled_optimizations=disabled
    )
    buffer = keel.empty(SHAPE, np.float32)
    buffer[...] = 0
    runner.set_input(1, g.feeds[1])
    runner.set_input(2, g.feeds[2])
    runner.prepare()
    before = runner.memory().tensor_bytes
    runner.bind({0: buffer}, {0: buffer})
    runner.invoke()
    assert (runner.memory().tensor_bytes - before) // buffer.nbytes == copies
