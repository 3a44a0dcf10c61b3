"""Interleaved timing, and the load time and memory of whole processes."""

import contextlib
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from comparison.engines import KEEL, KEEL_WITHOUT_JIT, LITERT_MODES, Settings
from comparison.suites import Benchmark
from comparison.worker import EngineError, Turn, Worker

_FEWEST_ROUNDS = 5
_ROUNDS_IN_BUDGET = 20
_LOADS = 3
# A mode of LiteRT that is this much slower than the other for two rounds takes no more turns.
_OUT_OF_THE_RACE = 1.5


@dataclass(frozen=True)
class Ratio:
    """How many times as fast as a rival: over the rounds, and between the best runs."""

    median: float
    lower_quartile: float
    upper_quartile: float
    best: float


@dataclass
class Race:
    turns: dict[str, list[Turn]] = field(default_factory=dict)  # One for each round, by engine.
    problems: dict[str, str] = field(default_factory=dict)  # By engine.

    def median(self, engine: str) -> float:
        return statistics.median(turn.median_seconds for turn in self.turns[engine])

    def best(self, engine: str) -> float:
        return min(turn.best_seconds for turn in self.turns[engine])

    def fastest(self, engines: tuple[str, ...]) -> str | None:
        return min((name for name in engines if name in self.turns), key=self.median, default=None)

    def ratio(self, rival: str, ours: str = KEEL) -> Ratio:
        rounds = zip(self.turns[rival], self.turns[ours], strict=True)
        ratios = [theirs.median_seconds / own.median_seconds for theirs, own in rounds]
        lower, median, upper = statistics.quantiles(ratios, n=4, method="inclusive")
        return Ratio(median, lower, upper, self.best(rival) / self.best(ours))


def race(benchmark: Benchmark, rivals: list[str], settings: Settings, budget: float) -> Race:
    """Keel and its rivals take turns for about `budget` seconds."""
    result = Race()
    with contextlib.ExitStack() as stack:
        workers = {}
        for name in (KEEL, *rivals):
            try:
                workers[name] = Worker(name, benchmark.folder, settings)
                stack.callback(workers[name].close)
            except EngineError as error:
                result.problems[name] = str(error)
        _check_outputs(benchmark, workers, result)
        if KEEL in workers:
            _take_turns(workers, budget, result)
    return result


def _check_outputs(benchmark: Benchmark, workers: dict[str, Worker], result: Race) -> None:
    """Keel is not timed if it is wrong. A peer that is wrong gets a note, and is usually timed."""
    for name, worker in list(workers.items()):
        if fault := benchmark.fault(worker.first_run.outputs):
            result.problems[name] = fault
            if name in (KEEL, KEEL_WITHOUT_JIT) or benchmark.defeats_litert:
                del workers[name]


def _take_turns(workers: dict[str, Worker], budget: float, result: Race) -> None:
    result.turns = {name: [] for name in workers}
    seconds = budget / _ROUNDS_IN_BUDGET / len(workers)
    deadline, rounds = time.monotonic() + budget, 0
    while rounds < _FEWEST_ROUNDS or time.monotonic() < deadline:
        # Each round reverses the order, so that a drift favours no one.
        for name in list(result.turns)[:: -1 if rounds % 2 else 1]:
            try:
                result.turns[name].append(workers[name].take_turn(seconds))
            except EngineError as error:
                result.problems[name] = str(error)
                del result.turns[name]
        rounds += 1
        if rounds == 2 and all(mode in result.turns for mode in LITERT_MODES):
            faster, slower = sorted(LITERT_MODES, key=result.best)
            if result.best(slower) > _OUT_OF_THE_RACE * result.best(faster):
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
