"""Reference kernels are a second opinion. No step with much arithmetic is left to them."""

import itertools
import subprocess

import pytest

import keel
from conformance.harness import all_grids
from support.cpu import GENERATES_CODE

# On this CPU the plan is the runner's own, and so also tells what its vector kernels take.
TARGETS = ["this CPU", "neon", "in-order", "dotprod", "i8mm", "sme"]
MANY_OPERATIONS = 1_000_000
# Each of their results takes many operations, so they may not be slow in any form or size.
HEAVY_OPERATORS = {
    "AVERAGE_POOL_2D",
    "BATCH_MATMUL",
    "CONV_2D",
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
    "Convolution2DTransposeBias",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "L2_POOL_2D",
    "MAX_POOL_2D",
    "RESIZE_BILINEAR",
    "TRANSPOSE_CONV",
}
# These have only reference kernels: an early layout of weights, and int32 or int64 with scales.
EXEMPT = ("shuffled_weights", "scaled_wide_integers")
GRIDS = [
    grid
    for grid in all_grids()
    if grid.operator in HEAVY_OPERATORS and not grid.name.endswith(EXEMPT)
]
CASES_PER_GRID = 60  # Without --full.


@pytest.fixture(params=TARGETS)
def reference_steps(request):
    """reference_steps(paths) gives the path, kernel and operations of each such step."""

    def on_this_cpu(paths):
        return [
            (str(path), step.kernel, step.flops)
            for path in paths
            for step in keel.Runner(keel.Model(path), threads=1).plan().steps
            if step.backend == "reference"
        ]

    def on_another(paths):
        program = request.getfixturevalue("build_dir") / "bin" / "keel_run_for_target"
        command = [program, "--plan", request.param, *paths]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        steps = [line.split("\t") for line in printed.splitlines()]
        assert steps
        return [
            (path, kernel, int(flops))
            for path, backend, kernel, flops in steps
            if backend == "reference"
        ]

    return on_this_cpu if request.param == "this CPU" else on_another


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, full):
    """For each grid, the names of its cases by the paths of their models."""
    folder = tmp_path_factory.mktemp("sweep")
    names = {grid.name: {} for grid in GRIDS}
    for grid in GRIDS:
        cases = itertools.islice(grid.cases(), None if full else CASES_PER_GRID)
        for number, (name, graph, case) in enumerate(cases):
            path = folder / f"{grid.name}-{number}.tflite"
            path.write_bytes(graph.build(case.outputs))
            names[grid.name][str(path)] = name
    return names


def test_the_corpora(reference_steps, corpus):
    paths = [model.path for model in corpus.values() if model.entry["expect"] != "refusal"]
    assert [step for step in reference_steps(paths) if step[2] >= MANY_OPERATIONS] == []


def test_all_types_and_forms_of_heavy_operators(reference_steps, sweep):
    slow = [
        names[path]
        for names in sweep.values()
        for path, kernel, flops in reference_steps(list(names))
        if kernel in HEAVY_OPERATORS and flops > 0
        # Before AVX2, x86 has no instruction to convert it.
        if GENERATES_CODE or "float16" not in names[path]
    ]
    assert slow == []


def test_a_reference_step_is_noticed(reference_steps, tmp_path):
    (grid,) = (grid for grid in all_grids() if grid.name.endswith("shuffled_weights"))
    _, graph, case = next(grid.cases())
    (tmp_path / "model.tflite").write_bytes(graph.build(case.outputs))
    ((_, kernel, flops),) = reference_steps([tmp_path / "model.tflite"])
    assert kernel == "FULLY_CONNECTED"
    assert flops > 0
