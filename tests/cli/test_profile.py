"""keel profile: its numbers, groups and findings, in text, JSON and CSV."""

import csv
import re

import numpy as np
import pytest

from support import graphs
from support.builder import Graph, Quant

BRIEF = ["--runs", 3, "--warmup", 0, "--threads", 1, "--quick"]


def assert_accounted_for(profile, model):
    """`model` is what `keel inspect --json` says."""
    fates = {(op["subgraph"], op["index"]): op["fate"] for op in profile["operators"]}
    assert len(fates) == len(profile["operators"])
    assert set(fates) == {
        (subgraph, op["index"])
        for subgraph in {0} | {subgraph for subgraph, _ in fates}
        for op in model["subgraphs"][subgraph]["operators"]
    }
    in_steps = {(op["subgraph"], op["index"]) for s in profile["steps"] for op in s["operators"]}
    assert in_steps == {key for key, fate in fates.items() if fate in ("run", "fused")}
    assert sum(s["ms"] for s in profile["steps"]) == pytest.approx(profile["total_ms"], rel=0.05)
    of_operators = sum(step["ms"] for step in profile["steps"] if step["operators"])
    for key in ("operators", "by_type", "by_scope"):
        assert sum(each["ms"] for each in profile[key]) == pytest.approx(of_operators)


def test_corpus_is_accounted_for(keel_json, corpus_model):
    inspected = keel_json("inspect", corpus_model.path, status=None)
    if inspected["plan"] is None and corpus_model.entry["expect"] == "refusal":
        return
    assert_accounted_for(keel_json("profile", corpus_model.path, *BRIEF), inspected)


def test_thousands_of_steps_collapse(keel_json, run_keel, unrolled_lstm):
    profile = keel_json("profile", unrolled_lstm, *BRIEF)
    assert len(profile["operators"]) > 14_000
    assert_accounted_for(profile, keel_json("inspect", unrolled_lstm))
    assert len(profile["step_groups"]) < 40
    grouped = sorted(step for group in profile["step_groups"] for step in group["steps"])
    assert grouped == list(range(len(profile["steps"])))
    assert len(run_keel("profile", unrolled_lstm, *BRIEF).stdout.splitlines()) < 70


def test_a_step_is_described(keel_json, layers):
    profile = keel_json("profile", layers(), "--runs", 9, "--threads", 1, "--kernels", "reference")
    step, roofline = profile["steps"][0], profile["roofline"]
    assert step["operators"] == [
        {"subgraph": 0, "index": 0, "type": "FULLY_CONNECTED", "name": "net/layer_0/dense"}
    ]
    assert step["inputs"] == ["float32[1,32]", "float32[32,32]"]
    assert (step["flops"], step["bytes"]) == (2 * 32 * 32, 4 * 34 * 32)
    assert step["latency_ms"]["min"] <= step["latency_ms"]["p50"] <= step["latency_ms"]["max"]
    assert step["share"] == pytest.approx(step["ms"] / profile["total_ms"])
    assert step["gflops"] == pytest.approx(step["flops"] / step["ms"] / 1e6)
    assert step["roofline_share"] == pytest.approx(
        max(step["gflops"] / roofline["peak_gflops"], step["gbps"] / roofline["bandwidth_gbps"])
    )
    # No core comes near these; a loop that the compiler had removed would pass them.
    assert 0 < roofline["peak_gflops"] < 2000 and 0 < roofline["bandwidth_gbps"] < 5000
    assert {(g["name"], g["count"]) for g in profile["by_type"]} == {
        ("FULLY_CONNECTED", 5),
        ("TANH", 5),
    }
    assert {g["name"] for g in profile["by_scope"]} == {f"net/layer_{i}" for i in range(5)}
    shallow = keel_json("profile", layers(), *BRIEF, "--scope-depth", 1)
    assert [group["name"] for group in shallow["by_scope"]] == ["net"]


def test_fused_operators_divide_their_step(keel_json, save):
    g = Graph()
    y = g.op("FULLY_CONNECTED", [g.parameter((4, 99)), g.const(g.random((8, 99))), None], (4, 8))
    profile = keel_json("profile", save("m.tflite", g.build(g.op("RELU", [y], (4, 8)))), *BRIEF)
    (step,) = profile["steps"]
    assert [op["fate"] for op in profile["operators"]] == ["fused", "fused"]
    assert [op["ms"] / step["ms"] for op in profile["operators"]] == pytest.approx([0.99, 0.01])


def test_runs_that_take_different_branches(keel_json, save):
    g = Graph()
    branches = [g.subgraph(), g.subgraph()]
    for branch, kind in zip(branches, ("EXP", "ABS"), strict=True):
        branch.returns(branch.op(kind, [branch.parameter((999,))], (999,)))
    coin = g.op("RANDOM_UNIFORM", [g.ints(1)], (1,), "float32", seed=1, seed2=2)
    heads = g.op("LESS", [coin, g.const([0.5])], (1,), "bool")
    y = g.op("IF", [heads, g.parameter((999,))], (999,), "float32",
             then_subgraph_index=branches[0], else_subgraph_index=branches[1])  # fmt: skip
    model = save("m.tflite", g.build(y))
    profile = keel_json("profile", model, *BRIEF, "--runs", 40)
    assert {op["subgraph"] for op in profile["operators"]} == {0, 1, 2}
    types = [op["type"] for step in profile["steps"] for op in step["operators"]]
    assert types.count("EXP") == types.count("ABS") == 1


def findings(profile, kind):
    return [each for each in profile["findings"] if each["kind"] == kind]


def test_a_reference_kernel_is_a_finding(keel_json, run_keel, layers):
    profile = keel_json("profile", layers(), *BRIEF, "--kernels", "reference")
    (dense,) = [f for f in findings(profile, "reference_kernel") if "FULLY" in f["message"]]
    assert dense["steps"] == [0, 2, 4, 6, 8]
    assert dense["ms"] == pytest.approx(sum(profile["steps"][i]["ms"] for i in dense["steps"]))
    text = run_keel("profile", layers(), *BRIEF, "--kernels", "reference").stdout
    assert "FULLY_CONNECTED (operator 0 and 4 like it) runs on a plain reference kernel" in text
    assert not findings(keel_json("profile", layers(), *BRIEF), "reference_kernel")


def test_conversions_are_a_finding(keel_json, save):
    g = Graph()
    y = g.op("QUANTIZE", [g.parameter((9999,))], (9999,), "int8", Quant(0.1))
    profile = keel_json("profile", save("m.tflite", g.build(y)), *BRIEF)
    assert [each["steps"] for each in findings(profile, "conversions")] == [[0]]


def test_steps_far_under_the_measured_roofline_are_a_finding(keel_json, save):
    """Whatever the times turn out to be, the findings must follow from them."""
    g = Graph()
    x = g.parameter((1, 2))
    for _ in range(200):
        x = g.op("FULLY_CONNECTED", [x, g.const(np.eye(2, dtype=np.float32)), None], (1, 2))
    profile = keel_json("profile", save("m.tflite", g.build(x)), "--threads", 2)
    expected = {
        tuple(group["steps"]): group["ms"] / len(group["steps"]) < 0.002
        for group in profile["step_groups"]
        if group["roofline_share"] < 0.2 and group["share"] * (1 - group["roofline_share"]) >= 0.02
    }
    found = findings(profile, "under_roofline")
    assert {tuple(each["steps"]): "too small" in each["message"] for each in found} == expected


@pytest.mark.parametrize(("flags", "more_runs"), [("2", 5), ("1", 0), ("2 --quick", 0)])
def test_threads_are_judged_against_runs_on_one(run_keel, layers, flags, more_runs):
    counted = ["--runs", 4, "--warmup", 0, "--trace-tree", "--trace-runs", 99]
    done = run_keel("profile", layers(), *counted, "--threads", *flags.split())
    assert done.stderr.count("> run: run") == 5 + more_runs


def test_csv_has_every_step(keel_json, save, tmp_path):
    model = save("m.tflite", graphs.make("gpu_refused")[0])
    profile = keel_json("profile", model, *BRIEF, "--csv", tmp_path / "steps.csv")
    rows = list(csv.DictReader((tmp_path / "steps.csv").read_text().splitlines()))
    for row, step in zip(rows, profile["steps"], strict=True):
        assert float(row["ms"]) == pytest.approx(step["ms"], abs=1e-6)
        assert (row["kernel"], int(row["flops"])) == (step["kernel"], step["flops"])
        assert row["types"].split() == [op["type"] for op in step["operators"]]


def test_names_stay_text(run_keel, keel_json, layers, hostile_names, tmp_path):
    model = layers("\x1b[31m.tflite", names=hostile_names)
    flags = [*BRIEF, "--kernels", "reference", "--top", 0]
    profile = keel_json("profile", model, *flags, "--csv", tmp_path / "steps.csv")
    assert [op["name"] for op in profile["operators"]] == [*hostile_names[:-1], "not\ufffdutf8"]
    table = (tmp_path / "steps.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert rows[3]["names"] == hostile_names[3] and rows[2]["names"] == "'" + hostile_names[2]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())

    saved = tmp_path / "profile.json"
    saved.write_text(run_keel("profile", model, *flags, "--json").stdout)
    other = tmp_path / "other.json"
    other.write_text(run_keel("profile", layers(), *flags, "--json").stdout)
    every_tensor = [flag for i in range(3, 16, 3) for flag in ("--tensor", i, "--tensor", i - 1)]
    outputs = [table, saved.read_text()]
    for command in (
        ["profile", model, *flags, "--trace-tree"],
        ["inspect", model],
        ["run", model, "--seed", 0, *every_tensor],
        ["compare", model, "--all"],
        ["diff", saved, other, "--top", 0],
    ):
        done = run_keel(*command)
        assert "\ufffd" not in done.stdout or command[0] == "diff"  # No invalid UTF-8.
        assert "\\x1b[" in done.stdout
        outputs += [done.stdout, done.stderr]
    for text in outputs:
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]|line\nbreak", text)
