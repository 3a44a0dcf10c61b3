"""Every way of running a random graph stays within the same bounds as the reference kernels.

One graph alone: pytest tests/conformance/test_random_graphs.py --case SEED
"""

import random
from collections import Counter

import numpy as np
import pytest

import keel
from conformance.random_graphs.generator import generate
from support import litert
from support.cpu import XNNPACK_LOSES_NAN

GRAPHS, QUICK_GRAPHS, BATCHES = 20_000, 1000, 10
FAULTS_SHOWN = 10


def configurations(seed):
    choices = random.Random(seed)
    disabled = choices.sample(keel.OPTIMIZATIONS, choices.randint(1, len(keel.OPTIMIZATIONS) // 2))
    yield {"kernels": "reference", "threads": 1}
    yield {"threads": 1}
    yield {"threads": 1, "disabled_optimizations": disabled}
    yield {"threads": 2, "kernels": choices.choice(["auto", "auto", "auto", "xnnpack"])}
    if interpreted := [name for name in keel.OPTIMIZATIONS if name == "jit"]:
        yield {"threads": 1, "disabled_optimizations": interpreted}


def first_fault(run, runs):
    for number, (inputs, expected) in enumerate(runs):
        for index, (got, bounds) in enumerate(zip(run(inputs), expected, strict=True)):
            place = f"run {number}, output {index}"
            if got.shape != bounds.low.shape:
                return f"{place} has shape {got.shape}, not {bounds.low.shape}"
            if (wrong := bounds.excludes(got)).any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                interval = f"[{bounds.low[at]:.9g}, {bounds.high[at]:.9g}]"
                return f"{place}: {wrong.sum()} wrong; {got[at]!s} at {at} is not in {interval}"
    return None


def faults(seed, graph):
    model = keel.Model(graph.content)
    for options in configurations(seed):
        # Only the default keeps XNNPACK's SSE kernels away from NaN.
        if XNNPACK_LOSES_NAN and graph.theme == "special values" and len(options) > 1:
            options["disabled_optimizations"] = [
                *options.get("disabled_optimizations", []),
                "xnnpack",
            ]
        try:
            fault = first_fault(keel.Runner(model, **options).run, graph.runs)
        except keel.Error as error:
            fault = repr(error)
        if fault:
            yield f"seed {seed} ({graph.theme}), {options}: {fault}"


@pytest.fixture(scope="module")
def tally(summarize):
    counts = Counter()
    yield counts
    summarize(f"random graphs: {counts['graphs']} graphs, {counts['failed']} failed")


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_graphs(batch, full, tally, pytestconfig):
    seeds = range(batch, GRAPHS if full else QUICK_GRAPHS, BATCHES)
    if wanted := pytestconfig.getoption("case"):
        seeds = [int(wanted)] if wanted.isdigit() and batch == 0 else []
    failures = []
    for seed in seeds:
        if pytestconfig.getoption("capture") == "no":
            print(seed, flush=True)  # With -s, the last line names a graph that crashes.
        found = list(faults(seed, generate(seed)))
        tally.update(graphs=1, failed=bool(found))
        failures += found
    if failures:
        pytest.fail("\n".join(failures[:FAULTS_SHOWN]), pytrace=False)


def test_the_bounds_are_narrow():
    """Or they would pass anything."""
    narrow = []
    for graph in map(generate, range(150)):
        for bounds in graph.runs[0][1] if graph.theme != "quantized" else ():
            with np.errstate(invalid="ignore"):
                is_wide = bounds.is_unknown | (bounds.radius > 1e-3 * (1 + bounds.magnitude))
            narrow.append(1 - is_wide.mean())
    assert np.mean(narrow) > 0.8


def test_the_quantized_bounds_are_narrow():
    """They widen with each operator that may be a step off, so the shares are lower."""
    radii = [
        bounds.radius
        for graph in map(generate, range(400))
        if graph.theme == "quantized"
        for bounds, is_quantized in zip(graph.runs[0][1], graph.is_quantized, strict=True)
        if is_quantized
    ]
    assert len(radii) > 100
    shares = {steps: np.mean([np.mean(x <= steps) for x in radii]) for steps in (0, 1, 4)}
    assert shares[0] > 0.15 and shares[1] > 0.5 and shares[4] > 0.75, shares


def test_litert_stays_within_the_bounds():
    """The generator's own check, on themes where LiteRT has every kernel and follows IEEE."""
    graphs = [g for g in map(generate, range(150)) if g.theme in ("views", "convolutional")]
    assert len(graphs) > 20
    for graph in graphs:
        assert not first_fault(lambda x, g=graph: litert.run(g.content, x), graph.runs[:1])
