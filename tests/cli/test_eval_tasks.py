"""What holds for an evaluation of any task."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import keel
from support import task_sets, workbench
from support.corpus import ROOT
from support.ctrl_c import press_ctrl_c

EVERY_TASK = pytest.mark.parametrize("task", task_sets.SETS)


def timeless(results):
    return {key: value for key, value in results.items() if not key.startswith("latency")}


@EVERY_TASK
def test_merged_shards_equal_the_whole(keel_json, task_set, save, task):
    arguments = task_set(task).arguments
    whole = keel_json("eval", *arguments, "--workers", 1)
    assert whole["task"] == task and whole["worst_cases"] and not whole["nothing_to_score"]
    parts = [
        save(f"{i}.json", json.dumps(keel_json("eval", *arguments, "--shard", f"{i}/3")))
        for i in (3, 1, 2)
    ]
    two = save("two.json", json.dumps(keel_json("merge", *parts[:2])))
    assert timeless(keel_json("merge", parts[2], two)) == timeless(whole)


@EVERY_TASK
def test_results_and_predictions_resume(keel_program, keel_json, run_keel, tmp_path, task):
    data = task_sets.SETS[task](tmp_path / "set", count=12)
    found, checkpoint = tmp_path / "found.jsonl", tmp_path / "progress.json"
    arguments = ["eval", *data.arguments, "--predictions", found, "--workers", "1"]
    whole, lines = keel_json(*arguments), found.read_text()
    # A pipe in place of a file holds the evaluation there until it has been interrupted.
    (held,) = [
        path
        for path in (tmp_path / "set").rglob(json.loads(lines.splitlines()[9])["file"])
        if path.parent.name != "references"
    ]
    content = held.read_bytes()
    held.unlink()
    os.mkfifo(held)
    arguments += ["--checkpoint", checkpoint]
    with subprocess.Popen([keel_program, *arguments]) as process:
        with held.open("wb") as pipe:
            press_ctrl_c(process)
            pipe.write((tmp_path / "set/texts/00.npy").read_bytes() if task == "embedding" else b"")
        assert process.wait(60) == 1
    held.unlink()
    held.write_bytes(content)
    saved = json.loads(checkpoint.read_text())
    assert 0 < saved["scored"] <= 9 and saved["skipped_count"] == 0
    found.write_text(found.read_text() + '{"file": "written after the checkpoint"}\n{"fi')
    assert timeless(keel_json(*arguments)) == timeless(whole)
    assert found.read_text() == lines
    found.unlink()
    assert "has 0 predictions" in run_keel(*arguments, status=2).stderr


def test_other_annotations_do_not_merge(run_keel, keel_json, task_set, save):
    data = task_set("detection")
    fewer = data.truth | {"annotations": data.truth["annotations"][1:]}
    flags = [*data.flags, "--images", data.data.parent / "images"]
    parts = [
        save(f"{i}.json", json.dumps(keel_json("eval", data.model, file, *flags, f"--shard={i}/2")))
        for i, file in ((1, data.data), (2, save("fewer.json", json.dumps(fewer))))
    ]
    assert "differ" in run_keel("merge", *parts, status=2).stderr


def test_cosines_of_embeddings_equal_numpy(keel_json, task_set):
    data = task_set("embedding")
    results = keel_json("eval", *data.arguments)
    norms = np.linalg.norm(data.truth, axis=-1) * np.linalg.norm(data.predicted, axis=-1)
    cosines = (data.truth * data.predicted).sum(-1) / norms
    assert results["references"]["mean_cosine"] == pytest.approx(cosines.mean())
    assert results["references"]["least_cosine"] == pytest.approx(cosines.min())
    assert results["worst_cases"][0]["file"] == f"{cosines.argmin():02}.npy"
    assert results["top_class_agreement"] is None


def test_top_class_agreement(keel_json, labelled, task_set, save, tmp_path):
    for index, (file, scores) in enumerate(zip(labelled.files, labelled.scores, strict=True)):
        save(f"references/{file[:-4]}.npy", scores if index % 4 else -scores)
    flags = ["--references", tmp_path / "references"]
    results = keel_json(
        "eval", labelled.model, labelled.folder, "--labels", labelled.labels_file, *flags
    )
    assert results["top_class_agreement"] == 0.75

    data = task_set("segmentation")
    for file in (data.data / "images").iterdir():
        scores = np.load(file)["scores"]
        scores[0, :2, 0, 5] = 9
        save(f"references/{file.stem}.npy", scores)
    assert keel_json("eval", *data.arguments, *flags)["top_class_agreement"] == 14 / 16


@pytest.mark.parametrize("model", ["model", "detector", "segmenter"])
def test_nothing_to_score_against_is_said(run_keel, tmp_path, model):
    done = run_keel("eval", f"{model}.tflite", "photos/ant", cwd=workbench.furnish(tmp_path))
    assert "nothing to score against" in done.stdout and "%" not in done.stdout


def test_unknown_class_names_are_all_listed(run_keel, labelled, save, tmp_path):
    rows = "".join(f"{name}/0.png,{name}\n" for name in ("ants", "bee", "hounds", "zebra", "ants"))
    for row in rows.splitlines():
        save(f"data/{row.split(',')[0]}", "")
    for data in (tmp_path / "data", save("list.csv", rows)):
        done = run_keel("eval", labelled.model, data, "--labels", labelled.labels_file, status=2)
        assert [line.split(": ")[-1] for line in done.stderr.splitlines()[-3:]] == [
            "'ants' is not among the labels; did you mean 'ant'?",
            "'hounds' is not among the labels; did you mean 'dog, hound'?",
            "'zebra' is not among the labels",
        ]


def test_from_python(keel_json, task_set, layers, tmp_path):
    data = task_set("detection")
    parts = [
        keel.evaluate(data.model, data.data, labels=data.flags[1], shard=(i, 2)) for i in (1, 2)
    ]
    assert any("the task is detection" in note for note in parts[0].notes)
    parts[1].save(tmp_path / "part.json")
    results = keel.merge_evaluations([parts[0], tmp_path / "part.json"])
    assert timeless(results) == timeless(keel_json("eval", *data.arguments))
    assert f"mAP      {100 * results['map']:.2f}%" in str(results)
    assert results.html().startswith("<!doctype") and "<script" not in results._repr_html_()
    with pytest.raises(keel.InvalidArgumentError, match="give --labels"):
        keel.evaluate(data.model, data.data)

    comparison = keel.compare(layers(), layers("altered.tflite", altered=2), seed=1)
    assert not comparison["agree"] and comparison["worst_layers"][0]["name"] == "net/layer_2/dense"
    assert keel.compare(layers(), other_disable=["xnnpack", "views"])["agree"]


@pytest.mark.parametrize(
    "task",
    [pytest.param(t, marks=() if t == "detection" else pytest.mark.full) for t in task_sets.SETS],
)
def test_dask_example(keel_json, task_set, build_dir, task):
    data = task_set(task)
    flags = data.flags[1:] if data.flags[0] == "--labels" else data.flags
    command = [sys.executable, ROOT / "examples/dask_evaluate.py", data.model, data.data, *flags]
    environment = os.environ | {"PYTHONPATH": str(build_dir / "python")}
    done = subprocess.run(
        [*command, "--files-a-task", "7"], capture_output=True, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr
    expected = keel_json("eval", *data.arguments)
    expected |= (expected["references"] or {}) | {"skipped": 0}
    figures = json.loads(done.stdout)
    assert len(figures) > 2 and figures == {key: expected[key] for key in figures}
