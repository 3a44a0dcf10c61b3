"""keel eval on masks."""

import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from sklearn import metrics

from support import task_sets, workbench


@pytest.mark.parametrize("seed", range(2))
def test_miou_equals_scikit_learn(keel_json, task_set, seed, tmp_path):
    data = task_set("segmentation", seed=seed)
    results = keel_json("eval", *data.arguments, "--predictions", tmp_path / "found.jsonl")
    truth, found = (np.concatenate(maps, axis=None) for maps in (data.truth, data.predicted))
    truth, found = truth[truth != 255], found[truth != 255]
    assert 0.3 < results["miou"] < 0.9
    assert results["miou"] == pytest.approx(
        metrics.jaccard_score(truth, found, average="macro"), abs=1e-12
    )
    assert results["pixel_accuracy"] == pytest.approx(
        metrics.accuracy_score(truth, found), abs=1e-12
    )
    by_class = metrics.jaccard_score(truth, found, average=None)
    assert [each["iou"] for each in results["classes"]] == pytest.approx(by_class)
    matrix = np.zeros((5, 5), int)
    for cell in results["confusion"]:
        matrix[cell["class"], cell["predicted"]] = cell["count"]
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(truth, found))

    lines = (tmp_path / "found.jsonl").read_text().splitlines()
    for line, expected in zip(lines, data.predicted, strict=True):
        runs = json.loads(line)["mask"]["runs"]
        np.testing.assert_array_equal(np.repeat(runs[::2], runs[1::2]), expected.ravel())


def indexed(mask):
    picture = Image.fromarray(mask).convert("P")
    picture.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    return picture


def save_on_its_side(mask, stem):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # A viewer turns it clockwise.
    indexed(np.rot90(mask)).save(f"{stem}.png", exif=exif)


SAME_MASKS = {
    "palette": lambda mask, stem: indexed(mask).save(f"{stem}.png", transparency=0),
    "16 bits": lambda mask, stem: Image.fromarray(np.uint16(mask)).save(f"{stem}.PNG"),
    "grey as RGB": lambda mask, stem: (
        Image.fromarray(mask).convert("RGBA").save(f"{stem}_mask.png")
    ),
    "turned by EXIF": save_on_its_side,
    "BMP": lambda mask, stem: Image.fromarray(mask).save(f"{stem}.bmp"),
    "array": lambda mask, stem: np.save(stem, np.int8(mask)[..., np.newaxis]),
}


@pytest.mark.parametrize("form", SAME_MASKS)
def test_masks_as_people_save_them(keel_json, task_set, tmp_path, form):
    data = task_set("segmentation")
    shutil.copytree(data.data / "images", tmp_path / "JPEGImages")
    (tmp_path / "SegmentationClass").mkdir()
    for number, mask in enumerate(data.truth):
        SAME_MASKS[form](mask, tmp_path / f"SegmentationClass/{number:02}")
    expected = keel_json("eval", *data.arguments)["confusion"]
    assert keel_json("eval", data.model, tmp_path)["confusion"] == expected


@pytest.mark.parametrize(
    ("name", "picture", "words"),
    [
        ("0.png", Image.new("RGB", (12, 12), (128, 0, 0)), "colours, such as 128,0,0"),
        (
            "0.png",
            Image.new("L", (12, 12), 7),
            "the value 7, but the model's classes go from 0 to 2",
        ),
        ("0.png", Image.new("L", (6, 12)), "its mask has 6 x 12"),
        (
            "0.png",
            Image.fromarray(np.uint8(np.eye(12)[..., None] * [0, 0, 0, 255])),
            "transparency",
        ),
        ("0.jpg", Image.new("L", (12, 12)), "it is a JPEG"),
        ("other.png", Image.new("L", (12, 12)), "no picture of dataset/images has a mask"),
    ],
)
def test_the_cause_of_a_refusal_is_named(run_keel, tmp_path, name, picture, words):
    (workbench.furnish(tmp_path) / "dataset/masks/0.png").unlink()
    picture.save(tmp_path / "dataset/masks" / name)
    assert words in run_keel("eval", "segmenter.tflite", "dataset", cwd=tmp_path, status=2).stderr


def test_a_palette_of_greys_is_pointed_out(run_keel, tmp_path):
    file = workbench.furnish(tmp_path) / "dataset/masks/0.png"
    for greys, is_ambiguous in [([0, 1, 0], False), ([0, 2], True), ([255, 0], True)]:
        picture = Image.fromarray(np.eye(12, dtype=np.uint8)).convert("P")
        picture.putpalette(np.repeat(greys, 3).tolist())
        picture.save(file)
        said = run_keel("eval", "segmenter.tflite", "dataset", cwd=tmp_path).stderr
        assert ("palette of greys" in said) == is_ambiguous


def test_white_is_the_second_of_two_classes(keel_json, run_keel, save, tmp_path):
    is_top = np.broadcast_to(np.arange(4)[:, np.newaxis] < 1, (4, 4))
    scores = np.float32([np.stack([~is_top, is_top], -1)])
    for name in ("photos", "truth"):
        (tmp_path / name).mkdir()
    np.savez(tmp_path / "photos/a.npz", picture=task_sets.PICTURE, scores=scores)
    model = save("m.tflite", task_sets.echo_model(scores=scores))
    command = ["eval", model, tmp_path / "truth", "--images", tmp_path / "photos"]
    for mask in (is_top, np.uint8(is_top), np.uint8(is_top) * 255, np.uint16(is_top) * 65535):
        Image.fromarray(mask).save(tmp_path / "truth/a.png")
        assert [(c["count"], c["iou"]) for c in keel_json(*command)["classes"]] == [(12, 1), (4, 1)]
    Image.fromarray(np.uint8([[1] * 4, [255] * 4, [0] * 4, [0] * 4])).save(tmp_path / "truth/a.png")
    assert "both 1 and 255" in run_keel(*command, status=2).stderr
    assert [c["count"] for c in keel_json(*command, "--ignore-value", 255)["classes"]] == [8, 4]


def test_a_class_without_a_label_shows_its_number_once(run_keel, task_set):
    data = task_set("segmentation")
    printed = run_keel("run", data.model, "-i", data.data / "images/00.npz").stdout
    table = [line.split() for line in printed.split("pixels\n")[1].splitlines()]
    assert table[0] == ["share", "pixels", "class"] and {len(row) for row in table} == {3}
