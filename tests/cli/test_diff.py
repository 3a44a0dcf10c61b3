"""keel diff, on profiles whose times the tests set."""

import json

import pytest


@pytest.fixture
def saved(keel_json, layers, save):
    """saved(name, {operator: ms}) is a profile in which other operators take 1 ms."""
    profile = keel_json("profile", layers(), "--runs", 5, "--quick", "--kernels", "reference")

    def write(name, times, noise=0.01, reorder=False, **changes):
        operators = [
            op | {"ms": times.get(op["index"], 1.0), "noise_ms": noise}
            for op in profile["operators"]
            if times.get(op["index"], 1.0) is not None
        ]
        if reorder:
            operators = [op | {"index": i} for i, op in enumerate(reversed(operators))]
        total = {"total_ms": sum(op["ms"] for op in operators), "noise_ms": 10 * noise}
        return save(name, json.dumps(profile | {"operators": operators} | total | changes))

    return write


def test_operators_match_by_name_and_noise_is_no_change(keel_json, saved):
    after = saved("after.json", {2: 3.0, 4: 1.015, 5: 0.5, 7: None}, reorder=True)
    result = keel_json("diff", saved("before.json", {}), after)
    assert result["matched"] == 9
    assert [(c["name"], c["delta_ms"], c["after_kernel"] is None) for c in result["changes"]] == [
        ("net/layer_1/dense", 2.0, False),
        ("net/layer_3/tanh", -1.0, True),
        ("net/layer_2/tanh", -0.5, False),
    ]


@pytest.mark.parametrize(
    ("slower", "noise", "budget", "status"),
    [
        (1.0, 0.01, "5%", 1),
        (1.0, 0.01, "11%", 0),
        (1.0, 0.01, "0.9ms", 1),
        (1.0, 0.1, "5%", 0),
        (-0.9, 0.01, "0%", 0),
        (1.0, 0.01, "5", 2),
    ],
)
def test_the_budget_sets_the_status(run_keel, saved, slower, noise, budget, status):
    files = saved("before.json", {}, noise), saved("after.json", {0: 1 + slower}, noise)
    done = run_keel("diff", *files, "--budget", budget, status=status)
    assert ("within the noise" in done.stderr) == (noise == 0.1)


def test_other_conditions_are_pointed_out(run_keel, saved):
    done = run_keel("diff", saved("a.json", {}, threads=1), saved("b.json", {}, threads=4, runs=1))
    assert "threads differ: 1 and 4" in done.stdout and "too few" in done.stdout


def test_other_files_are_refused(run_keel, saved, save):
    for file, words in [
        (saved("future.json", {}, version=2), "version 2"),
        (saved("odd.json", {}, steps=3), "a list belongs"),
        (save("other.json", "[]"), "not a keel-profile"),
        (save("cut.json", '{"format": '), "not valid JSON"),
        (save("deep.json", "[" * 100_000 + "]" * 100_000), "deeper than 16 levels"),
    ]:
        assert words in run_keel("diff", saved("good.json", {}), file, status=2).stderr
