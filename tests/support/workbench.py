"""A folder with every file that the manual's commands name."""

import json
import shutil

import numpy as np
from PIL import Image

from support.builder import Graph, Quant
from support.corpus import ROOT

LABELS = ["ant", "bee", "cat"]


def classifier(quantized=False):
    g = Graph(seed=1)
    x = g.parameter((1, 8, 8, 3), name="picture")
    filters, weights = g.random((4, 3, 3, 3)), g.random((len(LABELS), 144))
    y = g.op("CONV_2D", [x, g.const(filters), g.const(g.random((4,)))], (1, 6, 6, 4),
             padding="VALID", stride_h=1, stride_w=1)  # fmt: skip
    (y,) = g.op("RELU", [y], outputs=[g.tensor(y.shape, name="block_3/Relu")])
    stored = g.const(np.round(weights * 50), "int8", Quant(0.02)) if quantized else g.const(weights)
    y = g.op("FULLY_CONNECTED", [y, stored, None], (1, len(LABELS)))
    g.returns(g.op("SOFTMAX", [y], y.shape, beta=1.0)).signature("classify")
    return g.build()


def furnish(folder):
    for name in ("model", "my", "float", "int8"):
        (folder / f"{name}.tflite").write_bytes(classifier(quantized=name == "int8"))
    shutil.copy(ROOT / "tests/data/formats/decoder.litertlm", folder / "model.litertlm")
    np.save(folder / "x.npy", np.ones((1, 8, 8, 3), np.float32))
    pixels = np.random.default_rng(0).integers(0, 256, (len(LABELS), 2, 12, 12, 3), np.uint8)
    for label, pictures in zip(LABELS, pixels, strict=True):
        (folder / "photos" / label).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(folder / "photos" / label / f"{number}.png")
    Image.fromarray(pixels[0, 0]).save(folder / "cat.jpg")
    hint = {"symptom": "s", "rewrite": "r", "expected_effect": "e"}
    entry = {"op": "RELU", "dtypes": ["float32"], "status": "incorrect", "conditions": "c",
             "rewrite_hints": [hint]}  # fmt: skip
    matrix = {"schema_version": "1.3", "backend": "webgpu", "entries": [entry]}
    rows = (f"photos/{label}/0.png,{label}\n" for label in LABELS)
    (folder / "list.csv").write_text("".join(rows))
    (folder / "labels.txt").write_text("\n".join(LABELS))
    (folder / "webgpu.json").write_text(json.dumps(matrix))
    return folder


def add_references_and_a_broken_file(folder):
    """So that an evaluation of `photos` with `--references references` fills all its lists."""
    (folder / "photos" / "cat" / "broken.png").write_bytes(b"no picture")
    for picture in (folder / "photos").glob("*/*.png"):
        reference = folder / "references" / picture.relative_to(folder / "photos")
        reference.parent.mkdir(parents=True, exist_ok=True)
        np.save(reference.with_suffix(".npy"), np.float32([[0.25, 0.25, 0.5]]))
