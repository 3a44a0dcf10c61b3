"""The structural passes: each applies where it should, nowhere else, and changes no result."""

import numpy as np
import pytest

from support import graphs
from support.builder import Graph, Quant, Sparse
from support.running import checked, fates, kernels, on_and_off, runner_for

PLAIN = {"kernels": "xnnpack"}  # Few fusions, so that each pass's own effect shows.


def conv(g, x, channels=4, padding="VALID", stride=1, **options):
    weights = g.const(g.random((channels, 3, 3, 3)))
    return g.op(
        "CONV_2D", [x, weights], padding=padding, stride_h=stride, stride_w=stride, **options
    )


def pad(g, x, before, after):
    return g.op("PAD", [x, g.const(np.array([before, after], "int32").T)])


def test_dead_operators_do_not_run():
    g = Graph()
    x = g.input(g.random((1, 4)))
    g.op("TANH", [g.op("ABS", [x])])
    on, off = on_and_off(g.build([g.op("NEG", [x])]), g.feeds, "dead-code", **PLAIN)
    assert fates(on) == ["removed", "removed", "run"]
    assert fates(off) == ["run"] * 3


@pytest.mark.parametrize("sparse", [False, True])
def test_half_precision_and_sparse_weights_are_folded(sparse):
    g = Graph()
    dense = g.random((40, 16), "float16") * (g.random((40, 16)) > 1)
    weights = g.const(dense, "float16", sparse=Sparse("ds") if sparse else None)
    if sparse:
        weights = g.op("DENSIFY", [weights])
    x = g.input(g.random((2, 16)))
    y = g.op("FULLY_CONNECTED", [x, g.op("DEQUANTIZE", [weights], dtype="float32")])
    on, off = on_and_off(g.build([y]), g.feeds, "constant-folding", **PLAIN)
    assert fates(on) == ["folded"] * (1 + sparse) + ["run"]
    assert "folded" not in fates(off)


def test_shape_arithmetic_is_folded():
    g = Graph()
    x = g.input(g.random((2, 3, 4)))
    shape = g.op("REVERSE_V2", [g.op("SHAPE", [x], dtype="int32", out_type="int32"), g.ints(0)])
    profile = checked(g.build([g.op("ABS", [g.op("RESHAPE", [x, shape])])]), g.feeds)
    assert fates(profile) == ["folded", "folded", "removed", "run"]


def test_a_large_broadcast_is_not_folded():
    g = Graph()
    ones = g.op("FILL", [g.ints(2048, 1024), g.const(1, "float32")], dtype="float32")
    profile = checked(g.build([g.op("ADD", [ones, g.input(g.random(()))])]), g.feeds, **PLAIN)
    assert fates(profile) == ["run", "run"]


@pytest.mark.parametrize("clamps", [["RELU"], ["RELU6"], ["RELU_N1_TO_1", "RELU"], ["RELU_0_TO_1"]])
def test_clamps_are_fused(clamps):
    g = Graph()
    y = conv(g, g.input(g.random((1, 6, 6, 3))), padding="SAME")
    for clamp in clamps:
        y = g.op(clamp, [y])
    on, off = on_and_off(g.build([y]), g.feeds, "activation-fusion", **PLAIN)
    assert kernels(on) == ["CONV_2D"]
    assert set(fates(on)) == {"fused"}
    assert len(off.steps) == 1 + len(clamps)


def test_a_clamp_is_not_fused_into_a_sum_of_plain_integers():
    g = Graph()
    terms = [g.input(np.arange(-60, 60, 10), "int8"), g.input(np.ones(12), "int8")]
    y = g.op("RELU6", [g.op("ADD", terms, quant=Quant(0.1, -20))])
    (result,) = runner_for(g.build(y)).run(g.feeds)
    np.testing.assert_array_equal(result, np.clip(np.arange(-59, 61, 10), -20, 40))


def test_a_clamp_stays_apart_if_its_input_is_needed_or_it_rescales():
    g = Graph()
    y = conv(g, g.input(g.random((1, 6, 6, 3))))
    q = g.input(g.random((8,), "int8"), quant=Quant(0.1, 3))
    rescaled = g.op("RELU", [g.op("ADD", [q, q])], quant=Quant(0.05, -128))
    content = g.build([y, g.op("RELU", [y]), rescaled])
    profile = checked(content, g.feeds, disabled_optimizations=["byte-tables"], **PLAIN)
    assert set(fates(profile)) == {"run"}


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("stride", [1, 2])
def test_spatial_padding_is_fused(padding, stride):
    g = Graph()
    padded = pad(g, g.input(g.random((1, 7, 6, 3))), (0, 2, 0, 0), (0, 1, 3, 0))
    content = g.build([conv(g, padded, 4, padding, stride), conv(g, padded, 5, padding, stride)])
    on, off = on_and_off(content, g.feeds, "padding-fusion", **PLAIN)
    assert kernels(on) == ["CONV_2D"] * 2
    assert len(off.steps) == 3


def test_padding_stays_before_a_pool_and_along_channels():
    g = Graph()
    x = g.input(g.random((1, 6, 6, 2)))
    window = {
        "filter_height": 2,
        "filter_width": 2,
        "stride_h": 1,
        "stride_w": 1,
        "padding": "VALID",
    }
    pooled = g.op("AVERAGE_POOL_2D", [pad(g, x, (0, 1, 1, 0), (0, 1, 1, 0))], **window)
    content = g.build([pooled, conv(g, pad(g, x, (0, 0, 0, 0), (0, 1, 0, 1)))])
    assert set(fates(checked(content, g.feeds, **PLAIN))) == {"run"}


def test_reshapes_slices_and_joins_take_no_step():
    g = Graph()
    x = g.op("RESHAPE", [g.input(g.random((2, 12))), g.ints(3, 8)])
    rows = g.op("UNPACK", [x], outputs=[g.like(x) for _ in range(3)], num=3, axis=0)
    half = g.op("SLICE", [rows[2], g.ints(4), g.ints(4)])
    parts = [g.op("ABS", [rows[1]]), g.op("NEG", [half]), g.op("SQUARE", [rows[0]])]
    y = g.op("RESHAPE", [g.op("CONCATENATION", parts, axis=0), g.ints(4, 5)])
    on, off = on_and_off(g.build([y]), g.feeds, "views", **PLAIN)
    assert kernels(on) == ["ABS", "NEG", "SQUARE"]
    assert len(off.steps) == 8


def test_values_that_cannot_share_memory_are_copied():
    g = Graph()
    x = g.input(g.random((2, 4)))
    a = g.op("ABS", [x])
    twice = g.op("CONCATENATION", [a, x, a, g.const(g.random((1, 4)))], axis=0)
    column = g.op("SLICE", [twice, g.ints(0, 1), g.ints(7, 1)])
    flat = g.op("RESHAPE", [a, g.ints(8)])
    outputs = [
        twice,
        column,
        a,
        a,
        flat,
        x,
        g.op("RESHAPE", [x, g.ints(8)]),
        g.const([1.0], "float32"),
    ]
    assert "copy" in kernels(checked(g.build(outputs), g.feeds))


def test_results_overwrite_inputs_that_nothing_needs():
    g = Graph()
    kept = g.op("ABS", [g.input(g.random((1024,)))])
    y = g.op("TANH", [g.op("NEG", [g.op("SQUARE", [kept])])])
    content = g.build([g.op("SUB", [y, kept])])
    on, off = on_and_off(content, g.feeds, "in-place", **PLAIN)
    assert (len(on.allocations), len(off.allocations)) == (1, 4)


def test_common_subexpressions_run_once():
    g = Graph()
    x = g.input(g.random((3, 4)))
    same = [g.op("TANH", [g.op("MUL", [x, g.const(2, "float32")])]) for _ in range(2)]
    others = [g.op("LEAKY_RELU", [x], alpha=alpha) for alpha in (0.1, 0.2)]
    others.append(g.op("MUL", [x, g.const(2, "float32")], fused_activation_function="RELU"))
    content = g.build([g.op("ADD", same), *others])
    on, off = on_and_off(content, g.feeds, "common-subexpressions", **PLAIN)
    assert fates(on) == ["run", "run", "removed", "removed", "run", "run", "run", "run"]
    assert set(fates(off)) == {"run"}


def test_transposes_compose_and_cancel():
    g = Graph()
    x = g.input(g.random((2, 3, 4)))
    there = g.op("TRANSPOSE", [x, g.ints(1, 2, 0)])
    back, further = (g.op("TRANSPOSE", [there, g.ints(*order)]) for order in [(2, 0, 1), (1, 0, 2)])
    on, off = on_and_off(g.build([g.op("ABS", [back]), further]), g.feeds, "transposes", **PLAIN)
    assert (kernels(on).count("TRANSPOSE"), kernels(off).count("TRANSPOSE")) == (1, 3)


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_a_transposed_square_tensor_as_both_operands(adj_x, adj_y, choice):
    g = Graph()
    t = g.op("TRANSPOSE", [g.input(g.random((2, 5, 5))), g.ints(0, 2, 1)])
    content = g.build([g.op("BATCH_MATMUL", [t, t], adj_x=adj_x, adj_y=adj_y)])
    on, off = on_and_off(content, g.feeds, "transposes", kernels=choice)
    assert (len(on.steps), len(off.steps)) == (1 if adj_x else 2, 2)


@pytest.mark.parametrize("adj_y", [False, True])
def test_a_product_by_a_constant_matrix_packs_it(adj_y):
    g = Graph()
    matrix = g.const(g.random((1, 40, 20) if adj_y else (1, 20, 40)))
    y = g.op("BATCH_MATMUL", [g.input(g.random((3, 5, 20))), matrix], adj_y=adj_y)
    on, off = on_and_off(g.build([y]), g.feeds, "constant-products", **PLAIN)
    assert (kernels(on), kernels(off)) == (["FULLY_CONNECTED"], ["BATCH_MATMUL"])


def test_input_projections_leave_an_unrolled_recurrence():
    steps = 6
    content, inputs = graphs.make("bilstm", size=49 * steps, hidden=8, features=8)
    on, off = on_and_off(content, inputs, "product-batching", **PLAIN)
    saved = kernels(off).count("FULLY_CONNECTED") - kernels(on).count("FULLY_CONNECTED")
    assert saved == 2 * (steps - 1)


def test_only_independent_products_are_batched():
    g = Graph()
    weights = g.const(g.random((32, 32)) / 8)
    x = g.input(g.random((1, 32)))
    other_bias = g.op("FULLY_CONNECTED", [x, weights, g.const(g.random((32,)))])
    first = g.op("FULLY_CONNECTED", [x, weights])
    dependent = g.op("FULLY_CONNECTED", [first, weights])
    late = g.op("FULLY_CONNECTED", [g.op("ABS", [g.input(g.random((3, 32)))]), weights])
    profile = checked(g.build([dependent, late, other_bias]), g.feeds, **PLAIN)
    assert fates(profile) == ["run", "fused", "run", "run", "fused"]


def through_batches(g, x, paddings, crops, **options):
    blocks = g.ints(2, 3)
    split = g.op("SPACE_TO_BATCH_ND", [x, blocks, g.const(paddings)])
    return g.op("BATCH_TO_SPACE_ND", [conv(g, split, **options), blocks, g.const(crops)])


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
@pytest.mark.parametrize(
    ("crops", "padding", "is_fused"),
    [
        ([[0, 1], [0, 2]], "VALID", True),
        ([[2, 0], [1, 0]], "VALID", True),
        ([[3, 0], [0, 0]], "VALID", False),
        ([[0, 1], [0, 2]], "SAME", False),
    ],
)
def test_a_convolution_through_batches_is_dilated(crops, padding, is_fused, choice):
    g = Graph()
    x = g.input(g.random((2, 9, 10, 3)))
    content = g.build(through_batches(g, x, [[2, 3], [3, 5]], crops, padding=padding))
    on, off = on_and_off(content, g.feeds, "dilation-fusion", kernels=choice)
    assert (len(on.steps), len(off.steps)) == (1 if is_fused else 3, 3)


def test_the_last_steps_work_in_the_output():
    g = Graph()
    x = g.input(g.random((1, 40, 40, 3)))
    content = g.build(g.op("TANH", [conv(g, x)]))
    on, off = on_and_off(content, g.feeds, "in-place", **PLAIN)
    assert [sum(a.tensor is not None for a in p.allocations) for p in (on, off)] == [0, 1]


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_a_pad_with_a_fill_value_keeps_it(choice):
    g = Graph()
    x = g.input(g.random((1, 7, 6, 3)))

    def filled(*paddings):
        return g.op("PAD", [x, g.const(paddings), g.const(np.float32(5))])

    framed = filled([0, 0], [1, 1], [1, 1], [0, 0])
    widened = filled([0, 0], [0, 0], [0, 0], [0, 1])
    outputs = [conv(g, framed), g.op("ADD", [conv(g, x, padding="SAME"), widened])]
    checked(g.build(outputs), g.feeds, kernels=choice)


@pytest.mark.parametrize(("size", "stride"), [((16, 16), 1), ((1, 64), 2)])
@pytest.mark.parametrize("backend", ["keel", "xnnpack"])
def test_a_late_resize_keeps_strides_and_activations(size, stride, backend):
    g = Graph()
    y = g.op("RESIZE_BILINEAR", [g.input(g.random((1, 4, 2, 8))), g.ints(*size)])
    y = g.op("CONV_2D", [y, g.const(g.random((4, 1, 1, 8)))], padding="VALID", stride_h=stride,
             stride_w=1, fused_activation_function="RELU")  # fmt: skip
    checked(g.build(y), g.feeds, overrides={"*": f"backend={backend}"})


def test_sparse_constants_of_a_composite_that_share_their_values_stay_apart():
    g = Graph()
    x = g.input(np.arange(16, dtype="float32")[None])
    body = g.subgraph()
    row = body.parameter((1, 16))
    identity = body.const(np.eye(16), "float32", sparse=Sparse("ds"))
    mirror = body.const(np.eye(16)[::-1].copy(), "float32", sparse=Sparse("ds"))
    mirror.table.buffer = identity.table.buffer
    body.returns(
        [body.op("FULLY_CONNECTED", [row, body.op("DENSIFY", [w])]) for w in (identity, mirror)]
    )
    outputs = g.op("STABLEHLO_COMPOSITE", [x], outputs=[g.tensor(), g.tensor()], name="two",
                   decomposition_subgraph_index=body)  # fmt: skip
    same, reverse = runner_for(g.build(outputs)).run(g.feeds)
    assert (same.tolist(), reverse.tolist()) == ([[*range(16)]], [[*range(15, -1, -1)]])


def test_a_clamp_of_scaled_int32_bounds_real_numbers():
    g = Graph()
    x = g.input(g.random((3, 8), "int8"), quant=Quant(0.1))
    weights = g.const(g.random((5, 8), "int8"), quant=Quant(0.01))
    sums = g.op("FULLY_CONNECTED", [x, weights], dtype="int32", quant=Quant(0.001))
    content = g.build([g.op("RELU6", [sums])])
    on, _ = on_and_off(content, g.feeds, "activation-fusion")
    assert fates(on) == ["run", "run"]
    expected = np.clip(np.rint(x.real @ weights.real.T / 0.001), 0, 6000)
    assert expected.max() == 6000
    np.testing.assert_array_equal(runner_for(content).run(g.feeds)[0], expected)
