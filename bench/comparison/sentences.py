"""The exported text models on sentences of real lengths, padded to the length of the export.

A request sets the inputs, runs, and copies the output. The engines serve the same requests in
interleaved rounds, LiteRT with XNNPACK. Keel gets `skip_padding` only where an output has a row
for each position. The error is the largest distance from LiteRT's results at real positions, over
their norm.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import keel
from comparison import machine, markdown, suites
from comparison.errors import Arrays
from support import litert
from support.corpus import numbered_arrays

Serve = Callable[[Arrays], npt.NDArray[Any]]

MIXED = (19, 7, 31, 12, 25, 9, 42, 15)  # The tokens of queries and ordinary sentences.


def sentence(stored: Arrays, tokens: int) -> Arrays:
    """The stored ids and mask, with the text cut or repeated between its first and last token."""
    ids, mask = stored
    real = ids[mask != 0]
    text = np.concatenate([real[:1], np.resize(real[1:-1], tokens - 2), real[-1:]])
    is_real = np.arange(ids.shape[1])[None] < tokens
    padded = np.where(is_real, np.resize(text, ids.shape), ids[0, -1])
    return [padded, is_real.astype(mask.dtype)]


def litert_server(path: Path, threads: int) -> Serve:
    interpreter = litert.interpreter(path, xnnpack=True, threads=threads)
    interpreter.allocate_tensors()
    details = interpreter.get_input_details()

    def serve(inputs: Arrays) -> npt.NDArray[Any]:
        for detail, value in zip(details, inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        output: npt.NDArray[Any] = litert.outputs(interpreter)[0]
        return output

    return serve


def seconds_per_request(serve: Serve, requests: list[Arrays]) -> float:
    start = time.perf_counter()
    for inputs in requests:
        serve(inputs)
    return (time.perf_counter() - start) / len(requests)


def ratio(theirs: list[float], ours: list[float]) -> str:
    ratios = np.divide(theirs, ours).tolist()
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.2f} ({low:.2f}-{high:.2f})"


def measure(benchmark: suites.Benchmark, options: argparse.Namespace) -> list[dict[str, str]]:
    """No rows for a model that cannot skip padding."""
    path = benchmark.folder / "model.tflite"
    model = keel.Model(path)
    whole = keel.Runner(model, threads=options.threads, disabled_optimizations="padded-positions")
    padding = keel.Runner(model, threads=1).padding()
    if padding.state not in ("skipped", "needs-option"):
        return []
    mask = padding.mask_input if padding.state == "needs-option" else None
    runner = keel.Runner(model, threads=options.threads, skip_padding=mask)
    servers: list[Serve] = [
        lambda inputs: runner.run(inputs)[0],
        litert_server(path, options.threads),
        lambda inputs: whole.run(inputs)[0],
    ]
    stored = numbered_arrays(benchmark.folder, "input")
    rows = []
    for lengths in options.tokens or [[12], MIXED, [padding.positions // 2], [padding.positions]]:
        requests = [sentence(stored, tokens) for tokens in lengths]
        errors = []
        for inputs in requests:
            real = ... if mask is None else inputs[mask] != 0
            got, expected = (serve(inputs)[real] for serve in servers[:2])
            errors.append(np.linalg.norm(got - expected) / np.linalg.norm(expected))
        rounds = [
            [seconds_per_request(s, requests) for s in servers] for _ in range(options.rounds)
        ]
        ours, theirs, unskipped = np.transpose(rounds).tolist()
        rows.append(
            {
                "Model": benchmark.name,
                "Tokens": " to ".join(map(str, sorted({min(lengths), max(lengths)}))),
                "Option": "no" if mask is None else "yes",
                "Keel, ms": f"{1e3 * statistics.median(ours):.1f}",
                "LiteRT, ms": f"{1e3 * statistics.median(theirs):.1f}",
                "Speed-up": ratio(theirs, ours),
                "Over Keel at all positions": ratio(unskipped, ours),
                "Error": f"{max(errors):.1e}",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/sentences", description=__doc__)
    parser.add_argument("models", nargs="*", help="names of exported models (default: all)")
    parser.add_argument("--tokens", type=int, nargs="+", action="append", help="a row's lengths")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    chosen = [each for each in suites.exported() if each.name in (options.models or [each.name])]
    rows = [row for each in chosen for row in measure(each, options)]
    if not rows:
        parser.error("no such text model has been exported; see bench/export/run")
    print(f"{machine.cpu_name()}; {options.rounds} rounds on {options.threads} thread(s).\n")
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
