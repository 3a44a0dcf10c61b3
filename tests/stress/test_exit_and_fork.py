"""A process may exit or fork at any moment, whatever its other threads are doing in Keel."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from support import resizable
from support.builder import Graph

pytestmark = pytest.mark.unsanitized

SECONDS_OF_A_HANG = 120

PRELUDE = """
import os, sys, threading, time
import numpy as np
import keel

def load(name, **options):
    return keel.Model(os.path.join(sys.argv[1], name + ".tflite"), **options)

def calling(function, **options):
    return keel.Runner(load("custom", custom_operators={"Mine": function}), **options)

def in_a_child(work):
    child = os.fork()
    if child == 0:
        work()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0

x = np.ones((512, 24), "float32")
"""


@pytest.fixture
def run_python(build_dir, tmp_path):
    resizable.write("dense", tmp_path)
    g = Graph()
    (tmp_path / "custom.tflite").write_bytes(g.build(g.op("Mine", [g.parameter((1, 24))])))

    def run(script):
        # The whole group goes if it hangs, and with it any child.
        limit = ["timeout", "--signal=KILL", str(SECONDS_OF_A_HANG)]
        done = subprocess.run(
            [
                *limit,
                sys.executable,
                "-W",
                "ignore",
                "-c",
                PRELUDE + textwrap.dedent(script),
                tmp_path,
            ],
            env={**os.environ, "PYTHONPATH": str(build_dir / "python")},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")

    return run


DAEMONS = {
    "run": "runner.invoke()",
    "load": "keel.Runner(load('dense')).run(x)",
    "custom operator": "waiting.run(x)",
    "should_cancel": "runner.invoke(should_cancel=lambda: time.sleep(0.001))",
    "trace": "with keel.trace(): runner.invoke()",
    "failure": "with contextlib.suppress(keel.Error): runner.invoke(timeout=1e-9)",
}


@pytest.mark.parametrize("activity", DAEMONS)
def test_python_exits_beside_a_daemon_thread(run_python, activity):
    run_python(f"""
        import contextlib

        runner = keel.Runner(load("dense"), threads=2)
        runner.set_input(0, x)
        waiting = calling(lambda call: time.sleep(0.001) or call.inputs[0])
        has_begun = threading.Event()

        def work():
            while True:
                {DAEMONS[activity]}
                has_begun.set()

        class SlowToGo:  # It lets the thread ask for the GIL while the interpreter is going.
            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        sys.modules["lingering"] = type(sys)("lingering")
        sys.modules["lingering"].it = SlowToGo()
        threading.Thread(target=work, daemon=True).start()
        has_begun.wait()
    """)


@pytest.mark.parametrize("kernels", ["auto", "xnnpack"])
def test_a_child_runs_on_threads_of_its_own_and_releases(run_python, kernels):
    run_python(f"""
        x = np.ones((4096, 24), "float32")  # Enough for a whole partition to repay threads.
        runner = keel.Runner(load("dense"), threads=2, kernels={kernels!r})
        (expected,) = runner.run(x)
        time.sleep(0.1)  # The workers fall asleep.

        def run():
            assert np.array_equal(runner.run(x)[0], expected)
            assert len(os.listdir("/proc/self/task")) >= 2

        in_a_child(lambda: None)
        in_a_child(run)
        in_a_child(lambda: (run(), in_a_child(run)))
        run()
    """)


def test_a_child_has_the_help_of_a_pool_that_was_at_work(run_python):
    run_python("""
        options = {"thread_pool": keel.ThreadPool(3), "kernels": "keel"}
        busy, used, released = (keel.Runner(load("dense"), **options) for _ in range(3))
        many = np.ones((8192, 24), "float32")
        (expected,) = busy.run(many)
        is_done = threading.Event()

        def keep_busy():
            while not is_done.is_set():
                busy.run(many)

        def look_around():
            global released
            del released
            threads = set()
            while len(threads) < 3:
                with keel.trace() as events:
                    assert np.array_equal(used.run(many)[0], expected)
                threads |= {event.thread for event in events if event.name == "task"}
            assert np.array_equal(keel.Runner(load("dense"), **options).run(many)[0], expected)
            assert len(os.listdir("/proc/self/task")) == 3

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(3):
            released.run(many)
            used.run(many)
            in_a_child(look_around)
        is_done.set()
        thread.join()
    """)


def test_a_child_is_told_what_another_thread_was_using(run_python):
    run_python("""
        workspace = keel.Workspace()
        is_running, may_go_on = threading.Event(), threading.Event()
        busy = calling(lambda call: call.inputs[0], workspace=workspace)
        sibling = keel.Runner(busy.model, share_state_with=busy)
        neighbour = keel.Runner(load("dense"), workspace=workspace)
        (expected,) = neighbour.run(x)

        def pause():
            is_running.set()
            may_go_on.wait()

        def look_around():
            assert np.array_equal(neighbour.run(x)[0], expected)
            for runner in (busy, sibling):
                try:
                    runner.run(x)
                    os._exit(1)
                except keel.InvalidArgumentError as error:
                    assert "fork" in str(error)

        thread = threading.Thread(target=lambda: busy.run(x, should_cancel=pause))
        thread.start()
        is_running.wait()
        in_a_child(look_around)
        may_go_on.set()
        thread.join()
    """)


def test_a_child_is_refused_a_guard_that_another_thread_was_running(run_python):
    run_python("""
        class Gpu:
            def compile(self): raise OSError
            def run(self, inputs): pass

        entered, forked = threading.Event(), threading.Event()

        def wait(call):
            if threading.current_thread() is request:
                entered.set()
                forked.wait()
            return call.inputs[0]

        def use():
            try:
                guard.run(x[:1])
            except keel.InvalidArgumentError:
                return
            sys.exit(1)

        model = load("custom", custom_operators={"Mine": wait})
        guard = keel.Guard(model, Gpu(), state_dir=sys.argv[1], device="gpu", driver="1")
        request = threading.Thread(target=guard.run, args=(x[:1],))
        request.start()
        entered.wait()
        in_a_child(use)
        forked.set()
    """)


def test_a_custom_operator_may_fork(run_python):
    run_python("""
        children = []
        runner = calling(lambda call: children.append(os.fork()) or -call.inputs[0], threads=2)
        assert np.array_equal(runner.run(x)[0], -x)
        if children[0] != 0:
            assert os.waitpid(children[0], 0)[1] == 0
    """)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("exit", "looping"), ("fork", "dense"), ("fork", "quantized"), ("fork-guard", "dense")],
)
def test_a_program_beside_a_thread_that_plans(build_dir, mode, kind, tmp_path):
    program = build_dir / "bin" / "keel_end_process"
    done = subprocess.run(
        [program, mode, resizable.write(kind, tmp_path), tmp_path / "folder"],
        env={**os.environ, "MALLOC_PERTURB_": "165"},  # So that freed memory is not left intact.
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_nothing_is_destroyed_at_exit(build_dir):
    path = build_dir / "lib" / "libkeel.so"
    listing = subprocess.check_output(["objdump", "-dC", "--no-show-raw-insn", path], text=True)
    functions = re.split(r"^[0-9a-f]+ <(.*)>:$", listing, flags=re.MULTILINE)[1:]
    assert len(functions) > 10
    registering = {
        name
        for name, code in zip(functions[::2], functions[1::2], strict=True)
        if "<__cxa_atexit" in code and "atexit" not in name
    }
    assert registering == set(), "use process_singleton"
