"""keel probe, with real child processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import containers
from support.builder import Graph, Quant
from support.corpus import ROOT

COMMAND = [sys.executable, Path(__file__).with_name("command.py")]
ADAPTER = [sys.executable, ROOT / "examples" / "litert_gpu.py"]


def pad_model(width=16, **details):
    g = Graph()
    paddings = g.const([[0, 0], [1, 1], [0, 0]], "int32")
    return g.build(g.op("PAD", [g.parameter((1, 8, width), **details), paddings], (1, 10, width)))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


class Prober:
    def __init__(self, run_keel, folder):
        self.run_keel, self.folder = run_keel, folder
        self.model, self.state, self.pids = (folder / n for n in ("m.tflite", "state", "pids"))
        self.model.write_bytes(pad_model())

    def arguments(self, behaviour, *flags):
        command = behaviour if isinstance(behaviour, list) else [*COMMAND, behaviour, self.pids]
        return ["probe", self.model, "--state-dir", self.state, *flags, "--", *command]

    def __call__(self, behaviour, *flags):
        return json.loads(self.run_keel(*self.arguments(behaviour, "--json", *flags)).stdout)

    def attempts(self):
        return self.pids.read_text().count("\n") if self.pids.exists() else 0

    def expect_no_children(self):
        wait_until(lambda: all(map(is_gone, self.pids.read_text().split())))


@pytest.fixture
def probe(run_keel, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # A sanitizer would catch the child's crash.
    return Prober(run_keel, tmp_path)


@pytest.mark.parametrize(
    ("behaviour", "flags", "failure", "facts"),
    [
        ("good", [], None, {"exit_status": 0, "compile_ms": 12, "operator_count": 1}),
        ("rounded", [], None, {}),
        ("rounded", ["--tolerance", 1e-6], "wrong_output", {}),
        ("error", [], "compile_error", {"exit_status": 7, "signal": None}),
        ("crash", [], "crash", {"exit_status": None, "signal": signal.SIGSEGV}),
        ("killed", [], "crash", {"signal": signal.SIGKILL}),
        ("hang", ["--timeout", 3], "timeout", {}),
        ("hog", ["--max-memory", "100M"], "out_of_memory", {}),
        ("misplaced", [], "wrong_output", {}),
        (
            "short",
            [],
            "wrong_output",
            {"detail": "output 0 is float32[1,9,16], not float32[1,10,16]"},
        ),
        ("nan", [], "wrong_output", {}),
        ("silent", [], "wrong_output", {"detail": "output_0.npy: the command did not write it"}),
        ("slow", [], "slower", {"accelerator_ms": 1e6}),
        ("untimed", ["--start-up", 100], None, {"accelerator_ms": None}),
        ("untimed", ["--start-up", 0], "slower", {}),
    ],
)
def test_each_behaviour_gets_its_verdict_once(probe, behaviour, flags, failure, facts):
    report = probe(behaviour, *flags)
    verdict = "cpu" if failure else "accelerator"
    expected = {"verdict": verdict, "failure_class": failure, "remembered": False} | facts
    assert {key: report[key] for key in expected} == expected
    assert report["peak_memory_bytes"] > (100 << 20 if behaviour == "hog" else 0)
    probe.expect_no_children()
    assert probe(behaviour, *flags) == report | {"remembered": True}
    assert probe.attempts() == 1


@pytest.mark.parametrize(
    ("quant", "behaviour", "failure"),
    [
        (Quant(0.1), "off-by-2", None),
        (Quant(0.1), "off-by-3", "wrong_output"),
        (None, "off-by-1", "wrong_output"),
    ],
)
def test_only_quantized_integers_may_be_a_little_off(probe, quant, behaviour, failure):
    probe.model.write_bytes(pad_model(dtype="int8", quant=quant))
    assert probe(behaviour)["failure_class"] == failure


def test_the_log_is_its_last_lines_and_stays_text(probe, run_keel):
    assert probe("error")["log"] == [f"\x1b[2Jline {i}" for i in range(60, 100)]
    printed = run_keel(*probe.arguments("error")).stdout
    assert "compile_error" in printed and "line 99" in printed and "\x1b" not in printed


def test_another_model_device_or_driver_is_tried_afresh(probe):
    for flags in ([], ["--device", "b"], ["--driver", "2"]):
        assert not probe("error", *flags)["remembered"]
    probe.model = probe.model.rename(probe.folder / "renamed.tflite")
    assert probe("error")["remembered"]
    probe.model.write_bytes(pad_model(width=17))
    assert not probe("error")["remembered"]


@pytest.mark.parametrize(("behaviour", "attempts"), [("crash", 3), ("error", 1)])
def test_retries_are_bounded(probe, behaviour, attempts):
    for _ in range(5):
        probe(behaviour, "--retries", 2)
    assert probe.attempts() == attempts


def test_a_slower_command_is_tried_again_ever_more_rarely(probe):
    tried = [launch for launch in range(1, 11) if not probe("slow")["remembered"]]
    assert tried == [1, 3, 5, 9]
    assert probe.attempts() == len(tried)


def test_a_damaged_verdict_is_reached_again(probe):
    probe("error")
    (record,) = probe.state.glob("*.verdict")
    whole = record.read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"verdict 1", b"verdict 2")):
        record.write_bytes(damaged)
        assert not probe("error")["remembered"]


@pytest.mark.parametrize(
    ("ending", "failure"), [(signal.SIGKILL, "crash"), (signal.SIGINT, "compile_error")]
)
def test_the_child_ends_with_its_parent(probe, keel_program, ending, failure):
    command = [keel_program, *probe.arguments("hang", "--driver", "same")]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(probe.folder)}) as parent:
        wait_until(probe.attempts)
        parent.send_signal(ending)
    probe.expect_no_children()
    assert probe("error", "--driver", "same")["failure_class"] == failure


def test_what_prevents_an_attempt_is_no_verdict(probe, run_keel):
    for _ in range(2):
        assert "cannot start" in run_keel(*probe.arguments([probe.pids]), status=2).stderr
    probe.state = probe.model / "state"
    assert "cannot make" in run_keel(*probe.arguments("good"), status=2).stderr
    assert probe.attempts() == 0


def test_litert_gpu_adapter(probe, summarize):
    on_cpu = probe([*ADAPTER, "--on", "cpu"])
    assert on_cpu["failure_class"] in (None, "slower"), on_cpu

    # The verdict depends on the machine's GPU. Without one, the accelerator's own log says so.
    report = probe(ADAPTER)
    summarize(f"LiteRT's GPU accelerator: {report['verdict']} ({report['failure_class']})")
    if report["exit_status"] != 0:
        assert report["verdict"] == "cpu"
        assert "gpu" in "\n".join(report["log"]).lower()
    assert probe(ADAPTER) == report | {"remembered": True}


def test_the_command_gets_the_section_that_was_chosen(probe):
    probe.model.write_bytes(containers.task({"a.tflite": pad_model(4), "b.tflite": pad_model()}))
    assert probe("good", "--section", "b.tflite")["verdict"] == "accelerator"
