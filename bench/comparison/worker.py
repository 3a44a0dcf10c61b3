"""One engine with one model, in a process of its own.

The process is stopped between its turns, so its spinning threads cannot slow another's turn. Its
peak memory is its own, and its crash costs one row.
"""

import contextlib
import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar

import keel
from comparison.engines import BASELINE, ENGINES, Settings
from comparison.errors import Arrays
from support.corpus import numbered_arrays

_PATIENCE_SECONDS = 600
_LONGEST_WARM_UP_SECONDS = 0.05  # A longer run refills the caches early in its own course.

# Workers are forked from a server that has imported the runtimes and done nothing else.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


class EngineError(Exception):
    """The engine refused the model, crashed or hung."""


@dataclass(frozen=True)
class FirstRun:
    load_seconds: float
    peak_bytes: int  # Of the whole process, through loading and one run.
    generated_kernels: int
    outputs: Arrays
    result_seconds: float  # From the start of loading to the end of the first run.
    anonymous_bytes: int  # Resident after that run.
    idle_bytes: int  # Resident before loading.


@dataclass(frozen=True)
class Turn:
    median_seconds: float
    best_seconds: float


_Answer = TypeVar("_Answer", FirstRun, Turn)


class Worker:
    def __init__(self, engine: str, folder: Path, settings: Settings) -> None:
        self._pipe, theirs = _CONTEXT.Pipe()
        self._process = _start(theirs, engine, folder, settings)
        theirs.close()
        self.first_run = self._receive(FirstRun)

    def take_turn(self, seconds: float) -> Turn:
        """Runs the model for about that long, and at least once."""
        self._signal(signal.SIGCONT)
        with contextlib.suppress(OSError):  # If it has died, there is no answer either.
            self._pipe.send(seconds)
        return self._receive(Turn)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)

    def _receive(self, kind: type[_Answer]) -> _Answer:
        try:
            answer = self._pipe.recv() if self._pipe.poll(_PATIENCE_SECONDS) else "it hung"
            if isinstance(answer, kind):
                self._signal(signal.SIGSTOP)
                return answer
        except (EOFError, OSError):
            answer = "it crashed"
        except BaseException:  # Ctrl-C.
            self.close()
            raise
        self.close()
        raise EngineError(answer)


def _start(pipe: Connection, name: str, folder: Path, settings: Settings) -> BaseProcess:
    arguments = (pipe, name, folder, settings)
    process: BaseProcess
    if name != BASELINE or settings.baseline_build is None:
        process = _CONTEXT.Process(target=_serve, args=arguments, daemon=True)
        process.start()
        return process
    # The server has this build's package. A new interpreter inherits the path and finds the other.
    sys.path.insert(0, str(settings.baseline_build / "python"))
    try:
        context = multiprocessing.get_context("spawn")
        process = context.Process(target=_serve, args=arguments, daemon=True)
        process.start()
        return process
    finally:
        sys.path.pop(0)


def _serve(pipe: Connection, name: str, folder: Path, settings: Settings) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The peers log as they load.
    try:
        inputs = numbered_arrays(folder, "input")
        idle = _status_bytes("VmRSS")
        start = time.perf_counter()
        engine = ENGINES[name](folder, inputs, settings)
        loaded = time.perf_counter()
        engine.invoke()
        finished = time.perf_counter()
        warm_up = finished - loaded < _LONGEST_WARM_UP_SECONDS
        peak, anonymous = _status_bytes("VmHWM"), _status_bytes("RssAnon")
        pipe.send(
            FirstRun(
                loaded - start,
                peak,
                keel.code_cache_info().misses,
                engine.outputs(),
                finished - start,
                anonymous,
                idle,
            )
        )
        while True:
            turn = _take_turn(engine.invoke, pipe.recv(), warm_up)
            warm_up = turn.best_seconds < _LONGEST_WARM_UP_SECONDS
            pipe.send(turn)
    except Exception as error:
        pipe.send(" ".join(str(error).split())[:200] or type(error).__name__)


def _take_turn(invoke: Callable[[], object], seconds: float, warm_up: bool) -> Turn:
    if warm_up:
        invoke()
    clock, times = time.perf_counter, []
    end = clock() + seconds
    while True:
        start = clock()
        invoke()
        stop = clock()
        times.append(stop - start)
        if stop >= end:
            return Turn(statistics.median(times), min(times))


def _status_bytes(field: str) -> int:
    kilobytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes[0])
