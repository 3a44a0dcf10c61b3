"""Memory stays flat in a process that runs for long."""

import json
import subprocess

import pytest

from support import resizable

pytestmark = pytest.mark.unsanitized

# The heap's free lists may settle by a few pages. A leak of one byte a run would be more.
RESIDENT_SLACK = 256 << 10
# Where each size has its own constants, the cache drops its records of them in batches, and the
# heap settles around them. Keeping a block or a constant for each size would be more than this.
SLACK_FOR_CONSTANTS = {"blocks": 100, "resident": 1 << 20}


@pytest.mark.parametrize(
    ("kind", "kernels", "runs", "resizes"),
    [
        ("dense", "auto", 1_000_000, 10_000),
        ("positional", "auto", 1_000, 2_000),
        ("positional", "xnnpack", 1_000, 2_000),
        pytest.param("dense", "xnnpack", 1_000_000, 10_000, marks=pytest.mark.full),
        pytest.param("looping", "auto", 1_000_000, 10_000, marks=pytest.mark.full),
        pytest.param("quantized", "auto", 1_000_000, 10_000, marks=pytest.mark.full),
        pytest.param("convolutional", "auto", 10_000, 10_000, marks=pytest.mark.full),
        pytest.param("convolutional", "xnnpack", 10_000, 10_000, marks=pytest.mark.full),
    ],
)
def test_memory_stays_flat(build_dir, kind, kernels, runs, resizes, tmp_path):
    program = build_dir / "bin" / "keel_hold_memory"
    command = [program, resizable.write(kind, tmp_path), kernels, str(runs), str(resizes)]
    slack = (
        SLACK_FOR_CONSTANTS if kind == "positional" else {"blocks": 0, "resident": RESIDENT_SLACK}
    )
    for phase, (first, *later) in json.loads(subprocess.check_output(command)).items():
        for held in later:
            assert held["mapped"] == first["mapped"], phase
            assert abs(held["blocks"] - first["blocks"]) <= slack["blocks"], phase
        settled = later[len(later) // 3]  # The heap's free lists take their shape first.
        assert later[-1]["resident"] <= settled["resident"] + slack["resident"], phase
