"""Whatever has been released stays. surface.txt lists it, and lines are only ever added."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from compatibility import surface
from support.builder import Graph
from support.corpus import ROOT
from support.workbench import add_references_and_a_broken_file, furnish

pytestmark = pytest.mark.unsanitized  # That build has no jar.

PINNED = Path(__file__).with_name("surface.txt")

# Each writes COMMAND.json, which later ones may read.
JSON_COMMANDS = [
    "run model.tflite --input cat.jpg --tensor block_3/Relu --output-dir out --cache-dir cache",
    "run model.tflite --input cat.jpg --top 2",
    "bench model.tflite --runs 2 --enable_op_profiling=true",
    "profile model.tflite --runs 2 --kernels reference",
    "report profile.json",
    "diff profile.json profile.json --budget 5%",
    "diff profile.json other.json",
    "inspect int8.tflite",
    "inspect model.litertlm",
    "generate model.litertlm --tokens 1,2 --max-tokens 2 --ignore-stop --log-probabilities",
    "inspect described.tflite",
    "run detector.tflite --input cat.jpg",
    "run segmenter.tflite --input cat.jpg",
    "run tagger.tflite --input ner/sentences/00.npz --labels ner/labels.txt",
    "eval detector.tflite annotations.json --labels labels.txt",
    "eval segmenter.tflite dataset",
    "eval tagger.tflite ner/sentences --labels ner/labels.txt",
    "eval model.tflite photos --references references",
    "merge eval.json",
    "compare float.tflite int8.tflite",
    "tune model.tflite --cache-dir cache --seconds-per-candidate 0.001 --threads 1",
    "cache list --cache-dir cache",
    "probe model.tflite --state-dir state -- false",
    "check model.tflite --matrix webgpu.json",
    "check model.tflite --matrix mixed.json",
]


def add_rarer_inputs(run_keel, folder):
    """A list that is empty shows no fields."""
    add_references_and_a_broken_file(folder)
    g = Graph()
    g.metadata["note"] = b"text"
    (folder / "described.tflite").write_bytes(g.build(g.op("NEG", [g.parameter((1, 3))])))
    brief = ["--json", "--runs", "2", "--quick"]
    (folder / "other.json").write_text(
        run_keel("profile", "described.tflite", *brief, cwd=folder).stdout
    )
    statuses = [("CONV_2D", "delegated"), ("RELU", "fallback"), ("SOFTMAX", "delegated"),
                ("SOFTMAX", "crash")]  # fmt: skip
    entries = [{"op": op, "status": status} for op, status in statuses]
    (folder / "mixed.json").write_text(json.dumps({"entries": entries}))


def record_a_winner(run_keel, folder):
    """Tuning may find none, and would then list no fields for them."""
    run_keel(*shlex.split(next(c for c in JSON_COMMANDS if c.startswith("tune"))), cwd=folder)
    (trials,) = folder.glob("cache/*.trials")
    shutil.copy(ROOT / "tests/data/formats/cpu-1.tuning", trials.with_suffix(".tuning"))


@pytest.fixture(scope="module")
def current(build_dir, run_keel, tmp_path_factory):
    lines = {*surface.c_declarations(), *surface.cpp_declarations(),
             *surface.java_declarations(build_dir), *surface.exported_symbols(build_dir),
             *surface.flags(run_keel), *surface.python_names()}  # fmt: skip
    folder = furnish(tmp_path_factory.mktemp("surface"))
    add_rarer_inputs(run_keel, folder)
    record_a_winner(run_keel, folder)
    for command, *arguments in map(shlex.split, JSON_COMMANDS):
        done = run_keel(command, "--json", *arguments, cwd=folder, status=None)
        assert done.returncode in (0, 1), done.stderr
        (folder / f"{command}.json").write_text(done.stdout)
        lines.update(surface.json_fields(command, json.loads(done.stdout)))
    # That is the document of `profile`, whose lists of findings depend on the kernels.
    lines = {line for line in lines if not line.startswith("json bench .profile.")}
    # Which settings are tried depends on the CPU and on the times. test_report.py has their fields.
    lines = {line for line in lines if ".trials[]" not in line or line.startswith("json tune")}
    run_keel("profile", "model.tflite", "--runs", 2, "--quick", "--csv", "steps.csv", cwd=folder)
    columns = (folder / "steps.csv").read_text().splitlines()[0].split(",")
    return lines | {f"csv profile {name} {index}" for index, name in enumerate(columns)}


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
