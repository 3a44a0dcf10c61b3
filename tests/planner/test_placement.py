"""Who gets each step of one model on each class of CPU, whatever CPU runs the test."""

import subprocess
from typing import NamedTuple

import numpy as np
import pytest

from support.builder import Graph
from support.quantized_layers import image, layer
from support.running import runner_for


class Step(NamedTuple):
    operator: str
    backend: str
    kernel: str
    reason: str


def model():
    """Independent branches, each of one operator, so that each is one step."""
    g = Graph(seed=1)
    same = {"padding": "SAME", "stride_h": 1, "stride_w": 1}

    def floats(*shape):
        return g.input(g.random(shape))

    convolution = g.op(
        "CONV_2D", [floats(1, 8, 8, 8), g.const(g.random((16, 3, 3, 8))), g.const(g.random((16,)))],
        **same,
    )  # fmt: skip
    outputs = {
        "float convolution": convolution,
        "float dense": g.op("FULLY_CONNECTED", [floats(8, 32), g.const(g.random((48, 32))), None]),
        "elementwise": g.op("TANH", [floats(4, 64)]),
        "int8 dense": layer(g, "FULLY_CONNECTED", image(g, (8, 64), "int8"), (64, 64)),
        "int8 depthwise": layer(
            g, "DEPTHWISE_CONV_2D", image(g, (1, 8, 8, 16), "int8"), (1, 3, 3, 16)
        ),
        "narrow dense": layer(g, "FULLY_CONNECTED", image(g, (8, 64), "float32"), (4, 64)),
        "gelu": g.op("GELU", [floats(4, 64)]),
        "long softmax": g.op("SOFTMAX", [floats(4, 100)], beta=1.0),
        "int16 dense": layer(g, "FULLY_CONNECTED", image(g, (8, 64), "int16"), (64, 64)),
        "int4 dense": layer(
            g, "FULLY_CONNECTED", image(g, (8, 64), "float32"), (64, 64), weights="int4"
        ),
    }
    return g.build(list(outputs.values())), g.feeds, list(outputs)


CONTENT, FEEDS, BRANCHES = model()

CONTESTED = {
    "float convolution", "float dense", "elementwise", "int8 dense", "int8 depthwise", "int4 dense",
}  # fmt: skip
REFUSED_BY_XNNPACK = {"gelu", "int16 dense"}
LOSE_NAN_WITH_SSE = {"float convolution", "float dense", "elementwise"}
MODELLED = {"dotprod", "i8mm"}
# The branches that Keel's kernels get because they were faster, measured or modelled.
WON = {
    "avx2": CONTESTED,
    "avx512": CONTESTED,
    "avx-vnni": CONTESTED - {"int8 dense"},
    "skylake": set(),
    "cascade-lake": set(),
    "sse2": set(),
    "avx": set(),
    "neon": set(),
    "in-order": set(),
    "dotprod": CONTESTED | {"narrow dense"},
    "i8mm": CONTESTED | {"narrow dense"},
    "unknown": set(),
}


def run_for_target(build_dir, folder, content, feeds, target, precision=0):
    """Gives the steps, and leaves the outputs in the folder."""
    (folder / "model.tflite").write_bytes(content)
    for index, values in enumerate(feeds):
        values.tofile(folder / f"input_{index}")
    program = build_dir / "bin" / "keel_run_for_target"
    command = [program, folder / "model.tflite", target, str(precision), folder]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [Step(*line.split("\t")) for line in printed.splitlines()]


@pytest.fixture
def run_for(build_dir, tmp_path):
    """run_for(target) gives the step of each branch, and the outputs' bytes."""

    def run(target, precision=0):
        steps = run_for_target(build_dir, tmp_path, CONTENT, FEEDS, target, precision)
        outputs = [(tmp_path / f"output_{index}").read_bytes() for index in range(len(BRANCHES))]
        return {BRANCHES[int(step.operator)]: step for step in steps}, outputs

    return run


@pytest.mark.parametrize("target", WON)
def test_xnnpack_gets_all_that_keel_has_not_won_or_must_run(run_for, target):
    steps, _ = run_for(target)
    own = {branch for branch, step in steps.items() if step.backend != "xnnpack"}
    assert own == WON[target] | REFUSED_BY_XNNPACK | (
        LOSE_NAN_WITH_SSE if target == "sse2" else set()
    )
    assert [branch for branch, step in steps.items() if step.backend == "reference"] == []


@pytest.mark.parametrize("target", WON)
def test_only_a_measurement_is_given_as_faster(run_for, target):
    steps, _ = run_for(target)
    claims = {branch for branch, step in steps.items() if "faster" in step.reason}
    evidence = "modelled" if target in MODELLED else "measured"
    assert all(evidence in steps[branch].reason for branch in claims)
    exception = {"narrow dense"} if "int8 dense" in WON[target] else set()
    assert claims == WON[target] - {"elementwise"} | exception


@pytest.mark.parametrize("target", WON)
def test_a_plan_for_any_target_runs_here(run_for, target):
    _, outputs = run_for(target)
    expected = runner_for(CONTENT, kernels="reference").run(FEEDS)
    for stored, right in zip(outputs, expected, strict=True):
        got = np.frombuffer(stored, right.dtype).reshape(right.shape)
        allowed = 1e-4 * np.abs(right).max() if right.dtype == np.float32 else 1
        np.testing.assert_allclose(got.astype(float), right, rtol=0, atol=allowed)


def test_keels_kernels_can_be_asked_for_on_any_cpu():
    steps = runner_for(CONTENT, kernels="keel").plan().steps
    on_xnnpack = [BRANCHES[s.operators[0].index] for s in steps if s.backend == "xnnpack"]
    assert on_xnnpack == ["long softmax"]
    assert not any("faster" in step.reason for step in steps)


def test_narrow_int8_steps_go_to_xnnpack_with_avx512(build_dir, tmp_path):
    g = Graph()
    dense = layer(g, "FULLY_CONNECTED", image(g, (8, 256), "int8"), (2, 256))
    total = g.op("ADD", [image(g, (8, 32), "int8"), image(g, (8, 1), "int8")], quant=dense.quant)
    steps = run_for_target(build_dir, tmp_path, g.build([dense, total]), g.feeds, "avx512")
    assert [(step.backend, "Ice Lake" in step.reason) for step in steps] == [("xnnpack", True)] * 2
