"""Which instructions the cross build runs on each Arm CPU. Only scripts/test-aarch64 runs this."""

import json
import re
import subprocess

import numpy as np
import pytest

from support import graphs, litert, torch_like
from support.builder import Graph
from support.corpus import numbered_arrays
from support.emulation import qemu
from support.quantized_layers import image, layer
from support.tolerance import Tolerance, assert_close

# qemu's disassembler does not know these.
ENCODINGS = [
    ("sdot", 0xBFE0FC00, 0x0E809400),
    ("sdot", 0xBFC0F400, 0x0F80E000),
    ("smmla", 0xFFE0FC00, 0x4E80A400),
    ("smopa", 0xFEC0001C, 0xA0800000),  # With either sign of either operand.
]


def run_model(cpu, content, inputs, folder, *flags, qemu_options=()):
    """The outputs, and how many steps each backend ran."""
    (folder / "m.tflite").write_bytes(content)
    command = qemu.command(cpu, qemu.BUILD / "bin" / "keel_run_model", *qemu_options)
    command += ["run", folder / "m.tflite", "--output-dir", folder, *flags]
    for index, array in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", array)
        command += ["--input", folder / f"input_{index}.npy"]
    steps = json.loads(subprocess.check_output(command))
    return numbered_arrays(folder, "output"), steps


@pytest.mark.parametrize(
    ("cpu", "flags", "expected"),
    [
        ("cortex-a53", [], set()),
        ("cortex-a76", [], {"sdot"}),
        ("neoverse-n2", [], {"smmla"}),
        ("neoverse-n2", ["--kernels", "xnnpack"], {"smmla"}),
        ("max", ["--instruction-set", "i8mm"], {"smmla"}),
        ("max", ["--instruction-set", "dotprod"], {"sdot"}),
        ("max", ["--instruction-set", "dotprod", "--kernels", "xnnpack"], {"sdot"}),
        ("max", ["--instruction-set", "neon"], set()),
        ("max", ["--instruction-set", "neon", "--kernels", "keel"], set()),
    ],
)
def test_which_instructions_run(cpu, flags, expected, tmp_path):
    g = Graph(seed=1)
    content = g.build(layer(g, "FULLY_CONNECTED", image(g, (128, 256), "int8"), (128, 256)))
    log = tmp_path / "translated.txt"
    options = ["-d", "in_asm", "-D", log]
    outputs, _ = run_model(cpu, content, g.feeds, tmp_path, *flags, qemu_options=options)
    assert_close(outputs, litert.run(content, g.feeds), Tolerance(), quantized=True)
    words = {int(word, 16) for word in re.findall(r"^0x\w+: +(\w{8}) ", log.read_text(), re.M)}
    found = {name for name, mask, bits in ENCODINGS if any(w & mask == bits for w in words)}
    assert words and found == expected


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [("bilstm", {"size": 784}), ("chain", {}), ("encoder", {"size": 1}), ("gpu_refused", {})],
)
def test_generated_neon_code_runs_and_agrees_with_litert(kind, parameters, tmp_path):
    content, inputs = graphs.make(kind, **parameters)
    outputs, steps = run_model("cortex-a53", content, inputs, tmp_path, "--kernels", "keel")
    assert steps["generated"] == "neon" and steps["jit"] > 0
    assert_close(outputs, litert.run(content, inputs), Tolerance(of_largest=1e-4))


def test_a_profile_from_arm_becomes_a_report_here(run_keel, tmp_path):
    """This one needs the native build too."""
    g, saved, page = (
        torch_like.encoder(blocks=2, width=96),
        tmp_path / "p.json",
        tmp_path / "p.html",
    )
    run_model("cortex-a76", g.build(), g.feeds, tmp_path, "--threads", "1", "--save-profile", saved)
    (tmp_path / "m.tflite").unlink()
    report = json.loads(run_keel("report", saved, "--json", "--html", page).stdout)
    assert report["device"]["architecture"] == "aarch64" and report["runs"] == 3
    assert report["device"]["features"] == ["neon", "dotprod", "fp16"]
    assert len(report["operators"]) == len(g.operators)
    assert sum(step["share"] for step in report["steps"]) == pytest.approx(1, rel=0.05)
    assert "precision" in [finding["kind"] for finding in report["findings"]]
    for output in (run_keel("report", saved).stdout, page.read_text()):
        assert "aarch64" in output and "encoder.layer.*" in output


def test_the_stripped_library_is_under_5_mb(tmp_path, summarize):
    stripped = tmp_path / "libkeel.so"
    subprocess.check_call(["llvm-strip-19", "-o", stripped, qemu.BUILD / "lib" / "libkeel.so"])
    summarize(f"the arm64 library is {stripped.stat().st_size:,} bytes stripped")
    assert stripped.stat().st_size < 5_000_000
