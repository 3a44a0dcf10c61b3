"""Small models and data sets for the tests of the keel program."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import graphs, task_sets
from support.builder import Graph, Quant


@pytest.fixture(scope="session")
def keel_json(run_keel):
    def parse(*arguments, **options):
        def refuse(word):
            raise AssertionError(f"{word} is not JSON")

        return json.loads(run_keel(*arguments, "--json", **options).stdout, parse_constant=refuse)

    return parse


@pytest.fixture
def save(tmp_path):
    """save("x.npy", array) or save("m.tflite", bytes) returns the new file's path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def echo(save, run_keel, tmp_path):
    """echo(file, shape, flags...) gives what the program makes of a file, and what it says."""

    def run(file, shape, *flags, dtype="float32", quant=None, status=0, **details):
        g = Graph()
        x = g.parameter(shape, dtype, quant, name="x", **details)
        model = save("echo.tflite", g.build(x))
        done = run_keel("run", model, "-i", file, "-o", tmp_path / "out", *flags, status=status)
        return (np.load(tmp_path / "out/output_0.npy") if status == 0 else None), done.stderr

    return run


def layered_graph(altered=None, quantized=False, names=None):
    """Five dense layers with a TANH after each. `altered` is the layer with a changed row."""
    g = Graph(seed=3)

    def tensor(name, scale):
        if quantized:
            return g.tensor((1, 32), "int8", Quant(scale), name=name)
        return g.tensor((1, 32), name=name)

    x = tensor("x", 1 / 127)
    g.inputs.append(x)
    for layer in range(5):
        weights = g.random((32, 32), low=-0.3, high=0.3)
        if layer == altered:
            weights[7] *= 1.2
        if quantized:
            w = g.const(np.round(weights * 360), "int8", Quant(1 / 360))
        else:
            w = g.const(weights)
        dense, tanh = names[2 * layer : 2 * layer + 2] if names else (
            f"net/layer_{layer}/dense", f"net/layer_{layer}/tanh")  # fmt: skip
        (x,) = g.op("FULLY_CONNECTED", [x, w, None], outputs=[tensor(dense, 1 / 48)])
        (x,) = g.op("TANH", [x], outputs=[tensor(tanh, 1 / 128)])
    return g.returns(x)


@pytest.fixture
def layers(save):
    """layers(file name, options of layered_graph) is the path of such a model."""
    return lambda name="layers.tflite", **options: save(name, layered_graph(**options).build())


@pytest.fixture(scope="session")
def unrolled_lstm(tmp_path_factory):
    path = tmp_path_factory.mktemp("lstm") / "bilstm.tflite"
    path.write_bytes(graphs.make("bilstm", size=14086)[0])
    return path


@pytest.fixture(scope="session")
def hostile_names():
    return [
        "</script><script>window.injected=1</script>",
        '<img src=x onerror="window.injected=1">',
        "=cmd|' /C calc'!A0",
        "\"quoted\", 'too'\\",
        "\x1b[2J\x1b]0;title\x07\x9b31m",
        "line\nbreak\r\u2028\u202e",
        "{data} {} %s <!--",
        "@SUM(1)/+1/-1",
        "caf\u00e9/\u732b",
        b"not\xffutf8",
    ]


@dataclass
class LabelledSet:
    model: Path
    folder: Path
    labels_file: Path
    labels: list
    files: list  # Relative to the folder, in the order of evaluation.
    classes: np.ndarray
    scores: np.ndarray  # From numpy and Pillow.


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """A linear classifier of 4 x 4 pictures, and 48 pictures that it often gets right."""
    root = tmp_path_factory.mktemp("labelled")
    labels = ["ant", "bee", "caf\u00e9", "dog, hound", "eel", "fox", "gnu", "\u732b"]
    g = Graph(seed=5)
    weights = g.random((len(labels), 48), low=-1, high=1)
    x = g.parameter((1, 4, 4, 3), name="picture")
    model = root / "model.tflite"
    model.write_bytes(g.build(g.op("FULLY_CONNECTED", [x, g.const(weights), None], (1, 8))))
    (root / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
    files, classes, scores = [], [], []
    for index, label in enumerate(labels):
        (root / "data" / label).mkdir(parents=True)
        for number in range(6):
            pattern = 0.1 * weights[index] + g.random(48, low=-0.9, high=0.9)
            picture = Image.fromarray((pattern.reshape(4, 4, 3) * 127 + 128).astype(np.uint8))
            picture = picture.resize((12, 8), Image.Resampling.NEAREST)
            files.append(f"{label}/{number}.{'PNG' if number % 2 else 'bmp'}")
            picture.save(root / "data" / files[-1])
            pixels = np.asarray(picture.resize((4, 4), Image.Resampling.BILINEAR))
            classes.append(index)
            scores.append(weights @ (pixels.ravel() / 127.5 - 1))
    return LabelledSet(
        model,
        root / "data",
        root / "labels.txt",
        labels,
        files,
        np.array(classes),
        np.array(scores),
    )


@pytest.fixture(scope="session")
def task_set(tmp_path_factory):
    """task_set(task, options of its maker) is that TaskSet, which no test may change."""
    return cache(lambda task, **more: task_sets.SETS[task](tmp_path_factory.mktemp("set"), **more))
