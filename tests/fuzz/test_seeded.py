"""A short pass of every fuzz target, with the same mutants each time. scripts/fuzz goes deeper."""

import re
import subprocess

import pytest

from fuzz.seeds import TARGETS, write_seeds

MUTANTS = {"model-bytes": 20_000, "model-structure": 20_000}
OTHER_MUTANTS = 3000


@pytest.mark.parametrize("target", TARGETS)
def test_mutants_are_run_or_refused(target, build_dir, tmp_path, full):
    program = build_dir / "bin" / write_seeds(target, tmp_path / "seeds", effort=1)
    count = MUTANTS.get(target, OTHER_MUTANTS) * (10 if full else 1)
    latest = tmp_path / "latest"
    command = [program, f"--{target}", "--seeded", tmp_path / "seeds", str(count), latest]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, f"The input is in {latest}.\n{done.stderr[-4000:]}"
    seeds, sound_seeds, mutants, sound_mutants = map(int, re.findall(r"\d+", done.stdout))
    # Or the pass would test only the parser's first check, or none.
    assert sound_seeds > 0.9 * seeds
    assert 0 < sound_mutants < mutants
