"""The guard inside an app: every request is answered rightly, whatever the accelerator does."""

import contextlib
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from fallback import app as app_module
from fallback.app import ACCELERATOR, CPU, OUT_OF_MEMORY, PENDING, RUN_FAILED, App, Gpu, Step
from support import litert
from support.builder import Graph
from support.corpus import ROOT


def slow_gather(stateful):
    """x[indices], or its running total, by a detour so long that any accelerator is faster."""
    g = Graph()
    x, indices = g.parameter((1,), shape_signature=(-1,)), g.parameter((1,), "int32")
    y = g.op("GATHER", [x, indices], (1,))
    many = g.op("TILE", [y, g.ints(1 << 20)], (1 << 20,))
    detour = g.op("REDUCE_MAX", [g.op("SIN", [many]), g.ints(0)], (1,), keep_dims=True)
    y = g.op("ADD", [y, g.op("SUB", [detour, detour])], (1,))
    if stateful:
        one, zero = g.const(np.ones((1, 1), "float32")), g.const(np.zeros(1, "float32"))
        row = g.op("RESHAPE", [y, g.ints(1, 1)], (1, 1))
        total = g.op("RNN", [row, one, one, zero, g.variable((1, 1))], (1, 1))
        y = g.op("RESHAPE", [total, g.ints(1)], (1,))
    return g.build(y)


@pytest.fixture
def paths(build_dir, tmp_path):
    (tmp_path / "m.tflite").write_bytes(slow_gather(stateful=False))
    return build_dir / "lib" / "libkeel.so", tmp_path / "m.tflite", tmp_path / "state"


@pytest.fixture
def launch(paths):
    apps = []

    def start(gpu=None, **options):
        gpu = gpu or Gpu()
        if gpu.stateful and not apps:
            paths[1].write_bytes(slow_gather(stateful=True))
        apps.append(App(*paths, gpu, **options))
        return apps[-1]

    yield start
    for app in apps:
        app.close()
        assert app.gpu.released.wait(60)


@pytest.fixture
def stall(launch):
    """A callback that hangs until `stall.end` is set. `stall.begun` says that it was called."""

    def wait():
        wait.begun.set()
        wait.end.wait()

    wait.begun, wait.end = threading.Event(), threading.Event()
    yield wait
    wait.end.set()


def adopted(app):
    assert app.run(1) == 1
    assert app.verdict()[:2] == (ACCELERATOR, None)
    app.reset()
    return app


def expect_no_attempt(app, failure):
    assert app.verdict() == (CPU, failure, True)
    assert app.run(5) == 5
    assert app.gpu.compiles == 0


def test_the_cpu_answers_until_a_good_accelerator_is_adopted(launch, stall):
    app = launch(Gpu(on_compile=stall))
    assert app.run(1) == 1
    assert stall.begun.wait(60)
    assert (app.run(2), app.report().verdict, app.report().is_accelerated) == (2, PENDING, False)
    stall.end.set()
    assert app.verdict() == (ACCELERATOR, None, False)
    assert (app.run(3), app.report().is_accelerated) == (3, True)
    assert len(app.gpu.threads) == 1
    assert adopted(launch()).report().is_remembered


@pytest.mark.parametrize(
    ("faults", "child", "failure"),
    [
        ({"on_compile": lambda: RUN_FAILED}, None, "compile_error"),
        ({"on_compile": lambda: OUT_OF_MEMORY}, None, "out_of_memory"),
        ({"on_run": lambda: RUN_FAILED}, None, "run_error"),
        ({"on_run": lambda: time.sleep(0.4)}, None, "slower"),
        ({"error": 0.1}, None, "wrong_output"),
        ({}, "exit 3", "compile_error"),
        ({}, "kill -s KILL $$", "crash"),
    ],
)
def test_a_bad_accelerator_serves_nothing(launch, faults, child, failure):
    app = launch(Gpu(**faults), child=child and ["sh", "-c", child])
    assert [app.run(i) for i in (1, 2)] == [1, 2]
    assert app.verdict() == (CPU, failure, False)
    assert (app.run(3), app.report().is_accelerated) == (3, False)
    assert app.gpu.compiles == (0 if child else 1)
    assert app.gpu.released.wait(60)
    if failure == "run_error":
        assert app.report().log == b"shader 12: too many bindings"
    expect_no_attempt(launch(), failure)


def test_a_child_that_succeeds_is_run_once(launch, tmp_path):
    for _ in range(2):
        adopted(launch(child=["sh", "-c", 'echo tried >> "$0"', tmp_path / "tries"]))
    assert (tmp_path / "tries").read_text() == "tried\n"


def test_a_compile_that_hangs_is_left_behind(launch, stall):
    app = launch(Gpu(on_compile=stall), compile_timeout_seconds=1)
    assert app.run(1) == 1
    assert app.verdict() == (CPU, "timeout", False)
    app.close()
    assert not app.gpu.released.is_set()
    expect_no_attempt(launch(), "timeout")


@pytest.mark.parametrize("failure", ["run_error", "timeout"])
def test_the_cpu_serves_the_request_that_fails(launch, stall, failure):
    app = adopted(launch(run_timeout_seconds=1))
    app.gpu.on_run = stall if failure == "timeout" else lambda: RUN_FAILED
    assert (app.run(7), app.report().is_accelerated) == (7, False)
    assert app.verdict() == (CPU, failure, False)
    expect_no_attempt(launch(), failure)


def test_odd_requests_do_not_cost_the_accelerator_its_place(launch):
    app = adopted(launch())
    with pytest.raises(RuntimeError, match="GATHER"):
        app.run(1, index=9)
    assert (app.run(4, length=3), app.report().is_accelerated) == (4, False)
    assert (app.run(5), app.report().is_accelerated) == (5, True)


def test_a_stateful_model_moves_between_sequences_and_keeps_its_state(launch):
    app = launch(Gpu(stateful=True))
    assert app.run(1) == 1
    assert app.verdict()[0] == ACCELERATOR
    assert (app.run(2), app.report().is_accelerated) == (3, False)
    app.reset()
    assert ([app.run(i) for i in (10, 20)], app.report().is_accelerated) == ([10, 30], True)
    app.gpu.on_run = lambda: RUN_FAILED
    assert [app.run(i) for i in (30, 40)] == [60, 100]


def test_a_sequence_too_long_to_remember_keeps_its_state(launch):
    app, length = launch(Gpu(stateful=True)), 1 << 20
    app.run(1, length=length)
    assert app.verdict()[0] == ACCELERATOR
    app.reset()
    assert [app.run(1, length=length) for _ in range(6)] == [1, 2, 3, 4, 5, 6]
    assert app.report().is_accelerated
    app.gpu.on_run = lambda: RUN_FAILED
    assert app.run(1, length=length) == 7


def test_a_stateful_model_needs_reset(launch):
    gpu = Gpu(stateful=True)
    gpu.callbacks.reset = Step()
    with pytest.raises(RuntimeError, match="needs reset"):
        launch(gpu)


def test_a_journal_that_cannot_be_written_means_no_attempt(launch, paths):
    paths[2].write_text("not a folder")
    app = launch()
    assert (app.run(1), app.verdict(), app.gpu.compiles) == (1, (CPU, None, False), 0)
    assert b"cannot make" in app.report().detail


def test_a_released_guard_withdraws_its_attempt(launch, stall):
    app = launch(Gpu(on_compile=stall))
    app.run(1)
    assert stall.begun.wait(60)
    app.close()
    adopted(launch())


@contextlib.contextmanager
def inside_driver(paths, behaviour):
    """Another process. It exits normally at the end, unless it is killed."""
    command = [sys.executable, app_module.__file__, *paths, behaviour]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"in the driver\n"
        yield process


@pytest.mark.parametrize("behaviour", ["compiles", "serves", "driver-exits"])
def test_an_app_that_died_in_the_driver_is_on_the_cpu_at_its_next_launch(launch, paths, behaviour):
    with inside_driver(paths, behaviour) as process:
        process.wait() if behaviour == "driver-exits" else process.kill()
    expect_no_attempt(launch(retries=1), "crash")
    expect_no_attempt(launch(), "crash")
    adopted(launch(retries=1))


def test_neither_a_live_process_nor_its_ordinary_exit_is_a_crash(launch, paths):
    with inside_driver(paths, "compiles"):
        app = launch()
        assert (app.run(1), app.report(wait=0.3).verdict, app.gpu.compiles) == (1, PENDING, 0)
    assert app.verdict() == (ACCELERATOR, None, False)


def test_the_example(build_dir, tmp_path):
    model = ROOT / "examples" / "bilstm.tflite"
    command = [build_dir / "bin" / "example_guarded_app", model, tmp_path]
    first, second = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    ports = Interpreter(str(model)).get_input_details()
    ones = [np.ones(port["shape"], "float32") for port in ports]
    expected = litert.run(model.read_bytes(), ones)[0].flat[0]
    assert float(first[0].split()[-1]) == pytest.approx(expected, abs=1e-4)
    # Its accelerator is the CPU, so either may win.
    assert first[1].startswith(("accelerator", "cpu the accelerator is no faster"))
    assert second[1].split()[:2] == [first[1].split()[0], "(remembered)"]
