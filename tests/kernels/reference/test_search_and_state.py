"""What LiteRT cannot judge: special values in searches, and the state of tables and streams."""

import numpy as np
import pytest

import keel
from support.builder import Graph
from support.tolerance import assert_close

NAN, INF = np.nan, np.inf


def runner_of(g, outputs):
    return keel.Runner(keel.Model(g.build(outputs)))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_special_values_in_searches(dtype):
    g = Graph()
    x = g.input([-0.0, NAN, -INF, 0.0, INF, -NAN, -1], dtype)
    _, top = g.op("TOPK_V2", [x, g.const(7)], outputs=[g.like(x), g.tensor(None, "int32")])
    _, kinds = g.op("UNIQUE", [x], outputs=[g.like(x), g.tensor(None, "int32")])
    got = runner_of(g, [top, kinds, g.op("WHERE", [x], dtype="int64")]).run(g.feeds)
    assert got[0].tolist() == [1, 5, 4, 0, 3, 6, 2]
    assert got[1].tolist() == [0, 1, 2, 0, 3, 4, 5]
    assert got[2].ravel().tolist() == [1, 2, 4, 5, 6]


def test_segment_maximum_keeps_special_values():
    g = Graph()
    inputs = [g.input([-INF, 1, NAN, 2]), g.ints(0, 1, 1, 1), g.const(3)]
    got = runner_of(g, g.op("UNSORTED_SEGMENT_MAX", inputs)).run(g.feeds)
    assert_close(got, [np.array([-INF, NAN, np.finfo("float32").min], "float32")])


def test_reset_restarts_a_seeded_stream():
    g = Graph()
    twins = [g.op("RANDOM_UNIFORM", [g.ints(5)], dtype="float32", seed=3) for _ in range(2)]
    runner = runner_of(g, twins)
    first, second = runner.run([]), runner.run([])
    runner.reset()
    assert_close(runner.run([]), first)
    assert_close(first[:1], first[1:])  # Each node has a stream of its own.
    assert not np.array_equal(first[0], second[0])


def test_unseeded_streams_differ():
    g = Graph()
    y = g.op("RANDOM_STANDARD_NORMAL", [g.ints(9)], dtype="float32")
    assert not np.array_equal(runner_of(g, y).run([]), runner_of(g, y).run([]))


def test_table_keeps_its_first_import_until_reset():
    g = Graph()
    table = g.op("HASHTABLE", [], (1,), "resource", key_dtype="string", value_dtype="int64")
    g.op("HASHTABLE_IMPORT", [table, g.const(["a"]), g.input([1], "int64")], outputs=[])
    inputs = [table, g.const(["a", "b"]), g.const([-1], "int64")]
    runner = runner_of(g, g.op("HASHTABLE_FIND", inputs, dtype="int64"))
    assert [runner.run([np.array([n])])[0].tolist() for n in (1, 2)] == [[1, -1], [1, -1]]
    runner.reset()
    assert runner.run([np.array([3])])[0].tolist() == [3, -1]
