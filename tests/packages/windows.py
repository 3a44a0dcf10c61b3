"""The package for Windows, under wine. Only scripts/test-package runs this."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.corpus import ROOT
from support.packages import (
    CACHE,
    EXAMPLE,
    call,
    check_errors_are_the_same,
    declared_functions,
    link_beside_rivals,
    unpack,
)
from support.programs import check_corpus_model

TARGET = "x86_64-windows-gnu"
# No code page has all of these.
FOREIGN = "mod\N{LATIN SMALL LETTER E WITH GRAVE}le \u6a21\u578b \N{FOOTPRINTS}"


@pytest.fixture(scope="module", autouse=True)
def _wine():
    """Its services start once and apart, since they would keep a test's pipes open."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(CACHE / "wine"))
        patch.setenv("WINEDEBUG", "-all")
        # Or it would fetch the first two, and start the debugger for each crash.
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml,winedbg.exe=")
        patch.setenv("LC_ALL", "C.UTF-8")
        (CACHE / "wine").mkdir(exist_ok=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineserver", "--persistent"], **quiet)
        subprocess.run(["wineboot"], check=True, **quiet)
        yield
        subprocess.run(["wineserver", "--kill"], **quiet)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return unpack("keel-{version}-windows-x86_64.zip", tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="module")
def program(package):
    return ["wine", package / "bin" / "keel.exe"]


def test_the_unit_tests():
    tests = ROOT / "build-windows-x86_64" / "bin" / "keel_tests.exe"
    assert "[  PASSED  ]" in call("wine", tests, "--gtest_brief=1", cwd=ROOT)


def test_the_corpus(program, corpus_model, tmp_path):
    check_corpus_model(program, corpus_model, tmp_path)


def test_errors(program, keel_program, tmp_path):
    check_errors_are_the_same(program, keel_program, tmp_path)


def test_a_warm_start_with_generated_code_and_foreign_names(program, tmp_path):
    shutil.copy(EXAMPLE, tmp_path / f"{FOREIGN}.tflite")

    def launch():
        flags = ["--cache-dir", FOREIGN, "--kernels", "keel", "--runs", "1", "--json"]
        printed = call(*program, "bench", f"{FOREIGN}.tflite", *flags, cwd=tmp_path)
        assert json.loads(printed)["memory"]["code_bytes"] > 0
        (weights,) = (tmp_path / FOREIGN).glob("*.weights")
        return weights.name, weights.stat().st_mtime_ns, weights.stat().st_ino

    assert launch() == launch()


def test_a_photo(program, keel_program, corpus, shared):
    words = ["run", corpus["mnv2_int8"].path, "--input", shared / "media" / "hot_dog.jpg"]
    assert call(*program, *words) == call(keel_program, *words)


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    path = tmp_path_factory.mktemp("child") / "child.exe"
    source = Path(__file__).with_name("child.c")
    call(os.environ["KEEL_ZIG"], "cc", "-target", TARGET, "-O2", "-g0", source, "-o", path)
    return path


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        ("crash", {"failure_class": "crash", "signal": signal.SIGSEGV}),
        ("error", {"failure_class": "compile_error", "exit_status": 7}),
        ("hang", {"failure_class": "timeout"}),
    ],
)
def test_a_guard_whose_child_fails(program, child, tmp_path, behaviour, expected):
    words = ["two words", 'a "quote"', "ends in\\", '\\"', "", "%PATH% & ^"]
    timeout = "--timeout=10" if behaviour == "hang" else "--timeout=600"
    flags = ["--state-dir", FOREIGN, timeout, "--json", "--", child, behaviour, *words]
    first, second = (
        json.loads(call(*program, "probe", EXAMPLE, *flags, cwd=tmp_path)) for _ in range(2)
    )
    assert first.items() >= (expected | {"verdict": "cpu", "remembered": False}).items()
    assert second.items() >= (expected | {"verdict": "cpu", "remembered": True}).items()
    assert re.findall("<(.*)>", "\n".join(first["log"]))[: len(words)] == words


def test_the_library_exports_the_api_and_needs_only_windows(package):
    library = package / "bin" / "libkeel.dll"
    exports, imports = (
        re.findall(r"Name: (\S+)", call("llvm-readobj-19", table, library))
        for table in ("--coff-exports", "--coff-imports")
    )
    assert set(exports) == declared_functions()
    assert all(re.match("api-ms-win-|kernel32|ntdll|advapi32", name.lower()) for name in imports)


def test_the_static_library_links_beside_another_xnnpack(package, corpus, tmp_path):
    app = tmp_path / "app.exe"
    link_beside_rivals(TARGET, package / "lib" / "libkeel.a", package / "include", app)
    model = corpus["resnet8_f32"].path
    expected = call(ROOT / "build" / "bin" / "example_run_model", model)
    assert call("wine", app, model).split() == expected.split()
