"""Skipping the padding of sequences."""

import numpy as np
import pytest

import keel
from support.builder import Graph, Quant
from support.graphs import FloatGraph
from support.running import runner_for
from support.text_encoders import LOWEST, Encoder, right_padded
from support.tolerance import Tolerance, assert_close

CLOSE = Tolerance(relative=1e-4, of_largest=1e-4)
LENGTH = 40
POSITIONS = np.arange(LENGTH)[None]
# Which positions are real, and how many a run then computes.
PATTERNS = {
    "right": (POSITIONS < 11, 12),
    "left": (POSITIONS >= 33, 8),
    "holes": (POSITIONS % 7 == 0, 8),
    "one": (POSITIONS == 0, 4),
    "nearly full": (POSITIONS < 39, LENGTH),
    "full": (POSITIONS >= 0, LENGTH),
}
MASKS = ["additive", "select", "multiplied", "pairs", "gathered", "causal", "relative",
         "from_ids", "inverted"]  # fmt: skip
POOLS = ["first", "mean", "mean_of_all", "zeroed", "product", "max", "attended", "last_real"]


def whole(content, inputs):
    return runner_for(content, kernels="reference").run(inputs)


def check_exact(encoder, real, runner=None):
    """Returns how many positions it computed."""
    runner = runner or runner_for(encoder.content)
    inputs = encoder.inputs(real)
    for got, expected in zip(runner.run(inputs), whole(encoder.content, inputs), strict=True):
        assert_close(got, expected, CLOSE)
    return runner.padding().computed_positions


def check_rows(encoder, real, runner):
    inputs = encoder.inputs(real)
    for got, expected in zip(runner.run(inputs), whole(encoder.content, inputs), strict=True):
        assert_close(got[real], expected[real], CLOSE)
        assert not got[~real].any()
    return runner.padding().computed_positions


@pytest.mark.parametrize("mask", MASKS)
def test_with_the_option_real_rows_are_right_and_others_are_zeros(mask):
    encoder = Encoder(mask)
    runner = runner_for(encoder.content, skip_padding="ids" if mask == "from_ids" else "mask")
    for real, count in PATTERNS.values():
        assert check_rows(encoder, real, runner) == count
    assert check_rows(encoder, POSITIONS < 0, runner) == 4


@pytest.mark.parametrize("kernels", ["auto", "xnnpack"])
@pytest.mark.parametrize("hidden", [-1e4, -1e9, LOWEST, -np.inf])
def test_any_large_number_hides_a_key(hidden, kernels):
    encoder = Encoder("gathered", hidden=hidden)
    runner = runner_for(encoder.content, skip_padding=1, kernels=kernels, threads=2)
    assert check_rows(encoder, right_padded(11), runner) == 12
    check_rows(encoder, right_padded(0), runner)


@pytest.mark.parametrize("hidden", [-1, -30])
def test_a_small_number_hides_nothing(hidden):
    assert check_exact(Encoder(head="first", hidden=hidden), right_padded(11)) == LENGTH


@pytest.mark.parametrize("head", POOLS)
def test_pooling_needs_no_option(head):
    encoder = Encoder(head=head)
    runner = runner_for(encoder.content)
    assert (runner.padding().state, runner.padding().mask_input) == ("skipped", 1)
    for real, count in PATTERNS.values():
        # The token that a head reads may be one more.
        assert count <= check_exact(encoder, real, runner) <= count + 4
    check_exact(encoder, right_padded(0), runner)


def test_a_token_at_the_end_is_read_with_padding_on_either_side():
    encoder = Encoder(head="last")
    assert check_exact(encoder, POSITIONS >= 33) == 8
    assert check_exact(encoder, POSITIONS < 7) == 8


def test_a_padded_query_that_is_read_attends_to_everything_where_the_graph_says_so():
    assert check_exact(Encoder("pairs", "first"), POSITIONS >= 33) == LENGTH


def test_pooling_may_weigh_other_positions_than_the_mask():
    assert check_exact(Encoder(head="mean_of_padding"), right_padded(11)) == LENGTH


def test_rows_of_nothing_but_infinity_give_what_they_gave():
    assert check_exact(Encoder("gathered", "mean", hidden=-np.inf), right_padded(0)) == LENGTH


@pytest.mark.parametrize("form", [{}, {"flat": True}, {"fused_qkv": True}, {"width": LENGTH}])
@pytest.mark.parametrize("mask", ["additive", "pairs", "gathered"])
def test_batches_of_unlike_lengths(mask, form):
    real = right_padded(3, 14, 0) | (np.array([[-1], [30], [-1]]) == POSITIONS)
    encoder = Encoder(mask, batch=3, **form)
    assert check_rows(encoder, real, runner_for(encoder.content, skip_padding="mask")) == 16
    assert check_exact(Encoder(mask, "mean", batch=3, **form), real) == 16


def test_the_input_that_is_read_first_may_serve_the_whole_batch():
    encoder, real = Encoder(batch=2), right_padded(3, 14)
    g = encoder.g
    scales = g.op("TANH", [g.input(np.full((1, 32), 2))])
    g.operators.insert(0, g.operators.pop())
    content = g.build(g.op("MUL", [encoder.states, scales]))
    inputs = [*encoder.inputs(real), g.feeds[-1]]
    expected = whole(content, inputs)[0] * real[..., None]
    assert_close(runner_for(content, skip_padding="mask").run(inputs), [expected], CLOSE)


def test_heads_may_be_multiplied_one_by_one():
    encoder = Encoder(by_head=True)
    assert (
        check_rows(encoder, POSITIONS % 4 == 1, runner_for(encoder.content, skip_padding=1)) == 12
    )


def test_outputs_may_have_any_layout():
    real = right_padded(5, 9)
    encoder = Encoder(head="spans", batch=2)
    assert check_rows(encoder, real, runner_for(encoder.content, skip_padding=1)) == 12
    encoder = Encoder(head="channels_first", batch=2)
    inputs = encoder.inputs(real)
    (got,) = runner_for(encoder.content, skip_padding=1).run(inputs)
    assert_close(got, whole(encoder.content, inputs)[0] * real, CLOSE)


def test_dynamic_range_layers_quantize_each_row_as_before():
    encoder = Encoder(head="mean", dynamic_range=True, width=64)
    inputs = encoder.inputs(right_padded(11))
    runner = runner_for(encoder.content)
    off = runner_for(encoder.content, disabled_optimizations="padded-positions")
    # A sum that rounds otherwise can move a value to the next of 256 steps.
    assert_close(runner.run(inputs)[0], off.run(inputs)[0], Tolerance(of_largest=1e-2))
    assert runner.padding().computed_positions == 12


def quantized_attention(dtype, least_logit):
    """Its mask is -100, and its logits saturate at `least_logit`."""
    g = Graph(seed=5)
    most = np.iinfo(dtype).max

    def steps(limit):
        return Quant(limit / most, 3 if dtype == "int8" else 0)

    def project(x):
        matrix = g.const(g.random((16, 16), "int8", -127), quant=Quant(0.3 / 127))
        return g.op("FULLY_CONNECTED", [x, matrix, None], keep_num_dims=True, quant=steps(3))

    x = g.input(steps(3).quantize(g.random((1, LENGTH, 16)), dtype), quant=steps(3))
    mask = g.input(right_padded(11).reshape(1, 1, LENGTH).astype("float32"))
    bias = g.op("MUL", [g.op("SUB", [mask, g.const(1, "float32")]), g.const(100, "float32")])
    bias = g.op("QUANTIZE", [bias], dtype=dtype, quant=steps(104))
    shares = Quant(1 / 256, -128) if dtype == "int8" else Quant(1 / 32768)
    for _ in range(2):
        scores = g.op("BATCH_MATMUL", [project(x), project(x)], adj_y=True, quant=steps(8))
        logits = g.op("ADD", [scores, bias], quant=steps(-least_logit))
        weights = g.op("SOFTMAX", [logits], beta=1.0, quant=shares)
        x = g.op("BATCH_MATMUL", [weights, project(x)], quant=steps(3))
    return g.build(x), g.feeds


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_quantized_attention(dtype):
    content, inputs = quantized_attention(dtype, -110)
    runner = runner_for(content, skip_padding=1)
    (got,), (expected,) = runner.run(inputs), runner_for(content).run(inputs)
    assert runner.padding().computed_positions == 12
    assert_close(got[:, :11], expected[:, :11], Tolerance(), quantized=True)
    assert (got[:, 11:] == runner.outputs[0].zero_points[0]).all()


def test_a_mask_that_saturates_hides_nothing():
    content, inputs = quantized_attention("int8", -8)
    runner = runner_for(content, skip_padding=1)
    np.testing.assert_array_equal(runner.run(inputs), runner_for(content).run(inputs))
    assert runner.padding().computed_positions == LENGTH


def test_rows_for_each_position_are_all_computed_without_the_option():
    encoder = Encoder()
    padding = runner_for(encoder.content).padding()
    assert (padding.state, padding.mask_input, padding.positions) == ("needs-option", 1, LENGTH)
    assert check_exact(encoder, right_padded(11)) == LENGTH


def test_an_extra_output_counts_as_one():
    encoder = Encoder(head="mean")
    runner = runner_for(encoder.content, extra_outputs=[encoder.states.index])
    assert runner.padding().state == "needs-option"


def convolve(g, x):
    image = g.reshape(x, 1, 1, *x.shape[1:])
    weights = g.const(g.rng.normal(0, 0.1, (32, 1, 3, 32)))
    operands = [image, weights, g.const(np.zeros(32))]
    y = g.op("CONV_2D", operands, image.shape, padding="SAME", stride_h=1, stride_w=1)
    return g.reshape(y, *x.shape)


OBSTACLES = {
    "CONV_2D": convolve,
    "CUMSUM": lambda g, x: g.op("CUMSUM", [x, g.const(1, "int32")], x.shape, reverse=True),
    "REVERSE_V2": lambda g, x: g.op("REVERSE_V2", [x, g.ints(1)], x.shape),
    "RESHAPE": lambda g, x: g.reshape(g.op("TANH", [g.reshape(x, 5, 256)]), *x.shape),
    "SLICE": lambda g, x: g.concat(
        [g.slice(x, (0, 1, 0), (1, 39, 32)), g.const(np.ones((1, 1, 32)))], 1
    ),
    "SOFTMAX": lambda g, x: g.transpose(
        g.op("SOFTMAX", [g.transpose(x, 0, 2, 1)], beta=1.0), 0, 2, 1
    ),
    "FULLY_CONNECTED": lambda g, x: g.transpose(g.linear(g.transpose(x, 0, 2, 1), LENGTH), 0, 2, 1),
    "MEAN": lambda g, x: g.op("SUB", [x, g.op("MEAN", [x, g.ints(1)], (1, 1, 32), keep_dims=True)]),
}


@pytest.mark.parametrize("kind", OBSTACLES)
def test_an_operator_that_mixes_positions_is_named(kind):
    encoder = Encoder(inside=OBSTACLES[kind])
    runner = runner_for(encoder.content, skip_padding="mask")
    padding = runner.padding()
    assert padding.state == "blocked"
    assert runner.model.operator(padding.obstacle).type == kind
    assert padding.reason.startswith(f"operator {padding.obstacle.index} ({kind}")
    assert check_exact(encoder, right_padded(11), runner) == LENGTH


@pytest.mark.parametrize("head", ["unmasked_mean", "shifted_mean"])
def test_pooling_that_reads_padding_stands_in_the_way(head):
    encoder = Encoder(head=head)
    assert runner_for(encoder.content).padding().state == "blocked"
    assert check_exact(encoder, right_padded(11)) == LENGTH


def test_sequences_that_mix_keep_the_positions_of_all():
    def swap(g, x):
        return g.concat([g.slice(x, (i, 0, 0), (1, LENGTH, 32)) for i in (1, 0)], 0)

    assert check_exact(Encoder(head="mean", batch=2, inside=swap), right_padded(3, 10)) == 12


def test_attention_without_a_mask_has_no_padding():
    assert runner_for(Encoder("none", "first").content).padding().state == "none"


class Attentions(FloatGraph):
    """Single heads of attention over sequences of one length."""

    def __init__(self, length=LENGTH):
        super().__init__()
        self.length = length

    def sequence(self):
        return self.input(self.rng.normal(size=(1, self.length, 8)))

    def padding_mask(self, real, name):
        mask = self.input(real[None], name=name)
        return self.op("MUL", [self.op("SUB", [mask, self.const(1)]), self.const(1e4)])

    def causal_mask(self):
        return self.const(np.where(np.tri(self.length), 0, -1e9))

    def scores(self, x, source):
        operands = [self.linear(x, 8), self.linear(source, 8)]
        return self.op("BATCH_MATMUL", operands, (1, self.length, self.length), adj_y=True)

    def attend(self, x, terms, source=None):
        """Adds each of `terms` to the scores in turn."""
        logits = self.scores(x, source or x)
        for term in terms:
            logits = self.op("ADD", [logits, term])
        operands = [self.op("SOFTMAX", [logits], beta=1.0), self.linear(source or x, 8)]
        return self.op("ADD", [x, self.op("BATCH_MATMUL", operands, x.shape)])

    def check(self, output, **options):
        content = self.build(output)
        runner = runner_for(content, **options)
        assert_close(runner.run(self.feeds), whole(content, self.feeds), CLOSE)
        return runner.padding()


def test_a_mask_that_lies_behind_a_computed_bias_still_counts():
    """The row that is read sees only padding, which is then not hidden from it."""
    g = Attentions()
    x, mask = g.sequence(), g.padding_mask(POSITIONS >= 36, "mask")
    y = g.attend(x, [g.causal_mask(), g.scores(x, x), mask])
    g.check(g.slice(y, (0, 20, 0), (1, 1, 8)))


def test_a_computed_bias_before_the_mask_is_no_obstacle():
    g = Attentions()
    x, mask = g.sequence(), g.padding_mask(POSITIONS < 7, "mask")
    y = g.attend(x, [g.scores(x, x), mask])
    assert g.check(g.slice(y, (0, 0, 0), (1, 1, 8))).computed_positions == 8


def test_a_mask_zeroes_no_rows_of_another_sequence_of_the_same_length():
    g = Attentions()
    source_mask = g.padding_mask(POSITIONS < 5, "source")
    encoded = g.attend(g.sequence(), [source_mask])
    target = g.attend(g.sequence(), [g.causal_mask(), g.padding_mask(POSITIONS < 11, "target")])
    decoded = g.attend(target, [source_mask], encoded)
    assert g.check(decoded, skip_padding="source").state == "blocked"

    runner = runner_for(g.build(), skip_padding="target")
    expected = whole(g.build(), g.feeds)[0] * (POSITIONS < 11)[..., None]
    assert_close(runner.run(g.feeds), [expected], CLOSE)
    assert runner.padding().computed_positions == 12


def test_a_constant_bias_is_not_examined():
    g = Attentions()
    y = g.attend(g.sequence(), [g.const(g.rng.normal(size=(LENGTH, LENGTH)))])
    assert g.check(g.slice(y, (0, 0, 0), (1, 1, 8))).state == "none"


def test_a_constant_causal_mask_spares_the_positions_after_the_one_that_is_read():
    g = Attentions()
    y = g.attend(g.sequence(), [g.causal_mask()])
    y = g.op("GATHER", [y, g.input([6], "int32")], (1, 1, 8), axis=1)
    assert g.check(y).computed_positions == 8


@pytest.mark.parametrize(("layers", "state"), [(4, "skipped"), (5, "blocked")])
def test_large_masks_that_differ_by_layer_are_not_all_stored(layers, state):
    g = Attentions(length=1024)
    x, mask = g.sequence(), g.padding_mask(right_padded(9, length=1024), "mask")
    for _ in range(layers):
        x = g.attend(x, [g.const(g.rng.normal(size=(1024, 1))), mask])
    assert runner_for(g.build(g.slice(x, (0, 0, 0), (1, 1, 8)))).padding().state == state


def test_an_input_that_is_not_the_mask_changes_nothing():
    encoder = Encoder()
    runner = runner_for(encoder.content, skip_padding="ids")
    assert runner.padding().state == "blocked"
    assert check_exact(encoder, right_padded(11), runner) == LENGTH


@pytest.mark.parametrize(("name", "cause"), [("masks", "no input 'masks'"), (2, "no input 2")])
def test_an_input_that_does_not_exist_is_refused(name, cause):
    with pytest.raises(keel.InvalidArgumentError, match=cause):
        runner_for(Encoder().content, skip_padding=name)


def test_the_off_switch_changes_the_work_and_no_result():
    encoder = Encoder()
    flops = []
    for disabled in ("", "padded-positions"):
        runner = runner_for(encoder.content, skip_padding=1, disabled_optimizations=disabled)
        check_rows(encoder, right_padded(11), runner)
        runner.invoke(profile=True)
        flops.append(sum(step.flops for step in runner.profile().steps))
    assert flops[0] < flops[1] * 12 / LENGTH


def test_lengths_share_their_weights_and_a_few_plans():
    encoder = Encoder(head="mean", length=128, width=64)
    runner = runner_for(encoder.content)
    runner.run(encoder.inputs(right_padded(128, length=128)))
    weight_bytes = runner.memory().weight_bytes
    counts = set()
    for length in range(1, 129):
        runner.run(encoder.inputs(right_padded(length, length=128)))
        counts.add(runner.padding().computed_positions)
    assert len(counts) == 16
    memory = runner.memory()
    assert memory.weight_bytes == weight_bytes
    with keel.trace() as events:
        for length in range(128, 0, -1):
            runner.run(encoder.inputs(right_padded(length, length=128), seed=1))
    assert "run" in {event.category for event in events}
    assert "plan" not in {event.category for event in events}
    assert runner.memory() == memory


@pytest.mark.parametrize("kernels", ["auto", "xnnpack"])
def test_it_outlasts_a_trim_of_the_workspace(kernels):
    encoder, workspace = Encoder(head="mean"), keel.Workspace()
    runner = runner_for(encoder.content, workspace=workspace, kernels=kernels)
    for count in (11, 10, 40, 11):
        assert check_exact(encoder, right_padded(count), runner) < count + 4
        workspace.trim()


def test_a_bound_mask_may_change_in_place():
    encoder = Encoder(head="mean")
    runner = runner_for(encoder.content)
    arrays = [keel.empty((1, LENGTH), "int32") for _ in range(2)]
    runner.bind(dict(enumerate(arrays)))
    for count in (5, 20):
        inputs = encoder.inputs(right_padded(count))
        for array, value in zip(arrays, inputs, strict=True):
            array[:] = value
        assert_close(runner.run()[0], whole(encoder.content, inputs)[0], CLOSE)


def attend(g, x, mask, *, renormalizes=False):
    """One layer over [1, length, width], whose mask is 1 for the keys that are seen."""
    _, length, width = x.shape
    scores = g.op("BATCH_MATMUL", [g.linear(x, width), x], (1, length, length), adj_y=True)
    bias = g.op("MUL", [g.op("SUB", [mask, g.const(1)]), g.const(1e9)])
    weights = g.op("SOFTMAX", [g.op("ADD", [scores, bias])], beta=1.0)
    if renormalizes:
        weights = g.op("MUL", [weights, mask])
        total = g.op("SUM", [weights, g.ints(2)], (1, length, 1), keep_dims=True)
        weights = g.op("DIV", [weights, total])
    return g.op("ADD", [x, g.op("BATCH_MATMUL", [weights, x], x.shape)])


def test_a_query_that_only_rounds_up_the_length_does_not_divide_zero_by_zero():
    g = FloatGraph()
    x, mask = g.input(g.random((1, 16, 8))), g.input(np.eye(16)[None, ::-1])
    for _ in range(2):
        x = attend(g, x, mask, renormalizes=True)
    content = g.build(g.slice(x, (0, 0, 0), (1, 1, 8)))
    assert_close(runner_for(content).run(g.feeds), whole(content, g.feeds), CLOSE)


def test_the_scale_of_an_index_means_nothing():
    g = FloatGraph()
    y = attend(g, g.input(g.random((1, 16, 8))), g.input(np.arange(16).reshape(1, 1, 16) < 3))
    content = g.build(g.op("GATHER", [y, g.input([10], "int32", Quant(0.1))], (1, 1, 8), axis=1))
    runner = runner_for(content)
    assert_close(runner.run(g.feeds), whole(content, g.feeds), CLOSE)
    assert runner.padding().computed_positions == 4


def test_a_plan_serves_a_call_that_passes_a_constant_for_one_of_its_inputs():
    g = FloatGraph()
    body = FloatGraph(name="body", main=g)
    x, scale, mask = (body.parameter(shape) for shape in [(1, LENGTH, 8), (8,), (1, 1, LENGTH)])
    y = attend(body, body.op("MUL", [x, scale]), mask)
    body.returns(body.slice(y, (0, 0, 0), (1, 1, 8)))
    condition, x = g.input(True, "bool"), g.input(g.random((1, LENGTH, 8)))
    branches = {"then_subgraph_index": body, "else_subgraph_index": body}
    calls = [
        g.op(
            "IF",
            [condition, x, scale, g.input([real > POSITIONS])],
            (1, 1, 8),
            "float32",
            **branches,
        )
        for scale, real in [(g.input(g.random((8,))), 11), (g.const(g.random((8,))), 20)]
    ]
    content = g.build(calls)
    assert_close(runner_for(content).run(g.feeds), whole(content, g.feeds), CLOSE)
