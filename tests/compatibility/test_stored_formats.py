"""Files that earlier versions wrote. A sample is never changed: a new version gets a new one."""

import json
import shutil

import numpy as np
import pytest

import keel
from support import litert, task_sets
from support.corpus import ROOT
from support.tiny_decoder import TALKER
from support.workbench import add_references_and_a_broken_file, furnish

SAMPLES = ROOT / "tests" / "data" / "formats"
PRODUCT = "FULLY_CONNECTED(float32[1,6,6,4], const float32[3,144]) -> float32[1,3]"


@pytest.fixture
def open_copy(run_keel, tmp_path):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    return lambda command, *rest: json.loads(
        run_keel(command, "--json", *rest, cwd=tmp_path).stdout
    )


def test_weight_cache_1(open_copy):
    (file,) = open_copy("cache", "verify", "--cache-dir", "weights-1")["files"]
    assert (file["version"], file["entry_count"], file["damaged"]) == (1, 2, False)


def test_verdict_1(open_copy):
    report = open_copy("probe", "model.tflite", "--state-dir", "verdict-1", "--", "false")
    assert (report["remembered"], report["failure_class"]) == (True, "compile_error")
    assert report["exit_status"] == 1


def test_profile_1(open_copy):
    stored = json.loads((SAMPLES / "profile-1.json").read_text())
    assert str(stored["total_ms"]) in json.dumps(
        open_copy("diff", "profile-1.json", "profile-1.json")
    )


def test_evaluation_1(open_copy):
    stored = json.loads((SAMPLES / "evaluation-1.json").read_text())
    merged = open_copy("merge", "evaluation-1.json")
    assert {key: merged[key] for key in stored} == stored


def test_evaluation_1_resumes_as_a_checkpoint(run_keel, tmp_path):
    add_references_and_a_broken_file(furnish(tmp_path))
    for name in ("model.tflite", "evaluation-1.json"):
        shutil.copy(SAMPLES / name, tmp_path)
    flags = ["--references", "references", "--checkpoint", "evaluation-1.json", "--json"]
    done = run_keel("eval", "model.tflite", "photos", *flags, cwd=tmp_path)
    assert "resuming after 7 of 7 files" in done.stderr
    stored = json.loads((SAMPLES / "evaluation-1.json").read_text())
    assert {key: json.loads(done.stdout)[key] for key in stored} == stored


@pytest.mark.parametrize("task", ["classification", *task_sets.SETS])
def test_evaluation_of_each_task_1(open_copy, task):
    stored = json.loads((SAMPLES / f"evaluation-{task}-1.json").read_text())
    merged = open_copy("merge", f"evaluation-{task}-1.json")
    assert stored["task"] == task and stored["worst_cases"]
    # These are worked out with the system's exp2, whose last digit may differ.
    assert merged.pop("latency_ms") == pytest.approx(stored.pop("latency_ms"))
    assert {key: merged[key] for key in stored} == stored


def test_matrix_1(open_copy):
    report = open_copy("check", "model.tflite", "--matrix", "matrix-1.json")
    assert report["counts"]["delegated"] == report["operator_count"]


def test_tuning_records_and_trials_1(tmp_path):
    def runner():
        made = keel.Runner(keel.Model(SAMPLES / "model.tflite", cache_dir=tmp_path), threads=1)
        made.set_input(0, [[[[0.5] * 3] * 8] * 8])
        return made

    runner().tune(seconds_per_candidate=1e-6)  # It tells this CPU's name for the files.
    (trials,) = tmp_path.glob("*.trials")
    shutil.copy(SAMPLES / "cpu-1.trials", trials)
    shutil.copy(SAMPLES / "cpu-1.tuning", trials.with_suffix(".tuning"))
    steps = {step.shape_key: step.parameters for step in runner().plan().steps}
    assert steps[PRODUCT] == "backend=keel,threads=1,winograd=4x4,tile=3,block=64,depth=256,band=2"
    recalled = [t for t in runner().tune(seconds_per_candidate=1e-6) if t.is_recalled]
    assert [(t.shape_key, t.parameters, t.speedup) for t in recalled] == [
        (PRODUCT, "tile=2", 0),
        (PRODUCT, "tile=3", 1.25),
    ]


def test_precision_record_1(tmp_path):
    """Three layers share weights. The first is in int8, and is accurate only with its offsets."""
    shutil.copytree(SAMPLES / "precision-1", tmp_path, dirs_exist_ok=True)
    model = keel.Model(SAMPLES / "layers.tflite", cache_dir=tmp_path)
    runner = keel.Runner(model, threads=1, precision="tuned")
    assert runner.precision == "tuned"
    channels = np.arange(64)
    noise = np.random.default_rng(0).normal(size=(4, 64)) * np.where(channels % 16 == 0, 4, 1)
    x = (16 * (channels - 32) + noise).astype("float32")
    got, expected = runner.run(x), litert.run(SAMPLES / "layers.tflite", [x])
    assert 1e-3 < np.abs(got[0] - expected[0]).max() < 0.1
    np.testing.assert_allclose(got[1], expected[1], atol=1e-5)


def test_conversation_1(open_copy):
    """Its cache is used as it was saved, and holds all tokens but the last."""
    flags = ["--restore", "conversation-1.bin", "--max-tokens", 6, "--ignore-stop"]
    result = open_copy("generate", "decoder.litertlm", *flags)
    saved_tokens = [1, *range(40, 150, 10)]
    assert (result["tokens"], result["prefill_tokens"]) == (TALKER.greedy(saved_tokens, 6), 1)
