"""How XNNPACK's steps are gathered into subgraphs, and where the values between them live."""

from collections import Counter

import numpy as np
import pytest

import keel
from support import graphs
from support.builder import Graph
from support.cpu import HAS_FLOAT16
from support.quantized_layers import image, layer
from support.running import SUMS, backends, checked, on_and_off, runner_for
from support.tolerance import Tolerance, assert_close

XNNPACK = {"kernels": "xnnpack"}
FLOAT16 = {"precision": "float16", **XNNPACK}
SAME = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def partition_sizes(profile):
    return list(Counter(s.partition for s in profile.steps if s.partition is not None).values())


def floats(g, *shape):
    return g.const(g.random(shape) / np.float32(np.sqrt(np.prod(shape[1:]))))


def mobile_network(size):
    """An inverted residual with squeeze and excitation, and a classifier."""
    g = Graph()
    x = g.op("CONV_2D", [g.input(g.random((1, size, size, 3))), floats(g, 8, 3, 3, 3)], **SAME)
    y = g.op("HARD_SWISH", [g.op("CONV_2D", [x, floats(g, 24, 1, 1, 8)], **SAME)])
    y = g.op("RELU6", [g.op("DEPTHWISE_CONV_2D", [y, floats(g, 1, 3, 3, 24)], **SAME)])
    y = g.op("PRELU", [y, floats(g, 1, 1, 24)])
    y = g.op("MUL", [y, g.op("LOGISTIC", [g.op("MEAN", [y, g.ints(1, 2)], keep_dims=True)])])
    y = g.op("ADD", [x, g.op("CONV_2D", [y, floats(g, 8, 1, 1, 24)], **SAME)])
    whole = {"filter_height": size, "filter_width": size, **SAME, "padding": "VALID"}
    y = g.op("RESHAPE", [g.op("AVERAGE_POOL_2D", [y], **whole), g.ints(1, 8)])
    y = g.op("FULLY_CONNECTED", [y, floats(g, 10, 8)])
    return g.build([g.op("SOFTMAX", [y], beta=1.0)]), g.feeds


def test_a_mobile_network_is_one_partition_and_its_profile_times_each_step():
    profile = checked(*mobile_network(12), **XNNPACK)
    assert partition_sizes(profile) == [len(profile.steps)] == [13]
    assert all(step.executions == 1 and step.nanoseconds > 0 for step in profile.steps)


def test_two_models_keep_their_inner_values_in_one_xnn_workspace():
    cases = [mobile_network(16), mobile_network(48)]
    alone = [runner_for(content, **XNNPACK) for content, _ in cases]
    expected = [runner.run(inputs) for runner, (_, inputs) in zip(alone, cases, strict=True)]
    assert not any(runner.plan().allocations for runner in alone), "the arena holds nothing"
    small, large = (runner.memory().workspace_bytes for runner in alone)
    assert 16 * 16 * 24 * 4 < small < 48 * 48 * 24 * 4 < large

    workspace = keel.Workspace()
    shared = [runner_for(content, workspace=workspace, **XNNPACK) for content, _ in cases]
    for index, size in [(0, small), (1, large), (0, large)]:
        assert_close(shared[index].run(cases[index][1]), expected[index])
        assert workspace.bytes == size
    workspace.trim()
    assert workspace.bytes == 0
    assert_close(shared[0].run(), expected[0])
    assert workspace.bytes == small


def test_without_subgraphs_the_arena_holds_them():
    content, inputs = mobile_network(12)
    apart = runner_for(content, disabled_optimizations=["xnnpack-subgraphs"], **XNNPACK)
    assert_close(apart.run(inputs), runner_for(content, **XNNPACK).run(inputs), SUMS)
    assert apart.plan().allocations


def test_profiled_and_plain_runs_each_plan_once():
    content, inputs = mobile_network(12)
    runner = runner_for(content, **XNNPACK)
    with keel.trace() as events:
        for profile in (False, True, False, True):
            runner.run(inputs, profile=profile)
    assert sum((e.category, e.name, e.kind) == ("plan", "plan", "begin") for e in events) == 2


def test_a_memory_limit_counts_inner_values():
    runner = runner_for(mobile_network(256)[0], memory_limit=4 << 20, **XNNPACK)
    with pytest.raises(keel.OutOfMemoryError, match="memory limit"):
        runner.plan()
    assert runner.memory().workspace_bytes == 0


def test_partitions_are_capped():
    g = Graph()
    y = g.input(g.random((5,)))
    for _ in range(300):
        y = g.op("NEG", [g.op("TANH", [y])])
    assert partition_sizes(checked(g.build([y]), g.feeds, **XNNPACK)) == [256, 256, 88]


def test_keels_steps_cut_more_partitions_than_one_xnn_workspace_takes():
    assert partition_sizes(checked(*graphs.make("ping_pong", size=2400), **XNNPACK)) == [1] * 1200


def test_a_value_that_leaves_is_also_read_inside_in_another_shape():
    g = Graph()
    y = g.op("TANH", [g.input(g.random((4, 6)))])
    z = g.op("SOFTMAX", [g.op("RESHAPE", [y, g.ints(8, 3)])], beta=1.0)
    outputs = [g.op("NEG", [z]), g.op("CUMSUM", [y, g.const(0, "int32")])]
    assert partition_sizes(checked(g.build(outputs), g.feeds, **XNNPACK)) == [3]


def test_parts_that_only_share_memory_cut_a_partition():
    g = Graph()
    x = g.input(g.random((4, 6)))
    joined = g.op("CONCATENATION", [g.op("TANH", [x]), g.op("ABS", [x])], axis=0)
    rows = g.op("SLICE", [g.op("NEG", [joined]), g.ints(3, 0), g.ints(2, 6)])
    content = g.build([g.op("LOGISTIC", [rows])])
    assert partition_sizes(checked(content, g.feeds, **XNNPACK)) == [2, 1, 1]


def test_a_refused_operator_takes_its_elementwise_neighbours_into_one_region():
    g = Graph()
    x = g.op("FULLY_CONNECTED", [g.input(g.random((4, 32))), floats(g, 32, 32)])
    y = g.op("MUL", [x, g.op("RSQRT", [g.op("ADD", [g.op("SQUARE", [x]), g.const(1.0)])])])
    y = g.op("TANH", [g.op("FULLY_CONNECTED", [y, floats(g, 32, 32)])])
    profile = checked(g.build([y]), g.feeds, **XNNPACK)
    assert [len(step.operators) for step in profile.steps] == [1, 4, 1, 1]
    assert [backend == "xnnpack" for backend in backends(profile)] == [True, False, True, True]


@pytest.mark.parametrize("kind", ["FULLY_CONNECTED", "CONV_2D"])
@pytest.mark.parametrize("form", ["float32", "dynamic range", "int8", "uint8"])
def test_a_wide_layer_in_pieces_gives_the_same(form, kind):
    g = Graph()
    x = image(g, (1, 6, 6, 2048), form if "int" in form else "float32")
    # Over 4 MiB, and so several times half of any L2 cache.
    channels = 531 if form == "float32" else 2067
    shape = (channels, 2048) if kind == "FULLY_CONNECTED" else (channels, 1, 1, 2048)
    if form == "float32":
        options = SAME if kind == "CONV_2D" else {}
        y = g.op(kind, [x, floats(g, *shape), floats(g, channels)], **options)
    else:
        y = layer(g, kind, x, shape)
    content = g.build([y])
    cut, whole = (
        runner_for(content, disabled_optimizations=off, **XNNPACK)
        for off in ([], ["xnnpack-pieces"])
    )
    assert_close(cut.run(g.feeds), whole.run(g.feeds), SUMS)
    assert cut.memory().workspace_bytes > whole.memory().workspace_bytes


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("channels", "stride", "has_bias"), [(1, 1, False), (2, 2, True), (3, 1, True)]
)
def test_a_narrow_convolution_of_several_pixels_at_once(channels, stride, has_bias, padding):
    g = Graph()
    inputs = [g.input(g.random((2, 40, 72, 8))), floats(g, channels, 3, 9, 8)]
    inputs += [floats(g, channels)] if has_bias else []
    y = g.op("CONV_2D", inputs, padding=padding, stride_h=1, stride_w=stride)
    content = g.build([g.op("TANH", [y])])
    on_and_off(content, g.feeds, "xnnpack-pixels", **XNNPACK)
    on, off = (
        runner_for(content, disabled_optimizations=d, **XNNPACK) for d in ([], ["xnnpack-pixels"])
    )
    on.plan(), off.plan()
    assert on.memory().weight_bytes > off.memory().weight_bytes, "the filter is wider"


@pytest.mark.parametrize("kind", ["PRELU", "SUB", "MUL"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_constant_repeated_along_a_row(kind, dtype):
    g = Graph()
    x = image(g, (2, 9, 7, 5), "float32" if kind == "PRELU" else dtype)
    constant = g.const(g.random((1, 1, 5), x.dtype.name), quant=x.quant)
    y = g.op(kind, [constant, x] if kind == "SUB" else [x, constant])
    quantized = x.quant is not None
    for profile in on_and_off(
        g.build([y]), g.feeds, "xnnpack-rows", quantized=quantized, **XNNPACK
    ):
        assert backends(profile) == ["xnnpack"]


@pytest.mark.skipif(not HAS_FLOAT16, reason="the CPU has no float16 arithmetic")
class TestFloat16:
    def test_a_network_is_rounded_and_a_profile_changes_nothing(self):
        content, inputs = mobile_network(12)
        runner = runner_for(content, **FLOAT16)
        full, reduced = runner_for(content, **XNNPACK).run(inputs), runner.run(inputs)
        assert_close(reduced, full, Tolerance(of_largest=0.01))
        assert np.abs(reduced[0] - full[0]).max() > 1e-6
        assert_close(runner.run(inputs, profile=True), reduced, SUMS)
        assert set(backends(runner.profile())) == {"xnnpack"}

    def test_sums_squares_and_large_constants_stay_in_float32(self):
        g = Graph()
        x = g.input(np.full((2, 32), 1000, "float32"))
        y = g.op("FULLY_CONNECTED", [x, g.const(np.eye(96, 32, dtype="float32") + 1)])
        outputs = [
            g.op("SUM", [y, g.ints(1)]),
            g.op("MEAN", [g.op("MUL", [y, y]), g.ints(1)]),
            g.op("ADD", [y, g.const(-1e9)]),
        ]
        checked(g.build(outputs), g.feeds, Tolerance(relative=0.01), **FLOAT16)


def test_the_logistic_of_a_huge_number_is_not_nan():
    g = Graph()
    x = g.input(np.tile(np.float32([-3e38, -1e30, 0, 1e30, 3e38, np.nan]), 16))
    content = g.build(g.op("LOGISTIC", [g.op("NEG", [x])]))
    (y,) = runner_for(content, kernels="xnnpack").run(g.feeds)
    np.testing.assert_allclose(y, np.tile([1, 1, 0.5, 0, 0, np.nan], 16), atol=1e-6)
