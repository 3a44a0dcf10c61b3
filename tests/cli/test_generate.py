"""keel generate."""

import json
import os

import pytest

import keel
from support.tiny_decoder import TinyDecoder

TINY, PROMPT = TinyDecoder(), [5, 1, 9, 30, 2, 2, 41, 7, 8, 13, 21]
EXPECTED = TINY.greedy(PROMPT, 12)
LAST = next(i for i in range(2, 12) if EXPECTED[i] not in EXPECTED[:i])


@pytest.fixture
def generate(run_keel, tmp_path):
    (tmp_path / "model").write_bytes(TINY.litertlm(stops=[[EXPECTED[LAST]]]))

    def run(*flags, tokens=PROMPT, status=0):
        prompt = ["--tokens", ",".join(map(str, tokens))] if tokens else []
        done = run_keel("generate", "model", *prompt, "--json", *flags, status=status, cwd=tmp_path)
        return done.stderr if status else json.loads(done.stdout)

    return run


def test_it_is_greedy_and_stops(generate):
    result = generate("--max-tokens", 12, "--log-probabilities")
    assert (result["tokens"], result["finish_reason"]) == (EXPECTED[: LAST + 1], "stop")
    assert result["prefill_tokens_per_s"] > 0 and result["decode_tokens_per_s"] > 0
    first = TINY.log_probabilities(PROMPT)[-1, EXPECTED[0]]
    assert result["log_probabilities"][0] == pytest.approx(first, abs=1e-3)
    result = generate("--max-tokens", 12, "--ignore-stop")
    assert (result["tokens"], result["finish_reason"]) == (EXPECTED, "max_tokens")
    assert generate("--stop", EXPECTED[0])["decode_tokens_per_s"] is None
    result = generate("--ignore-stop")
    assert len(result["tokens"]) == TINY.capacity - len(PROMPT)
    assert result["finish_reason"] == "cache_full"


def test_the_text_begins_with_the_tokens(generate, run_keel, tmp_path):
    lines = run_keel("generate", tmp_path / "model", "--tokens", str(PROMPT)[1:-1]).stdout
    assert lines.splitlines()[0] == ",".join(map(str, EXPECTED[: LAST + 1]))


def test_a_saved_conversation_goes_on(generate):
    sampling = ["--temperature", 2, "--top-k", 9, "--top-p", 0.95, "--seed", 4, "--ignore-stop"]
    whole = generate(*sampling, "--max-tokens", 12)["tokens"]
    first = generate(*sampling, "--max-tokens", 5, "--save", "saved")["tokens"]
    rest = generate(*sampling, "--max-tokens", 7, "--restore", "saved", tokens=None)
    assert (first + rest["tokens"], rest["prefill_tokens"]) == (whole, 1)
    assert whole != EXPECTED


@pytest.mark.parametrize(
    ("flags", "tokens", "message"),
    [
        ([], None, "--tokens"),
        ([], ["1", "x"], "not 'x'"),
        ([], [50], "no token 50"),
        ([], [1] * 40, "cache is full"),
        (["--restore", os.devnull], PROMPT, "not a saved conversation"),
        (["--restore", "model"], PROMPT, "the most for a saved conversation of this model"),
    ],
)
def test_wrong_usage(generate, flags, tokens, message):
    assert message in generate(*flags, tokens=tokens, status=2)


def test_a_full_cache_loses_no_token(generate, run_keel, tmp_path):
    expected = generate("--ignore-stop")["tokens"]
    flags = ["--tokens", ",".join(map(str, PROMPT)), "--max-tokens", 99, "--ignore-stop", "--json"]
    done = run_keel("generate", tmp_path / "model", *flags, status=2)
    assert json.loads(done.stdout)["tokens"] == expected
    assert f"the cache is full after {len(expected)} new tokens" in done.stderr


def test_a_conversation_that_fills_the_cache_is_restored(generate, tmp_path):
    generator = keel.Generator(keel.Model(tmp_path / "model"))
    generator.set_tokens([1] * generator.capacity)
    generator.logits()
    (tmp_path / "full").write_bytes(generator.save())
    assert "cache is full" in generate("--restore", "full", status=2)
    (tmp_path / "full").write_bytes(generator.save() + b"\0")
    assert "it is larger than" in generate("--restore", "full", status=2)


def test_a_save_that_fails_loses_no_token(generate, run_keel, tmp_path):
    flags = ["--tokens", ",".join(map(str, PROMPT)), "--save", tmp_path / "missing/talk", "--json"]
    done = run_keel("generate", tmp_path / "model", *flags, status=2)
    assert json.loads(done.stdout)["tokens"] == generate()["tokens"]
    assert "missing/talk" in done.stderr


def test_a_damaged_conversation_is_named(generate, tmp_path):
    saved = tmp_path / "talk"
    generate("--max-tokens", 2, "--save", saved)
    saved.write_bytes(saved.read_bytes()[:-1])
    said = generate("--restore", saved, status=2)
    assert "talk: the saved conversation is truncated or damaged" in said


def test_the_program_says_where_the_commands_for_text_are(run_keel):
    assert "python -m keel chat" in run_keel("chat", "model.litertlm", status=2).stderr
