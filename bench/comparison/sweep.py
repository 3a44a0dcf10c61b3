"""Times heavy operators one by one beside LiteRT, and lists every case in which Keel is slower.

A case is named OPERATOR/TYPE/SHAPE. Its outputs are checked against the reference kernels. The exit
status is 1 if Keel fails on a case, gets it wrong, or is under the floor.
"""

import argparse
import fnmatch
import signal
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import keel
from comparison import machine, markdown, measure, suites
from comparison.engines import KEEL, LITERT_MODES, Settings
from comparison.sweep_cases import CASES, Case
from support import graphs

# A short turn is easily disturbed, so a case that seems slower is timed again for longer.
_SECOND_LOOK = 4


@dataclass(frozen=True)
class Outcome:
    name: str
    kernels: str
    seconds: float | None  # None if Keel failed.
    ratio: float | None  # Also None if LiteRT does not run the case.
    problem: str | None

    def is_under(self, ratio: float) -> bool:
        return self.problem is not None or (self.ratio is not None and self.ratio < ratio)

    def row(self) -> dict[str, str]:
        return {
            "Case": self.name,
            "Keel, µs": "" if self.seconds is None else f"{1e6 * self.seconds:.1f}",
            "Speed-up": "" if self.ratio is None else f"{self.ratio:.2f}",
            "Kernels": self.problem or self.kernels,
        }


def write(case: Case, folder: Path) -> keel.Model:
    g = case.graph()
    content = g.build()
    model = keel.Model(content)
    expected = keel.Runner(model, kernels="reference", threads=1).run(g.feeds)
    graphs.write(folder, content, g.feeds, expected)
    return model


def kernels_of(model: keel.Model, settings: Settings) -> str:
    runner = keel.Runner(model, threads=1, disabled_optimizations=settings.disabled_optimizations)
    return ", ".join(dict.fromkeys(f"{s.kernel} ({s.backend})" for s in runner.plan().steps))


def time_case(case: Case, settings: Settings, seconds: float) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        kernels = kernels_of(write(case, Path(folder)), settings)
        benchmark = suites.written(case.name, Path(folder), is_float=case.form == "f32")
        for budget in (seconds, _SECOND_LOOK * seconds):
            race = measure.race(benchmark, list(LITERT_MODES), [settings], budget)[settings.threads]
            if KEEL not in race.turns:
                return Outcome(case.name, kernels, None, None, race.problems[KEEL])
            rival = race.fastest(LITERT_MODES)
            ratio = race.ratio(rival).median if rival else None
            outcome = Outcome(case.name, kernels, race.median(KEEL), ratio, None)
            if not outcome.is_under(1):
                break
    return outcome


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/sweep", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], metavar="PATTERN", help="such as 'conv/int8/*'")
    add("--threads", type=int, default=1)
    add("--seconds", type=float, default=0.02, help="for each case's turns, at least 7 of them")
    add("--floor", type=float, default=0.8, help="the lowest speed-up that passes")
    add("--disable", default="", metavar="NAME,...", help="optimizations of Keel's to switch off")
    add("--all", action="store_true", help="also list the cases in which Keel is faster")
    add("--list", action="store_true", help="only name the cases")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    cases = [c for c in CASES if any(fnmatch.fnmatch(c.name, p) for p in arguments.patterns)]
    if not cases:
        print("no case has such a name; see --list", file=sys.stderr)
        return 2
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    settings = Settings(arguments.threads, disabled_optimizations=arguments.disable)
    outcomes = [time_case(case, settings, arguments.seconds) for case in cases]
    ratios = [outcome.ratio for outcome in outcomes if outcome.ratio is not None]
    print(f"{machine.cpu_name()}; {len(cases)} cases on {arguments.threads} thread(s).")
    if ratios:
        print(
            f"LiteRT runs {len(ratios)}. The geometric mean of the speed-ups is "
            f"{statistics.geometric_mean(ratios):.2f}; {sum(r < 1 for r in ratios)} are under 1, "
            f"and {sum(r < arguments.floor for r in ratios)} under {arguments.floor}."
        )
    if listed := [outcome for outcome in outcomes if arguments.all or outcome.is_under(1)]:
        listed.sort(key=lambda outcome: outcome.ratio or 0)
        print("\n" + markdown.table([outcome.row() for outcome in listed]))
    return int(any(outcome.is_under(arguments.floor) for outcome in outcomes))


if __name__ == "__main__":
    # Stopped workers cannot notice that this process has gone, so it must live to end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
