"""Whatever has been released stays. surface.txt lists it, and lines are only ever added."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from compatibility import surface
from support.corpus import ROOT
from support.workbench import furnish

PINNED = Path(__file__).with_name("surface.txt")

# Each writes COMMAND.json, which later ones may read.
JSON_COMMANDS = [
    "run model.tflite --input cat.jpg --tensor block_3/Relu --output-dir out --cache-dir cache",
    "bench model.tflite --runs 2",
    "profile model.tflite --runs 2 --kernels reference",
    "diff profile.json profile.json --budget 5%",
    "inspect int8.tflite",
    "eval model.tflite photos",
    "merge eval.json",
    "compare float.tflite int8.tflite",
    "tune model.tflite --cache-dir cache --seconds-per-candidate 0.001 --threads 1",
    "cache list --cache-dir cache",
    "probe model.tflite --state-dir state -- false",
    "check model.tflite --matrix webgpu.json",
]


def record_a_winner(run_keel, folder):
    """Tuning may find none, and would then list no fields for them."""
    run_keel(*shlex.split(next(c for c in JSON_COMMANDS if c.startswith("tune"))), cwd=folder)
    (trials,) = folder.glob("cache/*.trials")
    shutil.copy(ROOT / "tests/data/formats/cpu-1.tuning", trials.with_suffix(".tuning"))


@pytest.fixture(scope="module")
def current(build_dir, run_keel, tmp_path_factory):
    lines = {*surface.c_declarations(), *surface.exported_symbols(build_dir),
             *surface.flags(run_keel), *surface.python_names()}  # fmt: skip
    folder = furnish(tmp_path_factory.mktemp("surface"))
    record_a_winner(run_keel, folder)
    for command, *arguments in map(shlex.split, JSON_COMMANDS):
        done = run_keel(command, "--json", *arguments, cwd=folder, status=None)
        assert done.returncode in (0, 1), done.stderr
        (folder / f"{command}.json").write_text(done.stdout)
        lines.update(surface.json_fields(command, json.loads(done.stdout)))
    return lines


def test_nothing_has_gone(current):
    assert sorted(set(PINNED.read_text().splitlines()) - current) == []


def test_all_that_is_new_is_pinned(current, pytestconfig):
    pinned = set(PINNED.read_text().splitlines())
    if pytestconfig.getoption("pin"):
        pinned |= current
        PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned)))
    assert sorted(current - pinned) == [], "to keep these for good, run pytest with --pin"


def test_every_command_has_its_fields_pinned(current):
    def commands(kind):
        return {line.split()[1] for line in current if line.startswith(kind)}

    assert commands("json") == commands("flag")
