"""A folder with every file that the manual's commands name."""

import json
import shutil

import numpy as np
from PIL import Image

from support import task_sets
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


def detector():
    """YOLO's head for 32 x 32 pixels. It always finds a cat in the middle and a bee beside it."""
    g = Graph()
    g.parameter((1, 32, 32, 3), name="picture")
    head = np.zeros((1, 4 + len(LABELS), 21), np.float32)
    head[0, :, :2] = np.transpose(
        [[0.5, 0.5, 0.5, 0.5, 0, 0, 0.9], [0.2, 0.2, 0.2, 0.2, 0, 0.6, 0]]
    )
    return g.build(g.op("ABS", [g.const(head)], head.shape))


def segmenter():
    """A pixel's class is its brightest channel."""
    g = Graph()
    picture = g.parameter((1, 12, 12, 3), name="picture")
    return g.build(
        g.op("ARG_MAX", [picture, g.const(3)], (1, 12, 12), "int32", output_type="int32")
    )


def furnish_other_tasks(folder, picture):
    (folder / "detector.tflite").write_bytes(detector())
    (folder / "segmenter.tflite").write_bytes(segmenter())
    for name in ("images", "labels", "masks"):
        (folder / "dataset" / name).mkdir(parents=True)
    Image.fromarray(picture).save(folder / "dataset/images/0.png")
    Image.fromarray(picture[..., 0] % 3).save(folder / "dataset/masks/0.png")
    (folder / "dataset/labels/0.txt").write_text("2 0.5 0.5 0.5 0.4\n")
    annotations = {
        "images": [{"id": 1, "file_name": "dataset/images/0.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [3, 3, 6, 5]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    (folder / "annotations.json").write_text(json.dumps(annotations))
    tagged = task_sets.token_set(folder / "ner", count=4)
    tagged.model.rename(folder / "tagger.tflite")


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
    furnish_other_tasks(folder, pixels[0, 0])
    hint = {"symptom": "s", "rewrite": "r", "expected_effect": "e"}
    entry = {"op": "RELU", "dtypes": ["float32"], "status": "incorrect", "conditions": "c",
             "rewrite_hints": [hint]}  # fmt: skip
    matrix = {"schema_version": "1.3", "backend": "webgpu", "entries": [entry]}
    rows = (f"photos/{label}/0.png,{label}\n" for label in LABELS)
    (folder / "list.csv").write_text("".join(rows))
    (folder / "labels.txt").write_text("\n".join(LABELS))
    (folder / "book.txt").write_text("A keel keeps a boat upright.")
    (folder / "webgpu.json").write_text(json.dumps(matrix))
    return folder


def add_references_and_a_broken_file(folder):
    """So that an evaluation of `photos` with `--references references` fills all its lists."""
    (folder / "photos" / "cat" / "broken.png").write_bytes(b"no picture")
    for picture in (folder / "photos").glob("*/*.png"):
        reference = folder / "references" / picture.relative_to(folder / "photos")
        reference.parent.mkdir(parents=True, exist_ok=True)
        np.save(reference.with_suffix(".npy"), np.float32([[0.25, 0.25, 0.5]]))
