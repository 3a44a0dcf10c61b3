"""Models what a run costs on Arm, in Keel and in LiteRT's own aarch64 wheel, with no Arm hardware.

qemu counts the blocks of code that a run executes on one thread, and llvm-mca prices each block as
a loop of itself. Caches, memory, branches and little cores are not modelled, and nothing has been
checked against a device. On cortex-a53 and max, an instruction counts as a cycle.

The suite is both corpora and, from bench/export/run, minilm_f32, minilm_int8 and
distilgpt2_decode_int4. Means cover the models that take LiteRT 1 ms or more: 2.5 million modelled
cycles on cortex-a76. Build with scripts/test-aarch64 --build first.

The steps of an exported language model run only by name, such as smollm2_int8.decode and
smollm2_int4.prefill_128. Both runtimes update the cache in place. A prefill takes LiteRT minutes.

Prints Markdown. The exit status is 1 if Keel fails on a model or gets it wrong.
"""

import argparse
import fnmatch
import json
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arm_cost import breakdown, counting, language_steps, models, pricing
from arm_cost.counting import Cost, KeelCost, KeelSettings, RunError
from arm_cost.models import Model
from support.emulation import qemu

_CYCLES_OF_A_MILLISECOND = 2_500_000
_QUANTIZED_ERROR = 0.05  # Between two runtimes that quantize activations differently.


@dataclass
class Row:
    model: Model
    is_large: bool = False
    rival: Cost | None = None
    keel: KeelCost | None = None
    failure: str | None = None

    def ratio(self, measure: str) -> float | None:
        if not (self.rival and self.keel):
            return None
        return float(getattr(self.rival, measure) / getattr(self.keel, measure))


def is_large(model: Model) -> bool:
    try:
        return counting.in_litert(model, "cortex-a76").cycles >= _CYCLES_OF_A_MILLISECOND
    except RunError:
        return False


def measure(model: Model, cpu: str, arguments: argparse.Namespace) -> Row:
    row = Row(model, is_large(model))
    settings = KeelSettings(arguments.kernels, arguments.precision, arguments.disable)
    try:
        row.keel = counting.in_keel(model, cpu, settings, by_step=arguments.steps)
        row.failure = row.keel.fault
    except RunError as error:
        row.failure = str(error)
    try:
        if arguments.baseline_kernels:
            row.rival = counting.in_keel(model, cpu, KeelSettings(arguments.baseline_kernels))
        else:
            litert = counting.in_litert(model, cpu)
            if model.defeats_litert and not (litert.error or 0) <= _QUANTIZED_ERROR:
                raise RunError("LiteRT's outputs are wrong")
            row.rival = litert
    except RunError as error:
        print(f"{model.name} has no rival on {cpu}: {error}", file=sys.stderr)
    return row


def means(rows: list[Row]) -> Iterator[dict[str, Any]]:
    large = [(row.model.group(), row) for row in rows if row.is_large and row.ratio("cycles")]
    for group in (*models.GROUPS, "all"):
        if members := [row for each, row in large if group in (each, "all")]:
            cycles, instructions = (
                [row.ratio(measure) or 0 for row in members]
                for measure in ("cycles", "instructions")
            )
            yield {
                "group": group,
                "models": len(members),
                "by_cycles": statistics.geometric_mean(cycles),
                "lowest_by_cycles": min(cycles),
                "by_instructions": statistics.geometric_mean(instructions),
            }


def record(row: Row) -> dict[str, Any]:
    costs = {"keel": row.keel, "rival": row.rival}
    return {
        "name": row.model.name,
        "group": row.model.group(),
        "is_large": row.is_large,
        "failure": row.failure,
        **{
            f"{side}_{measure}": getattr(cost, measure, None)
            for side, cost in costs.items()
            for measure in ("cycles", "instructions", "error")
        },
        "by_cycles": row.ratio("cycles"),
        "by_instructions": row.ratio("instructions"),
    }


def table(columns: dict[str, tuple[str, str]], records: list[dict[str, Any]]) -> Iterator[str]:
    """`columns` has the field and the format under each heading."""
    yield f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|"
    for each in records:
        cells = ("" if each[key] is None else format(each[key], f) for key, f in columns.values())
        yield f"| {' | '.join(cells)} |"
    yield ""


def report(cpu: str, rows: list[Row], arguments: argparse.Namespace) -> dict[str, Any]:
    rival = f"Keel, {arguments.baseline_kernels}" if arguments.baseline_kernels else "LiteRT"
    results = {"cpu": cpu, "models": list(map(record, rows)), "means": list(means(rows))}
    ratios = {
        "Speed-up by modelled cycles": ("by_cycles", ".2f"),
        "By instructions": ("by_instructions", ".2f"),
    }
    each_model = {
        "Model": ("name", ""),
        "Group": ("group", ""),
        f"Cycles of {rival}": ("rival_cycles", ","),
        "Of Keel": ("keel_cycles", ","),
        **ratios,
        f"Error of {rival}": ("rival_error", ".1e"),
        "Of Keel ": ("keel_error", ".1e"),
        "Failure": ("failure", ""),
    }
    each_group = {
        "Models of 1 ms or more": ("group", ""),
        "Count": ("models", ""),
        **ratios,
        "Lowest by cycles": ("lowest_by_cycles", ".2f"),
    }
    lines = [f"## {cpu}\n", *table(each_model, list(map(record, rows)))]
    lines += table(each_group, list(means(rows))) if len(rows) > 1 else ()
    for row in rows:
        if row.keel and (arguments.steps or arguments.hot is not None):
            lines.append(f"### {row.model.name}\n")
            lines += breakdown.by_step(row.keel) if arguments.steps else ()
            lines += () if arguments.hot is None else breakdown.by_code(row.keel, arguments.hot)
    print("\n".join(lines), flush=True)
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/arm", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="a name of the suite's, which may hold *, or a "
        "folder with model.tflite and input_<i>.npy; default: those of 1 ms or more")  # fmt: skip
    add("--cpu", type=lambda text: text.split(","), default=["cortex-a76"], metavar="NAME,...",
        help=f"of {', '.join(pricing.CORES)}; default: cortex-a76")  # fmt: skip
    add("--kernels", choices=counting.KERNELS, default="auto", help="for Keel")
    add("--precision", choices=counting.PRECISIONS, default="full", help="for Keel")
    add("--disable", default="", metavar="NAME,...", help="optimizations of Keel's to switch off")
    add("--baseline-kernels", choices=counting.KERNELS,
        help="the rival is not LiteRT, but Keel with these kernels in full precision")  # fmt: skip
    add("--steps", action="store_true", help="show Keel's cycles by kernel and by step")
    add("--hot", type=int, metavar="N", help="show them by function, and list the N busiest blocks")
    add("--jobs", type=int, default=1, help="models to emulate at once; it changes no figure")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    arguments = parser.parse_args()
    if unknown := set(arguments.cpu) - pricing.CORES.keys():
        parser.error(f"no CPU is called {unknown.pop()!r}; there are {', '.join(pricing.CORES)}")
    if not (qemu.BUILD / "bin" / "keel_counted_run").exists():
        parser.error("there is no Arm build; run scripts/test-aarch64 --build")

    suite, chosen = models.suite() + language_steps.suite(), []
    for word in arguments.models:
        if (Path(word) / "model.tflite").exists():
            chosen.append(models.in_folder(Path(word)))
        elif found := [each for each in suite if fnmatch.fnmatch(each.name, word)]:
            chosen += found
        else:
            parser.error(f"{word!r} is no model of the suite, and no folder with a model.tflite")
    arguments.models = chosen
    return arguments


def main() -> int:
    arguments = parse_arguments()
    results = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        chosen = arguments.models
        if not chosen:
            suite = models.suite()
            sizes = pool.map(is_large, suite)
            chosen = [model for model, large in zip(suite, sizes, strict=True) if large]
        if not chosen:
            print("no model was found; see --help", file=sys.stderr)
            return 2
        for cpu in arguments.cpu:
            pending = [pool.submit(measure, model, cpu, arguments) for model in chosen]
            results.append(report(cpu, [row.result() for row in pending], arguments))
    if arguments.json:
        arguments.json.write_text(json.dumps({"format_version": 1, "cpus": results}, indent=2))
    return int(any(model["failure"] for each in results for model in each["models"]))


if __name__ == "__main__":
    sys.exit(main())
