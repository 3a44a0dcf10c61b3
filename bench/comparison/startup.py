"""Start-up time and memory, beside LiteRT, as whole processes.

Each figure is the median of several fresh processes, taken in turn, less what the same engine
spends on a model of one operator. The model files are in the page cache.
"""

import argparse
import multiprocessing
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import keel
from comparison import machine, suites
from comparison.engines import KEEL, LITERT_CACHED, LITERT_XNNPACK, Settings
from comparison.markdown import table
from comparison.worker import EngineError, Worker
from support.corpus import numbered_arrays

Row = dict[str, str]

_LARGE_MODELS = ("bert_ner_128_f32", "resnet50_f32")
_SHARING_MODELS = ("face_landmark", "hand_lite", "pose_lite")
_MEGABYTE = 1e6


@dataclass(frozen=True)
class Start:
    name: str
    engine: str
    cache: str | None = None  # "cold" or "warm"


_LITERT = Start("LiteRT", LITERT_XNNPACK)
_UNCACHED = Start("Keel, no cache", KEEL)
_STARTS = (
    _LITERT,
    Start("LiteRT, cold cache", LITERT_CACHED, "cold"),
    Start("LiteRT, warm cache", LITERT_CACHED, "warm"),
    _UNCACHED,
    Start("Keel, cold cache", KEEL, "cold"),
    Start("Keel, warm cache", KEEL, "warm"),
)


def _launch(start: Start, folder: Path, threads: int, scratch: Path) -> list[float]:
    cache = scratch / "cache" / folder.name if start.cache else None
    if cache and start.cache == "cold":
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir(parents=True)
    worker = Worker(start.engine, folder, Settings(threads, cache_dir=cache))
    worker.close()
    run = worker.first_run
    growth = run.peak_bytes - run.idle_bytes
    return [run.load_seconds, run.result_seconds, run.peak_bytes, run.anonymous_bytes, growth]


def _medians(
    starts: tuple[Start, ...], folder: Path, threads: int, rounds: int, scratch: Path
) -> dict[Start, list[float]]:
    runs = [[_launch(start, folder, threads, scratch) for start in starts] for _ in range(rounds)]
    return {
        start: [statistics.median(figure) for figure in zip(*samples, strict=True)]
        for start, samples in zip(starts, zip(*runs, strict=True), strict=True)
    }


def _net(figures: list[float], empty: list[float]) -> list[float]:
    """The last figure, the growth of the process, stays as it is."""
    return [each - base for each, base in zip(figures, [*empty[:-1], 0], strict=True)]


def _start_rows(name: str, figures: dict[Start, list[float]]) -> Iterator[Row]:
    for start, (ready, result, peak, anonymous, _) in figures.items():
        yield {
            "Model": name,
            "Start": start.name,
            "Ready, ms": f"{1e3 * ready:.1f}",
            "Times LiteRT's speed": f"{figures[_LITERT][0] / ready:.2f}",
            "First result, ms": f"{1e3 * result:.0f}",
            "Peak, MB": f"{peak / _MEGABYTE:.0f}",
            "Of LiteRT's peak": f"{peak / figures[_LITERT][2]:.2f}",
            "Anonymous, MB": f"{anonymous / _MEGABYTE:.0f}",
        }


def _compare_peaks(baseline: str, peaks: dict[str, tuple[float, float]]) -> str:
    over = [
        f"{model} ({ours / _MEGABYTE:.2f} MB against {theirs / _MEGABYTE:.2f})"
        for model, (ours, theirs) in peaks.items()
        if ours > theirs
    ]
    least = min(theirs - ours for ours, theirs in peaks.values())
    return (
        f"Of {len(peaks)} corpus models, net of {baseline}, Keel's peak is higher on: "
        f"{', '.join(over) or 'none'}. Its least lead is {least / _MEGABYTE:.2f} MB."
    )


def _workspace_over_live_peak(folder: Path) -> float | None:
    runner = keel.Runner(keel.Model(folder / "model.tflite"), threads=1)
    runner.run(numbered_arrays(folder, "input"), profile=True)
    profile = runner.profile()
    live = [0] * len(profile.steps)
    for allocation in profile.allocations:
        for step in range(allocation.first_step, allocation.last_step + 1):
            live[step] += allocation.bytes
    return runner.memory().workspace_bytes / max(live) if any(live) else None


def _resident_bytes_of_runners(folder: Path, count: int) -> int:
    def resident() -> int:
        return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    inputs, before = numbered_arrays(folder, "input"), resident()
    model, workspace = keel.Model(folder / "model.tflite"), keel.Workspace()
    runners = [keel.Runner(model, workspace=workspace, threads=1) for _ in range(count)]
    for runner in runners:
        runner.run(inputs)
    return resident() - before - sum(runner.memory().tensor_bytes for runner in runners)


def _sharing(folders: dict[str, Path]) -> Iterator[str]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        one, eight = (
            pool.apply(_resident_bytes_of_runners, (folders["objectron_cup"], n)) for n in (1, 8)
        )
    yield f"Eight runners of objectron_cup on one workspace take {eight / one:.2f} times one."
    shared, needs = keel.Workspace(), []
    for name in _SHARING_MODELS:
        for workspace in (shared, alone := keel.Workspace()):
            keel.Runner(
                keel.Model(folders[name] / "model.tflite"), workspace=workspace, threads=1
            ).prepare()
        needs.append(alone.bytes)
    yield f"{', '.join(_SHARING_MODELS)} need workspaces of {needs} bytes; shared, {shared.bytes}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/startup", description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print(f"{machine.cpu_name()}, {args.threads} thread(s)\n")
    corpus = {benchmark.name: benchmark.folder for benchmark in suites.corpus()}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        suites.write_empty_model(scratch / "empty")
        empty = _medians(_STARTS, scratch / "empty", args.threads, args.rounds, scratch)

        def measure(starts: tuple[Start, ...], folder: Path) -> dict[Start, list[float]]:
            gross = _medians(starts, folder, args.threads, args.rounds, scratch)
            return {start: _net(gross[start], empty[start]) for start in starts}

        large = [each for each in suites.exported() if each.name in _LARGE_MODELS]
        print(
            table(
                [
                    row
                    for each in large
                    for row in _start_rows(each.name, measure(_STARTS, each.folder))
                ]
            )
        )
        peaks, growths = {}, {}
        for model, folder in corpus.items():
            try:
                figures = measure((_LITERT, _UNCACHED), folder)
            except EngineError:
                continue
            peaks[model] = (figures[_UNCACHED][2], figures[_LITERT][2])
            growths[model] = (figures[_UNCACHED][4], figures[_LITERT][4])
    print()
    print(_compare_peaks("a model of one operator", peaks))
    print(_compare_peaks("the process before it loads a model", growths))
    ratios = [ratio for folder in corpus.values() if (ratio := _workspace_over_live_peak(folder))]
    print(f"Workspace over live peak, geometric mean: {statistics.geometric_mean(ratios):.3f}")
    print("\n".join(_sharing(corpus)))


if __name__ == "__main__":
    main()
