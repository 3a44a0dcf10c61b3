"""Every code sample in the manual runs."""

import re
import subprocess

import pytest

import keel
from manual.pages import PAGES, blocks, pages_with
from support.builder import Graph
from support.corpus import ROOT
from support.workbench import furnish

# What the samples in C and C++ take for granted.
SURROUNDINGS = r"""
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>
#include <keel/fallback.hpp>
#include <keel/generate.hpp>
#include <keel/recording.hpp>

std::vector<float> pixels(8 * 8 * 3);
const int64_t shape[] = {1, 8, 8, 3};
const std::vector<keel_tensor> inputs = {{KEEL_FLOAT32, 4, shape, pixels.data(), 768}};
const char *cache_folder = "state", *gpu_name = "none", *driver_and_delegate_versions = "1";
void* gpu = nullptr;
keel_status compile(void*) { return KEEL_UNSUPPORTED; }
keel_status run(void*, const keel_tensor*, size_t, keel_tensor*, size_t) { return KEEL_RUN_FAILED; }
void release(void*) {}
void use(keel::TensorView) {}
void log(keel_guard_info) {}

int main() {
  const keel::Model model("model.tflite");
  SAMPLES
}
"""


@pytest.fixture
def workbench(tmp_path, monkeypatch):
    monkeypatch.chdir(furnish(tmp_path))
    return tmp_path


def test_each_block_is_of_a_language_that_is_run():
    found = {word for page in PAGES for word in re.findall(r"^```(\w+)", page.read_text(), re.M)}
    assert found == {"sh", "python", "c", "cpp", "cmake", "json", "java"}


@pytest.mark.parametrize("page", pages_with("python"), ids=lambda page: page.name)
def test_python(page, workbench, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(workbench / "cache"))  # For verdicts on the GPU.
    names, sums = {}, []
    for sample in blocks(page, "python"):
        exec(sample, names)
        if "result" in names:
            sums.append(names.pop("result").sum())
    assert sums and sums == pytest.approx([1] * len(sums))
    if "swish" in names:
        g = Graph()
        model = g.build(g.op("Swish", [g.input([0.0, 20.0])], (2,)))
        runner = keel.Runner(keel.Model(model, custom_operators={"Swish": names["swish"]}))
        assert runner.run(g.feeds)[0].tolist() == pytest.approx([0, 20])


def test_c_and_cpp(workbench, build_dir):
    samples = [block for page in PAGES for block in blocks(page, "c") + blocks(page, "cpp")]
    body = "".join(f"{{\n{sample}}}\n" for sample in samples)
    (workbench / "samples.cc").write_text(SURROUNDINGS.replace("SAMPLES", body))
    linking = [f"-L{build_dir}/lib", f"-Wl,-rpath,{build_dir}/lib", "-lkeel"]
    subprocess.run(
        ["clang++-19", "-std=c++20", f"-I{ROOT}/include", "samples.cc", *linking], check=True
    )
    subprocess.run(["./a.out"], check=True)


def test_the_matrix(workbench, run_keel):
    (matrix,) = blocks(ROOT / "docs" / "gpu-fallback.md", "json")
    (workbench / "sample.json").write_text(matrix)
    assert "webgpu" in run_keel("check", "model.tflite", "--matrix", "sample.json").stdout


def test_cmake(workbench, build_dir):
    (sample,) = [block for page in PAGES for block in blocks(page, "cmake")]
    start = f'project(app C)\nadd_executable(app "{ROOT}/examples/run_model.c")\n'
    (workbench / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\n{start}{sample}"
    )
    for command in (
        ["cmake", "--install", build_dir, "--prefix", "prefix"],
        ["cmake", "-B", "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={workbench}/prefix"],
        ["cmake", "--build", "out"],
        ["out/app", "model.tflite"],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
