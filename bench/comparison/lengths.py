"""Requests of random lengths on models with a constant that depends on the length.

A request resizes and sets the input, runs, and copies the output. Every engine serves the same
requests, in interleaved rounds. LiteRT counts in whichever of its modes is faster. Memory is the
most that was seen in the first half of the rounds, and in the second.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import keel
from comparison import machine, markdown
from support import litert, resizable
from support.builder import Graph

Array = npt.NDArray[Any]
Serve = Callable[[Array], Array]

ROUNDS = 20
USES = ("added", "attended", "computed", "sinusoids")


def build(use: str, width: int, longest: int) -> bytes:
    """Projected positions are added to the input, or scored against it as in Transformer-XL.

    They are rows of a table, but for "computed" ones, which pass through a sine first. "Sinusoids"
    are computed from a range, and added as they are.
    """
    g = Graph()
    x = resizable.open_input(g, (1, width), 0)
    if use == "sinusoids":
        positions, _ = resizable.sinusoids(g, x)
    else:
        function = "SIN" if use == "computed" else None
        positions, _ = resizable.projected_positions(g, x, longest, function)
    if use != "attended":
        y = g.op("ADD", [x, positions], outputs=[g.tensor(x.shape, shape_signature=[-1, width])])
    else:
        scores = g.tensor((1, 1), shape_signature=[-1, -1])
        y = g.op("BATCH_MATMUL", [x, positions], outputs=[scores], adj_y=True)
    return bytes(g.build(y))


def litert_server(content: bytes, threads: int, *, xnnpack: bool) -> Serve:
    interpreter = litert.interpreter(content, xnnpack=xnnpack, threads=threads)
    source = interpreter.get_input_details()[0]["index"]
    result = interpreter.get_output_details()[0]["index"]

    def serve(x: Array) -> Array:
        interpreter.resize_tensor_input(source, x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        output: Array = interpreter.get_tensor(result)
        return output

    return serve


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def measure(use: str, width: int, options: argparse.Namespace) -> dict[str, str]:
    content = build(use, width, options.longest)
    runner = keel.Runner(
        keel.Model(content), threads=options.threads, disabled_optimizations=options.disable
    )
    random = np.random.default_rng(0)
    rows = random.uniform(-1, 1, (options.longest, width)).astype("float32")
    rounds = random.integers(1, options.longest + 1, (ROUNDS, options.requests // ROUNDS))

    def seconds_per_request(serve: Serve, lengths: Array) -> float:
        start = time.perf_counter()
        for length in lengths:
            serve(rows[:length])
        return (time.perf_counter() - start) / len(lengths)

    rivals = {
        "with XNNPACK": litert_server(content, options.threads, xnnpack=True),
        "without XNNPACK": litert_server(content, options.threads, xnnpack=False),
    }
    for rival in rivals.values():
        expected = rival(rows)
        np.testing.assert_allclose(runner.run(rows)[0], expected, atol=1e-4 * abs(expected).max())
    mode = min(rivals, key=lambda name: seconds_per_request(rivals[name], rounds[0, :20]))

    ours, theirs, held, resident = [], [], [], []
    for lengths in rounds:
        ours.append(seconds_per_request(lambda x: runner.run(x)[0], lengths))
        theirs.append(seconds_per_request(rivals[mode], lengths))
        usage = runner.memory()
        held.append(
            usage.weight_bytes + usage.plan_bytes + usage.workspace_bytes + usage.tensor_bytes
        )
        resident.append(resident_bytes())

    def halves(samples: list[int]) -> str:
        return ", ".join(f"{max(half) / 1e6:.1f}" for half in np.array_split(samples, 2))

    low, middle, high = statistics.quantiles(np.divide(theirs, ours).tolist())
    return {
        "Positions": use,
        "Width": str(width),
        "Keel, ms": f"{1e3 * statistics.mean(ours):.2f}",
        "LiteRT, ms": f"{1e3 * statistics.mean(theirs):.2f} {mode}",
        "Speed-up": f"{middle:.2f} ({low:.2f}-{high:.2f})",
        "Keel's MB": halves(held),
        "The process's MB": halves(resident),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/lengths", description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--longest", type=int, default=512)
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 512])
    parser.add_argument("--uses", choices=USES, nargs="+", default=USES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--disable", default="", help="optimizations of Keel's, with commas")
    options = parser.parse_args()
    if options.requests < ROUNDS:
        parser.error(f"--requests must be at least {ROUNDS}")
    rows = [measure(use, width, options) for use in options.uses for width in options.widths]
    print(f"{machine.cpu_name()}; {options.requests} requests on {options.threads} thread(s).\n")
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
