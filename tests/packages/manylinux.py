"""The wheels, as pip installs them. Only scripts/test-package runs this."""

import re
import sys
import zipfile

import numpy as np
import pytest

from support.corpus import numbered_arrays
from support.emulation import qemu
from support.packages import CACHE, call, check_errors_are_the_same, distributed
from support.programs import check_corpus_model

RUN_MODEL = """
import sys, numpy as np, keel
assert keel._native.__file__.endswith(sys.argv[1]), keel._native.__file__
np.save("output_0.npy", keel.Runner(keel.Model(sys.argv[2])).run(np.load(sys.argv[3]))[0])
try:
    keel.Model(b"no model")
except keel.InvalidModelError as error:
    print(error)
"""


def wheel(architecture):
    return distributed(f"keel_runtime-{{version}}-*manylinux_2_28_{architecture}.whl")


def install(python, folder):
    """The folder of programs of a new environment. Its pip may compile nothing."""
    call(python, "-m", "venv", folder)
    call(folder / "bin" / "pip", "install", "--only-binary=:all:", wheel("x86_64"))
    return folder / "bin"


def check_module(python, suffix, model, folder):
    arguments = [suffix, model.path, model.folder / "input_0.npy"]
    assert call(*python, "-c", RUN_MODEL, *arguments, cwd=folder)
    assert model.fault(numbered_arrays(folder, "output")) is None


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return install(sys.executable, tmp_path_factory.mktemp("environment"))


@pytest.fixture(scope="module")
def arm_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    zipfile.ZipFile(wheel("aarch64")).extractall(folder)
    (folder / "keel" / "bin" / "keel").chmod(0o755)
    return folder / "keel"


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_wheel_needs_nothing_from_the_system(architecture):
    verdict = call(CACHE / "package-venv" / "bin" / "auditwheel", "show", wheel(architecture))
    assert int(re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_', verdict)[1]) <= 28
    names = zipfile.ZipFile(wheel(architecture)).namelist()
    assert not any(".libs/" in name for name in names)  # Where auditwheel puts what it had to copy.
    licences = {f"keel/licenses/{name}/LICENSE" for name in ("xnnpack", "nanobind")}
    assert {"keel/lib/libkeel_delegate.so", *licences} <= set(names)


@pytest.mark.parametrize(
    ("version", "suffix"),
    [("3.10", "310-x86_64-linux-gnu.so"), ("3.11", "311-x86_64-linux-gnu.so"), ("3.12", "abi3.so")],
)
def test_one_wheel_serves_each_python(version, suffix, corpus, tmp_path):
    folder = install(CACHE / "pythons" / version / "bin" / "python", tmp_path / "environment")
    check_module([folder / "python"], suffix, corpus["resnet8_f32"], tmp_path)


def test_the_program_reads_pictures_and_sound(programs, keel_program, corpus, shared, tmp_path):
    call("espeak-ng", "-w", tmp_path / "speech.wav", "one two three")
    cases = [("mnv2_int8", path) for path in (shared / "media").glob("*.[jpb][pnm][gp]")]
    assert len(cases) >= 3
    for name, path in [*cases, ("yamnet", tmp_path / "speech.wav")]:
        outputs = []
        for program in (programs / "keel", keel_program):
            call(program, "run", corpus[name].path, "--input", path, "--output-dir", tmp_path)
            outputs.append(np.load(tmp_path / "output_0.npy"))
        assert corpus[name].fault(outputs[:1], outputs[1:]) is None


def test_the_corpus(programs, corpus_model, tmp_path):
    check_corpus_model([programs / "keel"], corpus_model, tmp_path)


def test_errors(programs, keel_program, tmp_path):
    check_errors_are_the_same([programs / "keel"], keel_program, tmp_path)


def test_the_corpus_on_arm(arm_package, corpus_model, tmp_path):
    program = qemu.command("cortex-a76", arm_package / "bin" / "keel")
    check_corpus_model(program, corpus_model, tmp_path)


def test_the_module_on_arm(arm_package, corpus, tmp_path):
    (tmp_path / "keel").symlink_to(arm_package)
    python = qemu.python("cortex-a76")
    check_module(python, "311-aarch64-linux-gnu.so", corpus["resnet8_f32"], tmp_path)
