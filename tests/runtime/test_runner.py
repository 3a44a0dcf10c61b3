"""Inputs, outputs, resizing, binding, workspaces and profiles."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import keel
from support import graphs
from support.builder import Graph
from support.running import SUMS, backends, checked, profiled, runner_for
from support.tolerance import assert_close


def network(size=8):
    g = Graph()
    y = g.input(g.random((1, size, size, 3)), name="image")
    for inputs, outputs in ((3, 16), (16, 16), (16, 4)):
        weights = g.const(g.random((outputs, 3, 3, inputs)) / 8)
        y = g.op("CONV_2D", [y, weights], padding="SAME", stride_h=1, stride_w=1)
    return g.build([g.op("MEAN", [y, g.ints(1, 2)])]), g


def sum_and_difference():
    g = Graph()
    a, b = g.input(g.random((4,)), name="a"), g.input(g.random((4,)), name="b")
    return runner_for(g.build([g.op("ADD", [a, b]), g.op("SUB", [a, b])]))


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_each_resize_equals_a_fresh_runner(choice):
    content, g = network()
    runner = runner_for(content, kernels=choice)
    shapes = [(1, 4, 4, 3), (3, 20, 9, 3), (1, 4, 4, 3), (0, 4, 4, 3)]
    for shape in [*shapes, *((1, size, 2, 3) for size in range(1, 12)), *shapes]:
        image = g.random(shape)
        assert_close(runner.run(image), runner_for(content, kernels=choice).run(image))


def test_a_baked_batch_names_the_operator_and_both_shapes():
    g = Graph()
    runner = runner_for(g.build([g.op("RESHAPE", [g.input(g.random((1, 6))), g.ints(1, 2, 3)])]))
    with pytest.raises(
        keel.InvalidArgumentError, match=r"operator 0 \(RESHAPE.*\[2, 6\].*\[1, 2, 3\]"
    ):
        runner.run(g.random((2, 6)))
    assert runner.run(g.feeds)[0].shape == (1, 2, 3)


def test_an_input_that_was_never_set_or_was_resized_is_named():
    runner = sum_and_difference()
    with pytest.raises(keel.InvalidArgumentError, match=r"input 1 \('b'\) is not set"):
        runner.run({"a": np.ones(4, "float32")})
    runner.run({"b": np.ones(4, "float32")})
    runner.resize_input("a", [1])
    with pytest.raises(keel.InvalidArgumentError, match=r"input 0 \('a'\) is not set"):
        runner.run()


def test_prepare_tells_output_shapes():
    runner = runner_for(network()[0])
    runner.resize_input(0, [5, 8, 8, 3])
    runner.prepare()
    assert runner.output_shape(0) == (5, 4)


def test_signatures_have_their_own_ports():
    g = Graph()
    x = g.input(g.random((2,)))
    g.returns(g.op("NEG", [x])).signature("negate", {"value": x})
    other = g.subgraph()
    other.returns(other.op("SQUARE", [other.parameter((3,))])).signature("square")
    model = keel.Model(g.build())
    assert keel.Runner(model).run({"value": np.float32([1, 2])})[0].tolist() == [-1, -2]
    assert keel.Runner(model, signature="square").run(np.float32([1, 2, 3]))[0].tolist() == [
        1,
        4,
        9,
    ]
    with pytest.raises(keel.InvalidArgumentError, match="'negate', 'square'"):
        keel.Runner(model, signature="cube")


@pytest.mark.parametrize("make", [keel.empty, np.empty], ids=["in place", "copied"])
def test_bound_buffers_are_used_by_every_run(make):
    runner = sum_and_difference()
    a, b, total, difference = (make((4,), "float32") for _ in range(4))
    runner.bind({0: a, 1: b}, {0: total, 1: difference})
    for value in (1, 5):
        a[:], b[:] = value, 2
        runner.invoke()
        assert (total.tolist(), difference.tolist()) == ([value + 2] * 4, [value - 2] * 4)


def test_reading_an_intermediate_tensor_keeps_the_outputs():
    content, inputs = graphs.make("bilstm", size=98, hidden=8, features=8)
    model = keel.Model(content)
    every = range(model.subgraphs[0].tensor_count)
    reference = keel.Runner(model, kernels="reference", extra_outputs=every).run(inputs)
    assert_close(keel.Runner(model, extra_outputs=every).run(inputs), reference, SUMS)
    for index in every[::7]:
        outputs = keel.Runner(model, extra_outputs=[f"t{index}"]).run(inputs)
        assert_close(outputs, [reference[0], reference[1 + index]], SUMS)


def test_two_models_on_one_workspace_hold_the_larger_need():
    cases = [network(24), network(64)]
    alone = [runner_for(content) for content, _ in cases]
    expected = [runner.run(g.feeds) for runner, (_, g) in zip(alone, cases, strict=True)]
    small, large = (runner.memory().workspace_bytes for runner in alone)
    assert 0 < small < large

    workspace = keel.Workspace()
    shared = [runner_for(content, workspace=workspace) for content, _ in cases]
    for index, size in [(0, small), (1, large), (0, large)]:
        assert_close(shared[index].run(cases[index][1].feeds), expected[index])
        assert workspace.bytes == size


def test_threads_take_turns_on_one_workspace():
    workspace = keel.Workspace()

    def work(size):
        content, g = network(size)
        expected = runner_for(content).run(g.feeds)
        for _ in range(10):
            assert_close(runner_for(content, workspace=workspace).run(g.feeds), expected)
            workspace.trim()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [8, 16, 24, 32]))


def test_a_memory_limit_refuses_a_plan_before_it_takes_memory():
    content, g = network()
    runner = runner_for(content, memory_limit=1 << 20)
    with pytest.raises(keel.OutOfMemoryError, match="memory limit is 1048576"):
        runner.run(g.random((1, 512, 512, 3)))
    assert runner.memory().workspace_bytes == 0
    assert runner.run(g.feeds)[0].shape == (1, 4)


def assign(g, name, value):
    handle = g.op("VAR_HANDLE", [], dtype="resource", shared_name=name)
    g.op("ASSIGN_VARIABLE", [handle, value], outputs=[])


@pytest.mark.parametrize("count", [2, 3])
def test_a_memory_limit_counts_the_variables_of_all_stages(count):
    g = Graph()
    x, size = g.input(np.ones(1 << 18, "float32")), g.input([1], "int32")
    for i in range(count):
        assign(g, f"v{i}", x)
        size = g.op("RESHAPE", [size, size], dtype="int32")  # It ends the stage.
    runner = runner_for(g.build(size), memory_limit=5 << 19)
    if count == 2:
        assert runner.run(g.feeds) == [1]
    else:
        with pytest.raises(keel.OutOfMemoryError, match="3145728 bytes for its variables"):
            runner.run(g.feeds)


def test_the_plans_of_many_shapes_share_the_next_value_of_a_variable():
    g = Graph()
    total = g.op("SUM", [g.input(np.ones(1, "float32")), g.ints(0)])
    assign(g, "v", g.op("FILL", [g.ints(1 << 18), total], dtype="float32"))
    runner = runner_for(g.build(total))
    for length in range(1, 9):
        assert runner.run(np.ones(length, "float32")) == [length]
    assert runner.memory().tensor_bytes < 3 << 20


@pytest.mark.parametrize("shared", ["workspace", "state"])
@pytest.mark.parametrize("stop", [{"timeout": 0.01}, {"should_cancel": lambda: True}])
def test_a_run_that_waits_for_its_turn_can_be_stopped(shared, stop):
    content, g = network()
    model, workspace = keel.Model(content), keel.Workspace()
    holder = keel.Runner(model, workspace=workspace)
    sharing = {"workspace": workspace} if shared == "workspace" else {"share_state_with": holder}
    waiter = keel.Runner(model, **sharing)
    has_turn, may_end = threading.Event(), threading.Event()

    def hold():
        has_turn.set()
        return not may_end.wait(60)

    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(holder.run, g.feeds, should_cancel=hold)
        has_turn.wait()
        with pytest.raises((keel.DeadlineExceededError, keel.CancelledError)):
            waiter.run(g.feeds, **stop)
        may_end.set()
        assert_close(held.result(), waiter.run(g.feeds))


def test_workers_sleep_between_runs():
    content, g = network(64)
    others = set(Path("/proc/self/task").iterdir())
    runner = runner_for(content, threads=2)
    runner.run(g.feeds)
    (worker,) = set(Path("/proc/self/task").iterdir()) - others
    for _ in range(1000):
        state = (worker / "stat").read_text().rpartition(") ")[2][0]
        if state == "S":
            break
        time.sleep(0.01)
    assert state == "S"


def test_a_profile_accounts_for_every_operator_and_all_time():
    content, inputs = graphs.make("gpu_refused")
    _, profile = profiled(content, inputs)
    assert len(profile.fates) == keel.Model(content).subgraphs[0].operator_count
    working = {each for each, fate in profile.fates.items() if fate in ("run", "fused")}
    assert {each for step in profile.steps for each in step.operators} == working
    assert all(
        step.executions == 1 and step.nanoseconds > 0 and step.reason for step in profile.steps
    )
    assert sum(step.nanoseconds for step in profile.steps) <= profile.nanoseconds


def test_only_a_profiled_run_has_a_profile():
    content, g = network()
    runner = runner_for(content)
    runner.run(g.feeds, profile=True)
    runner.run()
    with pytest.raises(keel.InvalidArgumentError, match="not profiled"):
        runner.profile()


def test_heavy_operators_stay_fast_around_a_shape_that_depends_on_data():
    g = Graph()
    image, mask = g.input(g.random((1, 4, 4, 3))), g.input(g.random((16,), "bool"))
    features = g.op("CONV_2D", [image, g.const(g.random((8, 1, 1, 3)))], stride_h=1, stride_w=1)
    chosen = g.op("RESHAPE", [g.op("WHERE", [mask], dtype="int64"), g.ints(-1)])
    rows = g.op("GATHER", [g.op("RESHAPE", [features, g.ints(16, 8)]), chosen])
    content = g.build([g.op("FULLY_CONNECTED", [rows, g.const(g.random((32, 8)))])])
    used = backends(checked(content, g.feeds))
    assert "reference" not in (used[0], used[-1])
    runner = runner_for(content)
    for count in (3, 0, 16):
        assert runner.run([image.data, np.arange(16) < count])[0].shape == (count, 32)
    assert not runner.plan().is_complete
