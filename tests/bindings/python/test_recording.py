"""keel.Recording gathers runs, and keel.Report shows them."""

import gc
import html
import json
import os
import platform
import re
import subprocess
import sys
import time

import numpy as np
import pytest

import keel
from support import torch_like
from support.builder import Graph

ONES = [np.ones((2, 3), np.float32)] * 2


def record(runner, inputs, runs, **labels):
    recording = keel.Recording(runner.model, **labels)
    for _ in range(runs):
        runner.run(inputs, profile=True)
        recording.add(runner)
    return recording


def saved(recording, tmp_path):
    recording.save(tmp_path / "profile.json")
    return json.loads((tmp_path / "profile.json").read_bytes().decode("ascii"))


def test_the_saved_statistics_are_those_of_the_runs(adder, tmp_path):
    recording, times = keel.Recording(adder.model), []
    for _ in range(41):
        adder.run(ONES, profile=True)
        recording.add(adder)
        times.append(adder.profile().nanoseconds / 1e6)
    profile = saved(recording, tmp_path)
    assert (recording.run_count, profile["runs"], profile["threads"]) == (41, 41, 1)
    low, p50, p90, p99, high = np.percentile(times, [0, 50, 90, 99, 100])
    assert profile["latency_ms"] == pytest.approx(
        {"min": low, "p50": p50, "p90": p90, "p99": p99, "max": high, "mean": np.mean(times),
         "stddev": np.std(times, ddof=1)}, rel=1e-5
    )  # fmt: skip
    assert [op["sources"] for op in profile["operators"]] == [[], [0]]
    assert [(each["name"], each["tensor"]) for each in profile["inputs"]] == [
        ("a", "float32[2,3]"),
        ("b", "float32[2,3]"),
    ]
    device = profile["device"]
    assert (device["architecture"], device["system"]) == (platform.machine(), platform.system())
    assert {"sse2", "neon"} & set(device["features"])


def test_a_long_recording_samples_all_its_runs(countdown, tmp_path):
    """The first 1,000 runs are short, and the others a hundred times as long."""
    recording, times = keel.Recording(countdown.model), []
    for run in range(4000):
        countdown.run([np.float32(2 if run < 1000 else 200)], profile=True)
        recording.add(countdown)
        times.append(countdown.profile().nanoseconds / 1e6)
    latency = saved(recording, tmp_path)["latency_ms"]
    assert np.percentile(times, 40) <= latency["p50"] <= np.percentile(times, 60)
    assert (latency["min"], latency["max"]) == pytest.approx((min(times), max(times)))


@pytest.mark.parametrize(
    "text", ['"\\ \x01\x7f', "caf\u00e9 \u732b \U0001f600", "</script>\u2028", ""]
)
def test_labels_survive(adder, tmp_path, text):
    recording = record(adder, ONES, 1, model_name=text, device_name=text, settings=text)
    profile = saved(recording, tmp_path)
    assert profile["model"] == profile["device"]["name"] == profile["settings"] == text


@pytest.mark.parametrize(
    "raw", [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
)
def test_bytes_that_are_no_utf8_are_replaced(adder, tmp_path, raw):
    name = (b"a" + raw).decode(errors="surrogateescape")
    assert saved(record(adder, ONES, 1, model_name=name), tmp_path)[
        "model"
    ] == "a" + "\ufffd" * len(raw)


def test_a_refused_run_changes_nothing(adder, adder_bytes, tmp_path):
    with pytest.raises(keel.InvalidArgumentError, match="no runs"):
        keel.Recording(adder.model).save(tmp_path / "none.json")
    recording = record(adder, ONES, 2)
    before = saved(recording, tmp_path)
    for words, runner, profile in [
        ("not profiled", adder, False),
        ("another model", keel.Runner(keel.Model(adder_bytes), threads=1), True),
        ("2 threads", keel.Runner(adder.model, threads=2), True),
        ("precision", keel.Runner(adder.model, threads=1, precision="dynamic-int8"), True),
    ]:
        runner.run(ONES, profile=profile)
        with pytest.raises(keel.InvalidArgumentError, match=words):
            recording.add(runner)
    with pytest.raises(keel.FileError, match="absent"):
        recording.save(tmp_path / "absent" / "profile.json")
    assert saved(recording, tmp_path) == before and os.listdir(tmp_path) == ["profile.json"]


def test_a_recording_outlives_the_bytes_of_its_model(tmp_path):
    g = torch_like.encoder(blocks=1)
    recording = record(keel.Runner(keel.Model(g.build()), threads=1), g.feeds, 1)
    gc.collect()
    assert saved(recording, tmp_path)["operators"][-1]["name"] == "serving_default_output_0_output"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it must share one CPU")
def test_a_busy_machine_is_noticed_and_its_waiting_left_out(tmp_path):
    g = Graph()
    y = g.op(
        "FULLY_CONNECTED", [g.input(g.random((512, 512))), g.const(g.random((512, 512))), None]
    )
    runner = keel.Runner(keel.Model(g.build(y)), threads=1, kernels="reference")
    runner.run(g.feeds)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    rivals = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in range(2)]
    try:
        for rival in rivals:
            rival.stdout.readline()
        recording, start = keel.Recording(runner.model), time.thread_time()
        while recording.run_count < 5 or time.thread_time() - start < 0.1:
            runner.invoke(profile=True)
            recording.add(runner)
        on_cpu_ms = 1000 * (time.thread_time() - start) / recording.run_count
    finally:
        os.sched_setaffinity(0, allowed)
        for rival in rivals:
            rival.kill()
            rival.communicate()
    report = recording.report()
    assert report.data["was_busy"] and "The machine was busy" in report.text()
    assert report.steps[0]["latency_ms"]["mean"] == pytest.approx(on_cpu_ms, rel=0.25)
    assert report.data["latency_ms"]["mean"] > 1.5 * on_cpu_ms and len(report.warnings) == 1


def test_an_operator_that_sleeps_is_no_busy_machine(tmp_path):
    def wait(call):
        time.sleep(0.02)
        return [call.inputs[0]]

    g = Graph()
    content = g.build(g.op("Wait", [g.input([1.0])], (1,)))
    runner = keel.Runner(keel.Model(content, custom_operators={"Wait": wait}), threads=1)
    profile = saved(record(runner, g.feeds, 3), tmp_path)
    assert not profile["was_busy"] and profile["total_ms"] >= 20


def test_the_report_has_the_programs_tables(run_keel, tmp_path):
    g = torch_like.encoder(blocks=2)
    recording = record(keel.Runner(keel.Model(g.build())), g.feeds, 3, device_name="<b>'&")
    recording.save(tmp_path / "app.json")
    printed = json.loads(run_keel("report", tmp_path / "app.json", "--json").stdout)
    report = recording.report()
    assert report.data == keel.Report(tmp_path / "app.json").data == printed
    for table in ("findings", "steps", "step_groups", "operators", "by_type", "modules",
                  "summed_modules", "total_ms"):  # fmt: skip
        assert getattr(report, table) == printed[table]
    assert str(report) == run_keel("report", tmp_path / "app.json").stdout != report.text(top=1)
    report.save(tmp_path / "again.json")
    assert keel.Report(tmp_path / "again.json").data == printed

    frame = re.fullmatch(
        r'<iframe sandbox=[^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_()
    )
    assert html.unescape(frame[1]) == report.html()
    with pytest.raises(keel.InvalidArgumentError, match="not a keel-profile"):
        keel.Report(b"{}")


def test_profile_runs_the_command(adder_bytes, tmp_path):
    (tmp_path / "adder.tflite").write_bytes(adder_bytes)
    report = keel.profile(tmp_path / "adder.tflite", threads=1, runs=4, kernels="reference")
    assert report.data["runs"] == 4 and report.data["roofline"]["peak_gflops"] > 0
    assert [step["kernel"] for step in report.steps] == ["ADD", "MUL"]


def test_a_steps_trace_event_says_what_it_computes(adder_bytes):
    runner = keel.Runner(keel.Model(adder_bytes), threads=1, kernels="reference")
    with keel.trace() as events:
        runner.run(ONES)
    rows, scalar = ("float32", (2, 3)), ("float32", ())
    assert [(e.kind, e.operators, e.inputs, e.outputs) for e in events if e.operators] == [
        ("begin", ((0, 0),), (rows, rows), (rows,)),
        ("begin", ((0, 1),), (rows, scalar), (rows,)),
    ]
