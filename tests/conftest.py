"""Options and fixtures of all Python tests."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

import keel
from support import cpu
from support.corpus import ROOT, SHARED, load_corpus
from support.litert import Oracle

# These test Keel's own kernels and fusions, which are not the default on every CPU.
_ABOUT_OWN_KERNELS = [ROOT / "tests" / "kernels", ROOT / "tests" / "jit"]
_SUMMARIES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every generated case and slow test")
    parser.addoption("--pin", action="store_true", help="add to tests/compatibility/surface.txt")
    parser.addoption(
        "--case", default="", help="run the conformance cases whose name has this text"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a slow test, which runs only with --full")
    config.addinivalue_line("markers", "unsanitized: a test that AddressSanitizer would disturb")
    config.stash[_SUMMARIES] = []


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_generate_tests(metafunc):
    if "corpus_model" in metafunc.fixturenames and not any(
        "corpus_model" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")
    ):
        metafunc.parametrize("corpus_model", list(load_corpus()) or ["absent"], indirect=True)


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash[_SUMMARIES]:
        terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def full(pytestconfig):
    return pytestconfig.getoption("full")


@pytest.fixture(scope="session")
def summarize(pytestconfig):
    """Prints a line after the last test."""
    return pytestconfig.stash[_SUMMARIES].append


def _build_dir():
    return Path(os.environ.get("KEEL_BUILD_DIR") or ROOT / "build")


def _is_sanitized():
    return "KEEL_SANITIZE:STRING=address" in (_build_dir() / "CMakeCache.txt").read_text()


@pytest.fixture(scope="session")
def build_dir():
    if cpu.EMULATED:
        pytest.skip("it runs a program, and only the Python package is emulated")
    return _build_dir()


@pytest.fixture(scope="session")
def is_sanitized(build_dir):
    return _is_sanitized()


@pytest.hookimpl(tryfirst=True)  # Before the fixtures of any scope.
def pytest_runtest_setup(item):
    if item.get_closest_marker("unsanitized") and (cpu.EMULATED or _is_sanitized()):
        pytest.skip("AddressSanitizer or the emulator would disturb it")


@pytest.fixture(autouse=True)
def _ask_for_own_kernels(request, monkeypatch):
    if any(map(request.path.is_relative_to, _ABOUT_OWN_KERNELS)):
        monkeypatch.setitem(keel.Runner.__init__.__kwdefaults__, "kernels", cpu.OWN_KERNELS)


@pytest.fixture(scope="session")
def keel_program(build_dir):
    program = build_dir / "bin" / "keel"
    assert program.exists(), f"{program} is not built"
    return program


@pytest.fixture(scope="session")
def run_keel(keel_program):
    """run_keel("run", model, status=0) checks the exit status and returns the finished process."""

    def run(*arguments, status=0, timeout=120, **options):
        command = [keel_program, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=timeout, **options
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def run_keel_capped(run_keel, is_sanitized):
    """The same with little address space."""

    def run(*arguments, status, cap=1 << 30, **options):
        def set_cap():
            if not is_sanitized:  # AddressSanitizer reserves terabytes.
                resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

        return run_keel(*arguments, status=status, preexec_fn=set_cap, **options)

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's files: corpus, media and compat."""
    if not (SHARED / "corpus" / "manifest.json").exists():
        absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        absent(f"no corpus in {SHARED}; set KEEL_SHARED to the folder that holds it")
    return SHARED


@pytest.fixture(scope="session")
def corpus(shared):
    """Each CorpusModel by name."""
    return load_corpus()


@pytest.fixture
def corpus_model(request, corpus):
    """Each CorpusModel in turn."""
    return corpus[request.param]


@pytest.fixture(scope="session")
def oracle():
    """oracle.run(model, inputs) gives LiteRT's outputs."""
    child = Oracle()
    yield child
    child.close()
