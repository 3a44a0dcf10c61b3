"""keel eval on boxes and keypoints."""

import copy
import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from support import task_sets, workbench

BOX_METRICS = ["map", "map50", "map75", "map_small", "map_medium", "map_large", "mar1", "mar10",
               "mar", "mar_small", "mar_medium", "mar_large"]  # fmt: skip
KEYPOINT_METRICS = ["map", "map50", "map75", "map_medium", "map_large", "mar", None, None,
                    "mar_medium", "mar_large"]  # fmt: skip


def pycocotools(truth, predicted, kind):
    annotations = COCO()
    annotations.dataset = copy.deepcopy(truth)
    annotations.createIndex()
    evaluation = COCOeval(annotations, annotations.loadRes(copy.deepcopy(predicted)), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def assert_equal_metrics(results, keys, expected):
    for key, value in zip(keys, expected.stats, strict=True):
        assert key is None or results[key] == (
            None if value < 0 else pytest.approx(value, abs=1e-9)
        )


@pytest.mark.parametrize("seed", range(3))
def test_map_equals_pycocotools(keel_json, task_set, seed, tmp_path):
    data = task_set("detection", seed=seed)
    annotated = {each["image_id"] for each in data.truth["annotations"]}
    assert len(annotated) < 40 and any(each["iscrowd"] for each in data.truth["annotations"])
    results = keel_json("eval", *data.arguments, "--predictions", tmp_path / "found.jsonl")
    expected = pycocotools(data.truth, data.predicted, "bbox")
    assert 0.05 < results["map"] < results["map50"] < 0.9
    assert_equal_metrics(results, BOX_METRICS, expected)
    by_class = expected.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    names = [task_sets.CATEGORIES[id] for id in expected.params.catIds]
    assert {each["label"]: each["ap"] for each in results["classes"]} == pytest.approx(
        dict(zip(names, by_class, strict=True))
    )

    lines = map(json.loads, (tmp_path / "found.jsonl").read_text().splitlines())
    saved = [each | {"image_id": line["image_id"]} for line in lines for each in line["detections"]]
    assert_equal_metrics(results, BOX_METRICS, pycocotools(data.truth, saved, "bbox"))


@pytest.mark.parametrize("seed", range(3))
def test_keypoint_ap_equals_pycocotools(keel_json, task_set, seed):
    data = task_set("keypoints", seed=seed)
    results = keel_json("eval", data.model, data.data)
    assert results["task"] == "keypoints" and 0.01 < results["map"] < results["map50"] < 0.9
    expected = pycocotools(data.truth, data.predicted, "keypoints")
    assert_equal_metrics(results, KEYPOINT_METRICS, expected)
    assert (
        keel_json("eval", data.model, data.data, "--keypoint-sigmas", 0.5)["map"] > results["map"]
    )


@pytest.fixture
def plain(task_set):
    return task_set("detection", count=12, is_plain=True)


@pytest.fixture
def with_annotations(plain, run_keel, save):
    """with_annotations(text) is the mAP; or with status 2 the message."""

    def run(text, status=0):
        flags = [*plain.flags, "--images", plain.data.parent / "images", "--json"]
        done = run_keel("eval", plain.model, save("changed.json", text), *flags, status=status)
        return done.stderr if status else json.loads(done.stdout)["map"]

    return run


def changed(coco, **changes):
    """changed(coco, images=f) has f(image) merged into each image; a None removes that field."""
    lists = {key: [each | change(each) for each in coco[key]] for key, change in changes.items()}
    lists = {key: [{k: v for k, v in each.items() if v is not None} for each in items]
             for key, items in lists.items()}  # fmt: skip
    return json.dumps(coco | lists)


SAME_ANNOTATIONS = {
    "windows": lambda c: (
        "\ufeff" + json.dumps(c, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    ),
    "other order": lambda c: json.dumps(
        {"info": {"a": {"b": 1}}, "licenses": [{}]} | c, sort_keys=True
    ),
    "optional fields": lambda c: changed(
        c, annotations=lambda a: dict.fromkeys(["area", "iscrowd", "id"])
    ),
    "text": lambda c: changed(
        c, annotations=lambda a: {"bbox": list(map(str, a["bbox"])), "image_id": str(a["image_id"])}
    ),
    "floats": lambda c: changed(
        c, annotations=lambda a: {"category_id": float(a["category_id"]), "iscrowd": False}
    ),
    "other machine": lambda c: changed(
        c, images=lambda i: {"file_name": "C:\\me\\" + i["file_name"]}
    ),
    "names": lambda c: changed(
        c, categories=lambda k: {"name": f" {k['name'].upper().replace(' ', '_')}"}
    ),
    "unused category": lambda c: json.dumps(
        c
        | {
            "categories": [
                {"id": 0, "name": "my-project"},
                {"id": 1, "name": "cat"},
                *c["categories"],
            ]
        }
    ),
}


@pytest.mark.parametrize("form", SAME_ANNOTATIONS)
def test_annotations_as_people_save_them(plain, with_annotations, form):
    expected = pycocotools(plain.truth, plain.predicted, "bbox").stats[0]
    assert with_annotations(SAME_ANNOTATIONS[form](plain.truth)) == pytest.approx(expected)


WRONG_ANNOTATIONS = {
    "as COCO's results are": lambda c: json.dumps(c["annotations"]),
    "UTF-16": lambda c: json.dumps(c).encode("utf-16"),
    "ill-formed UTF-8": lambda c: json.dumps(c, ensure_ascii=False).encode("latin-1"),
    "not valid JSON": lambda c: json.dumps(c)[:-30],
    "no 'images'": lambda c: '{"shapes": []}',
    "deeper than 16 levels": lambda c: '{"info":' + "[" * 100_000,
    "more than 256 members": lambda c: json.dumps({f"{i}.jpg": i for i in range(300_000)}),
    "annotations[0]: the JSON lacks the field 'bbox'": lambda c: changed(
        c, annotations=lambda a: {"bbox": None}
    ),
    "3 numbers": lambda c: changed(c, annotations=lambda a: {"bbox": [1, 2, 3]}),
    "'1,5' is no number": lambda c: changed(c, annotations=lambda a: {"bbox": ["1,5"] * 4}),
    "negative width": lambda c: changed(c, annotations=lambda a: {"bbox": [9, 9, -3, 3]}),
    "shares of the picture": lambda c: changed(
        c, annotations=lambda a: {"bbox": [0.1, 0.2, 0.3, 0.4]}
    ),
    "category_id 99": lambda c: changed(c, annotations=lambda a: {"category_id": 99}),
    "no image_id": lambda c: changed(c, annotations=lambda a: {"image_id": "x"}),
    "limit of 4096 bytes": lambda c: changed(c, images=lambda i: {"file_name": "a/" * 2049}),
    "a second image has the id 5": lambda c: changed(c, images=lambda i: {"id": 5}),
    "both the class 'cat'": lambda c: changed(c, categories=lambda k: {"name": "cat"}),
}


@pytest.mark.parametrize("words", WRONG_ANNOTATIONS)
def test_the_cause_of_a_refusal_is_named(plain, with_annotations, words):
    assert words in with_annotations(WRONG_ANNOTATIONS[words](plain.truth), status=2)


def test_unknown_categories_are_all_listed(plain, with_annotations):
    wrong = {"cat": "cats", "hot dog": "hotdog", "bus": "zeppelin"}
    text = changed(plain.truth, categories=lambda k: {"name": wrong.get(k["name"], k["name"])})
    assert with_annotations(text, status=2).splitlines()[-3:] == [
        "  category 3: 'hotdog' is not among the labels; did you mean 'hot dog'?",
        "  category 7: 'zeppelin' is not among the labels",
        "  category 18: 'cats' is not among the labels; did you mean 'cat'?",
    ]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(workbench.furnish(tmp_path))
    return tmp_path


DETECTOR = ["eval", "detector.tflite", "--labels", "labels.txt"]


def test_pictures_are_found_and_checked(keel_json, run_keel, bench, save):
    coco = json.loads((bench / "annotations.json").read_text())
    text = changed(coco, images=lambda i: {"file_name": "a.png", "width": 12, "height": 12})
    file = save("coco/annotations/instances_val2017.json", text)
    assert "--images" in run_keel(*DETECTOR, file, status=2).stderr
    save("coco/val2017/a.png", (bench / "dataset/images/0.png").read_bytes())
    results = keel_json(*DETECTOR, file)
    assert (results["map50"], results["map"]) == (1, pytest.approx(0.7))  # An IoU of 5/6.
    Image.new("RGB", (24, 12)).save(bench / "coco/val2017/a.png")
    assert "annotations are for 12 x 12" in run_keel(*DETECTOR, file, status=2).stderr


NAMES = {
    "data.yaml": "nc: 3\nnames: ['bee', \"fox\",\n  cat]  # In any order\n",
    "dataset.yml": "\ufefftrain: x\r\nnames:\r\n  0: bee\r\n  # None\r\n  2: 'cat'\r\nval: y\r\n",
    "custom.yaml": "names:\n- bee\n- fox\n- cat\nnc: 3\n",
    "labels/val/classes.txt": "bee\nfox\ncat\n",
}


@pytest.mark.parametrize(
    ("names", "lines", "data"),
    [
        ("data.yaml", "0 .2 .2 .2 .2\n2 0.5 0.5 0.5 0.41\n", "."),
        ("dataset.yml", "\ufeff0\t.2\t.2\t.2\t.2 \r\n\r\n2.0  5e-1 0.5 0.5 0.41", "images/val"),
        ("custom.yaml", "0,.2,.2,.2,.2\n2 .25 .295 .75 .3 .5 .705\n", "labels/val/"),
        ("labels/val/classes.txt", "0, .2, .2, .2, .2\r2 0.5 0.5 0.5 0.41\r", "images"),
    ],
)
def test_yolo_folders_as_people_save_them(keel_json, bench, save, names, lines, data):
    for name in ("a.1.JPG", "empty.jpg"):
        save(f"set/images/val/{name}", (bench / "cat.jpg").read_bytes())
    save("set/labels/val/a.1.txt", lines)
    save(f"set/{'labels/classes.txt' if data == 'images' else names}", NAMES[names])
    results = keel_json(*DETECTOR, f"set/{data}")
    assert results["scored"] == 2
    precisions = {each["label"]: each["ap"] for each in results["classes"]}
    assert precisions == pytest.approx({"bee": 1, "cat": 0.7})
    assert results["worst_cases"][0]["summary"] == "0 missed, 2 false alarms"


@pytest.mark.parametrize(
    ("file", "places", "split"),
    [
        ("set/data.yaml", "path: /elsewhere\nval: images/val  # 1 image", "set/{}/val"),
        ("set/data.yaml", "train: ../train/images\nval: ../valid/images", "set/valid/{}"),
        ("configs/a.yml", "path: ../set\nval: ['images\\\\val']", "set/{}/val"),
    ],
)
def test_a_data_yaml_leads_to_its_pictures(keel_json, bench, save, file, places, split):
    save(split.format("images") + "/a.jpg", (bench / "cat.jpg").read_bytes())
    save(split.format("labels") + "/a.txt", "0 .2 .2 .2 .2\n2 0.5 0.5 0.5 0.41\n")
    results = keel_json(*DETECTOR, save(file, f"{places}\n{NAMES['data.yaml']}"))
    precisions = {each["label"]: each["ap"] for each in results["classes"]}
    assert precisions == pytest.approx({"bee": 1, "cat": 0.7})


def test_annotations_that_are_not_used_are_named(run_keel, bench, save):
    for text, words in [("val: gone", "gone, is no folder"), ("nc: 3", "'val' is not one folder")]:
        assert words in run_keel(*DETECTOR, save("a.yaml", text), status=2).stderr
    for name, words in [("a.xml", "Pascal VOC"), ("_annotations.coco.json", "give that file")]:
        save("set/valid/a.jpg", (bench / "cat.jpg").read_bytes())
        save(f"set/valid/{name}", "")
        assert words in run_keel(*DETECTOR, "set").stderr
    save("dataset/images/new.jpg", (bench / "cat.jpg").read_bytes())
    assert "new.txt, have no objects" in run_keel(*DETECTOR, "dataset").stderr


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("2 0,5 0,5 0,5 0,4", "0.txt: line 1: '0,5' is no number; write decimals with a point"),
        ("\n2 6 6 6 5", "line 2: 6 is no share of the picture"),
        ("2 .5 .5 .5 .4 .9", "the score of a prediction"),
        ("cat .5 .5 .5 .4", "'cat' is no number"),
        ("3 .5 .5 .5 .4", "there is no class 3"),
        ("65535 .5 .5 .5 .4", "65535 is no class number"),
    ],
)
def test_the_wrong_line_of_a_label_file_is_named(run_keel, bench, lines, words):
    (bench / "dataset/labels/0.txt").write_text(lines)
    assert words in run_keel(*DETECTOR, "dataset", status=2).stderr


def test_yolo_keypoints_equal_cocos(keel_json, task_set, save, tmp_path):
    data = task_set("keypoints", count=9)
    coco = copy.deepcopy(data.truth)
    coco["images"].sort(key=lambda image: image["file_name"])
    shutil.copytree(data.data.parent / "images", tmp_path / "flat")
    for number, image in enumerate(coco["images"]):
        size, lines = np.array([image["width"], image["height"]]), []
        for each in (a for a in data.truth["annotations"] if a["image_id"] == image["id"]):
            corner, sides = np.reshape(each["bbox"], (2, 2)) / size
            points = np.reshape(each["keypoints"], (17, 3)) / [*size, 1]
            lines.append(" ".join(map(str, [0, *(corner + sides / 2), *sides, *points.ravel()])))
            # An array has no size of its own but the input's.
            coco["annotations"][each["id"] - 1] |= {
                "image_id": number,
                "iscrowd": 0,
                "area": 0.53 * 16 * sides.prod(),
                "bbox": [*(4 * corner), *(4 * sides)],
                "keypoints": (points * [4, 4, 1]).ravel().tolist(),
            }
        save(f"flat/{image['file_name'][:-4]}.txt", "\n".join(lines))
        image.update(id=number, width=4, height=4)
    expected = keel_json("eval", data.model, save("flat/people.json", json.dumps(coco)))["map"]
    assert keel_json("eval", data.model, tmp_path / "flat")["map"] == pytest.approx(expected)
    assert expected > 0


@pytest.mark.unsanitized
@pytest.mark.parametrize("count", [3000, pytest.param(50_000, marks=pytest.mark.full)])
def test_memory_grows_only_with_annotations_and_detections(keel_program, bench, summarize, count):
    def peak_bytes(images):
        outline = [list(range(20))]
        coco = {
            "images": [{"id": i, "file_name": "dataset/images/0.png"} for i in range(images)],
            "annotations": [
                {"image_id": i, "category_id": 1, "bbox": [3, 3, 6, 5], "segmentation": outline}
                for i in range(images)
            ],
            "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "bee"}],
        }
        coco["images"].append({"id": images, "file_name": "pipe.png"})
        (bench / "many.json").write_text(json.dumps(coco))
        command = [keel_program, *DETECTOR, "many.json", "--workers", "1"]
        # The pipe holds the program at its last picture.
        with subprocess.Popen(command) as process, (bench / "pipe.png").open("wb"):
            status = (bench / f"/proc/{process.pid}/status").read_text()
        peak, files = (int(status.split(field)[1].split()[0]) for field in ("VmHWM:", "RssFile:"))
        return 1024 * (peak - files)

    os.mkfifo(bench / "pipe.png")
    each = (peak_bytes(count) - peak_bytes(10)) / count
    summarize(f"{count} pictures of one annotation and two detections took {each:.0f} bytes each")
    assert each < 1000  # A picture's input alone has 12,288.
