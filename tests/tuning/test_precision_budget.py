"""Choosing each layer's precision under a budget of error."""

import json

import numpy as np
import pytest

import keel
from support.graphs import FloatGraph

ROWS, WIDTH = 96, 384
DELICATE = keel.Id(0, 1)


def network():
    """Four layers. The second takes small differences of large products, which rounding ruins."""
    g = FloatGraph(seed=6)
    x = g.input(np.zeros((ROWS, WIDTH)), name="x")
    half = g.rng.normal(0, WIDTH**-0.5, (WIDTH // 2, WIDTH))
    twins = np.concatenate([half, half * 0.6 + g.rng.normal(0, 0.003 * WIDTH**-0.5, half.shape)])
    y = g.dense(x, (g.const(twins), None))
    mix = g.rng.normal(0, 30 * WIDTH**-0.5, (WIDTH, WIDTH // 2))
    y = g.dense(y, (g.const(np.concatenate([mix * 0.6, -mix], 1)), None))
    branch = g.linear(g.op("GELU", [g.linear(x, WIDTH)]), WIDTH)
    return g.build(g.op("ADD", [g.op("ADD", [x, y]), g.op("MUL", [branch, g.const(0.3)])]))


def samples(count, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, ROWS, WIDTH)).astype("float32"))


def runner(content, folder, **options):
    """Its search goes by error alone, so that no choice depends on the machine's load."""
    options.setdefault("disabled_optimizations", "precision-timing")
    return keel.Runner(keel.Model(content, cache_dir=folder), threads=1, **options)


def largest_error(reduced, full, inputs):
    pairs = [(reduced.run(x)[0], full.run(x)[0]) for x in inputs]
    return max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    content, folder = network(), tmp_path_factory.mktemp("cache")
    return content, folder, runner(content, folder).tune_precision(samples(6), max_error=0.01)


def test_the_budget_is_met_on_fresh_inputs_where_all_int8_misses_it(tuned):
    content, folder, choice = tuned
    full, fresh = runner(content, folder), samples(8, seed=1)
    reduced = runner(content, folder, precision="tuned")
    assert reduced.precision == "tuned"
    assert 1e-4 < largest_error(reduced, full, fresh) <= 0.01
    assert largest_error(runner(content, None, precision="dynamic-int8"), full, fresh) > 0.05
    assert choice.layers[DELICATE] == "full"
    assert len(choice.layers) == 4


def test_it_reports_the_errors_of_the_samples_that_chose_and_of_the_others(tuned):
    content, folder, choice = tuned
    pair = runner(content, folder, precision="tuned"), runner(content, folder)
    seen = [x for i, x in enumerate(samples(6)) if i % 3 != 1]
    assert choice.check_sample_count == 2
    assert choice.error == pytest.approx(largest_error(*pair, seen), rel=1e-3)
    assert choice.check_error == pytest.approx(largest_error(*pair, samples(6)[1::3]), rel=1e-3)


def test_a_timed_search_meets_the_budget_too(tmp_path):
    content = network()
    runner(content, tmp_path, disabled_optimizations="").tune_precision(samples(6), max_error=0.01)
    pair = runner(content, tmp_path, precision="tuned"), runner(content, tmp_path)
    assert largest_error(*pair, samples(8, seed=1)) <= 0.01


def test_only_a_runner_that_asks_uses_it(tuned):
    content, folder, _ = tuned
    unasked = runner(content, folder)
    assert unasked.precision == "full"
    assert largest_error(unasked, runner(content, None), samples(1)) == 0


def test_another_model_does_not_use_it(tuned):
    content, folder, _ = tuned
    other = content.replace(np.float32(0.3).tobytes(), np.float32(0.4).tobytes())
    assert runner(other, folder, precision="tuned").precision == "full"


def test_a_held_back_sample_that_misses_the_budget_overturns_the_choice(tmp_path):
    g = FloatGraph()
    matrix = g.rng.normal(size=(WIDTH, WIDTH - 1))
    matrix = np.concatenate([matrix, -matrix.sum(1, keepdims=True)], 1)  # Each row sums to zero.
    content = g.build(g.dense(g.input(np.zeros((ROWS, WIDTH))), (g.const(matrix), None)))
    inputs = samples(3)
    easy = runner(content, tmp_path).tune_precision(inputs, max_error=0.05)
    assert set(easy.layers.values()) != {"full"}
    inputs[1] += 1000
    choice = runner(content, tmp_path).tune_precision(inputs, max_error=0.05)
    assert (set(choice.layers.values()), choice.speedup) == ({"full"}, 1)


def test_outlier_channels_do_not_cost_the_others_their_steps(tmp_path):
    g = FloatGraph()
    scales = np.where(np.arange(WIDTH) % 100 == 0, 60, 1).astype("float32")
    matrix = g.const(g.rng.normal(size=(WIDTH, WIDTH)) / scales)
    content = g.build(g.dense(g.input(np.zeros((ROWS, WIDTH))), (matrix, None)))
    inputs = [(x + 2) * scales for x in samples(4)]
    choice = runner(content, tmp_path).tune_precision(inputs[:3], max_error=0.1)
    assert set(choice.layers.values()) != {"full"}
    errors = [
        largest_error(runner(content, tmp_path, precision=name), runner(content, None), inputs[3:])
        for name in ("tuned", "dynamic-int8")
    ]
    assert errors[0] < errors[1] / 4


def test_layers_that_share_weights_still_hold_them_once(tmp_path):
    g = FloatGraph()
    x, weights = g.input(np.zeros((ROWS, WIDTH))), g.weights(WIDTH, WIDTH)
    for _ in range(8):
        x = g.op("LOGISTIC", [g.dense(x, weights)])
    content = g.build(x)
    runner(content, tmp_path).tune_precision(samples(3), max_error=0.5)
    reduced, full = runner(content, tmp_path, precision="tuned"), runner(content, tmp_path)
    assert largest_error(reduced, full, samples(1)) <= 0.5
    (record,) = tmp_path.glob("*.precision")
    balances = {tuple(line.split("\t")[3:]) for line in record.read_text().splitlines()}
    assert len(balances - {()}) <= 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: -len("end\n")],
        lambda text: text.replace("precision 1", "precision 2"),
        lambda text: text.replace("end", "0\t99\tbfloat16\nend"),
        lambda text: text.replace("end", "0\t0\tint3\nend"),
        lambda text: text.replace("end", "0\t0\tdynamic-int8\t0000\t7f80\nend"),
    ],
)
def test_a_damaged_record_means_full_precision(tuned, tmp_path, damage):
    content, folder, _ = tuned
    (record,) = folder.glob("*.precision")
    (tmp_path / record.name).write_text(damage(record.read_text()))
    assert runner(content, tmp_path, precision="tuned").precision == "full"


@pytest.mark.parametrize(
    ("inputs", "max_error", "cause"),
    [
        (samples(1), 0.01, "at least 2 samples"),
        (samples(2), 0, "must be positive"),
        (samples(2), np.nan, "must be positive"),
        ([*samples(1), np.ones((2, 3), "float32")], 0.01, "sample 1: .* shapes"),
        ([{}, {}], 0.01, "lacks the input 'x'"),
    ],
)
def test_what_it_cannot_go_by_is_refused(tuned, tmp_path, inputs, max_error, cause):
    with pytest.raises(keel.InvalidArgumentError, match=cause):
        runner(tuned[0], tmp_path).tune_precision(inputs, max_error=max_error)
    assert not list(tmp_path.glob("*.precision"))


def test_it_needs_a_folder_and_can_be_cancelled(tuned, tmp_path):
    with pytest.raises(keel.InvalidArgumentError, match="cache folder"):
        runner(tuned[0], None).tune_precision(samples(2), max_error=0.01)
    with pytest.raises(keel.CancelledError):
        runner(tuned[0], tmp_path).tune_precision(
            samples(2), max_error=1, should_cancel=lambda: True
        )


def test_the_program(tuned, run_keel, tmp_path):
    (tmp_path / "model.tflite").write_bytes(tuned[0])
    (tmp_path / "samples").mkdir()
    for index, x in enumerate(samples(3)):
        np.savez(tmp_path / "samples" / f"{index}.npz", x=x)
    (tmp_path / "samples" / "._0.npz").write_bytes(bytes(100))  # As macOS leaves it.

    def keel_in_folder(command, *flags, status=0):
        flags = ["model.tflite", "--cache-dir", "cache", "--threads", "1", *flags]
        return run_keel(command, *flags, cwd=tmp_path, status=status)

    bench = ["bench", "--precision", "tuned", "--runs", "1", "--json"]
    assert "keel tune --max-error" in keel_in_folder(*bench).stderr
    assert "needs --samples" in keel_in_folder("tune", "--max-error", "0.01", status=2).stderr
    tune = ["tune", "--max-error", "0.01", "--samples", "samples", "--disable=precision-timing"]
    report = json.loads(keel_in_folder(*tune, "--json").stdout)
    assert (report["samples"], report["check_samples"], len(report["layers"])) == (3, 1, 4)
    assert 0 < report["check_error"] <= 0.01
    assert json.loads(keel_in_folder(*bench).stdout)["precision"] == "tuned"
    assert "on the 1 held back" in keel_in_folder(*tune).stdout
