"""keel run, bench and inspect: the contract that other tools rely on."""

import signal
import subprocess
import time

import numpy as np
import pytest

from support.builder import Graph, Quant


@pytest.fixture
def subtract(save):
    g = Graph()
    a, b = g.parameter((2, 3), name="a"), g.parameter((2, 3), name="b")
    (difference,) = g.op("SUB", [a, b], outputs=[g.tensor((2, 3), name="difference")])
    g.signature("minus", {"left": a, "right": b})
    return save("subtract.tflite", g.build([g.op("ABS", [difference], (2, 3)), a]))


@pytest.fixture
def endless(save):
    g = Graph()
    condition, body = g.subgraph(), g.subgraph()
    value = condition.parameter((1,))
    condition.returns(condition.op("EQUAL", [value, value], (1,), "bool"))
    body.returns(body.op("ABS", [body.parameter((1,))], (1,)))
    x = g.parameter((1,))
    y = g.op("WHILE", [x], (1,), cond_subgraph_index=condition, body_subgraph_index=body)
    return save("endless.tflite", g.build(y))


@pytest.fixture
def gather(save):
    g = Graph()
    indices = g.parameter((64,), "int32", name="ids")
    return save("gather.tflite", g.build(g.op("GATHER", [g.const([1.0, 2.0]), indices], (64,))))


A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.full((2, 3), 4, np.float32)


@pytest.mark.parametrize(
    "flags",
    [
        "-i {a} -i {b}",
        "--input b={b} --input {a}",
        "--signature minus -i right={b} -i left={a} --kernels reference",
        "-i {a} -i {b} --disable xnnpack,views --disable simd --threads 2 --memory-limit 1M",
    ],
)
def test_outputs_are_saved_in_order(run_keel, subtract, save, tmp_path, flags):
    files = {"a": save("x=1.npy", A), "b": save("b.npy", B)}
    done = run_keel("run", subtract, *flags.format(**files).split(), "-o", tmp_path / "new/out")
    assert done.stdout == ""
    np.testing.assert_array_equal(np.load(tmp_path / "new/out/output_0.npy"), abs(A - B))
    np.testing.assert_array_equal(np.load(tmp_path / "new/out/output_1.npy"), A)


def test_summary_and_resizing(run_keel, subtract, save):
    a, b = save("a.npy", np.tile(A, (2, 1))), save("b.npy", B[:1])
    text = run_keel("run", subtract, "-i", a, "-i", b).stdout
    assert "float32[4,3]\n  [4, 3, 2, 1, 0, 1, 4, 3, 2, 1, ...]\n  min 0, max 4" in text


@pytest.mark.parametrize("spelling", ["difference", "2", "0:2"])
def test_intermediate_tensor(run_keel, subtract, save, tmp_path, spelling):
    inputs = ["-i", save("a.npy", A), "-i", save("b.npy", B)]
    run_keel("run", subtract, *inputs, "--tensor", spelling, "-o", tmp_path / "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out/tensor_0_2.npy"), A - B)
    assert len(list((tmp_path / "out").glob("output_*"))) == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "'left' float32[2,3] is not set"),
        ("-i missing.npy", "missing.npy: No such file"),
        ("-i c=x.npy", "'c'"),
        ("-i x -i y -i z", "too often"),
        ("--seed 0 --tensor nothing", "nothing"),
        ("--seed 0 --tensor 99", "99"),
        ("--seed 0 --signature other", "minus"),
        ("--seed 0 --threads many", "--threads takes a whole number"),
        ("--seed 0 --timeout nan", "--timeout"),
        ("--seed 0 --kernels best", "auto, xnnpack, reference"),
        ("--seed 0 --disable everything", "everything"),
        ("--seed 0 --memory-limit 1X", "--memory-limit"),
        ("--seed 0 --shape 2,5", "SUB"),
        ("--no-such-flag", "--no-such-flag"),
    ],
)
def test_wrong_usage(run_keel, subtract, flags, words):
    done = run_keel("run", subtract, *flags.split(), status=2)
    assert words in done.stderr and done.stdout == ""


def test_status_of_bad_models_and_failed_runs(run_keel, subtract, gather, save):
    run_keel("run", "missing.tflite", status=2)
    run_keel("run", save("cut.tflite", subtract.read_bytes()[:200]), status=3)
    failed = run_keel("run", gather, "-i", save("i.npy", np.array([5], np.int32)), status=1)
    assert "GATHER" in failed.stderr
    run_keel("run", subtract, "--seed", 0, "--memory-limit", 8, status=1)
    run_keel(status=2)


def test_timeout(run_keel, endless):
    run_keel("run", endless, "--seed", 0, "--timeout", 0.05, status=1)


def test_ctrl_c(keel_program, endless, save):
    # The note about the conversion shows that the program has installed its handler.
    command = [keel_program, "run", endless, "-i", save("x.npy", np.ones(1)), "--convert"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "converted" in process.stderr.readline()
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 1
        finally:
            process.kill()


def test_every_command_has_help(run_keel):
    for command in ("run", "bench", "profile", "diff", "inspect", "eval", "merge", "compare"):
        assert f"\n  {command} " in run_keel("--help").stdout
        assert f"keel {command} " in run_keel(command, "--help").stdout.split("Examples:")[1]
        run_keel(command, status=2)


def test_bench(keel_json, gather):
    result = keel_json("bench", gather, "--runs", 7, "--threads", 2)
    latency = result["latency_ms"]
    assert 0 < latency["min"] <= latency["p50"] <= latency["p90"] <= latency["p99"]
    assert (result["runs"], result["threads"]) == (7, 2)
    assert result["load_ms"] > 0 and result["first_run_ms"] > 0
    assert 1e6 < result["peak_memory_bytes"] < 1e9


def test_bench_takes_the_flags_of_benchmark_model(run_keel, keel_json, gather, save):
    common = [f"--graph={gather}", "--num_threads=-1", "--num_runs=3", "--warmup_runs=0"]
    result = keel_json(
        "bench",
        *common,
        "--use_xnnpack=false",
        "--enable_op_profiling=true",
        "--input_layer=ids",
        "--input_layer_shape=5",
        "--run_frequency=500",
    )
    assert result["runs"] == 3 and result["profile"]["steps"][0]["outputs"] == ["float32[5]"]
    run_keel("bench", *common, "--input_layer_value_range=ids,2,3", status=1)
    raw = save("ids.bin", np.full(64, 9, np.int32).tobytes())
    assert (
        "9" in run_keel("bench", *common, f"--input_layer_value_files=ids:{raw}", status=1).stderr
    )


def test_seeded_inputs_repeat_and_vary(run_keel, save, tmp_path):
    g = Graph()
    types = ["float32", "float16", "int64", "bool", "int4", "complex64", "string"]
    inputs = [g.parameter((5001,), each) for each in types] + [g.parameter((99,), "int8", Quant(1))]
    model = save("all.tflite", g.build(inputs))

    def seeded(seed):
        run_keel("run", model, "--seed", seed, "-o", tmp_path)
        return [np.load(tmp_path / f"output_{i}.npy") for i in range(len(inputs))]

    first = seeded(1)
    assert set(first[2]) == {0, 1} and set(first[4]) == set(range(-8, 8))
    assert 0 <= first[0].min() < first[0].max() < 1
    for one, same, other in zip(first, seeded(1), seeded(2), strict=True):
        assert (one == same).all() and (one != other).any()


def test_inspect(run_keel, keel_json, subtract):
    text = run_keel("inspect", subtract).stdout
    for words in ("Signature 'minus'", "left", "difference", "SUB", "Plan", "why"):
        assert words in text
    assert "difference" not in run_keel("inspect", subtract, "--summary").stdout
    result = keel_json("inspect", subtract)
    assert [op["type"] for op in result["subgraphs"][0]["operators"]] == ["SUB", "ABS"]
    assert [op["index"] for op in result["plan"]["operators"]] == [0, 1]
    assert all(step["reason"] for step in result["plan"]["steps"])


def test_inspect_shows_a_model_that_cannot_run(run_keel, keel_json, save):
    g = Graph()
    y = g.op("Second", [g.op("First", [g.parameter((1,))], (1,))], (1,))
    model = save("custom.tflite", g.build(y))
    done = run_keel("inspect", model, status=3)
    assert done.stdout.count("NOT AVAILABLE") == 4
    assert "First" in done.stderr and "Second" in done.stderr
    result = keel_json("inspect", model, status=3)
    assert result["plan"] is None and not result["subgraphs"][0]["operators"][0]["available"]
