"""What a project that has not asked for C++20 meets."""

import subprocess

import pytest

from support.corpus import ROOT


@pytest.mark.parametrize(
    "header", ["keel.hpp", "container.hpp", "fallback.hpp", "generate.hpp", "recording.hpp"]
)
def test_an_older_standard_gets_one_error(header):
    command = ["clang++-19", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    done = subprocess.run(
        command, input=f"#include <keel/{header}>\n", capture_output=True, text=True
    )
    assert done.stderr.count("error:") == 1 and "needs C++20" in done.stderr


def test_the_cmake_target_asks_for_the_standard(build_dir, tmp_path):
    (tmp_path / "app.cc").write_text("#include <keel/keel.hpp>\nint main() {}\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nfind_package(keel REQUIRED)\n"
        "add_executable(app app.cc)\ntarget_link_libraries(app PRIVATE keel::keel)\n"
    )
    for command in (
        ["cmake", "--install", build_dir, "--prefix", "prefix"],
        ["cmake", "-B", "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"],
        ["cmake", "--build", "out"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
