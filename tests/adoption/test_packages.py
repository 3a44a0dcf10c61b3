"""Each way of getting Keel into an app, tried outside the checkout on a model of the corpus."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import keel
from support import litert
from support.corpus import ROOT, numbered_arrays

PROGRAMS = {"run_model": "keel", "tflite_c_api": "keel_tflite_c"}  # And their libraries.

SCRIPT = """
import importlib.metadata, pathlib, sys
import numpy as np
import keel
from keel.litert import Interpreter

package = pathlib.Path(keel.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
assert importlib.metadata.version("keel-runtime") == keel.__version__
interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(sys.argv[2]))
interpreter.invoke()
np.save("output_0.npy", interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
"""


def call(*command, cwd=None, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    environment |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def compilers(base):
    """Those of the presets, with their cache."""
    preset = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"][0]
    variables = preset["cacheVariables"]
    return {
        "CC": variables["CMAKE_C_COMPILER"],
        "CXX": variables["CMAKE_CXX_COMPILER"],
        **{name: value for name, value in variables.items() if name.endswith("_LAUNCHER")},
        **preset["environment"],
        "CCACHE_BASEDIR": base,
    }


@pytest.fixture(scope="module")
def model(corpus):
    return corpus["resnet8_f32"]


@pytest.fixture(scope="module")
def check_program(model):
    """The examples fill the input with ones, and print the first number of the output."""
    expected = litert.run(model.path, [np.ones_like(model.inputs()[0])])[0].flat[0]

    def check(program):
        printed = call(program, model.path)
        assert float(printed.split()[-1]) == pytest.approx(expected, abs=1e-4)

    return check


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installation")
    call("cmake", "--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def app(tmp_path):
    shutil.copy(Path(__file__).parent / "app" / "CMakeLists.txt", tmp_path)
    for name in PROGRAMS:
        shutil.copy(ROOT / "examples" / f"{name}.c", tmp_path)
    return tmp_path


def check_cmake_app(app, build, check_program, *options):
    call("cmake", "-GNinja", "-S", app, "-B", build, *options, **compilers(app))
    call("cmake", "--build", build, **compilers(app))
    for name in PROGRAMS:
        check_program(build / name)


def test_find_package(prefix, app, check_program):
    check_cmake_app(app, app / "build", check_program, f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.full
def test_add_subdirectory(app, check_program):
    source = shutil.copytree(
        ROOT, app / "keel", ignore=shutil.ignore_patterns("build", "build-*", ".*")
    )
    # The presets' flags, and a build folder placed like theirs, let the compiler cache serve.
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"]
    check_cmake_app(app, source / "build", check_program, f"-DKEEL_SOURCE={source}", *flags)


@pytest.mark.parametrize(("name", "library"), PROGRAMS.items())
def test_pkg_config(prefix, app, check_program, name, library):
    folder = next(prefix.rglob("pkgconfig"))
    version = call("pkg-config", "--modversion", library, PKG_CONFIG_PATH=folder)
    assert version.strip() == keel.__version__
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", library, PKG_CONFIG_PATH=folder))
    call("cc", "-std=c99", f"{name}.c", "-o", name, *flags, f"-Wl,-rpath,{folder.parent}", cwd=app)
    check_program(app / name)


@pytest.mark.unsanitized
def test_the_static_library_links_beside_another_xnnpack(prefix, app, check_program):
    archive = next(prefix.rglob("libkeel.a"))
    shown = call("nm", "--extern-only", "--defined-only", "--format=just-symbols", archive).split()
    assert "keel_model_open" in shown
    assert [name for name in shown if not name.startswith("keel_")] == []

    # Were Keel's calls to reach these, it would abort.
    rivals = ("xnn_initialize", "cpuinfo_initialize", "pthreadpool_create")
    definitions = "".join(f"void {name}(void) {{ abort(); }}\n" for name in rivals)
    (app / "rival.c").write_text(f"#include <stdlib.h>\n{definitions}")
    linking = [archive, "-lstdc++", "-lm", "-pthread"]
    call("cc", f"-I{prefix}/include", "run_model.c", "rival.c", "-o", "both", *linking, cwd=app)
    check_program(app / "both")


def check_cli(program, model, folder):
    call(
        program, "run", model.path, "--input", model.folder / "input_0.npy", "--output-dir", folder
    )
    assert model.fault(numbered_arrays(folder, "output")) is None


def test_the_installed_program(prefix, model, tmp_path):
    check_cli(prefix / "bin" / "keel", model, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(source, model, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "environment")
    programs = tmp_path / "environment" / "bin"
    # A build folder at the top of the sources, like the presets', lets the compiler cache serve.
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation",
             "--config-settings=build-dir=build-wheel", "--wheel-dir", tmp_path, ROOT,
             **compilers(ROOT))  # fmt: skip
        call(programs / "pip", "install", *tmp_path.glob("keel_runtime-*.whl"))
    else:
        call(programs / "pip", "install", "--config-settings=build-dir=build",
             f"git+{ROOT.as_uri()}", TMPDIR=tmp_path, **compilers(tmp_path))  # fmt: skip
    call(programs / "python", "-c", SCRIPT, model.path, model.folder / "input_0.npy", cwd=tmp_path)
    assert model.fault(numbered_arrays(tmp_path, "output")) is None
    check_cli(programs / "keel", model, tmp_path / "cli")
