"""The cap on instruction sets, and x86-64 CPUs that lack the later ones."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

import keel
from support.corpus import ROOT
from support.cpu import has_level
from support.programs import check_corpus_model

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are x86-64's")

LEVELS = ["sse2", "sse4", "avx", "avx2", "avx512"]
EXAMPLE = ROOT / "examples" / "bilstm.tflite"


@pytest.fixture(params=LEVELS)
def level(request):
    if not has_level(request.param):
        pytest.skip(f"this CPU has no {request.param}")
    return request.param


@pytest.fixture
def program(build_dir):
    return build_dir / "bin" / "keel_run_model"


def test_the_corpus_passes_at_each_level(keel_program, corpus, level, full, tmp_path):
    # Below AVX2 the default is XNNPACK, and Keel's kernels are the same at all three levels.
    choices = ["auto", "keel"] if level == "sse2" else ["auto"]
    for kernels in [*choices, "xnnpack"] if full else choices:
        for name, model in corpus.items():
            flags = ["--instruction-set", level, "--kernels", kernels]
            check_corpus_model([keel_program], model, tmp_path / name, *flags)


def test_code_is_generated_from_avx2_on(program, corpus, level, tmp_path):
    model = corpus["toy_llm_kv"]
    steps = json.loads(check_corpus_model([program], model, tmp_path, "--instruction-set", level))
    generates = level in ("avx2", "avx512")
    assert (steps["generated"], "jit" in steps) == (level if generates else "", generates)


@pytest.mark.skipif(not has_level("avx"), reason="this CPU has no avx")
def test_each_level_has_its_own_packed_weights(keel_program, corpus, tmp_path):
    cache = tmp_path / "cache"
    for level, kernels in [("sse2", "xnnpack"), ("avx", "xnnpack"), ("sse2", "auto")] * 2:
        flags = ["--instruction-set", level, "--kernels", kernels, "--cache-dir", cache]
        check_corpus_model([keel_program], corpus["resnet8_f32"], tmp_path, *flags)
    # A file's name begins with its model's key.
    assert len({path.name[:21] for path in cache.glob("*.weights")}) == 2


def test_python_sets_the_limit_before_the_first_model():
    script = f"""
import keel
keel.limit_instruction_set("sse4")
keel.Model({str(EXAMPLE)!r})
assert keel.code_cache_info().instruction_set is None
"""
    path = Path(keel.__file__).parents[1]
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True
    )


def test_the_environment_sets_a_limit(run_keel):
    def run(level, status):
        environment = os.environ | {"KEEL_INSTRUCTION_SET": level}
        return run_keel(
            "inspect", EXAMPLE, "--kernels=keel", "--json", env=environment, status=status
        )

    assert '"jit"' in run("avx2", 0).stdout or not has_level("avx2")
    assert '"jit"' not in run("sse4", 0).stdout
    assert "sse2, sse4" in run("mmx", 2).stderr


def test_a_late_or_unknown_limit_is_refused(run_keel):
    keel.Model(EXAMPLE)
    with pytest.raises(keel.InvalidArgumentError, match="before a model is opened"):
        keel.limit_instruction_set("sse2")
    assert "sse2, sse4" in run_keel("bench", EXAMPLE, "--instruction-set=neon", status=2).stderr


@pytest.mark.full
@pytest.mark.parametrize("cpu", ["qemu64", "Nehalem"])
def test_the_corpus_passes_on_a_cpu_without_avx(keel_program, corpus_model, cpu, tmp_path):
    check_corpus_model(["qemu-x86_64", "-cpu", cpu, keel_program], corpus_model, tmp_path)


@pytest.mark.parametrize("kernels", ["auto", "xnnpack"])
def test_the_limit_reaches_the_kernels(program, corpus, kernels, tmp_path):
    """Only AVX2 has fused multiply-adds, which round once where the others round twice."""

    def run(level):
        flags = ["--instruction-set", level, "--kernels", kernels]
        printed = check_corpus_model([program], corpus["resnet8_f32"], tmp_path, *flags)
        return (tmp_path / "output_0.npy").read_bytes(), json.loads(printed)

    if not has_level("avx2"):
        pytest.skip("this CPU has no avx2")
    fused, steps = run("avx2")
    assert steps["generated"] == "avx2"
    assert run("avx")[0] != fused
