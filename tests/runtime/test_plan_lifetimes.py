"""Which plans a runner keeps, and that what a shape produced goes with them."""

import numpy as np
import pytest

import keel
from support import resizable
from support.builder import Graph
from support.running import SUMS, runner_for
from support.tolerance import Tolerance, assert_close

WIDTH, LONGEST = 64, 512
# At length 1 an output is one sum, so its largest value says nothing about its terms of about 1.
SHORT_SUMS = Tolerance(absolute=1e-5, relative=SUMS.relative, of_largest=SUMS.of_largest)


def added(g, x, positions):
    return g.op("ADD", [x, positions]), lambda x, p: x + p


def as_weights(g, x, positions):
    return g.op("FULLY_CONNECTED", [x, positions, None]), lambda x, p: x @ p.T


def transposed_weights(g, x, positions):
    scores = g.op("BATCH_MATMUL", [x, x], adj_y=True)
    return g.op("BATCH_MATMUL", [scores, positions]), lambda x, p: x @ x.T @ p


def as_filter(g, x, positions):
    image, taps = (g.op("RESHAPE", [y, g.ints(1, 1, -1, WIDTH)]) for y in (x, positions))
    filters = g.op("TRANSPOSE", [taps, g.ints(2, 0, 1, 3)])
    bias = g.op("SUM", [positions, g.ints(1)])
    y = g.op("CONV_2D", [image, filters, bias], **resizable.SAME)
    return y, lambda x, p: (x @ p.T + p.sum(1))[None, None]


def after_a_layer(g, x, positions):
    weights = resizable.floats(g, WIDTH, WIDTH)
    y = g.op("ADD", [g.op("FULLY_CONNECTED", [x, weights, None]), positions])
    return y, lambda x, p: x @ weights.data.T + p


class Positional:
    def __init__(self, use, tolerance=SHORT_SUMS, function=None):
        self.g, self.tolerance = Graph(), tolerance
        x = resizable.open_input(self.g, (1, WIDTH), 0)
        positions, self.positions = resizable.projected_positions(self.g, x, LONGEST, function)
        y, self.expected = use(self.g, x, positions)
        self.content = self.g.build(y)

    def request(self, runner, lengths):
        for length in lengths:
            x = self.g.random((length, WIDTH))
            expected = self.expected(x, self.positions[:length])
            assert_close(runner.run(x), [expected], self.tolerance)


def folder_contents(folder):
    return {path.name: path.stat().st_size for path in folder.glob("*.weights")}


@pytest.mark.parametrize("kernels", ["keel", "xnnpack"])
@pytest.mark.parametrize("use", [added, as_weights, transposed_weights, as_filter, after_a_layer])
@pytest.mark.parametrize("function", [None, "SIN"])
def test_what_a_length_produced_goes_with_its_plan_and_never_to_disk(
    use, kernels, function, tmp_path
):
    model = Positional(use, function=function)
    runner = keel.Runner(keel.Model(model.content, cache_dir=tmp_path), kernels=kernels, threads=1)
    closing = [1, 2, 5, 17, 40, 100, 200, 300]  # As many as the plans that are kept.
    model.request(runner, closing)
    held, stored = runner.memory().weight_bytes, folder_contents(tmp_path)
    model.request(runner, [*range(20, 100), *closing])
    assert runner.memory().weight_bytes == held
    assert folder_contents(tmp_path) == stored
    # The file's own weights, in a few layouts, are all that is stored.
    assert sum(stored.values()) < 8 * WIDTH * WIDTH * 4


def test_weights_that_were_quantized_for_a_length_go_too():
    model = Positional(as_weights, Tolerance(of_largest=0.05))
    runner = runner_for(model.content, precision="dynamic-int8")
    closing = range(300, 308)
    model.request(runner, closing)
    held = runner.memory().weight_bytes
    model.request(runner, [*range(200, 240), *closing])
    assert runner.memory().weight_bytes == held


def first_rows(g, table, length):
    size = g.op("CONCATENATION", [g.ints(1), length, g.ints(-1)], axis=0)
    return g.op("SLICE", [table, g.ints(0, 0, 0), size]), lambda n: np.arange(n)


def middle_rows(g, table, length):
    bounds = (g.op(kind, [g.ints(150), length]) for kind in ("SUB", "ADD"))
    matrix = g.op("SQUEEZE", [table], squeeze_dims=[0])
    return g.op("STRIDED_SLICE", [matrix, *bounds, g.ints(1)]), lambda n: np.arange(
        150 - n, 150 + n
    )


def gathered_rows(g, table, length, step=1):
    limit = g.op("RESHAPE", [g.op("ADD", [length, g.ints(150)]), g.ints()])
    rows = g.op("RANGE", [g.const(150, "int32"), limit, g.const(step, "int32")])
    return g.op("GATHER", [table, rows], axis=1), lambda n: np.arange(150, 150 + n, step)


def every_other_row(g, table, length):
    return gathered_rows(g, table, length, step=2)


def rows_of_rows(g, table, length):
    rows, positions = middle_rows(g, table, length)
    return g.op("STRIDED_SLICE", [rows, g.ints(1), g.ints(999), g.ints(1)]), lambda n: positions(n)[
        1:
    ]


@pytest.mark.parametrize("disabled", [(), ["table-slices"]])
@pytest.mark.parametrize(
    "select", [first_rows, middle_rows, gathered_rows, every_other_row, rows_of_rows]
)
def test_products_of_the_rows_that_a_length_selects(select, disabled):
    g = Graph()
    x = resizable.open_input(g, (1,), 0)
    half = g.const(g.random((1, 300, WIDTH), "float16"))
    table = g.op("DEQUANTIZE", [half], dtype="float32")
    rows, positions = select(g, table, g.op("SHAPE", [x], dtype="int32", out_type="int32"))
    first, bias, second = (resizable.floats(g, *s) for s in [(80, WIDTH), (80,), (80, 70)])
    y = g.op("FULLY_CONNECTED", [rows, first, bias], fused_activation_function="RELU")
    runner = runner_for(g.build(g.op("BATCH_MATMUL", [y, second])), disabled_optimizations=disabled)
    whole = np.maximum(half.data[0].astype("float32") @ first.data.T + bias.data, 0) @ second.data
    for length in [1, 2, 3, 16, 17, 100, 150, 127, 128, 129, 5]:
        assert_close(runner.run(np.zeros(length, "float32")), [whole[positions(length)]], SUMS)


@pytest.mark.parametrize("disabled", [(), ["table-slices"]])
@pytest.mark.parametrize("select", [first_rows, middle_rows, gathered_rows, every_other_row])
def test_functions_of_the_rows_that_a_length_selects(select, disabled):
    g = Graph()
    x = resizable.open_input(g, (1,), 0)
    table, factors = resizable.floats(g, 1, 300, WIDTH), resizable.floats(g, WIDTH)
    rows, positions = select(g, table, g.op("SHAPE", [x], dtype="int32", out_type="int32"))
    y = g.op("ADD", [g.op("TANH", [g.op("MUL", [factors, rows])]), rows])
    outputs = [g.op("CONCATENATION", [y, rows], axis=axis) for axis in (-1, -2)]
    runner = runner_for(g.build(outputs), disabled_optimizations=disabled)
    for length in [1, 2, 3, 16, 17, WIDTH, 100, 150, 127, 128, 129, 5]:
        chosen = table.data[0, positions(length)]
        expected = np.tanh(factors.data * chosen) + chosen
        for axis, result in zip((-1, -2), runner.run(np.zeros(length, "float32")), strict=True):
            whole = np.concatenate([expected, chosen], axis)
            assert_close(result.reshape(whole.shape), whole, SHORT_SUMS)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
@pytest.mark.parametrize("disabled", [(), ["table-slices"]])
def test_sinusoids_of_a_range(dtype, disabled):
    g = Graph()
    waves, expected = resizable.sinusoids(g, resizable.open_input(g, (1, WIDTH), 0), dtype)
    runner = runner_for(g.build(waves), disabled_optimizations=disabled)
    for length in [1, 2, WIDTH // 2, 64, 65, 128, 300, 257]:
        (result,) = runner.run(np.zeros((length, WIDTH), "float32"))
        assert_close(result, expected(length), Tolerance(absolute=1e-6))


def test_similar_lengths_share_their_sinusoids():
    def folded_nodes(**options):
        runner = runner_for(content, **options)
        runner.run(np.zeros((257, WIDTH), "float32"))
        with keel.trace() as events:
            runner.run(np.zeros((300, WIDTH), "float32"))
        return sum((e.category, e.name, e.kind) == ("weights", "fold", "begin") for e in events)

    g = Graph()
    content = g.build(resizable.sinusoids(g, resizable.open_input(g, (1, WIDTH), 0))[0])
    # The range, its cast, the angles, their sines and cosines, and the two joined.
    assert folded_nodes(disabled_optimizations=["table-slices"]) == folded_nodes() + 6


@pytest.mark.parametrize(("function", "tables"), [(None, 1), ("SIN", 2)])
def test_similar_lengths_share_one_projection(function, tables):
    def projections(**options):
        runner = runner_for(model.content, **options)
        with keel.trace() as events:
            model.request(runner, range(257, 300))
        sizes = [e.bytes for e in events if (e.category, e.name) == ("memory", "allocate")]
        return sizes.count(LONGEST * WIDTH * 4), sizes.count(280 * WIDTH * 4)

    # Each length still takes memory for its input, and may for its packed weights and its output.
    model = Positional(as_weights, function=function)
    whole, of_one_length = projections()
    assert whole == tables
    assert projections(disabled_optimizations=["table-slices"]) == (0, of_one_length + 1 + tables)


def test_a_length_that_stays_is_computed_once():
    model = Positional(added)
    runner = runner_for(model.content)
    model.request(runner, [100])
    assert len(runner.plan().steps) == 1


def test_the_weights_beside_such_a_constant_still_come_from_disk(tmp_path):
    model = Positional(after_a_layer)
    for launch in range(2):
        runner = keel.Runner(keel.Model(model.content, cache_dir=tmp_path), threads=1)
        model.request(runner, [100])
        if launch == 0:
            stored = folder_contents(tmp_path)
    assert runner.memory().mapped_weight_bytes >= WIDTH * WIDTH * 4
    assert folder_contents(tmp_path) == stored


def count_plans(runner, inputs):
    with keel.trace() as events:
        outputs = runner.run(inputs)
    return outputs, sum((e.category, e.name, e.kind) == ("plan", "plan", "begin") for e in events)


def call(g, flag, callee, operands):
    branches = {"then_subgraph_index": callee, "else_subgraph_index": callee}
    return g.op("IF", [flag, *operands], dtype="float32", **branches)


def layer(g, depth):
    """A subgraph of (flag, x, weights), whose product lies `depth` calls further down."""
    callee = g.subgraph()
    flag, x, weights = callee.parameter((), "bool"), callee.parameter(), callee.parameter()
    if depth == 0:
        return callee.returns(callee.op("FULLY_CONNECTED", [x, weights, None]))
    return callee.returns(call(callee, flag, layer(g, depth - 1), [flag, x, weights]))


@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("differences", ["constants", "shapes"])
def test_a_subgraph_with_many_callers_is_planned_only_in_the_first_run(differences, depth):
    g = Graph()
    flag, x, callee = g.input(True, "bool"), g.input(g.random((2, 8))), layer(g, depth)
    if differences == "constants":
        all_weights = [g.const(g.random((8, 8))) for _ in range(30)]
    else:
        all_weights = [g.input(g.random((rows, 8))) for rows in range(1, 31)]
    runner = runner_for(g.build([call(g, flag, callee, [flag, x, w]) for w in all_weights]))
    assert count_plans(runner, g.feeds)[1] >= 30
    outputs, plans = count_plans(runner, g.feeds)
    assert plans == 0
    assert_close(outputs, [x.data @ w.data.T for w in all_weights], SUMS)


def test_callers_that_pass_the_same_share_a_plan():
    def plans(is_shared):
        g = Graph()
        flag, x, callee = g.input(True, "bool"), g.input(g.random((2, 8))), layer(g, 0)
        weights = [g.const(g.random((8, 8))) for _ in range(30)]
        for i in range(30):
            x = call(g, flag, callee, [flag, x, weights[0 if is_shared else i]])
        return count_plans(runner_for(g.build(x)), g.feeds)[1]

    assert plans(is_shared=True) == plans(is_shared=False) - 29
