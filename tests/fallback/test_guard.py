"""The guard inside an app: every request is answered rightly, whatever the accelerator does."""

import contextlib
import ctypes
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from fallback import app as app_module
from fallback.app import (
    ACCELERATOR,
    CANCELLED,
    CPU,
    DEADLINE_EXCEEDED,
    IO_ERROR,
    OUT_OF_MEMORY,
    PENDING,
    RUN_FAILED,
    App,
    Gpu,
    ShouldCancel,
    StatusError,
    Step,
)
from support import litert
from support.builder import Graph
from support.corpus import ROOT


def gather(stateful=False, gain=1):
    """x[indices], or its running total. A run stores the total before it comes to the probe."""
    g = Graph()
    x, indices = g.parameter((1,), shape_signature=(-1,)), g.parameter((1,), "int32")
    y = g.op("MUL", [g.op("GATHER", [x, indices], (1,)), g.const([gain], "float32")], (1,))
    if stateful:
        handle = g.op("VAR_HANDLE", [], (), dtype="resource", shared_name="total")
        init = g.subgraph()
        first = init.op("VAR_HANDLE", [], (), dtype="resource", shared_name="total")
        init.op("ASSIGN_VARIABLE", [first, init.const([0], "float32")], outputs=[])
        g.op("CALL_ONCE", [], outputs=[], init_subgraph_index=init)
        y = g.op("ADD", [y, g.op("READ_VARIABLE", [handle], (1,), dtype="float32")], (1,))
        g.op("ASSIGN_VARIABLE", [handle, y], outputs=[])
    return g.build(g.op("NEG", [g.op("Probe", [g.op("NEG", [y], (1,))], (1,))], (1,)))


@pytest.fixture
def paths(build_dir, tmp_path):
    (tmp_path / "m.tflite").write_bytes(gather())
    return build_dir / "lib" / "libkeel.so", tmp_path / "m.tflite", tmp_path / "state"


@pytest.fixture
def launch(paths):
    apps = []

    def start(gpu=None, model=paths[1], **options):
        gpu = gpu or Gpu()
        if gpu.stateful and not apps:
            paths[1].write_bytes(gather(stateful=True))
        apps.append(App(paths[0], model, paths[2], gpu, **options))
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
        ({"delay": 0.2}, None, "slower"),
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


def test_the_time_of_the_hand_over_is_not_the_accelerators(launch):
    """A signal keeps the thread that waits for each run off the CPU, as a busy system would."""
    held_seconds, libc, waiting = 0.3, ctypes.CDLL(None), []
    hold = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: time.sleep(held_seconds))

    def on_attempt():
        waiting.append(threading.get_ident())
        time.sleep(held_seconds * 0.75)

    app = launch(Gpu(on_run=lambda: signal.pthread_kill(waiting[0], signal.SIGUSR1)))
    app.cpu.on_attempt, app.cpu.loses_races = on_attempt, False
    libc.signal.restype = ctypes.c_void_p
    earlier = ctypes.c_void_p(libc.signal(signal.SIGUSR1, hold))
    try:
        app.run(1)
        assert app.verdict() == (ACCELERATOR, None, False)
    finally:
        libc.signal(signal.SIGUSR1, earlier)
    assert 0 < app.report().accelerator_ns < app.report().cpu_ns


@pytest.mark.parametrize(("retries", "launches_on_the_cpu"), [(0, 1), (1, 0)])
def test_a_lost_race_is_run_again(launch, retries, launches_on_the_cpu):
    app = launch(Gpu(delay=0.2))
    app.run(1)
    assert app.verdict() == (CPU, "slower", False)
    for _ in range(launches_on_the_cpu):
        expect_no_attempt(launch(), "slower")
    assert not adopted(launch(retries=retries)).report().is_remembered


@pytest.mark.parametrize(
    ("source", "moment"),
    [
        ("file", "open"),
        ("file", "request"),
        ("buffer", "request"),
        ("file", "run"),
        ("buffer", "run"),
    ],
)
def test_a_model_that_changes_under_a_guard_gets_no_verdict(launch, paths, source, moment):
    buffer = ctypes.create_string_buffer(gather(), len(gather()))
    model = buffer if source == "buffer" else paths[1]

    def write(gain):
        buffer.raw = gather(gain=gain)
        with paths[1].open("r+b") as file:
            file.write(buffer.raw)

    time.sleep(0.05)  # Past the tick in which the file was written.
    gpu = Gpu(on_compile=(lambda: write(2)) if moment == "run" else None)
    app = launch(gpu, model, on_open=(lambda: write(2)) if moment == "open" else None)
    if moment == "request":
        while not any(paths[2].glob("*.attempt")):  # Until the model has been hashed.
            assert app.report(wait=0.01).verdict == PENDING
        write(2)
    app.run(1)
    assert (app.verdict(), app.report().status) == ((CPU, None, False), IO_ERROR)
    assert not any(paths[2].glob("*.verdict"))
    write(1)
    adopted(launch(model=model))


def test_a_child_that_succeeds_is_run_once(launch, tmp_path):
    for _ in range(2):
        adopted(launch(child=["sh", "-c", 'echo tried >> "$0"', tmp_path / "tries"]))
    assert (tmp_path / "tries").read_text() == "tried\n"


def test_a_compile_that_hangs_is_left_behind(launch, stall):
    app = launch(Gpu(on_compile=stall), compile_timeout_seconds=1)
    assert app.run(1) == 1
    assert app.verdict() == (CPU, "timeout", False)
    assert stall.begun.wait(60)
    app.close()
    assert not app.gpu.released.is_set()
    expect_no_attempt(launch(), "timeout")


@pytest.mark.parametrize("failure", ["run_error", "timeout"])
def test_the_cpu_serves_the_request_that_fails(launch, stall, failure):
    app = adopted(launch(run_timeout_seconds=3 if failure == "timeout" else 60))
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


def with_a_backlog(launch, requests, length=1):
    app = launch(Gpu(stateful=True))
    app.run(1, length=length)
    assert app.verdict()[0] == ACCELERATOR
    app.reset()
    assert [app.run(1, length=length) for _ in range(requests)][-1] == requests
    assert app.report().is_accelerated
    return app


def status_of(call, *arguments, **options):
    with pytest.raises(StatusError) as failure:
        call(*arguments, **options)
    return failure.value.status


def test_one_timeout_covers_the_whole_replay(launch):
    app, replayed = with_a_backlog(launch, 50), []
    app.gpu.on_run = lambda: RUN_FAILED
    app.cpu.on_request = lambda: (replayed.append(1), time.sleep(0.008))
    assert status_of(app.run, 1, timeout_seconds=0.02) == DEADLINE_EXCEEDED
    assert len(replayed) <= 3
    app.cpu.on_request = app.gpu.on_run = None
    assert (app.run(1), app.report().is_accelerated) == (51, False)


@pytest.mark.parametrize("cause", ["failure", "other shape"])
def test_a_replay_that_is_cancelled_anywhere_loses_no_state(launch, cause):
    """Each call gets a little further than the last, so they stop at every point of a request."""
    app, length = with_a_backlog(launch, 5), 1 if cause == "failure" else 2
    app.gpu.on_run = lambda: RUN_FAILED
    for polls in range(1000):
        answers = iter([False] * polls)
        should_cancel = ShouldCancel(lambda _, answers=answers: next(answers, True))
        try:
            total = app.run(100, length=length, should_cancel=should_cancel)
            break
        except StatusError as error:
            assert error.status == CANCELLED
            assert status_of(app.output) != 0  # Not that of a replayed request.
    assert (total, app.run(1)) == (105, 106)
    assert polls > 5


def test_catching_up_with_a_long_sequence_can_be_cancelled(launch):
    length = 1 << 20
    app = with_a_backlog(launch, 4, length)  # 16 MiB.
    assert (
        status_of(app.run, 1, length=length, should_cancel=ShouldCancel(lambda _: True))
        == CANCELLED
    )
    assert (app.run(1, length=length), app.report().is_accelerated) == (5, True)
    app.gpu.on_run = lambda: RUN_FAILED
    assert app.run(1, length=length) == 6


def test_a_refused_request_leaves_the_outputs(launch):
    app = adopted(launch())
    assert app.run(7) == 7
    assert status_of(app.run, 8, timeout_seconds=-1) != 0
    assert app.keel.keel_guard_run(app.guard, None, ctypes.c_size_t(0), None) != 0
    assert (app.output(), app.report().is_accelerated) == (7, True)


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


@pytest.mark.unsanitized  # Its counts of coverage go to a file.
@pytest.mark.parametrize("limit", [0, 10], ids=["no marker", "no verdict"])
def test_a_limit_on_file_size_keeps_the_app_alive_on_the_cpu(launch, paths, limit):
    command = [sys.executable, "-B", app_module.__file__, *paths, f"files-up-to-{limit}"]
    printed = subprocess.check_output(command, text=True)
    assert printed.split() == ["1.0", str(CPU), "None", "False", str(IO_ERROR), "2.0"]
    assert not any(paths[2].glob("*.verdict*"))
    adopted(launch())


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
