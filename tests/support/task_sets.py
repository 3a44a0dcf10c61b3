"""Seeded data sets for each task, with models that give back what each file holds.

A file is an .npz with the model's outputs among its inputs, so a test knows every prediction.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from support.builder import Graph

OBJECTS = ["cat", "hot dog", "caf\u00e9", "bus", "unannotated"]
CATEGORIES = {18: "cat", 3: "hot dog", 44: "caf\u00e9", 7: "bus"}
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "E-LOC", "S-ORG"]
PICTURE = np.zeros((1, 4, 4, 3), np.float32)
SIZES = [(256, 128), (512, 512), (128, 512)]  # Powers of two keep shares of them exact.


def echo_model(first=PICTURE, **outputs):
    """Its first input only has a picture's shape. Each of the others is an output too."""
    g = Graph()
    g.parameter(first.shape, first.dtype, name="picture")
    return g.build([g.parameter(v.shape, v.dtype, name=name) for name, v in outputs.items()])


@dataclass
class TaskSet:
    model: Path
    data: Path
    flags: list
    truth: object = None
    predicted: list = field(default_factory=list)

    @property
    def arguments(self):
        return [self.model, self.data, *self.flags]


def _finish(root, model, data, labels, truth, predicted):
    (root / "model.tflite").write_bytes(model)
    (root / "labels.txt").write_text("\n".join(labels), encoding="utf-8")
    return TaskSet(root / "model.tflite", data, ["--labels", root / "labels.txt"], truth, predicted)


def _box(rng, width, height):
    """Whole pixels, so that overlaps often lie exactly on a threshold."""
    sides = [min(rng.choice([8, 20, 32, 40, 96, 120]), limit) for limit in (width, height)]
    return np.array(
        [rng.integers(width - sides[0] + 1), rng.integers(height - sides[1] + 1), *sides]
    )


def _near(rng, box, width, height):
    corners = np.concatenate([box[:2], box[:2] + box[2:]]) + rng.choice([0, 0, -2, 2, 5], 4)
    corners = np.clip(corners, 0, [width, height] * 2)
    return np.concatenate([corners[:2], np.maximum(corners[2:] - corners[:2], 0)])


def _as_corner_shares(box, width, height):
    left, top, across, down = box
    return [top / height, left / width, (top + down) / height, (left + across) / width]


def _coco_images(rng, count):
    """Their ids are in another order than their list and their files."""
    for number, id in enumerate(rng.permutation(3 * count)[:count].tolist()):
        width, height = SIZES[number % len(SIZES)]
        yield {"id": id + 1, "file_name": f"{number:03}.npz", "width": width, "height": height}


def _annotate(coco, image, category, box, **more):
    entry = {"id": len(coco["annotations"]) + 1, "image_id": image["id"], "category_id": category}
    coco["annotations"].append(entry | {"bbox": box.tolist()} | more)


def detection_set(root, seed=0, count=40, is_plain=False):
    """With empty images, tied scores and too many detections; and crowds, unless it `is_plain`."""
    rng, most = np.random.default_rng(seed), 130
    categories = [{"id": id, "name": name} for id, name in CATEGORIES.items()]
    coco, predicted = {"images": [], "annotations": [], "categories": categories}, []
    (root / "images").mkdir(parents=True)
    for number, image in enumerate(_coco_images(rng, count)):
        size = image["width"], image["height"]
        coco["images"].append(image)
        found = [(rng.integers(5), _box(rng, *size)) for _ in range(rng.integers(4))]
        for _ in range(rng.integers(7)):
            label, box = rng.integers(4), _box(rng, *size)
            area = box[2] * box[3] * (1 if is_plain else rng.choice([1, 0.6]))
            crowd = int(not is_plain and rng.random() < 0.2)
            _annotate(coco, image, list(CATEGORIES)[label], box, area=float(area), iscrowd=crowd)
            found += [(label, _near(rng, box, *size)) for _ in range(rng.integers(4))]
        if number == 3:
            found += [(0, _box(rng, *size)) for _ in range(most - len(found))]
        rng.shuffle(found)
        outputs = {
            "scores": rng.integers(1, 17, (1, most)).astype(np.float32) / 16,
            "boxes": np.zeros((1, most, 4), np.float32),
            "count": np.float32([len(found)]),
            "classes": np.zeros((1, most), np.float32),
        }
        for i, (label, box) in enumerate(found):
            outputs["classes"][0, i], outputs["boxes"][0, i] = label, _as_corner_shares(box, *size)
            if label < len(CATEGORIES):
                predicted.append(
                    {
                        "image_id": image["id"],
                        "category_id": list(CATEGORIES)[label],
                        "bbox": box.tolist(),
                        "score": float(outputs["scores"][0, i]),
                    }
                )
        np.savez(root / "images" / image["file_name"], picture=PICTURE, **outputs)
    (root / "instances.json").write_text(json.dumps(coco))
    return _finish(root, echo_model(**outputs), root / "instances.json", OBJECTS, coco, predicted)


def keypoint_set(root, seed=0, count=30):
    """For MoveNet's list of poses. Some people have no keypoint marked, or are a crowd."""
    rng, most = np.random.default_rng(seed), 24
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "person"}]}
    predicted = []
    (root / "images").mkdir(parents=True)
    for image in _coco_images(rng, count):
        size = np.array([image["width"], image["height"]])
        coco["images"].append(image)
        found = []
        for _ in range(rng.integers(4)):
            box = _box(rng, *size)
            points = box[:2] + rng.integers(box[2:], size=(17, 2))
            marks = rng.integers(3, size=(17, 1)) * (rng.random() < 0.8)
            keypoints = np.hstack([points * (marks > 0), marks]).ravel().tolist()
            _annotate(
                coco,
                image,
                1,
                box,
                area=0.5 * int(box[2] * box[3]),
                keypoints=keypoints,
                num_keypoints=int(np.count_nonzero(marks)),
                iscrowd=int(rng.random() < 0.15),
            )
            for spread in rng.choice([1, 2, 5], rng.integers(3)):
                found.append(points + rng.integers(-spread, spread + 1, (17, 2)))
        found += [rng.integers(size // 4, size=(17, 2)) for _ in range(most - len(found))]
        poses = np.ones((1, most, 56), np.float32)
        poses[0, :, 55] = rng.integers(1, 9, most) / 16 + 0.25 * (np.arange(most) < 4)
        for pose, points in zip(poses[0], found, strict=True):
            pose[:51].reshape(17, 3)[:, :2] = (points / size)[:, ::-1]
            keypoints = np.hstack([points, np.ones((17, 1))]).ravel().tolist()
            predicted.append({"image_id": image["id"], "category_id": 1, "keypoints": keypoints,
                              "score": float(pose[55])})  # fmt: skip
        np.savez(root / "images" / image["file_name"], picture=PICTURE, poses=poses)
    (root / "people.json").write_text(json.dumps(coco))
    return _finish(root, echo_model(poses=poses), root / "people.json", ["person"], coco, predicted)


def mask_set(root, seed=0, count=12):
    """Masks are larger than the scores, with some pixels to leave out. Class 5 never occurs."""
    rng, truths, predicted = np.random.default_rng(seed), [], []
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True)
    for number in range(count):
        scores = rng.integers(3, size=(1, 4, 4, 6)).astype(np.float32) * [1, 1, 1, 1, 1, 0]
        classes = Image.fromarray(scores[0].argmax(-1).astype(np.uint8))
        found = np.asarray(classes.resize((12 + 4 * number, 20), Image.Resampling.NEAREST))
        noise = rng.choice(np.uint8([0, 1, 2, 3, 255]), found.shape)
        truths.append(np.where(rng.random(found.shape) < 0.1 + 0.05 * number, noise, found))
        predicted.append(found)
        np.savez(root / f"images/{number:02}.npz", picture=PICTURE, scores=np.float32(scores))
        Image.fromarray(truths[-1]).save(root / f"masks/{number:02}.png")
    labels = ["background", *OBJECTS]
    return _finish(root, echo_model(scores=np.float32(scores)), root, labels, truths, predicted)


def tagger(length=16):
    """A token's id is its class."""
    g = Graph()
    ids, _ = (g.parameter((1, length), "int32", name=f"args_{i}") for i in range(2))
    identity = g.const(np.eye(len(TAGS), dtype=np.float32))
    rows = g.op("GATHER", [identity, ids], (1, length, len(TAGS)))
    return g.build(g.op("FULLY_CONNECTED", [rows, identity, None], rows.shape, keep_num_dims=True))


def token_set(root, seed=0, count=40, length=16):
    """Tags in any order, and so in broken ones. Labels of padded positions must not count."""
    rng, truths, predicted = np.random.default_rng(seed), [], []
    (root / "sentences").mkdir(parents=True)
    for number in range(count):
        ids = rng.choice([0, 0, 1, 2, 2, 3, 4, 4, 5, 6], length)
        labels = np.where(rng.random(length) < 0.2, rng.integers(len(TAGS), size=length), ids)
        labels[rng.random(length) < 0.15] = -100
        mask = np.arange(length) < rng.integers(1, length + 1)
        np.savez(root / f"sentences/{number:02}.npz", args_0=np.int32([ids]),
                 args_1=np.int32([mask]), labels=labels)  # fmt: skip
        counts = mask & (labels >= 0)
        truths.append([TAGS[i] for i in labels[counts]])
        predicted.append([TAGS[i] for i in ids[counts]])
    return _finish(root, tagger(length), root / "sentences", TAGS, truths, predicted)


def embedding_set(root, seed=0, count=12):
    rng, g = np.random.default_rng(seed), Graph()
    model = g.build(g.op("L2_NORMALIZATION", [g.parameter((1, 8))], (1, 8)))
    vectors = rng.normal(size=(count, 1, 8)).astype(np.float32)
    references = vectors + rng.normal(size=vectors.shape) * 0.2
    for name, arrays in (("texts", vectors), ("references", references)):
        (root / name).mkdir(parents=True)
        for number, array in enumerate(arrays):
            np.save(root / f"{name}/{number:02}.npy", array)
    (root / "model.tflite").write_bytes(model)
    flags = ["--references", root / "references"]
    return TaskSet(root / "model.tflite", root / "texts", flags, references, vectors)


SETS = {
    "detection": detection_set,
    "keypoints": keypoint_set,
    "segmentation": mask_set,
    "token-classification": token_set,
    "embedding": embedding_set,
}
