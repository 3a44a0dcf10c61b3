"""The report as Markdown."""

import re
from collections.abc import Iterator

from comparison.engines import BASELINE, FMA_LOOP, KEEL, LITERT_XNNPACK
from comparison.results import Record

_RIVAL_NAMES = {
    "litert": "LiteRT",
    "onnx": "ONNX Runtime or OpenVINO",
    "baseline": "Baseline",
    "delegate": "Delegate",
}
_METHOD = (
    "A speed-up is the rival's time over Keel's: the median of interleaved rounds, with the "
    'quartiles. "Best" compares the fastest single runs, which a busy machine disturbs least. '
    "LiteRT runs in whichever mode is faster; * marks the one without XNNPACK. "
    '"ONNX" is the faster of ONNX Runtime and OpenVINO. The peak is that of a loop of float32 '
    "multiply-adds which takes its turn in the same rounds. A model of 1 ms or more takes its "
    "rival that long on the fewest threads that were timed."
)


def render(report: Record) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Record) -> Iterator[str]:
    versions = ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    overheads = ", ".join(f"{name} {1e3 * ms:.1f} µs" for name, ms in report["call_ms"].items())
    yield f"{report['cpu']}; {versions}. A call on an empty model: {overheads}."
    yield _METHOD
    for suite in dict.fromkeys(model["suite"] for model in report["models"]):
        models = [model for model in report["models"] if model["suite"] == suite]
        yield f"## {suite.capitalize()}"
        if suite == "graphs":
            yield "Load time and peak memory are net of each runtime's own on an empty model."
            yield table([_graph_row(model) for model in models])
            continue
        rows: dict[str, dict[str, str]] = {}
        for model in models:
            cells = _precision_cells(model) if suite == "precision" else _model_cells(model)
            rows.setdefault(model["name"], {"Model": model["name"]}).update(cells)
        yield table(list(rows.values()))
    if report["scaling"]:
        yield "## Keel at ten times the operators"
        yield table([_scaling_row(entry) for entry in report["scaling"]])
    if report["means"]:
        yield "## Geometric means"
        yield table([_mean_row(mean) for mean in report["means"]])
    notes = dict.fromkeys(
        f"- {entry['name']}, {engine}: {_plain(problem)}"
        for entry in report["models"] + report["scaling"]
        for engine, problem in entry["problems"].items()
    )
    if notes:
        yield "## Refusals and wrong outputs"
        yield "\n".join(notes)


def _race_cells(model: Record) -> dict[str, str]:
    cells = {
        "Keel ms": _number(model["median_ms"][KEEL]) if KEEL in model["median_ms"] else "FAILED"
    }
    if ratio := model["ratios"].get("litert"):
        mark = "" if ratio["rival"] == LITERT_XNNPACK else "*"
        cells["LiteRT ms"] = _number(model["median_ms"][ratio["rival"]]) + mark
        cells |= {"Speed-up": _spread(ratio), "Best": f"{ratio['best']:.2f}"}
    return cells


def _model_cells(model: Record) -> dict[str, str]:
    threads = _threads(model)
    cells = {"Group": model["group"]}
    if KEEL not in model["median_ms"]:
        return cells | {threads: "FAILED"}
    if model["threads"] == 1:
        cells["Keel ms"] = _number(model["median_ms"][KEEL])
    if ratio := model["ratios"].get("litert"):
        cells[threads] = _spread(ratio) + ("" if ratio["rival"] == LITERT_XNNPACK else "*")
    if ratio := model["ratios"].get("baseline"):
        cells[f"Baseline, {threads}"] = _spread(ratio)
    if ratio := model["ratios"].get("delegate"):
        cells[f"Delegate, {threads}"] = _spread(ratio)
    if ratio := model["ratios"].get("onnx"):
        cells[f"ONNX, {threads}"] = _spread(ratio)
    if "share_of_peak" in model:
        cells[f"Of peak, {threads}"] = f"{model['share_of_peak']:.0%}"
    if gains := model.get("over_one_thread"):
        cells[f"Keel, {model['threads']} over 1"] = _spread(gains[KEEL])
        if FMA_LOOP in gains:
            cells[f"FMA loop, {model['threads']} over 1"] = f"{gains[FMA_LOOP]['median']:.2f}"
    return cells


def _precision_cells(model: Record) -> dict[str, str]:
    cells = {}
    for name, outcome in model.get("reduced", {}).items():
        cells[f"{name}: error"] = f"{outcome['error']:.2g}"
        cells[f"{name}, {_threads(model)}"] = _spread(outcome)
    return cells


def _threads(model: Record) -> str:
    return f"{model['threads']} thread{'s' * (model['threads'] != 1)}"


def _graph_row(model: Record) -> dict[str, str]:
    row = {"Graph": model["name"], **_race_cells(model)}
    if ratio := model["ratios"].get("litert_without_jit"):
        row["Without JIT"] = _spread(ratio)
    if ratio := model["ratios"].get("delegate"):
        row["Delegate"] = _spread(ratio)
    footprints = model["footprints"]
    if ratio := model["ratios"].get("baseline"):
        row["Baseline"] = _spread(ratio)
        loads = (_number(footprints[name]["load_ms"]) for name in (KEEL, BASELINE))
        row["Load ms: Keel / baseline"] = " / ".join(loads)
    if KEEL in footprints and "litert" in model["ratios"]:
        engines = (KEEL, model["ratios"]["litert"]["rival"], LITERT_XNNPACK)
        sides = [footprints[name] for name in engines if name in footprints]
        heading = "Keel / LiteRT / with XNNPACK"
        row[f"Load ms: {heading}"] = " / ".join(_number(side["load_ms"]) for side in sides)
        row["Peak MB: the same"] = " / ".join(f"{side['peak_bytes'] / 1e6:.1f}" for side in sides)
        row["Kernels generated"] = str(footprints[KEEL]["generated_kernels"])
    return row


def _scaling_row(entry: Record) -> dict[str, str]:
    row = {"Graph": entry["name"]}
    if not entry["problems"]:
        for heading, key, unit in (("Load ms", "load_ms", 1), ("Peak MB", "peak_bytes", 1e6)):
            small, large = entry["small"][key] / unit, entry["large"][key] / unit
            growth = f" ({large / small:.1f} times)" if small > 0 else ""
            row[heading] = f"{_number(small)} to {_number(large)}{growth}"
    return row


def _mean_row(mean: Record) -> dict[str, str]:
    return {
        "Suite": mean["suite"],
        "Threads": str(mean["threads"]),
        "Rival": _RIVAL_NAMES[mean["rival"]],
        "Group": mean["group"],
        "Models": str(mean["models"]),
        "Speed-up": f"{mean['median']:.2f}",
        "Best": f"{mean['best']:.2f}",
        "Lowest": f"{mean['lowest']:.2f}",
    }


def table(rows: list[dict[str, str]]) -> str:
    headings = list(
        dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    )
    lines = [headings, *([row.get(heading, "") for heading in headings] for row in rows)]
    lines.insert(1, ["---"] * len(headings))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _spread(ratio: Record) -> str:
    return f"{ratio['median']:.2f} ({ratio['lower_quartile']:.2f}-{ratio['upper_quartile']:.2f})"


def _plain(text: str) -> str:
    """A runtime's message, as a code span that nothing in it can end."""
    return "`" + re.sub(r"[`\x00-\x1f\x7f]", " ", text) + "`"
