"""The cross build under qemu. Only scripts/test-aarch64 runs this file."""

import json
import re
import subprocess

import numpy as np
import pytest

from support import graphs, litert
from support.corpus import numbered_arrays
from support.programs import check_corpus_model
from support.tolerance import Tolerance, assert_close

# XNNPACK has other kernels for each: plain Armv8.0, dot products, and 8-bit matrix products.
SETTINGS = {
    "armv8.0": ("cortex-a53", ["--threads", "1"]),
    "dot products": ("cortex-a76", ["--threads", "2"]),
    "i8mm": ("max,sve=off,pauth=off", ["--threads", "1", "--kernels", "xnnpack"]),
}
# qemu's disassembler does not know these.
ENCODINGS = [
    ("sdot", 0xBFE0FC00, 0x0E809400),
    ("sdot", 0xBFC0F400, 0x0F80E000),
    ("smmla", 0xFFE0FC00, 0x4E80A400),
]


@pytest.fixture
def emulated(build_dir):
    program = build_dir / "bin" / "keel_run_model"
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    return lambda cpu, *flags: [*qemu, "-cpu", cpu, *flags, program]


@pytest.mark.parametrize("setting", SETTINGS)
def test_corpus(emulated, corpus_model, setting, tmp_path):
    cpu, flags = SETTINGS[setting]
    check_corpus_model(emulated(cpu), corpus_model, tmp_path, *flags)


@pytest.mark.parametrize(
    ("setting", "limit", "expected"),
    [
        ("armv8.0", [], set()),
        ("dot products", [], {"sdot"}),
        ("i8mm", [], {"smmla"}),
        ("i8mm", ["--instruction-set", "neon"], set()),
    ],
)
def test_which_instructions_run(emulated, corpus, setting, limit, expected, tmp_path):
    log = tmp_path / "translated.txt"
    command = emulated(SETTINGS[setting][0], "-d", "in_asm", "-D", log)
    check_corpus_model(command, corpus["kws_int8"], tmp_path, *limit)
    words = {int(word, 16) for word in re.findall(r"^0x\w+: +(\w{8}) ", log.read_text(), re.M)}
    found = {name for name, mask, bits in ENCODINGS if any(w & mask == bits for w in words)}
    assert words and found == expected


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [("bilstm", {"size": 784}), ("chain", {}), ("encoder", {"size": 1}), ("gpu_refused", {})],
)
def test_generated_neon_code_runs_and_agrees_with_litert(emulated, kind, parameters, tmp_path):
    content, inputs = graphs.make(kind, **parameters)
    (tmp_path / "m.tflite").write_bytes(content)
    command = [*emulated("cortex-a53"), "run", tmp_path / "m.tflite", "--output-dir", tmp_path]
    for index, array in enumerate(inputs):
        np.save(tmp_path / f"input_{index}.npy", array)
        command += ["--input", tmp_path / f"input_{index}.npy"]
    steps = json.loads(subprocess.check_output(command))
    assert steps["generated"] == "neon" and steps["jit"] > 0
    outputs = numbered_arrays(tmp_path, "output")
    assert_close(outputs, litert.run(content, inputs), Tolerance(of_largest=1e-4))
