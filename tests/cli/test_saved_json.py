"""What holds for every command that reads a saved JSON document."""

import json
from pathlib import Path

import pytest

FORMATS = Path(__file__).parents[1] / "data/formats"
READERS = {
    "report": ["report"],
    "diff": ["diff", FORMATS / "profile-1.json"],
    "merge": ["merge"],
    "check": ["check", FORMATS / "model.tflite", "--matrix"],
}


@pytest.mark.parametrize("command", READERS)
def test_a_document_past_a_limit_is_refused(run_keel, save, command):
    for text, words in [
        ('{"a":' + "[" * 300_000 + "]" * 300_000 + ',"b":1,"c":2}', "deeper than 16 levels"),
        (json.dumps(dict.fromkeys(range(300_000))), "more than 256 members"),
        ('{"a":"' + "b" * 300_000, "missing closing quote"),
    ]:
        said = run_keel(*READERS[command], save("bad.json", text), status=2).stderr
        assert words in said and len(said) < 1000


def test_a_shard_that_powershell_saved_is_merged(keel_json, save):
    clean = FORMATS / "evaluation-detection-1.json"
    content = b"\xff\xfe" + clean.read_text().replace("\n", "\r\n").encode("utf-16-le")
    assert keel_json("merge", save("part.json", content)) == keel_json("merge", clean)
