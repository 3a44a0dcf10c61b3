"""Times Keel beside its peers, interleaved, and checks every side's outputs.

Suites:
  corpus    both corpora (corpus and corpus-2 in ../shared, or in $KEEL_SHARED), beside LiteRT
  exported  the models of bench/export/run, beside LiteRT and, in float32, the peers that
            bench/requirements.txt installs
  precision the float32 ones of those in reduced precision, beside Keel in full
  graphs    stress graphs of thousands of operators, on one thread: also load time, peak memory,
            and how those grow

With --baseline or --baseline-kernels, the only rival is another Keel. That shows what a change did,
or whether Keel's kernels beat XNNPACK's on this CPU. With --delegate, Keel's delegate inside LiteRT
joins the rivals, and its ratio is its time over Keel's own.

Prints Markdown. The exit status is 1 if Keel fails on a model or gets it wrong.
"""

import argparse
import contextlib
import dataclasses
import fnmatch
import importlib.metadata
import json
import signal
import sys
import tempfile
from pathlib import Path

import keel
from comparison import machine, markdown, measure, results, suites
from comparison.engines import (
    BASELINE,
    DELEGATE,
    KEEL,
    LITERT_MODES,
    ONNX_PEERS,
    Settings,
    is_installed,
)
from comparison.results import Record
from comparison.suites import Benchmark, StressGraph
from comparison.worker import EngineError

BUDGET_SECONDS = {"corpus": 1.0, "exported": 4.0, "precision": 2.0, "graphs": 1.0}
MODELS = {
    "corpus": suites.corpus,
    "exported": suites.exported,
    "precision": suites.reduced_precision,
}


class Comparison:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.empty_model = scratch / "empty"
        suites.write_empty_model(self.empty_model)
        self.onnx_peers = [] if arguments.litert_only else list(filter(is_installed, ONNX_PEERS))
        self.has_baseline = bool(arguments.baseline or arguments.baseline_kernels)
        self.models: list[Record] = []
        self.scaling: list[Record] = []
        self._empty_footprints: dict[str, measure.Footprint] = {}

    def run_models(self, suite: str, benchmarks: list[Benchmark]) -> None:
        for benchmark in benchmarks:
            if self._is_wanted(benchmark.name):
                self._race(suite, benchmark, self.arguments.threads)

    def run_graphs(self) -> None:
        for graph in suites.STRESS_GRAPHS:
            if not self._is_wanted(graph.name):
                continue
            benchmark = graph.benchmark()
            (record,) = self._race("graphs", benchmark, [1])
            record["footprints"] = {
                engine: self._footprint(engine, benchmark)
                for engine in (KEEL, *([BASELINE] if self.has_baseline else LITERT_MODES))
                if engine not in record["problems"]
            }
            if graph in suites.SCALED_GRAPHS and KEEL in record["footprints"]:
                self._scale(graph, record["footprints"][KEEL])

    def report(self) -> Record:
        packages = {"LiteRT": "ai-edge-litert"} | {
            peer: ONNX_PEERS[peer]
            for peer in self.onnx_peers
            if any(peer in model["median_ms"] for model in self.models)
        }
        versions = {name: importlib.metadata.version(each) for name, each in packages.items()}
        return {
            "format_version": 1,
            "cpu": machine.cpu_name(),
            "versions": {KEEL: keel.__version__, **versions},
            "call_ms": {
                engine: 1e3 * measure.call_overhead(engine, self.empty_model, self._settings(1))
                for engine in (KEEL, *LITERT_MODES)
            },
            "models": self.models,
            "scaling": self.scaling,
            "means": results.mean_records(self.models),
        }

    def _is_wanted(self, name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in self.arguments.only)

    def _settings(self, threads: int) -> Settings:
        return Settings(
            threads,
            self.arguments.kernels,
            disabled_optimizations=self.arguments.disable,
            baseline_build=self.arguments.baseline,
            baseline_kernels=self.arguments.baseline_kernels or "auto",
        )

    def _race(self, suite: str, benchmark: Benchmark, thread_counts: list[int]) -> list[Record]:
        rivals = [n for n in benchmark.rivals if n not in ONNX_PEERS or n in self.onnx_peers]
        if self.has_baseline:
            rivals = [BASELINE]
        rivals += [DELEGATE] * self.arguments.delegate
        budget = self.arguments.seconds or BUDGET_SECONDS[suite]
        races = measure.race(benchmark, rivals, list(map(self._settings, thread_counts)), budget)
        records = []
        for threads, race in races.items():
            wants_peers = not (self.arguments.litert_only or self.has_baseline)
            for peer in set(benchmark.rivals) - set(rivals) if wants_peers else ():
                race.problems[peer] = "not installed; see bench/requirements.txt"
            records.append(results.model_record(suite, benchmark, threads, races))
            ratio = records[-1]["ratios"].get("baseline" if self.has_baseline else "litert")
            outcome = f"{ratio['median']:.2f}" if ratio else race.problems.get(KEEL, "done")
            print(f"{benchmark.name}, threads={threads}: {outcome}", file=sys.stderr)
        self.models += records
        return records

    def _footprint(self, engine: str, benchmark: Benchmark) -> Record:
        settings = self._settings(1)
        if engine not in self._empty_footprints:
            self._empty_footprints[engine] = measure.footprint(engine, self.empty_model, settings)
        gross = measure.footprint(engine, benchmark.folder, settings)
        return results.footprint_record(gross.net_of(self._empty_footprints[engine]))

    def _scale(self, graph: StressGraph, small: Record) -> None:
        record: Record = {"name": graph.name, "small": small, "problems": {}}
        large = dataclasses.replace(graph, size=10 * graph.size)
        try:
            record["large"] = self._footprint(KEEL, large.benchmark())
        except EngineError as error:
            record["problems"][KEEL] = f"{large.name}: {error}"
        self.scaling.append(record)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all")
    add("--only", type=lambda text: text.split(","), default=["*"], metavar="NAME,...",
        help="models to time; a name may hold *")  # fmt: skip
    add("--threads", type=lambda text: [int(n) for n in text.split(",")], default=[1, 2],
        metavar="N,...", help="default: 1,2")  # fmt: skip
    add(
        "--seconds",
        type=float,
        help="the time for each model's turns, of which there are at least 7",
    )
    add("--litert-only", action="store_true", help="leave ONNX Runtime and OpenVINO out")
    add("--delegate", action="store_true", help="also time libkeel_delegate inside LiteRT")
    kinds = ("auto", "keel", "xnnpack", "reference")
    add("--kernels", choices=kinds, default="auto", help="for Keel")
    add("--baseline", type=Path, metavar="BUILD", help="another checkout's build folder, to race")
    add("--baseline-kernels", choices=kinds, help="for the baseline, by default of this build")
    add("--disable", default="", metavar="NAME,...", help="optimizations of Keel's to switch off")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - BUDGET_SECONDS.keys():
        parser.error(f"no suite is called {unknown.pop()!r}; there are {', '.join(BUDGET_SECONDS)}")
    if arguments.baseline and not (arguments.baseline / "python" / "keel").is_dir():
        parser.error(f"{arguments.baseline} has no Python package; run scripts/test there")
    if min(arguments.threads) < 1:
        parser.error("--threads must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(arguments, Path(scratch))
        for suite in arguments.suites or BUDGET_SECONDS:
            if suite == "graphs":
                comparison.run_graphs()
            elif benchmarks := MODELS[suite]():
                comparison.run_models(suite, benchmarks)
            else:
                print(f"{suite}: its models are absent; see --help", file=sys.stderr)
        if not comparison.models:
            print("no model was found to time", file=sys.stderr)
            return 2
        report = comparison.report()
    print(markdown.render(report), end="")
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(map(results.keel_failed, report["models"] + report["scaling"])))


if __name__ == "__main__":
    # Stopped workers cannot notice that this process has gone, so it must live to end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        sys.exit(main())
    sys.exit(130)
