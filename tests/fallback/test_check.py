"""keel check: predictions from a compatibility matrix."""

import json

import pytest

from support import graphs
from support.builder import Graph


@pytest.fixture
def check(run_keel, tmp_path):
    """`matrix` is a path, or a list of entries."""

    def run(model, matrix, *, as_json=True, status=0):
        (tmp_path / "m.tflite").write_bytes(model)
        if isinstance(matrix, list):
            (tmp_path / "matrix.json").write_text(json.dumps({"entries": matrix}))
            matrix = tmp_path / "matrix.json"
        flags = ["--json"] * as_json
        done = run_keel("check", tmp_path / "m.tflite", "--matrix", matrix, *flags, status=status)
        return json.loads(done.stdout) if as_json else done.stdout + done.stderr

    return run


@pytest.fixture
def webgpu(shared):
    return shared / "compat" / "webgpu_mldrift.json"


def entry(op, status, dtypes=None, **constraints):
    return {"op": op, "status": status, "dtypes": dtypes, "constraints": constraints}


def tanh_model(**details):
    g = Graph()
    return g.build(g.op("TANH", [g.parameter((1, 4))], outputs=[g.tensor((1, 4), **details)]))


def mobile_classifier():
    """In the manner of MobileNetV3, and its number of operators."""
    g = graphs.FloatGraph()

    def convolve(x, channels, size=1, stride=1, kind="CONV_2D"):
        _, height, width, depth = x.shape
        shape = (channels, size, size, depth) if kind == "CONV_2D" else (1, size, size, channels)
        weights = [g.const(g.random(shape) / 8), g.const(g.random((channels,)))]
        result = (1, height // stride, width // stride, channels)
        return g.op(kind, [x, *weights], result, padding="SAME", stride_h=stride, stride_w=stride)

    def pool(x):
        _, height, width, depth = x.shape
        window = {"filter_height": height, "filter_width": width, "stride_h": 1, "stride_w": 1}
        return g.op("AVERAGE_POOL_2D", [x], (1, 1, 1, depth), padding="VALID", **window)

    x = g.op("HARD_SWISH", [convolve(g.input(g.random((1, 96, 96, 3))), 16, 3, 2)])
    for channels, stride in [(16, 1), (24, 2), (24, 1), (40, 2), (40, 1)]:
        y = g.op("HARD_SWISH", [convolve(x, 4 * channels)])
        y = convolve(y, 4 * channels, 3, stride, "DEPTHWISE_CONV_2D")
        gate = convolve(g.op("RELU", [convolve(pool(y), channels)]), 4 * channels)
        y = convolve(g.op("MUL", [y, g.op("LOGISTIC", [gate])]), channels)
        x = g.op("ADD", [x, y]) if stride == 1 else y
    scores = g.op("SOFTMAX", [g.linear(g.reshape(pool(x), 1, 40), 10)], beta=1.0)
    return g.build(scores), len(g.operators)


def test_it_flags_what_the_matrix_marks(check, webgpu):
    model = graphs.make("gpu_refused")[0]
    report = check(model, webgpu)
    flagged = {}
    for op in report["flagged"]:
        flagged.setdefault(op["status"], []).append(op["type"])
    assert flagged == {
        "incorrect": ["PAD"],
        "fallback": ["STABLEHLO_PAD", "GREATER", "BROADCAST_TO", "GREATER", "RELU_0_TO_1",
                     "ARG_MAX", "GATHER_ND", "EQUAL"],
        # Into and out of rank 5, and from int64 and bool.
        "conflicting": ["RESHAPE", "RESHAPE", "CAST", "CAST"],
        "unknown": ["SELECT_V2", "CAST", "RESHAPE"],
    }  # fmt: skip
    placed = sorted(index for part in report["partitions"] for index in part["operators"])
    assert placed == list(range(report["operator_count"]))
    printed = check(model, webgpu, as_json=False)
    assert "Tensor type(INT64) is not supported" in printed and "rewrite: reduce-max" in printed


def test_it_flags_nothing_in_a_model_that_the_matrix_clears(check, webgpu):
    model, count = mobile_classifier()
    report = check(model, webgpu)
    assert (report["flagged"], report["warnings"]) == ([], [])
    assert report["counts"] == {"delegated": count}
    whole = {"subgraph": 0, "side": "accelerator", "operators": list(range(count))}
    assert report["partitions"] == [whole]


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        ([entry("TANH", "incorrect", ["float32"], rank=2)], "incorrect"),
        ([entry("TANH", "fallback", ["int8"])], "unknown"),
        ([entry("TANH", "fallback", min_rank=3)], "unknown"),
        ([entry("TANH", "fallback", max_rank=2)], "fallback"),
        ([entry("TANH", "delegated", dynamic_shape=False)], "unknown"),
        ([entry("TANH", "delegated", dynamic_shape=True)], "delegated"),
        ([entry("TANH", "delegated"), entry("TANH", "fallback", rank=2)], "conflicting"),
        ([entry("TANH", "delegated"), entry("TANH", "fallback", stride=2)], "unknown"),
    ],
)
def test_constraints(check, entries, status):
    assert check(tanh_model(shape_signature=(-1, 4)), entries)["counts"] == {status: 1}


def test_a_dynamic_shape_is_shown_as_such(check):
    (flagged,) = check(tanh_model(shape_signature=(-1, 4)), [])["flagged"]
    assert flagged["output"] == "float32[1,4] dynamic"


def test_partitions_follow_the_data_and_not_the_files_order(check):
    g = Graph()
    x = g.parameter((4,))
    ends = [g.op("SIN", [g.op("TANH", [x])]) for _ in range(2)]
    report = check(g.build(g.op("ADD", ends)), [entry(op, "delegated") for op in ("TANH", "ADD")])
    assert [part["operators"] for part in report["partitions"]] == [[0, 2], [1, 3], [4]]
    assert report["partition_count_if_uncertain_delegated"] == 1


def test_a_large_graph_gets_a_warning(check, webgpu):
    (warning,) = check(graphs.make("chain", size=2100)[0], webgpu)["warnings"]
    assert "keel probe" in warning


def test_a_damaged_matrix_is_refused(check):
    damaged = [entry("TANH", "delegated"), entry("TANH", "fallback", rank="two")]
    assert "entry 1" in check(tanh_model(), damaged, as_json=False, status=2)


def test_it_says_where_a_matrix_comes_from(run_keel):
    assert "edge-compat" in run_keel("check", "model.tflite", status=2).stderr
    assert "edge-compat" in run_keel("check", "--help").stdout


def test_types_and_statuses_may_be_in_capitals(check):
    lower = [entry("TANH", "delegated"), entry("TANH", "incorrect", ["float32"])]
    upper = [entry("TANH", "Delegated"), entry("TANH", "INCORRECT", ["FLOAT32"])]
    assert check(tanh_model(), upper) == check(tanh_model(), lower)
