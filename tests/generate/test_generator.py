"""The generator, against a model in numpy that has no cache."""

import itertools
import struct
from functools import cache

import numpy as np
import pytest

import keel
from support import containers
from support.builder import Graph
from support.tiny_decoder import TinyDecoder

PLAIN, RECURRENT = TinyDecoder(), TinyDecoder(has_recurrence=True, prefills=(4, 8))
VARIANTS = {
    "plain": PLAIN,
    "boolean mask, several prefills": TinyDecoder(mask="bool", prefills=(16, 4)),
    "float16 mask, no prefill": TinyDecoder(mask="float16", prefills=()),
    "no mask": TinyDecoder(mask=None),
    "other names": TinyDecoder(has_other_names=True, index_type="int64"),
    "param tensor": TinyDecoder(has_range=True),
    "embedders": TinyDecoder(has_embedder=True, has_layer_embedder=True),
    "recurrent": RECURRENT,
    "a prefill as long as the cache": TinyDecoder(prefills=(40,)),
}
TOKENS = np.random.default_rng(1).integers(0, PLAIN.vocabulary, PLAIN.capacity).tolist()
every_variant = pytest.mark.parametrize("tiny", VARIANTS.values(), ids=VARIANTS)


@cache
def model_of(tiny):
    return keel.Model(tiny.litertlm())


def start(tokens=(), tiny=PLAIN, model=None, **options):
    generator = keel.Generator(model or model_of(tiny), **{"threads": 1} | options)
    generator.append(tokens)
    return generator


def assert_logits(generator, tiny):
    expected = tiny.logits(generator.tokens)[-1]
    np.testing.assert_allclose(generator.logits(), expected, atol=2e-4 * np.abs(expected).max())


@every_variant
def test_a_prompt_of_any_length_gives_the_models_logits(tiny):
    generator = start(tiny=tiny)
    assert (generator.capacity, generator.vocabulary_size) == (tiny.capacity, tiny.vocabulary)
    for count in range(tiny.capacity, 0, -1):
        generator.rewind(0)
        generator.append(TOKENS[-count:])
        assert_logits(generator, tiny)


@every_variant
@pytest.mark.parametrize("step", [3, 7, 35])
def test_tokens_may_arrive_in_parts_up_to_the_end_of_the_cache(tiny, step):
    generator = start(tiny=tiny)
    for first in range(0, tiny.capacity, step):
        generator.append(TOKENS[first : first + step])
        assert_logits(generator, tiny)


@every_variant
@pytest.mark.parametrize("options", [{}, {"threads": 3}, {"kernels": "reference"}], ids=str)
def test_greedy_tokens(tiny, options):
    generator, expected = start(TOKENS[:11], tiny, **options), tiny.greedy(TOKENS[:11], 20)
    assert generator.generate(20) == expected
    assert generator.tokens == TOKENS[:11] + expected
    assert len(set(expected)) > 3


def test_an_embedder_in_a_file_of_its_own():
    tiny = TinyDecoder(has_embedder=True)
    model = keel.Model(tiny.graph().build())
    with pytest.raises(keel.InvalidArgumentError, match="needs its tf_lite_embedder"):
        keel.Generator(model)
    assert_logits(start(TOKENS[:9], model=model, embedder=keel.Model(tiny.embedder())), tiny)


def count_runs(work):
    with keel.trace() as events:
        work()
    return sum((e.category, e.name, e.kind) == ("run", "run", "begin") for e in events)


def test_a_shared_prefix_is_not_read_again():
    generator = start(TOKENS[:33])
    assert count_runs(generator.logits) == 4 + 1
    assert count_runs(generator.logits) == 0
    generator.set_tokens(TOKENS[:20] + [token + 1 & 31 for token in TOKENS[20:25]])
    assert generator.cached_count == 20
    assert count_runs(generator.logits) == 1 + 1
    assert_logits(generator, PLAIN)


@pytest.mark.parametrize("tiny", [PLAIN, RECURRENT])
def test_rewinding_forgets_what_followed(tiny):
    generator = start(TOKENS[:30], tiny)
    for count in (30, 29, 13, 1):
        generator.rewind(count)
        assert_logits(generator, tiny)
        generator.generate(3)
    with pytest.raises(keel.InvalidArgumentError, match="cannot rewind to 5 tokens"):
        generator.rewind(5)


def test_log_probabilities():
    expected = PLAIN.log_probabilities(TOKENS)[np.arange(4, 19), TOKENS[5:20]]
    generator = start(TOKENS[:5])
    np.testing.assert_allclose(generator.score(TOKENS[5:20]), expected, atol=1e-3)
    drawn = list(generator.stream(6, keel.Sampling(temperature=2), log_probabilities=True))
    table = PLAIN.log_probabilities(generator.tokens)
    expected = [table[19 + i, token.id] for i, token in enumerate(drawn)]
    assert [token.log_probability for token in drawn] == pytest.approx(expected, abs=1e-3)
    assert next(generator.stream()).log_probability is None


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1, 0, 1), (3, 0, 1), (2, 3, 1), (2, 0, 0.6), (4, 9, 0.5)]
)
def test_draws_follow_the_distribution(temperature, top_k, top_p):
    logits = PLAIN.logits(TOKENS[:2])[-1] / temperature
    order = np.argsort(-logits)[: top_k or None]
    shares = np.exp(logits[order]) / np.exp(logits[order]).sum()
    kept = np.cumsum(shares) - shares < top_p
    expected = np.zeros(len(logits))
    expected[order[kept]] = shares[kept] / shares[kept].sum()

    generator, draws = start(TOKENS[:2]), 4000
    counts = np.zeros(len(logits))
    for seed in range(draws):
        counts[generator.generate(1, keel.Sampling(temperature, top_k, top_p, seed))] += 1
        generator.rewind(2)
    assert np.count_nonzero(counts) > 1 and not counts[expected == 0].any()
    assert (np.abs(counts - draws * expected) < 5 * np.sqrt(draws * expected) + 2).all()


def test_a_seed_repeats_and_extremes_are_greedy():
    def draw(*sampling):
        return start(TOKENS[:3]).generate(20, keel.Sampling(*sampling))

    assert draw(2, 0, 1, 7) == draw(2, 0, 1, 7) != draw(2, 0, 1, 8)
    assert draw(5, 1) == draw(5, 0, 1e-9) == draw(1e-300) == PLAIN.greedy(TOKENS[:3], 20)


def test_stops():
    expected = PLAIN.greedy(TOKENS[:11], 20)
    last = next(i for i in range(4, 20) if expected[i] not in expected[:i])
    assert start(TOKENS[:11]).generate(stop_tokens=[expected[last]]) == expected[: last + 1]
    for stop in (expected[last : last + 1], expected[last - 1 : last + 1]):
        model = keel.Model(PLAIN.litertlm(stops=["text", [49, 49, expected[0]], stop]))
        tokens = list(start(TOKENS[:11], model=model).stream())
        assert [(t.id, t.is_stop) for t in tokens] == [
            (token, i == last) for i, token in enumerate(expected[: last + 1])
        ]
        assert start(TOKENS[:11], model=model).generate(20, ignore_stop=True) == expected


def test_a_full_cache_is_an_error_that_loses_nothing():
    generator = start(TOKENS[:37])
    with pytest.raises(keel.InvalidArgumentError, match=r"cache is full: it holds 40.*have 41"):
        generator.append([1, 2, 3, 4])
    with pytest.raises(keel.InvalidArgumentError, match="cache is full"):
        generator.generate(5)
    assert generator.tokens == TOKENS[:37] + PLAIN.greedy(TOKENS[:37], 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.append([3, 50]), "no token 50; the vocabulary has 50"),
        (lambda g: g.set_tokens([-1]), "no token -1"),
        (lambda g: g.score([1, 2**32]), "no token 4294967296"),
        (lambda g: g.generate(-1), "max_tokens"),
        (lambda g: g.generate(1, keel.Sampling(temperature=-1)), "temperature"),
        (lambda g: g.generate(1, keel.Sampling(temperature=np.nan)), "temperature"),
        (lambda g: g.generate(1, keel.Sampling(1, top_p=1.5)), "top_p"),
        (lambda _: start().logits(), "conversation is empty"),
    ],
)
def test_wrong_calls_change_nothing(call, message):
    generator = start([1, 2])
    with pytest.raises(keel.InvalidArgumentError, match=message):
        call(generator)
    assert generator.tokens == [1, 2]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_logits_that_are_not_finite_are_an_error(bad):
    tiny = TinyDecoder()
    tiny.weights["token"][7, 0] = bad
    generator = start([1], model=keel.Model(tiny.litertlm()))
    generator.set_tokens([7])
    with pytest.raises(keel.RunFailedError, match="a logit of"):
        generator.score([2, 3])
    assert generator.tokens == [7]


@every_variant
def test_a_restored_conversation_goes_on_with_the_same_tokens(tiny):
    sampling = keel.Sampling(temperature=1.5, seed=3)
    original, other = start(TOKENS[:13], tiny), start(TOKENS[::-1], tiny)
    original.generate(5, sampling)
    other.logits()
    other.restore(original.save())
    assert (other.tokens, other.cached_count) == (original.tokens, 17)
    assert count_runs(other.logits) == 1 + tiny.has_embedder + tiny.has_layer_embedder
    np.testing.assert_array_equal(other.logits(), original.logits())
    assert other.generate(15, sampling) == original.generate(15, sampling)
    other.restore(start(tiny=tiny).save())
    other.append(TOKENS[:9])
    assert_logits(other, tiny)


def test_only_the_filled_part_is_saved():
    generator = start(TOKENS[:10])
    generator.logits()
    assert len(generator.save()) == 48 + 10 * 4 + 10 * PLAIN.layers * 2 * 8 * 4 + 16


def test_a_saved_conversation_that_does_not_fit_is_refused():
    generator = start(TOKENS[:3])
    generator.logits()
    saved, expected = generator.save(), generator.logits()
    cut = (saved[:size] for size in range(len(saved)))
    flipped = (saved[:i] + bytes([saved[i] ^ 1]) + saved[i + 1 :] for i in range(12, len(saved)))
    for damaged in itertools.chain(cut, flipped, [saved + b"\0"]):
        with pytest.raises(keel.InvalidArgumentError, match=r"damaged|not a saved"):
            generator.restore(damaged)
    with pytest.raises(keel.UnsupportedError, match="version 2"):
        generator.restore(saved[:8] + struct.pack("<I", 2) + saved[12:])
    with pytest.raises(keel.InvalidArgumentError, match="another model"):
        start(tiny=TinyDecoder(seed=1)).restore(saved)
    np.testing.assert_array_equal(generator.logits(), expected)
    # The container around a model does not count.
    start(model=keel.Model(containers.task({"m": PLAIN.graph().build()}))).restore(saved)


def renamed(old, new):
    model = PLAIN.graph().model()
    for signature in model.signatureDefs:
        for port in signature.inputs:
            port.name = new if port.name == old else port.name
    return containers.serialize(model)


def with_unnamed_prefill_outputs():
    model = PLAIN.graph().model()
    for signature in model.signatureDefs:
        for i, port in enumerate(signature.outputs if "prefill" in signature.signatureKey else []):
            port.name = f"output_{i}"
    return containers.serialize(model)


def no_language_model():
    g = Graph()
    return g.build(g.op("NEG", [g.parameter((2,))]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (no_language_model, "no signature 'decode'"),
        (lambda: renamed("mask", "local_mask"), "how to fill the input 'local_mask' of 'decode'"),
        (lambda: renamed("input_pos", "p"), "no input 'input_pos'"),
        (lambda: renamed("tokens", "t"), "no input 'tokens'"),
        (with_unnamed_prefill_outputs, "'prefill.*' has no output with the name of an input"),
    ],
)
def test_other_models_are_refused_with_the_cause(make, message):
    with pytest.raises(keel.UnsupportedError, match=message):
        keel.Generator(keel.Model(make()))


def test_the_memory_limit_covers_the_inputs_that_it_fills():
    with pytest.raises(keel.OutOfMemoryError, match="bytes for its inputs"):
        keel.Generator(keel.Model(containers.serialize(PLAIN.graph().model())), memory_limit=1000)


def steps_of_prefill(tiny, count, **options):
    """The generator's logits after `count` tokens, and the steps that read all but the last."""
    generator = start(TOKENS[:count], tiny, kernels="keel", **options)
    generator.prepare()
    with keel.trace() as events:
        assert_logits(generator, tiny)
    return [event for event in events if event.category == "step" and event.inputs]


def most_rows_multiplied(steps):
    products = [s for s in steps if "FULLY_CONNECTED" in s.name or "matmul" in s.name]
    return max(step.inputs[0].shape[0] for step in products)


@pytest.mark.parametrize(("count", "rows"), [(3, 8), (9, 8), (10, 16), (25, 24), (26, 32)])
@pytest.mark.parametrize(
    "form", [{}, {"mask": "bool"}, {"mask": None}, {"has_embedder": True}, {"has_range": True}]
)
def test_a_part_filled_prefill_computes_only_its_tokens(count, rows, form):
    tiny = TinyDecoder(prefills=(32,), **form)
    assert most_rows_multiplied(steps_of_prefill(tiny, count)) == rows
    whole = steps_of_prefill(tiny, count, disabled_optimizations=["partial-prefill"])
    assert most_rows_multiplied(whole) == 32


def test_part_filled_prefills_of_many_lengths_follow_each_other():
    tiny = TinyDecoder(prefills=(16,))
    generator = start(tiny=tiny)
    for count in (4, 17, 20, 31, 37, 40, 12):  # The last ones meet the end of the cache.
        generator.set_tokens((TOKENS * 2)[:count])
        assert_logits(generator, tiny)


def test_values_are_kept_by_position_and_saved_as_the_model_declares_them():
    tiny, off = TinyDecoder(), {"disabled_optimizations": ["cache-layout"]}

    def cache_shapes(**options):
        steps = steps_of_prefill(tiny, 12, **options)
        return {s.inputs[0].shape[2:] for s in steps if s.name == "DYNAMIC_UPDATE_SLICE"}

    assert cache_shapes() == {(40, 8)} and cache_shapes(**off) == {(40, 8), (8, 40)}
    for saving, restoring in (({}, off), (off, {})):
        original, other = start(TOKENS[:13], tiny, **saving), start(tiny=tiny, **restoring)
        original.logits()
        other.restore(original.save())
        other.append(TOKENS[:3])
        assert other.cached_count == 13
        assert_logits(other, tiny)
