"""Times SmolLM2-135M-Instruct in Keel, llama.cpp and LiteRT-LM, with a cache of 4,096 tokens.

Prefill reads 128 tokens. Decode follows 16 tokens, or 2,048 for the long context. The engines take
turns, and a ratio is the median of the rounds, with the lowest and the highest. llama.cpp is built
for this CPU, has Q8_0 or Q4_0 of the same weights, and counts with or without flash attention,
whichever is faster. The first token is that of a prompt of 16, from opening the model with a warm
cache of weights. The share of the bandwidth is the file's size for each decoded token, over what a
loop of reads gets.

The first call exports the models and builds the peers, in about twenty minutes. Prints Markdown.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from comparison.machine import cpu_name
from comparison.markdown import table
from language_race import peers, race
from language_race.race import KEEL, KEEL_SHORT_CACHE, LITERT, LLAMA_MODES, MEMORY, Rounds

_TASKS = {"prefill": "Prefill", "decode": "Decode", "long_decode": "Decode at 2,048"}


def _ratio(ours: Iterable[float], theirs: Iterable[float]) -> str:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def _speed_rows(setting: dict[str, str], rounds: Rounds) -> Iterator[dict[str, str]]:
    for task, title in _TASKS.items():
        speeds = rounds[task]
        llama = max((speeds[mode] for mode in LLAMA_MODES), key=statistics.median)
        row = {**setting, "Tokens a second": title, KEEL: f"{statistics.median(speeds[KEEL]):.0f}"}
        rivals = {"llama.cpp": llama, **{n: speeds.get(n) for n in (LITERT, KEEL_SHORT_CACHE)}}
        for name, theirs in rivals.items():
            row[name] = f"{statistics.median(theirs):.0f}" if theirs else ""
            row[f"Over {name}"] = _ratio(speeds[KEEL], theirs) if theirs else ""
        yield row


def _resource_row(setting: dict[str, str], rounds: Rounds, file_bytes: int) -> dict[str, str]:
    bandwidth, first = rounds["bandwidth"][MEMORY], rounds["first_token_ms"]
    return {
        **setting,
        "Bandwidth, GB/s": f"{statistics.median(bandwidth) / 1e9:.1f}",
        "Decode's share": _ratio((file_bytes * s for s in rounds["decode"][KEEL]), bandwidth),
        "First token, ms": f"{statistics.median(first[KEEL]):.0f}",
        "LiteRT-LM's": f"{statistics.median(first[LITERT]):.0f}",
        "Share of that": _ratio(first[KEEL], first[LITERT]),
        "Peak memory over the file": f"{max(rounds['peak_bytes'][KEEL]) / file_bytes:.2f}",
        "Without a cache folder": f"{max(rounds['uncached_peak_bytes'][KEEL]) / file_bytes:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "bench/language", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--precision", nargs="+", choices=peers.GGUF_TYPES, default=list(peers.GGUF_TYPES))
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    add("--rounds", type=int, default=5, metavar="N")
    add("--json", type=Path, metavar="FILE", help="also write every round as JSON")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or min(arguments.threads) < 1:
        parser.error("rounds and threads must be 1 or more")

    models = [f"smollm2_{precision}" for precision in arguments.precision]
    models += [f"smollm2_cache512_{precision}" for precision in arguments.precision]
    peers.prepare(models, arguments.precision)
    speeds: list[dict[str, str]] = []
    resources, races = [], []
    for precision in arguments.precision:
        file_bytes = peers.litertlm(f"smollm2_{precision}").stat().st_size
        for threads in arguments.threads:
            print(f"{precision}, threads: {threads}", file=sys.stderr)
            rounds = race.race(precision, threads, arguments.rounds)
            setting = {"Weights": precision, "Threads": str(threads)}
            speeds += _speed_rows(setting, rounds)
            resources.append(_resource_row(setting, rounds, file_bytes))
            races.append({"precision": precision, "threads": threads, "rounds": rounds})
    print(f"{cpu_name()}; llama.cpp of llama-cpp-python {peers.LLAMA_PACKAGE_VERSION}.")
    print(f"\n{table(speeds)}\n\n{table(resources)}")
    if arguments.json:
        report = {"format_version": 1, "cpu": cpu_name(), "races": races}
        arguments.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
