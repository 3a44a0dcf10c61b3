"""Turns measurements into the records of the JSON report. Times are in milliseconds."""

import statistics
from dataclasses import asdict
from typing import Any

from comparison import machine
from comparison.engines import (
    BASELINE,
    DELEGATE,
    FMA_LOOP,
    KEEL,
    KEEL_WITHOUT_JIT,
    LITERT_MODES,
    ONNX_PEERS,
)
from comparison.measure import Footprint, Race, Ratio
from comparison.suites import Benchmark

Record = dict[str, Any]

# Each ratio is against the faster of these.
RIVALS = {
    "litert": LITERT_MODES,
    "onnx": tuple(ONNX_PEERS),
    "baseline": (BASELINE,),
    "delegate": (DELEGATE,),
}


def model_record(suite: str, benchmark: Benchmark, threads: int, races: dict[int, Race]) -> Record:
    race = races[threads]
    record: Record = {
        "suite": suite,
        "name": benchmark.name,
        "group": benchmark.group,
        "threads": threads,
        "precision": benchmark.precision,
        "median_ms": {name: 1e3 * race.median(name) for name in race.turns},
        "best_ms": {name: 1e3 * race.best(name) for name in race.turns},
        "ratios": {},
        "problems": race.problems,
    }
    for key, engines in RIVALS.items():
        if KEEL in race.turns and (rival := race.fastest(engines)):
            record["ratios"][key] = {"rival": rival, **asdict(race.ratio(rival))}
            if KEEL_WITHOUT_JIT in race.turns:
                ratio = race.ratio(rival, KEEL_WITHOUT_JIT)
                record["ratios"][f"{key}_without_jit"] = {"rival": rival, **asdict(ratio)}
    if KEEL not in race.turns:
        return record
    if threads > 1 and 1 in races:
        record["over_one_thread"] = {
            name: asdict(Ratio.between(races[1].turns[name], race.turns[name]))
            for name in (KEEL, FMA_LOOP)
            if name in race.turns and name in races[1].turns
        }
    if benchmark.flops and FMA_LOOP in race.turns:
        loops = benchmark.flops / machine.fma_loop_flops()
        record["share_of_peak"] = loops * race.ratio(FMA_LOOP).median
    record["reduced"] = {
        name: {"error": error, **asdict(race.ratio(KEEL, name))}
        for name, error in race.errors.items()
        if name in race.turns
    }
    return record


def footprint_record(footprint: Footprint) -> Record:
    return {
        "load_ms": 1e3 * footprint.load_seconds,
        "peak_bytes": footprint.peak_bytes,
        "generated_kernels": footprint.generated_kernels,
    }


def _size_groups(models: list[Record]) -> dict[str, str]:
    """Each model's group by its rival's time on the fewest threads, so that all means share it."""
    groups = {}
    for model in sorted(models, key=lambda model: -model["threads"]):
        if ratio := model["ratios"].get("litert") or model["ratios"].get("baseline"):
            is_large = model["median_ms"][ratio["rival"]] >= 1
            groups[model["name"]] = "1 ms or more" if is_large else "under 1 ms"
    return groups


def mean_records(models: list[Record]) -> list[Record]:
    """Geometric means for each suite, thread count and rival: of all models, and of each group."""
    ratios: dict[tuple[str, int, str, str], list[Record]] = {}
    sizes = _size_groups(models)
    for model in models:
        groups = ["all", model["group"]] + ["float32"] * (model["precision"] == "f32")
        if model["suite"] == "corpus" and model["name"] in sizes:
            groups.append(sizes[model["name"]])
        for rival, ratio in model["ratios"].items():
            for group in groups if model["suite"] != "graphs" else ():
                key = (model["suite"], model["threads"], rival, group)
                ratios.setdefault(key, []).append(ratio)
    return [
        {
            **dict(zip(("suite", "threads", "rival", "group"), key, strict=True)),
            "models": len(found),
            "median": statistics.geometric_mean(ratio["median"] for ratio in found),
            "best": statistics.geometric_mean(ratio["best"] for ratio in found),
            "lowest": min(ratio["median"] for ratio in found),
        }
        for key, found in sorted(ratios.items())
    ]


def keel_failed(record: Record) -> bool:
    return bool({KEEL, KEEL_WITHOUT_JIT, DELEGATE} & record["problems"].keys())
