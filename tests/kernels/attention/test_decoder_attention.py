"""Attention over a cache, of which the mask leaves a part."""

import numpy as np
import pytest

from support import decoder_blocks as blocks
from support.builder import Graph
from support.decoder_blocks import HIDDEN, causal_mask
from support.language_models import attention
from support.running import SUMS, checked, kernels, profiled, runner_for
from support.tolerance import assert_close

# One row streams the keys, and the others fill tiles: part of one, and several.
ROWS = [1, 5, 31]


class Case:
    """A model of one attention. Its arrays are [1, position, head, channel]."""

    def __init__(self, mask, *, heads=6, groups=2, depth=16, width=16, new=0, joins=False,
                 is_composite=False, **spelling):  # fmt: skip
        g, (rows, length) = Graph(), mask.shape[2:]
        self.mask, self.spelling, self.new = mask, {"key_axes": (2, 3), **spelling}, new
        self.query = g.random((1, rows, heads, depth))
        self.keys, self.values = (g.random((1, length, groups, n)) for n in (depth, width))

        def build(g, query, mask, *parts):
            keys, values = parts[: len(parts) // 2], parts[len(parts) // 2 :]
            if joins:
                key_axis, value_axis = self.spelling["key_axes"]
                keys, values = (
                    [blocks.join(g, keys, key_axis)],
                    [blocks.join(g, values, value_axis)],
                )
            return blocks.attend(g, query, keys, values, mask, **self.spelling)

        inputs = [g.input(feed) for feed in self.feeds()]
        self.content = g.build(
            blocks.composite(g, "odml.sdpa_transposed", build, *inputs)
            if is_composite
            else build(g, *inputs)
        )

    def feeds(self):
        feeds = [self.query.transpose(0, 2, 1, 3), self.mask]
        for x, axis in zip((self.keys, self.values), self.spelling["key_axes"], strict=True):
            parts = np.split(x, [x.shape[1] - self.new], 1) if self.new else [x]
            feeds += [part.transpose((0, 2, 1, 3) if axis == 2 else (0, 2, 3, 1)) for part in parts]
        return [np.ascontiguousarray(feed) for feed in feeds]

    def expected(self):
        mask = np.where(self.mask, 0, HIDDEN) if self.mask.dtype == bool else self.mask
        cap = self.spelling.get("cap")
        return attention(self.query, self.keys, self.values, mask, logit_cap=cap).astype(np.float32)

    def run(self, **options):
        (output,), profile = profiled(self.content, self.feeds(), **options)
        assert kernels(profile) == ["attention"]
        return output

    def check(self):
        output = self.run()
        assert_close([output], [self.expected()], SUMS)
        assert_close([self.run(disabled_optimizations="masked-keys")], [output], SUMS)
        np.testing.assert_array_equal(self.run(threads=2), output)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("key_axes", [(2, 3), (2, 2), (3, 2), (3, 3)])
@pytest.mark.parametrize(("depth", "width"), [(64, 64), (1, 1), (7, 83), (130, 3)])
def test_caches_of_any_layout_and_size(rows, key_axes, depth, width):
    Case(causal_mask(601, rows, 700), depth=depth, width=width, key_axes=key_axes).check()


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("cap", [None, 2.0])
@pytest.mark.parametrize("is_composite", [False, True])
@pytest.mark.parametrize(
    "masking",
    [blocks.add_concatenated, blocks.add_tiled, blocks.add_broadcast, blocks.select_converted,
     blocks.fill_hidden],
)  # fmt: skip
def test_each_spelling_is_one_step(rows, cap, is_composite, masking):
    case = Case(causal_mask(50, rows, 200), masking=masking, cap=cap, is_composite=is_composite)
    case.check()


@pytest.mark.parametrize("rows", ROWS)
def test_a_boolean_mask(rows):
    Case(causal_mask(70, rows, 133) == 0, masking=blocks.select_converted).check()


@pytest.mark.parametrize(("heads", "groups"), [(1, 1), (3, 3), (5, 1), (8, 1), (18, 2)])
@pytest.mark.parametrize("rows", [1, 2, 9])
def test_groups_of_any_size(heads, groups, rows):
    Case(causal_mask(20, rows, 40), heads=heads, groups=groups).check()


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("key_axes", [(2, 3), (3, 2)])
@pytest.mark.parametrize("joins", [False, True])
@pytest.mark.parametrize("old", [3, 510, 1100])
def test_new_keys_beside_the_cache(rows, key_axes, joins, old):
    cached = np.repeat(causal_mask(min(old, 90) - 2, 1, old), rows, 2)
    mask = np.concatenate([cached, causal_mask(0, rows, rows)], 3)
    Case(mask, new=rows, joins=joins, key_axes=key_axes).check()


def masks_with_gaps(rows):
    length, rng = 1300, np.random.default_rng(1)
    causal = causal_mask(1200, rows, length)
    return {
        "first keys": causal_mask(0, rows, length),
        "full": causal_mask(length - rows, rows, length),
        "window": causal_mask(1030, rows, length, window=20),
        "ring": np.roll(causal_mask(900, rows, length, window=100), 450, 3),
        "holes": np.where(rng.random(causal.shape) < 0.5, causal, np.float32(HIDDEN)),
        "infinite": np.where(causal == 0, 0, -np.inf).astype(np.float32),
        "lowest": np.where(causal == 0, 0, np.finfo(np.float32).min).astype(np.float32),
        "biases": causal + rng.uniform(-3, 3, causal.shape).astype(np.float32),
    }


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("kind", masks_with_gaps(1))
def test_a_hidden_key_may_hold_anything(rows, kind):
    case = Case(masks_with_gaps(rows)[kind])
    case.check()
    expected, is_hidden = case.expected(), case.mask[0, 0] < -9000
    case.keys[0, is_hidden[0], :, 1] = np.nan
    case.values[0, is_hidden[0], :, 2] = np.inf
    is_sound = is_hidden[:, is_hidden[0]].all(1)
    output = case.run()
    assert_close([output[:, is_sound]], [expected[:, is_sound]], SUMS)
    assert np.isnan(output[:, ~is_sound]).all()
    if is_hidden[0].any():
        assert np.isnan(case.run(disabled_optimizations="masked-keys")).all()


@pytest.mark.parametrize("rows", ROWS)
def test_a_value_that_is_not_finite_reaches_the_rows_that_keep_it(rows):
    case = Case(causal_mask(40, rows, 100))
    case.values[0, 40 + rows // 2, 0, 3] = np.nan
    is_spoilt = np.zeros((1, rows, 6, 16), bool)
    is_spoilt[0, rows // 2 :, :3, 3] = True
    np.testing.assert_array_equal(np.isnan(case.run()), is_spoilt)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize(
    ("masking", "hidden"),
    [(blocks.add_concatenated, -np.inf), (blocks.add_concatenated, -1e38),
     (blocks.add_concatenated, np.nan), (blocks.select_converted, HIDDEN),
     (blocks.fill_hidden, HIDDEN)],
)  # fmt: skip
def test_a_row_with_no_key_is_what_the_graph_makes_of_it(rows, masking, hidden):
    mask = causal_mask(5, rows, 600)
    mask[0, 0, rows // 2 :] = hidden
    case = Case(mask, masking=masking)
    assert kernels(checked(case.content, case.feeds())) == ["attention"]


@pytest.mark.parametrize("rows", ROWS)
def test_a_mild_penalty_hides_nothing(rows):
    case = Case(causal_mask(3, rows, 100) / 100)
    case.keys[0, 90] = 40 * case.query[0, 0, ::3]
    assert_close([case.run()[:, 0, 0]], [case.values[:, 90, 0]], SUMS)


@pytest.mark.parametrize("rows", ROWS)
def test_layers_share_one_look_at_the_mask_in_each_run(rows):
    g = Graph()
    mask = g.input(causal_mask(0, rows, 150))
    x = g.input(g.random((1, 4, rows, 8)))
    for _ in range(3):
        keys, values = g.input(g.random((1, 2, 150, 8))), g.input(g.random((1, 2, 8, 150)))
        x = blocks.transpose(g, blocks.attend(g, x, [keys], [values], mask), 0, 2, 1, 3)
    content = g.build(x)
    assert kernels(checked(content, g.feeds)) == ["kept keys", *["attention"] * 3]
    runner, reference = runner_for(content), runner_for(content, kernels="reference")
    for first in (100, 7):
        feeds = [causal_mask(first, rows, 150), *g.feeds[1:]]
        assert_close(runner.run(feeds), reference.run(feeds), SUMS)


@pytest.mark.parametrize("rows", ROWS)
def test_each_head_and_batch_may_have_its_own_mask(rows):
    g = Graph()
    query, keys, values = (g.input(g.random((2, 3, n, 8))) for n in (rows, 70, 70))
    mask = np.where(g.random((2, 3, rows, 70)) < 0, -np.inf, g.random((2, 3, rows, 70)))
    scores = blocks.apply(g, "ADD", blocks.product(g, query, keys, True), g.input(mask, "float32"))
    result = blocks.product(g, g.op("SOFTMAX", [scores], scores.shape, beta=1.0), values, False)
    assert kernels(checked(g.build(result), g.feeds)) == ["attention"]


def test_weights_that_are_cut_elsewhere_than_their_keys_are_not_fused():
    g = Graph()
    query, *keys = (g.input(g.random((1, 2, 4, 4))) for _ in range(3))
    scores = blocks.join(g, [blocks.product(g, query, part, True) for part in keys], 3)
    weights = g.op("SOFTMAX", [scores], scores.shape, beta=1.0)
    sums = [
        blocks.product(g, blocks.columns(g, weights, at, at + 4), query, False) for at in (0, 3)
    ]
    assert "attention" not in kernels(checked(g.build(blocks.apply(g, "ADD", *sums)), g.feeds))


@pytest.mark.parametrize(("choice", "is_fused"), [("auto", True), ("xnnpack", False)])
def test_a_cache_that_the_graph_writes_is_worth_fusing_on_any_cpu(choice, is_fused):
    g = Graph()
    query, new, cache = (g.input(g.random((1, 2, rows, 8))) for rows in (12, 3, 12))
    keys = g.op("DYNAMIC_UPDATE_SLICE", [cache, new, g.ints(0, 0, 4, 0)], cache.shape)
    mask = g.input(causal_mask(0, 12, 12, window=3))
    content = g.build(blocks.attend(g, query, [keys], [cache], mask, key_axes=(2, 2)))
    assert ("attention" in kernels(checked(content, g.feeds, kernels=choice))) == is_fused
