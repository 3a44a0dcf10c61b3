"""The programs in examples/ print what LiteRT computes."""

import re
import subprocess

import numpy as np
import pytest

import keel
from support import litert
from support.corpus import ROOT

MODEL = ROOT / "examples" / "bilstm.tflite"


@pytest.mark.parametrize("name", ["run_model", "profile_model", "tflite_c_api"])
def test_example(build_dir, name):
    program = build_dir / "bin" / f"example_{name}"
    ones = [np.ones(port.shape, "float32") for port in keel.Runner(keel.Model(MODEL)).inputs]
    expected = litert.run(MODEL.read_bytes(), ones)[0].flat[0]
    printed = re.search(r"begins with (\S+)", subprocess.check_output([program, MODEL], text=True))
    assert float(printed[1]) == pytest.approx(expected, abs=1e-4)

    failed = subprocess.run([program, ROOT / "CMakeLists.txt"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "not a .tflite" in failed.stderr
