"""Each allocation fails in turn. tests/programs/fail_allocations.cc says what must then hold."""

import subprocess

import pytest

from support import resizable

pytestmark = pytest.mark.unsanitized

QUICK = ["", "xnnpack lasting cache"]
THOROUGH = ["xnnpack", "cache", "lasting threads cache", "first-use xnnpack lasting"]
# Small, with state, recurrent layers, attention, and quantization of every kind.
PUBLIC_MODELS = [
    "attn_16x8", "dilated_conv", "keyword_svdf", "kws_dynrange", "kws_int8", "mnist_lstm_f32",
    "multi_while", "mww_nabu", "recommend_rnn", "resnet8_f32", "sdpa_composite",
]  # fmt: skip


def slow(values):
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


@pytest.fixture
def fail_each_allocation(build_dir, tmp_path):
    def run(model, words):
        program = build_dir / "bin" / "keel_fail_allocations"
        command = [program, model, tmp_path / "folder", *words.split()]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert int(done.stdout) > 100, "the allocator was not replaced"

    return run


@pytest.mark.parametrize("words", QUICK + slow(THOROUGH))
@pytest.mark.parametrize("kind", resizable.KINDS)
def test_generated_models(fail_each_allocation, kind, words, tmp_path):
    fail_each_allocation(resizable.write(kind, tmp_path), words)


@pytest.mark.parametrize("words", ["first-use", "guard lasting", *slow(["guard"])])
def test_the_first_use_and_a_guard(fail_each_allocation, words, tmp_path):
    fail_each_allocation(resizable.write("dense", tmp_path), words)


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLIC_MODELS)
def test_public_models(fail_each_allocation, corpus, name):
    fail_each_allocation(corpus[name].path, "")
