"""keel eval and keel merge."""

import contextlib
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest

from support.builder import Graph
from support.corpus import ROOT
from support.ctrl_c import press_ctrl_c


@pytest.fixture
def evaluate(keel_json, labelled):
    def run(data, *flags, **options):
        labels = ["--labels", labelled.labels_file]
        return keel_json("eval", labelled.model, data, *labels, *flags, **options)

    return run


@pytest.fixture
def copy(labelled, tmp_path):
    return shutil.copytree(labelled.folder, tmp_path / "data")


@pytest.fixture
def references(labelled, save, tmp_path):
    for index, (file, scores) in enumerate(zip(labelled.files, labelled.scores, strict=True)):
        save(f"references/{file[:-4]}.npy", scores + 0.01 * index)
    return tmp_path / "references"


def timeless(results):
    return {key: value for key, value in results.items() if not key.startswith("latency")}


def counts(results):
    return results["scored"], results["skipped"], results["classes"]


def test_results_equal_numpy(evaluate, labelled, references):
    results = evaluate(labelled.folder, "--references", references)
    order = np.argsort(-labelled.scores, axis=1, kind="stable")
    hits = order == labelled.classes[:, np.newaxis]
    assert 0.2 < hits[:, 0].mean() < hits[:, :5].any(axis=1).mean() < 1
    assert results["top1"] == hits[:, 0].mean()
    assert results["top5"] == hits[:, :5].any(axis=1).mean()
    assert results["classes"] == [
        {
            "index": index,
            "label": label,
            "count": 6,
            "top1_count": hits[labelled.classes == index, 0].sum(),
            "top5_count": hits[labelled.classes == index, :5].sum(),
            "predicted_count": (order[:, 0] == index).sum(),
        }
        for index, label in enumerate(labelled.labels)
    ]
    margins = labelled.scores.max(axis=1) - labelled.scores[np.arange(48), labelled.classes]
    worst = [labelled.files[i] for i in np.argsort(-margins) if margins[i] > 0]
    assert [each["file"] for each in results["worst_mistakes"]] == worst

    expected = labelled.scores + 0.01 * np.arange(48)[:, np.newaxis]
    error, actual = expected - labelled.scores, labelled.scores
    (output,) = results["outputs"]
    norm = np.linalg.norm
    assert [output[key] for key in ("max_abs", "rms", "snr_db", "cosine")] == pytest.approx(
        [
            0.47,
            np.sqrt((error**2).mean()),
            20 * np.log10(norm(expected) / norm(error)),
            (expected * actual).sum() / norm(expected) / norm(actual),
        ],
        rel=1e-4,
    )
    assert 0 < results["latency_ms"]["min"] <= results["latency_ms"]["p99"]


def test_text_report(run_keel, labelled, evaluate):
    done = run_keel("eval", labelled.model, labelled.folder, "--labels", labelled.labels_file)
    assert f"top-1    {100 * evaluate(labelled.folder)['top1']:.2f}%" in done.stdout
    assert "Worst mistakes" in done.stdout and "dog, hound" in done.stdout
    assert done.stderr.count("assumed; see --mean") == 1


def test_shards_and_workers_change_nothing(evaluate, keel_json, run_keel, copy, references, save):
    (copy / "bee/2.bmp").write_bytes(b"broken")
    flags = [copy, "--references", references]
    whole = evaluate(*flags, "--workers", 1)
    assert timeless(evaluate(*flags, "--workers", 5)) == timeless(whole)
    parts = [
        save(f"{i}.json", json.dumps(evaluate(*flags, "--shard", f"{i}/3"))) for i in (3, 1, 2)
    ]
    two = save("two.json", json.dumps(keel_json("merge", *parts[:2])))
    assert timeless(keel_json("merge", parts[2], two)) == timeless(whole)

    assert "only 2 of 3 shards" in run_keel("merge", two).stderr
    assert "again" in run_keel("merge", two, parts[0], status=2).stderr
    other = save("other.json", json.dumps(evaluate(*flags, "--shard", "2/3", "--bgr")))
    assert "differ" in run_keel("merge", two, other, status=2).stderr
    future = save("future.json", json.dumps(whole | {"version": 2}))
    assert "version 2" in run_keel("merge", future, status=2).stderr


def test_unreadable_files_are_reported_and_skipped(evaluate, copy):
    (copy / "ant/notes.txt").write_text("no picture")
    (copy / "ant/.DS_Store").write_text("litter")
    (copy / "bee/1.PNG").write_bytes((copy / "bee/1.PNG").read_bytes()[:60])
    (copy / "eel/gone.png").symlink_to("nowhere")
    (copy / "eel/loop").symlink_to("..")
    results = evaluate(copy)
    assert results["scored"] == 47
    skipped = [each["file"] for each in results["skipped"]]
    assert skipped == ["ant/notes.txt", "bee/1.PNG", "eel/gone.png"]


def test_resume_after_ctrl_c(keel_program, run_keel, evaluate, labelled, copy, tmp_path):
    whole = evaluate(copy)
    # A pipe in place of a picture holds the evaluation there until it has been interrupted.
    held = copy / labelled.files[20]
    picture = held.read_bytes()
    held.unlink()
    os.mkfifo(held)
    checkpoint = tmp_path / "progress.json"
    flags = ["--labels", labelled.labels_file, "--checkpoint", checkpoint, "--workers", "1"]
    with subprocess.Popen([keel_program, "eval", labelled.model, copy, *flags]) as process:
        with held.open("wb") as pipe:
            press_ctrl_c(process)
            pipe.write(picture)
        assert process.wait(30) == 1
    assert 10 < json.loads(checkpoint.read_text())["scored"] <= 21
    assert "unfinished" in run_keel("merge", checkpoint, status=2).stderr
    held.unlink()
    held.write_bytes(picture)
    (copy / labelled.files[0]).write_bytes(b"never read again")
    assert timeless(evaluate(copy, "--checkpoint", checkpoint)) == timeless(whole)
    for change in ("--bgr", "--precision=dynamic-int8", "--override=tile=2"):
        assert (
            "delete it" in run_keel("eval", labelled.model, copy, *flags, change, status=2).stderr
        )


def test_progress_bar_on_a_terminal(keel_program, labelled):
    ours, theirs = pty.openpty()
    command = [keel_program, "eval", labelled.model, labelled.folder, "--json"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    # A terminal hands its text over in pieces, and reports an error after the last.
    with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(1 << 16):
            shown += piece
    assert b"] 1 of 48" in shown


def rows(labelled, form, end):
    for file, index in zip(labelled.files, labelled.classes, strict=True):
        label = labelled.labels[index]
        synonym, windows = (
            normalize("NFD", label.removeprefix("dog, ").upper()),
            file.replace("/", "\\"),
        )
        yield (
            form.format(file=file, label=label, index=index, synonym=synonym, windows=windows) + end
        )


@pytest.mark.parametrize(
    ("before", "form", "end"),
    [
        ("", '"{file}","{label}"', "\n"),
        ("\ufeffpath,label\r\n", '"{file}",{index}', "\r\n"),
        ("", "{file};{label}", "\r"),
        ("Test set, 2 March;;\n;;\nFile;Class;\n", "{file}; {label};", "\n;;\n\n"),
        ("", "{label}\t{file}", "\n"),
        ("id;file;note;label\n", "7;{file};x;{index}.0", "\n"),
        ("", "{windows};{synonym}", "\n"),
        ("", '"{file}" {index}', "\n"),
    ],
)
def test_lists_as_people_save_them(evaluate, labelled, copy, before, form, end):
    (copy / "list.CSV").write_bytes((before + "".join(rows(labelled, form, end))).encode())
    assert counts(evaluate(copy / "list.CSV")) == counts(evaluate(labelled.folder))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("ant/0.bmp,ant,3\n", "row 1 is ambiguous"),
        ("ant/0.bmp,ant\r\n\r\nant/2.bmp,wasp\r\n", "row 3: 'wasp' is not among the labels"),
        ("ant/0.bmp,8\n", "no class 8"),
        ("ant/0.bmp,ant\nant/2.bmp\n", "row 2: it has no label"),
        ("just,words\n", "no row names"),
        ("missing.png,ant\n", "no file could be scored"),
        ("ant/0.bmp,ant\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_the_cause_of_a_refusal_is_named(run_keel, labelled, copy, save, content, words):
    command = ["eval", labelled.model, save("data/list.csv", content)]
    assert words in run_keel(*command, "--labels", labelled.labels_file, status=2).stderr


def test_a_first_row_of_another_format_is_no_header(evaluate, copy, save):
    results = evaluate(save("data/list.csv", "ant/moving.gif,ant\nant/0.bmp,ant\n"))
    assert (results["scored"], results["skipped_count"]) == (1, 1)


def test_a_name_of_two_classes_is_ambiguous(run_keel, labelled, save):
    labels = save("labels.txt", "\n".join(["ant", *labelled.labels[:-1]]))
    done = run_keel("eval", labelled.model, labelled.folder, "--labels", labels, status=2)
    assert "class 0 (ant) and class 1 (ant)" in done.stderr


def test_several_inputs_and_outputs_in_archives(keel_json, save, tmp_path):
    g = Graph()
    a, b = g.parameter((2,), name="a"), g.parameter((2,), name="b")
    model = save("m.tflite", g.build([g.op("ADD", [a, b], (2,)), g.op("MUL", [a, b], (2,))]))
    np.savez(tmp_path / "in.npz", a=np.float32([1, 2]), b=np.float32([3, 4]))
    np.savez(tmp_path / "out.npz", [4, 6], [3, 8.5])
    results = keel_json("eval", model, save("list.csv", "in.npz,out.npz"))
    assert results["top1"] is None
    assert [output["max_abs"] for output in results["outputs"]] == [0, 0.5]


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_list(keel_program, labelled, copy, save):
    def peak_kilobytes(count):
        data = save("data/list.csv", "ant/0.bmp,1\n" * count + "pipe.bmp,1\n")
        command = [keel_program, "eval", labelled.model, data, "--workers", "1"]
        with subprocess.Popen(command) as process, (copy / "pipe.bmp").open("wb"):
            status = Path(f"/proc/{process.pid}/status").read_text()
        # How much of the libraries is resident depends on the page cache, and so on other programs.
        peak, files = (int(status.split(field)[1].split()[0]) for field in ("VmHWM:", "RssFile:"))
        return peak - files

    os.mkfifo(copy / "pipe.bmp")
    assert peak_kilobytes(10_000) - peak_kilobytes(100) < 500


def test_dask_example(evaluate, labelled, build_dir):
    command = [sys.executable, ROOT / "examples/dask_evaluate.py", "--files-a-task", "10"]
    command += [labelled.model, labelled.folder, labelled.labels_file]
    environment = os.environ | {"PYTHONPATH": str(build_dir / "python")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    expected = evaluate(labelled.folder)
    hits = {key: round(expected[key] * 48) for key in ("top1", "top5")}
    assert json.loads(done.stdout) == {"scored": 48, "skipped": 0, **hits}
