"""The Java API, under the virtual machine's own checks of JNI."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from manual.pages import PAGES, blocks
from support.builder import Graph
from support.corpus import ROOT
from support.text_encoders import Encoder
from support.workbench import furnish

HERE = Path(__file__).parent
JUNIT = "/usr/share/java/junit4.jar"

pytestmark = pytest.mark.unsanitized


def doubler():
    g = Graph()
    x = g.input([[0.0, 0.0]], shape_signature=(-1, 2))
    return g.build(g.op("ADD", [x, x], (1, 2)))


def tagger():
    return Encoder().content


def lookup():
    """Its table is read from the model's own bytes on each run."""
    g = Graph()
    table = g.const(np.arange(100_000, dtype=np.float32))
    return g.build(g.op("GATHER", [table, g.input([0], "int32")], (1,)))


def strings():
    g = Graph()
    return g.build(g.op("GATHER", [g.input([b"", b"", b""], "string"), g.ints(0, 1, 2)], (3,)))


def counter():
    def variable(graph):
        return graph.op("VAR_HANDLE", [], (), "resource", shared_name="total")

    def read(graph):
        return graph.op("READ_VARIABLE", [variable(graph)], (1, 2), "float32")

    add = Graph()
    start = add.subgraph()
    start.op("ASSIGN_VARIABLE", [variable(start), start.const([[0.0, 0.0]])], outputs=[])
    start.returns([])
    add.op("CALL_ONCE", [], outputs=[], init_subgraph_index=start)
    step = add.input([[0.0, 0.0]])
    total = add.op("ADD", [read(add), step], (1, 2))
    add.op("ASSIGN_VARIABLE", [variable(add), total], outputs=[])
    add.signature("add", {"step \N{FOOTPRINTS}": step}, {"total": total})

    reader = add.subgraph()
    unused, value = reader.input([[0.0, 0.0]]), read(reader)
    reader.returns([value])
    reader.signature("read", {"unused": unused}, {"total": value})
    return add.build(total)


@pytest.fixture(scope="module")
def java(build_dir, tmp_path_factory):
    """java(ARGUMENT...) runs a virtual machine that has Keel and the tests' classes."""
    folder = tmp_path_factory.mktemp("java")
    for make in (doubler, tagger, lookup, strings, counter):
        (folder / f"{make.__name__}.tflite").write_bytes(make())
    shutil.copy(ROOT / "tests" / "data" / "bad-models" / "endless_while.tflite", folder)
    path = ["-cp", os.pathsep.join(map(str, [build_dir / "java" / "keel.jar", JUNIT, folder]))]
    sources = [*sorted(HERE.rglob("*.java")), ROOT / "examples" / "android" / "LiteRtGpu.java"]
    subprocess.run(
        ["javac", "-Xlint:all,-path", "-Werror", *path, "-d", folder, *sources], check=True
    )

    def run(*arguments, **options):
        settings = [f"-Djava.library.path={build_dir / 'lib'}", f"-Dmodels={folder}"]
        command = ["java", "-Xcheck:jni", *path, *settings, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
        printed = done.stdout + done.stderr
        assert done.returncode == 0 and "WARNING" not in printed, printed
        return done.stdout

    return run


@pytest.mark.parametrize("name", [path.stem for path in sorted(HERE.glob("*Test.java"))])
def test_junit(java, name):
    count = (HERE / f"{name}.java").read_text().count("@Test")
    assert f"OK ({count} tests)" in java("org.junit.runner.JUnitCore", name)


def test_the_corpus(java, corpus, tmp_path):
    models = [model for model in corpus.values() if model.entry["expect"] != "refusal"]
    for model in models:
        folder = tmp_path / model.name
        folder.mkdir()
        (folder / "model.tflite").symlink_to(model.path)
        inputs = model.inputs()
        (folder / "shapes").write_text("".join(" ".join(map(str, x.shape)) + "\n" for x in inputs))
        for index, array in enumerate(inputs):
            array.tofile(folder / f"input_{index}")
    java("RunFolders", *(tmp_path / model.name for model in models))
    for model in models:
        outputs = [
            np.fromfile(tmp_path / model.name / f"output_{index}", like.dtype).reshape(like.shape)
            for index, like in enumerate(model.outputs())
        ]
        assert outputs and model.fault(outputs) is None, model.name


def test_the_samples_of_the_manual(java, tmp_path):
    samples = [block for page in PAGES for block in blocks(page, "java")]
    lines = [line for sample in samples for line in f"{{\n{sample}}}".splitlines()]
    imports = [line for line in lines if line.startswith("import ")]
    program = [
        "import java.io.File; import java.util.List;",
        *imports,
        "class Samples { public static void main(String[] unused) throws Exception {",
        'File file = new File("model.tflite"), cacheDir = new File("cache");',
        "float[] pixels = new float[8 * 8 * 3];",
        *(line for line in lines if line not in imports),
        "}}",
    ]
    (furnish(tmp_path) / "Samples.java").write_text("\n".join(program))
    assert len(samples) == 3
    java("Samples.java", cwd=tmp_path)
    assert list((tmp_path / "cache").glob("*.verdict"))
