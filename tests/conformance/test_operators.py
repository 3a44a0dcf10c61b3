import itertools

import pytest

import keel
from conformance.harness import Tally, all_grids, faults

CASES_PER_GRID = 24  # Without --full.
FAULTS_SHOWN = 12


@pytest.fixture(scope="module")
def tally(summarize, full):
    counts = Tally()
    yield counts
    for line in counts.lines(with_reasons=full):
        summarize(line)


def run_on_keel(content, inputs, kernels, runs):
    runner = keel.Runner(keel.Model(content), kernels=kernels, threads=1)
    return [runner.run(inputs, timeout=60) for _ in range(runs)][-1]


@pytest.mark.parametrize("grid", all_grids(), ids=lambda grid: grid.name)
def test_operator(grid, oracle, tally, full, pytestconfig):
    wanted = pytestconfig.getoption("case")
    limit = None if full or wanted else CASES_PER_GRID
    count, failures = 0, []
    for name, graph, case in itertools.islice(grid.cases(wanted), limit):
        if pytestconfig.getoption("capture") == "no":
            print(name, flush=True)  # With -s, the last line names a case that crashes.
        count += 1
        tally.operators[grid.operator] += 1
        if case.divergence:
            tally.divergences[case.divergence] += 1
        if found := faults(graph, case, grid.tolerance, oracle, run_on_keel):
            failures.append("\n    ".join([name, *found]))
    tally.failed += len(failures)
    assert count or wanted, "the grid has no case"
    if failures:
        heading = f"{len(failures)} of {count} cases fail"
        pytest.fail("\n".join([heading, *failures[:FAULTS_SHOWN]]), pytrace=False)
