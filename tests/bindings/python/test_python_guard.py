"""keel.Guard. tests/fallback covers the guard's own logic."""

import gc
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest

import keel
from support.builder import Graph

X = np.float32([1, 2, 3])
SAMPLE = [np.float32(500_000), X]
PATIENCE = 120


class Gpu:
    def __init__(self, compile_error=None):
        self.compile_error, self.run_error = compile_error, None
        self.local, self.released = threading.local(), threading.Event()

    def compile(self):
        if self.compile_error:
            raise self.compile_error
        self.local.mark = np.float32(2**-10)

    def run(self, inputs):
        if self.run_error:
            raise self.run_error
        return inputs[1] + self.local.mark

    def release(self):
        self.released.set()


@pytest.fixture
def guard(slow_identity, tmp_path):
    def make(accelerator, model=slow_identity, **options):
        place = {"state_dir": tmp_path / "state", "device": "gpu", "driver": "1"}
        return keel.Guard(keel.Model(model), accelerator, threads=1, **place, **options)

    return make


def test_the_cpu_answers_until_the_accelerator_is_adopted_and_after_it_fails(guard):
    gpu = Gpu()
    with guard(gpu) as guarded:
        assert guarded.report().verdict == "pending"
        np.testing.assert_array_equal(guarded.run(SAMPLE)[0], X)
        assert guarded.report(PATIENCE).verdict == "accelerator"
        np.testing.assert_array_equal(guarded.run([1, 2 * X])[0], 2 * X + 2**-10)
        assert guarded.report().is_accelerated

        gpu.run_error = OSError("the device is lost")
        np.testing.assert_array_equal(guarded.run([1, X])[0], X)
        report = guarded.report()
        assert (report.verdict, report.failure) == ("cpu", "run_error")
        assert report.detail == "OSError: the device is lost (run reported: run failed)"
        assert "Traceback" in report.log
    assert gpu.released.wait(PATIENCE)
    with pytest.raises(keel.InvalidArgumentError, match="closed"):
        guarded.run(SAMPLE)


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        (RuntimeError("no \x1b[2J adapter"), "compile_error"),
        (SystemExit(3), "compile_error"),
        (MemoryError(), "out_of_memory"),
        (TimeoutError(), "timeout"),
    ],
)
def test_a_failure_is_reported_and_remembered(guard, error, failure):
    report = guard(Gpu(error), sample=[1, X]).report(PATIENCE)
    assert (report.verdict, report.failure, report.is_remembered) == ("cpu", failure, False)
    assert str(report).startswith(type(error).__name__) and "\x1b" not in str(report)
    again = guard(Gpu()).report(PATIENCE)
    assert (again.failure, again.detail, again.is_remembered) == (failure, report.detail, True)


def test_the_drivers_log_gives_the_cause(guard):
    gpu = Gpu(RuntimeError("status 3"))
    gpu.log = lambda: "INFO: a\nERROR: [x.cc:7]\nERROR: These are refused:\nPAD: rank 5\nERROR: b"
    report = guard(gpu, sample=[1, X]).report(PATIENCE)
    assert report.detail.startswith("These are refused: PAD: rank 5 (")


@pytest.mark.parametrize(
    ("result", "failure"),
    [([], "run_error"), (None, "run_error"), ([X[:2]], "wrong_output"), (X + 1, "wrong_output")],
)
def test_a_bad_result(guard, result, failure):
    gpu = Gpu()
    gpu.run = lambda inputs: result
    assert guard(gpu, sample=[1, X]).report(PATIENCE).failure == failure


def test_the_child_gets_the_first_request_and_spares_the_app(guard, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = (
        "import sys, numpy; model, inputs, outputs = sys.argv[1:]; open(model).close();"
        "numpy.save(outputs + '/output_0.npy', numpy.load(inputs + '/input_1.npy') * 2)"
    )
    gpu = Gpu(AssertionError("the app compiled"))
    guarded = guard(gpu, child_command=[sys.executable, "-c", script])
    guarded.run([1, X])
    report = guarded.report(PATIENCE)
    assert (report.failure, report.exit_status) == ("wrong_output", 0)
    assert gpu.released.wait(PATIENCE) and not list(tmp_path.glob("keel-guard-*"))


def test_what_prevents_an_attempt_is_named(guard, tmp_path):
    report = guard(Gpu(), sample=[1, X], child_command=[tmp_path / "absent"]).report(PATIENCE)
    assert (report.verdict, report.failure, report.status) == ("cpu", None, "io_error")
    assert "cannot start" in str(report) and "io_error" in str(report)


def test_mistakes(guard):
    with pytest.raises(TypeError, match="compile and run"):
        guard(object())
    with pytest.raises(keel.InvalidArgumentError, match="2 inputs"):
        guard(Gpu()).run(X)
    g = Graph()
    with pytest.raises(keel.InvalidArgumentError, match="needs reset"):
        guard(Gpu(), g.build(g.op("ADD", [g.parameter((3,)), g.variable((3,))], (3,))))


def test_a_guard_may_be_collected_inside_its_own_callback(guard):
    gpu, is_garbage = Gpu(), threading.Event()
    gpu.compile = lambda: (is_garbage.wait(), gc.collect())
    cycle = [guard(gpu, sample=[1, X])]
    cycle.append(cycle)
    del cycle
    is_garbage.set()
    assert gpu.released.wait(PATIENCE)


def test_the_interpreter_may_exit_during_a_callback(slow_identity, tmp_path, child_environment):
    (tmp_path / "m.tflite").write_bytes(slow_identity)
    script = """
import threading, keel
started = threading.Event()
class Spinner:
    def compile(self):
        while True: started.set()
    run = compile
guard = keel.Guard(keel.Model("m.tflite"), Spinner(), state_dir="state", device="", driver="",
                   sample=[1, [1, 2, 3]])
started.wait()
"""
    for _ in range(2):  # The second would wait for ever if the first had counted as a crash.
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=child_environment,
            check=True,
            timeout=PATIENCE,
        )


@pytest.mark.parametrize("fails", [False, True])
def test_a_custom_operator_runs_on_the_guards_own_thread(tmp_path, fails):
    callers = set()

    def identity(call):
        callers.add(threading.get_ident())
        if fails:
            raise ValueError("not today")
        return call.inputs[1]

    g = Graph()
    content = g.build(g.op("Mine", [g.parameter(()), g.parameter((3,))]))
    model = keel.Model(content, custom_operators={"Mine": identity})
    place = {"state_dir": tmp_path, "device": "gpu", "driver": "1"}
    with keel.Guard(model, Gpu(), sample=SAMPLE, **place) as guarded:
        report = guarded.report(PATIENCE)
    assert callers - {threading.get_ident()}
    assert "not today" in report.detail if fails else report.failure in (None, "slower")
