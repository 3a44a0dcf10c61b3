"""Past each limit on a container, conversation, profile or data set, the program refuses with
little memory. Below it, the cost follows the size of the file."""

import itertools
import json
import os
import struct
from pathlib import Path

import pytest

from support import containers, workbench
from support.containers import DECODER, MODEL, litertlm, task
from support.corpus import ROOT

MIB, GIB = 1 << 20, 1 << 30
PROFILE = ROOT / "tests/data/formats/profile-1.json"
DETECTOR = ["eval", "detector.tflite", "--labels", "labels.txt"]
RESTORE = ["generate", "model.litertlm", "--restore"]


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(workbench.furnish(tmp_path))


@pytest.mark.parametrize(
    ("file", "size", "command", "limit"),
    [
        ("p.json", 8 * GIB, ["report", "p.json"], "256 MiB"),
        ("talk", 8 * GIB, [*RESTORE, "talk"], "the most for a saved conversation"),
        ("annotations.json", 2 * GIB + 1, [*DETECTOR, "annotations.json"], "2.00 GiB"),
        ("dataset/labels/0.txt", 16 * MIB + 1, [*DETECTOR, "dataset"], "16.0 MiB"),
        ("dataset/data.yaml", 8 * GIB, [*DETECTOR, "dataset"], "16.0 MiB"),
        ("data.yaml", 8 * GIB, [*DETECTOR, "data.yaml"], "16.0 MiB"),
        ("dataset/masks/0.png", 2 * GIB + 1, ["eval", "segmenter.tflite", "dataset"], "2.00 GiB"),
    ],
)
def test_a_file_past_its_limit_is_refused(run_keel_capped, tmp_path, file, size, command, limit):
    (tmp_path / file).touch()
    os.truncate(file, size)
    said = run_keel_capped(*command, status=2).stderr
    assert f"{Path(file).name}: it is larger than" in said and limit in said


@pytest.mark.parametrize("command", [["report"], RESTORE])
def test_a_stream_without_an_end_is_refused(run_keel_capped, command):
    assert "it is larger than" in run_keel_capped(*command, "/dev/zero", status=2).stderr


@pytest.mark.parametrize("command", [["report"], DETECTOR])
@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (lambda: '{"info":' + "[" * 50 * MIB, "deeper than 16 levels"),
        (lambda: json.dumps(dict.fromkeys(range(MIB))), "more than 256 members"),
    ],
)
def test_json_past_a_limit_is_refused(run_keel_capped, save, command, text, limit):
    assert limit in run_keel_capped(*command, save("big.json", text()), status=2).stderr


def nested(depth):
    return task({"in.task": nested(depth - 1)} if depth else {})


def with_header_of(size):
    return b"LITERTLM" + struct.pack("<4IQ", 1, 5, 0, 0, 32 + size) + bytes(size)


ONE = (MODEL, DECODER, workbench.classifier())
PAST_A_LIMIT = {
    "4096 sections": lambda: litertlm([ONE] * 4097),
    "1024 bytes": lambda: litertlm([(MODEL, "n" * MIB, b"")] * 4096),
    "4 archives": lambda: nested(100),
    "16777216 bytes": lambda: with_header_of(16 * MIB + 1),
    "4194304 bytes": lambda: litertlm([(containers.METADATA, None, bytes(4 * MIB + 1)), ONE]),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_container_past_a_limit_is_refused(run_keel_capped, save, limit):
    file = save("big.litertlm", PAST_A_LIMIT[limit]())
    assert f"past the limit of {limit}" in run_keel_capped("inspect", file, status=3).stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [["report"], DETECTOR])
@pytest.mark.parametrize("item", ["0", "[0]", '{"a":[0],"b":0}'])
def test_json_that_exhausts_memory_is_an_error(run_keel_capped, save, command, item):
    items = f"{item}," * (32 * MIB // len(item))
    file = save("big.json", f'{{"info":{{"first":[0],"list":[{items}0]}}}}')
    assert "out of memory" in run_keel_capped(*command, file, status=1, cap=256 * MIB).stderr


@pytest.mark.unsanitized
def test_a_report_fails_cleanly_wherever_memory_runs_out(run_keel_capped, save):
    profile = json.loads(PROFILE.read_text())
    profile["steps"] *= 3000
    command = ["report", save("long.json", json.dumps(profile)), "--json", "--html", "page.html"]
    caps = range(16 * MIB, GIB, 4 * MIB)
    least = next(
        cap for cap in caps if not run_keel_capped("--version", status=None, cap=cap).returncode
    )
    runs = (run_keel_capped(*command, status=None, cap=cap) for cap in caps if cap > least)
    failures = itertools.takewhile(lambda done: done.returncode != 0, runs)
    assert {(done.returncode, done.stderr) for done in failures} == {(1, "keel: out of memory\n")}


@pytest.mark.parametrize("key", ["licenses", "k" * MIB], ids=["short", "long"])
def test_a_long_list_that_annotations_do_not_need(keel_json, save, tmp_path, key):
    """A cost that grew with the square of its length would be hours."""
    coco = json.loads((tmp_path / "annotations.json").read_text())
    file = save("long.json", json.dumps({key: [0] * MIB + [{}] * MIB} | coco))
    assert keel_json(*DETECTOR, file)["map"] == keel_json(*DETECTOR, "annotations.json")["map"]


def test_a_long_operator_type_that_many_steps_share(run_keel, save):
    profile = json.loads(PROFILE.read_text())
    for operator in profile["operators"]:
        operator["type"] = "T" * MIB
    profile["steps"] *= 1000
    text = run_keel("report", save("long.json", json.dumps(profile))).stdout
    assert "T...T" in text and "T" * 1025 not in text


def test_the_last_of_equal_keys_holds(run_keel, save):
    file = save("twice.json", PROFILE.read_text().replace("{", '{"steps": [[1], {"a": 2}],', 1))
    assert run_keel("report", file).stdout == run_keel("report", PROFILE).stdout
