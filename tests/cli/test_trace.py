"""--trace follows Chrome's Trace Event Format, and --trace-tree shows the same zones."""

import json
import re
from collections import defaultdict

import numpy as np
import pytest

from support import torch_like
from support.builder import Graph


@pytest.fixture
def model(save):
    g = Graph()
    weights = g.const(g.random((256, 256)))
    x = g.parameter((256, 256))
    for _ in range(2):
        x = g.op("FULLY_CONNECTED", [x, weights, None], (256, 256))
        for kind in ("SIN", "ABS", "NEG", "EXP"):
            x = g.op(kind, [x], (256, 256))
    return save("m.tflite", g.build(x))


def checked_events(path):
    events = json.loads(path.read_text())["traceEvents"]
    named = {event["tid"] for event in events if event["name"] == "thread_name"}
    open_zones, clock = defaultdict(list), defaultdict(float)
    events = [event for event in events if event["ph"] != "M"]
    for event in events:
        thread = event["tid"]
        assert thread in named and event["pid"] == 1 and event["ts"] >= clock[thread]
        clock[thread] = event["ts"]
        if event["ph"] == "B":
            open_zones[thread].append(event["name"])
        elif event["ph"] == "E":
            assert open_zones[thread].pop() == event["name"]
        else:
            assert (event["ph"], event["s"]) == ("i", "t")
    assert not any(open_zones.values())
    return events


def begun(events, category):
    return [event for event in events if (event["ph"], event["cat"]) == ("B", category)]


def test_trace_covers_the_way_of_a_model(run_keel, model, tmp_path):
    run_keel("bench", model, "--runs", 10, "--threads", 2, "--trace", tmp_path / "t.json")
    events = checked_events(tmp_path / "t.json")
    for category in ("load", "plan", "pass", "weights", "step"):
        assert begun(events, category), category
    assert len(begun(events, "run")) == 3
    sizes = {event["name"]: event["args"]["bytes"] for event in events if "args" in event}
    assert sizes["workspace growth"] > 0 and sizes["allocate"] > 0 and sizes["hit"] > 0


def test_every_step_has_a_zone(run_keel, keel_json, layers, tmp_path):
    flags = [layers(), "--threads", 1, "--kernels", "reference"]
    run_keel("run", *flags, "--seed", 0, "--trace", tmp_path / "t.json")
    zones = begun(checked_events(tmp_path / "t.json"), "step")
    steps = keel_json("inspect", *flags)["plan"]["steps"]
    assert [zone["name"] for zone in zones] == [step["kernel"] for step in steps]


@pytest.mark.parametrize("kernels", ["keel", "xnnpack"])
def test_a_step_has_its_operators_names_and_shapes(keel_json, save, tmp_path, kernels):
    """`profile` runs XNNPACK's partitions whole at first, and then step by step."""
    flags = ["--runs", 1, "--warmup", 0, "--quick", "--threads", 1, "--kernels", kernels]
    model = save("m.tflite", torch_like.encoder(blocks=2).build())
    profile = keel_json("profile", model, *flags, "--trace", tmp_path / "t.json")
    events = checked_events(tmp_path / "t.json")
    layers, zones = begun(events, "layer"), begun(events, "step")
    assert [layer["args"] for layer in layers] == [zone["args"] for zone in zones]
    steps = profile["steps"]

    def spell(operators):
        return sorted(f"{op['type']} {op['index']}" for op in operators)

    for zone, step in zip(zones[-len(steps) :], steps, strict=True):
        assert sorted(zone["args"]["operators"].split(", ")) == spell(step["operators"])
        for side in ("inputs", "outputs"):
            assert zone["args"][side].split() == step[side]
    whole = [op for zone in zones[: -len(steps)] for op in zone["args"]["operators"].split(", ")]
    assert set(whole) == {op for step in steps for op in spell(step["operators"])}
    names = [layer["name"] for layer in layers[-len(steps) :]]
    assert any(name.startswith("bert.encoder.layer.1.output.dense (FULLY_CONN") for name in names)


def test_names_stay_text(run_keel, layers, hostile_names, tmp_path):
    flags = ["--seed", 0, "--kernels", "reference", "--trace", tmp_path / "t.json"]
    run_keel("run", layers(names=hostile_names), *flags)
    zones = begun(checked_events(tmp_path / "t.json"), "step")
    assert [zone["args"]["names"] for zone in zones] == [*hostile_names[:-1], "not\ufffdutf8"]


def test_a_failed_run_leaves_its_trace(run_keel, save, tmp_path):
    g = Graph()
    x = g.parameter((1,), "int32")
    model, zero = save("m", g.build(g.op("DIV", [x, x], (1,)))), save("x.npy", np.int32([0]))
    run_keel("run", model, "-i", zero, "--trace", tmp_path / "t.json", status=1)
    assert begun(checked_events(tmp_path / "t.json"), "step")


def test_tree(run_keel, model):
    done = run_keel("run", model, "--seed", 0, "--threads", 1, "--trace-tree", "--json")
    assert json.loads(done.stdout)["outputs"]
    assert re.search(r" ms  > run: run\n(.*\n)*.* ms    > step: ", done.stderr)
    assert re.search(r" ms  < run: run  [\d.]+ [um]?s\n", done.stderr)
    assert done.stderr.count(" > ") == done.stderr.count(" < ")
