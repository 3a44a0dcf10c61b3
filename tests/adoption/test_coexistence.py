"""libkeel is small, and shares a process with LiteRT although both contain XNNPACK."""

import os
import subprocess
import sys

import pytest

from support.corpus import ROOT

# With RTLD_GLOBAL, any symbol that the two had in common would go to the one loaded first.
SCRIPT = """
import importlib, os, sys
import numpy
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
modules = [importlib.import_module(name) for name in sys.argv[1:]]
from support import litert
from support.corpus import load_corpus

for name in ("resnet8_f32", "kws_int8"):
    model = load_corpus()[name]
    interpreters = [module.Interpreter(str(model.path), num_threads=2) for module in modules]
    for interpreter in 2 * interpreters:
        litert.set_inputs(interpreter, model.inputs())
        interpreter.invoke()
        assert model.fault(litert.outputs(interpreter)) is None
"""
MODULES = ["keel.litert", "ai_edge_litert.interpreter"]


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("order", [MODULES, MODULES[::-1]], ids=["keel first", "litert first"])
def test_it_runs_in_one_process_with_litert(build_dir, order):
    path = os.pathsep.join([str(build_dir / "python"), str(ROOT / "tests")])
    command = [sys.executable, "-c", SCRIPT, *order]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.unsanitized
def test_it_is_under_6_mb_stripped(build_dir, tmp_path, summarize):
    stripped = tmp_path / "libkeel.so"
    subprocess.check_call(["strip", "-o", stripped, build_dir / "lib" / "libkeel.so"])
    size = stripped.stat().st_size
    summarize(f"libkeel is {size:,} bytes stripped")
    assert size < 6_000_000
