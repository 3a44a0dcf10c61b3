"""Interleaved timing, and the load time and memory of whole processes."""

import contextlib
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from comparison.engines import (
    FMA_LOOP,
    KEEL,
    KEEL_WITHOUT_JIT,
    LITERT_MODES,
    REDUCED_PRECISIONS,
    Settings,
)
from comparison.suites import Benchmark
from comparison.worker import EngineError, Turn, Worker

_FEWEST_ROUNDS = 7
_ROUNDS_IN_BUDGET = 20
_LOADS = 3
# A mode of LiteRT that is this much slower than the other for two rounds takes no more turns.
_OUT_OF_THE_RACE = 1.5
_HOPELESS = 3  # After one round.


@dataclass(frozen=True)
class Ratio:
    """How many times as fast as a rival: over the rounds, and between the best runs."""

    median: float
    lower_quartile: float
    upper_quartile: float
    best: float

    @staticmethod
    def between(theirs: list[Turn], ours: list[Turn]) -> "Ratio":
        rounds = zip(theirs, ours, strict=True)
        ratios = [other.median_seconds / own.median_seconds for other, own in rounds]
        lower, median, upper = statistics.quantiles(ratios, n=4, method="inclusive")
        best = min(t.best_seconds for t in theirs) / min(t.best_seconds for t in ours)
        return Ratio(median, lower, upper, best)


@dataclass
class Race:
    """The engines at one thread count."""

    turns: dict[str, list[Turn]] = field(default_factory=dict)  # One for each round, by engine.
    problems: dict[str, str] = field(default_factory=dict)  # By engine.
    errors: dict[str, float] = field(default_factory=dict)  # Of the reduced precisions.
    workers: dict[str, Worker] = field(default_factory=dict)

    def median(self, engine: str) -> float:
        return statistics.median(turn.median_seconds for turn in self.turns[engine])

    def best(self, engine: str) -> float:
        return min(turn.best_seconds for turn in self.turns[engine])

    def fastest(self, engines: tuple[str, ...]) -> str | None:
        return min((name for name in engines if name in self.turns), key=self.median, default=None)

    def ratio(self, rival: str, ours: str = KEEL) -> Ratio:
        return Ratio.between(self.turns[rival], self.turns[ours])


def race(
    benchmark: Benchmark, rivals: list[str], settings: list[Settings], budget: float
) -> dict[int, Race]:
    """Keel and its rivals, at all the thread counts, take turns for `budget` seconds for each."""
    races = {each.threads: Race() for each in settings}
    with contextlib.ExitStack() as stack:
        for each in settings:
            result = races[each.threads]
            for name in (KEEL, *rivals):
                try:
                    result.workers[name] = Worker(name, benchmark.folder, each)
                    stack.callback(result.workers[name].close)
                except EngineError as error:
                    result.problems[name] = str(error)
            _check_outputs(benchmark, result)
        if timed := [result for result in races.values() if KEEL in result.workers]:
            _take_turns(timed, budget)
    return races


def _check_outputs(benchmark: Benchmark, result: Race) -> None:
    """Keel is not timed if it is wrong. A peer that is wrong gets a note, and is usually timed."""
    for name, worker in list(result.workers.items()):
        if name in REDUCED_PRECISIONS:
            result.errors[name] = benchmark.error(worker.first_run.outputs)
        elif name != FMA_LOOP and (fault := benchmark.fault(worker.first_run.outputs)):
            result.problems[name] = fault
            if name in (KEEL, KEEL_WITHOUT_JIT) or benchmark.defeats_litert:
                del result.workers[name]


def _take_turns(races: list[Race], budget: float) -> None:
    for result in races:
        result.turns = {name: [] for name in result.workers}
    seconds = budget / _ROUNDS_IN_BUDGET / len(races[0].workers)
    deadline, rounds = time.monotonic() + budget * len(races), 0
    while rounds < _FEWEST_ROUNDS or time.monotonic() < deadline:
        order = [(result, name) for result in races for name in result.turns]
        # Each round reverses the order, so that a drift favours no one.
        for result, name in order[:: -1 if rounds % 2 else 1]:
            try:
                result.turns[name].append(result.workers[name].take_turn(seconds))
            except EngineError as error:
                result.problems[name] = str(error)
                del result.turns[name]
        rounds += 1
        for result in races if rounds <= 2 else ():
            _drop_slower_mode(result, _HOPELESS if rounds == 1 else _OUT_OF_THE_RACE)


def _drop_slower_mode(result: Race, margin: float) -> None:
    if all(mode in result.turns for mode in LITERT_MODES):
        faster, slower = sorted(LITERT_MODES, key=result.best)
        if result.best(slower) > margin * result.best(faster):
            del result.turns[slower]


@dataclass(frozen=True)
class Footprint:
    load_seconds: float
    peak_bytes: int
    generated_kernels: int

    def net_of(self, empty: "Footprint") -> "Footprint":
        return Footprint(
            self.load_seconds - empty.load_seconds,
            self.peak_bytes - empty.peak_bytes,
            self.generated_kernels,
        )


def footprint(engine: str, folder: Path, settings: Settings) -> Footprint:
    """The least of several fresh processes that each load the model and run it once."""
    runs = []
    for _ in range(_LOADS):
        worker = Worker(engine, folder, settings)
        worker.close()
        runs.append(worker.first_run)
    return Footprint(
        min(run.load_seconds for run in runs),
        min(run.peak_bytes for run in runs),
        runs[0].generated_kernels,
    )


def call_overhead(engine: str, empty_model: Path, settings: Settings) -> float:
    """The seconds that one timed call takes on a model with next to no work."""
    with contextlib.closing(Worker(engine, empty_model, settings)) as worker:
        return worker.take_turn(0.01).median_seconds
