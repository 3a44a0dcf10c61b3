"""Includes point one way: the build checks each component's against its dependencies."""

import re
import subprocess

import pytest

from support.corpus import ROOT

# What each may include beside itself and the public API.
CLIENTS = {
    "src/cli/": ("src/tools/", "base/platform/"),
    "src/tools/": ("base/platform/",),
    "src/bindings/java/": (),
    "src/bindings/python/": (),
    "src/compat/common/": (),
    "src/compat/delegate/": ("src/compat/common/",),
    "src/compat/tflite_c/": ("src/compat/common/",),
}


def includes():
    for folder in ("base", "weights", "subgraph_builder", "src"):
        for file in (ROOT / folder).rglob("*.[ch]*"):
            pattern = r'^#include "((?:keel|base|weights|subgraph_builder|src)/.*)"'
            for included in re.findall(pattern, file.read_text(errors="replace"), re.MULTILINE):
                yield str(file.relative_to(ROOT)), included


@pytest.mark.parametrize(
    ("header", "is_allowed"),
    [
        ("base/error.h", True),
        ("src/kernels/kernel.h", True),
        ("src/kernels/reference/families.h", False),
        ("src/runtime/runner.h", False),
    ],
)
def test_the_build_refuses_an_include_against_the_dependencies(tmp_path, header, is_allowed):
    source, stamp = tmp_path / "kernel.cc", tmp_path / "stamp"
    source.write_text(f'#include <vector>\n\n#include "{header}"\n')
    settings = [f"-DFILES={source}", "-DALLOWED=base;src/kernels", f"-DSTAMP={stamp}"]
    done = subprocess.run(
        ["cmake", *settings, "-P", ROOT / "cmake/CheckIncludes.cmake"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0, stamp.exists()) == (is_allowed, is_allowed)
    assert is_allowed or header in done.stderr


def test_only_the_registry_includes_reference_kernels():
    users = {file for file, other in includes() if other.startswith("src/kernels/reference/")}
    outside = {file for file in users if not file.startswith("src/kernels/reference/")}
    assert outside == {"src/planner/kernel_families.cc"}


def test_its_clients_use_the_public_api_alone():
    for client, allowed in CLIENTS.items():
        others = {other for file, other in includes() if file.startswith(client)}
        outside = {other for other in others if not other.startswith((client, *allowed))}
        assert {other.split("/")[0] for other in outside} <= {"keel"} and others


def test_the_tools_leave_the_terminal_and_the_process_to_their_caller():
    pattern = (
        r"\b(stdout|stderr|std::cout|std::cerr|printf|fmt::print|argv|exit_at_once|Arguments)\b"
    )
    files = [file for file in (ROOT / "src/tools").rglob("*") if file.suffix in (".cc", ".h")]
    assert len(files) > 50
    assert [file.name for file in files if re.search(pattern, file.read_text())] == []


def test_only_the_place_that_opens_a_file_knows_its_format():
    reader = "subgraph_builder/tflite/"
    users = {file for file, other in includes() if other.startswith(reader)}
    assert {file for file in users if not file.startswith(reader)} == {"src/api/opening.cc"}
