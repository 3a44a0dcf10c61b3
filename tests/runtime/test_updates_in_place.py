"""An output that is bound to the buffer of an input, and a variable that keeps its memory."""

import numpy as np
import pytest

import keel
from support.builder import Graph
from support.running import runner_for

SHAPE = (4, 256, 32)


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
    rest = g.op("SLICE", [cache, g.ints(0, 0, 0), g.ints(3, 256, 32)])
    return [g.op("CONCATENATION", [g.op("ABS", [g.input(g.random((1, 256, 32)))]), rest], axis=0)]


def broadcast_of_itself(g, cache):
    return [g.op("ADD", [cache, g.op("SLICE", [cache, g.ints(0, 0, 0), g.ints(1, 256, 32)])])]


def two_results(g, cache):
    return [g.op("ADD", [cache, cache]), g.op("MUL", [cache, cache])]


def replaced_by_another_input(g, cache):
    return [g.input(g.random(SHAPE)), g.op("NEG", [cache])]


def end_stage(g):
    """The number of distinct values is a shape that only a run can tell."""
    outputs = [g.tensor(None, "int32"), g.tensor(None, "int32")]
    return g.op("UNIQUE", [g.input(np.int32([3, 1, 3]))], outputs=outputs)[0]


def between_stages(g, cache):
    before = g.op("SUM", [cache, g.ints(0)])
    first = end_stage(g)
    updated = write_row(g, cache)
    return [updated, before, first, end_stage(g), g.op("SUM", [updated, g.ints(1)])]


def read_in_a_later_stage(g, cache):
    return [write_row(g, cache), end_stage(g), g.op("SUM", [cache, g.ints(1)])]


def read_through_a_loop(g, cache):
    condition, body = g.subgraph(), g.subgraph()
    condition.parameter(SHAPE)
    condition.returns(condition.const(False))
    body.returns(body.parameter(SHAPE))
    same = g.op("WHILE", [cache], SHAPE, cond_subgraph_index=condition, body_subgraph_index=body)
    return [write_row(g, cache), g.op("SUM", [same, g.ints(1)])]


def written_by_a_branch(g, cache):
    branch = g.subgraph()
    branch.returns(branch.op("NEG", [branch.parameter(SHAPE)], SHAPE))
    branches = {"then_subgraph_index": branch, "else_subgraph_index": branch}
    negated = g.op("IF", [g.input(True), cache], SHAPE, "float32", **branches)
    return [negated, g.op("SUM", [cache, g.ints(1)])]


def left_as_it_is(g, cache):
    return [cache, g.op("SUM", [write_row(g, cache), g.ints(1)])]


ACROSS_STAGES = [between_stages, read_in_a_later_stage, read_through_a_loop, written_by_a_branch]
BUILDERS = [kv_cache, read_afterwards, passed_through, reversed_rows, shifted, broadcast_of_itself,
            two_results, replaced_by_another_input]  # fmt: skip


@pytest.mark.parametrize("disabled", ["", "in-place", "elementwise-fusion"])
@pytest.mark.parametrize("allocate", [keel.empty, np.empty])
@pytest.mark.parametrize("build", [*BUILDERS, *ACROSS_STAGES, left_as_it_is])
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


@pytest.mark.parametrize(
    ("build", "copies"), [(between_stages, 0), (left_as_it_is, 0), (read_in_a_later_stage, 1)]
)
def test_a_cache_is_copied_only_if_its_old_contents_are_needed(build, copies):
    g = Graph()
    runner = runner_for(g.build(build(g, g.input(g.random(SHAPE)))))
    buffer = keel.empty(SHAPE, np.float32)
    buffer[...] = 0
    for index, value in enumerate(g.feeds[1:], 1):
        runner.set_input(index, value)
    runner.prepare()
    before = runner.memory().tensor_bytes
    runner.bind({0: buffer}, {0: buffer})
    runner.invoke()
    assert (runner.memory().tensor_bytes - before) // buffer.nbytes == copies


def with_variable(build):
    """The first result is assigned to a variable, and the others are the outputs."""
    g = Graph()

    def handle(graph):
        return graph.op("VAR_HANDLE", [], dtype="resource", shared_name="cache")

    first = g.subgraph()
    first.op("ASSIGN_VARIABLE", [handle(first), first.const(g.random(SHAPE))], outputs=[])
    g.op("CALL_ONCE", [], outputs=[], init_subgraph_index=first)
    cache = g.op("READ_VARIABLE", [handle(g)], SHAPE, dtype="float32")
    before = g.op("SUM", [cache, g.ints(0)])
    updated, *others = build(g, cache)
    g.op("ASSIGN_VARIABLE", [handle(g), updated], outputs=[])
    return g.build([before, *others]), g.feeds


@pytest.mark.parametrize("build", BUILDERS)
def test_a_variable_has_the_same_values_in_place(build):
    content, feeds = with_variable(build)
    runner = runner_for(content, threads=2)
    apart = runner_for(content, disabled_optimizations="in-place")
    for step in range(1, 4):
        inputs = [feed * step for feed in feeds]
        for got, wanted in zip(runner.run(inputs), apart.run(inputs), strict=True):
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(("build", "saved"), [(kv_cache, 1), (read_afterwards, 0)])
def test_a_kv_cache_in_a_variable_is_not_copied(build, saved):
    content, feeds = with_variable(build)

    def tensor_bytes(disabled):
        runner = runner_for(content, disabled_optimizations=disabled)
        runner.run(feeds)
        return runner.memory().tensor_bytes

    assert tensor_bytes("in-place") - tensor_bytes("") == saved * 4 * np.prod(SHAPE)
