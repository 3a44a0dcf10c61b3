"""keel run recognises a model's task, and prints and draws its answer."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from support import containers, task_sets, workbench
from support.builder import Graph

GREY = (90, 90, 90)


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (400, 200), GREY).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture
def command(save, photo):
    """command(name=array...) runs a model for 64 x 64 pixels that has these outputs."""

    def make(bundle=None, **outputs):
        outputs = {name: v if v.dtype.kind == "i" else np.float32(v) for name, v in outputs.items()}
        file = io.BytesIO(task_sets.echo_model(np.zeros((1, 64, 64, 3), np.float32), **outputs))
        if bundle:
            with zipfile.ZipFile(file, "a") as archive:
                archive.writestr(*bundle)
        arrays = [word for name, v in outputs.items() for word in ("-i", save(f"{name}.npy", v))]
        return ["run", save("model.tflite", file.getvalue()), "-i", photo, *arrays]

    return make


def padded(rows, count):
    rows = np.array(rows, float)
    return np.pad(rows, ((0, count - len(rows)), (0, 0)))[np.newaxis]


def found(result):
    return [(each["index"], round(each["score"], 3), np.round(each["bbox"], 2).tolist())
            for each in result["detections"]]  # fmt: skip


# With a second of the same class that is suppressed, one of another that is not, and a faint one.
CANDIDATES = np.array([[32, 32, 16, 16, 0.1, 0.9], [33, 32, 16, 16, 0, 0.8],
                       [32, 32, 16, 16, 0.7, 0], [8, 24, 8, 8, 0.2, 0]])  # fmt: skip
IN_SHARES = CANDIDATES / [64, 64, 64, 64, 1, 1]
LETTERBOXED = [(1, 0.9, [150, 50, 100, 100]), (0, 0.7, [150, 50, 100, 100])]


@pytest.mark.parametrize(
    ("head", "flags"),
    [
        (padded(CANDIDATES, 84).transpose(0, 2, 1), []),
        (padded(IN_SHARES, 84).transpose(0, 2, 1), []),
        (padded(np.insert(IN_SHARES * [1, 1, 1, 1, 2, 2], 4, 0.5, axis=1), 252), []),
        (padded([[24, 24, 40, 40, 0.7, 0], [24, 24, 40, 40, 0.9, 1]], 300), ["--task=detection"]),
    ],
    ids=["pixels", "shares", "objectness", "end-to-end"],
)
def test_yolo_boxes_map_back_through_the_letterbox(keel_json, command, head, flags):
    result = keel_json(*command(head=head), *flags)
    assert result["task"] == "detection" and found(result) == LETTERBOXED


@pytest.mark.parametrize(
    ("flags", "box"),
    [
        ("--resize stretch", [150, 75, 100, 50]),
        ("--resize crop", [175, 75, 50, 50]),
        ("--resize stretch --crop 0.5", [175, 87.5, 50, 25]),
        ("--crop 0.5", [175, 75, 50, 50]),
    ],
)
def test_boxes_map_back_through_any_resizing(keel_json, command, flags, box):
    result = keel_json(*command(head=padded(CANDIDATES, 84).transpose(0, 2, 1)), *flags.split())
    assert found(result)[0][2] == box


def test_yolo_gets_its_own_preprocessing(run_keel, keel_json, command, tmp_path):
    run = command(head=padded(CANDIDATES, 84).transpose(0, 2, 1))

    def column(*flags):
        run_keel(*run, "--tensor", "picture", "-o", tmp_path, *flags)
        return np.load(tmp_path / "tensor_0_0.npy")[0, [0, 32], 0, 0].tolist()

    assert column() == pytest.approx([114 / 255, 90 / 255])
    assert column("--pad-value", 7, "--std", 1) == [7, 90]
    assert len(keel_json(*run, "--min-score", 0.1, "--nms-iou", 0.9)["detections"]) == 4


@pytest.mark.parametrize(
    "bundle",
    [
        ("temp_meta.txt", repr({"task": "pose", "names": {0: "it's"}, "kpt_shape": [2, 3]})),
        ("metadata.json", '{"task": "pose", "names": {"0": "it\\u0027s"}, "kpt_shape": [2, 3]}'),
    ],
)
def test_the_exporters_description_names_task_and_classes(keel_json, command, bundle):
    head = padded([[0.5, 0.5, 0.25, 0.25, 0.9, 32, 24, 0.5, 16, 32, 1]], 84).transpose(0, 2, 1)
    (pose,) = keel_json(*command(bundle, head=head))["detections"]
    assert pose["label"] == "it's"
    assert [(k["x"], k["y"], k["score"]) for k in pose["keypoints"]] == [
        (200, 50, 0.5),
        (100, 100, 1),
    ]


def test_yolo_grids_need_their_anchors(run_keel, keel_json, command):
    coarse, fine = np.full((1, 2, 2, 12), -20.0), np.full((1, 4, 4, 12), -20.0)
    fine[0, 1, 2, 6:] = [0, 0, np.log(2), 0, 20, 0]
    run = command(coarse=coarse, fine=fine)
    assert "see --anchors" in run_keel(*run).stderr
    result = keel_json(*run, "--anchors", "2,2,4,8,16,16,32,32")
    assert found(result) == [(0, 0.5, [225, 25, 50, 50])]
    assert "6 numbers" in run_keel(*run, "--anchors", "1,2,3,4,5,6", status=2).stderr


LISTS = {"a": padded([[0.25, 0.5, 0.75, 1.5]], 3), "b": np.array([[0.75, 0.25, 0]]),
         "c": np.array([[1.0, 0, 0]])}  # fmt: skip


def test_a_detectors_scores_are_not_ranked_as_classes(run_keel, keel_json, command, save):
    flags = ["--labels", save("labels.txt", "person\ndog\ncat\n"), "--scores", 1]
    done = run_keel(*command(**LISTS), *flags)
    assert "the task is unclear" in done.stderr and "person" not in done.stdout
    result = keel_json(*command(**LISTS), *flags, "--task", "detection")
    assert found(result) == [(1, 0.75, [200, 50, 200, 100])]
    assert all(output["top"] == [] for output in result["outputs"])


@pytest.mark.parametrize(
    "labels",
    [
        "cat\ndog\n",
        "???\ncat\ndog\n",
        "0 cat\n1 dog\n7 fox\n",
        "1,cat\r\n2,dog\r\n",
        "name\ncat\ndog",
    ],
)
def test_labels_of_a_detector_that_does_not_count_its_classes(keel_json, command, save, labels):
    run = command(boxes=LISTS["a"], scores=LISTS["b"], classes=LISTS["c"])
    assert keel_json(*run, "--labels", save("l.txt", labels))["detections"][0]["label"] == "dog"


def test_keypoints_of_each_layout(keel_json, command):
    def point(index, *flags, **outputs):
        result = keel_json(*command(**outputs), *flags)
        each = result["detections"][0]["keypoints"][index]
        return each["name"], each["x"], each["y"], each["score"]

    movenet, heatmaps = np.zeros((1, 1, 17, 3)), np.zeros((1, 5, 5, 17))
    movenet[0, 0, 5], heatmaps[0, 1, 2, 5] = [0.25, 0.5, 1], 40
    assert point(5, pose=movenet) == ("left_shoulder", 200, 50, 1)
    for maps in (heatmaps, heatmaps.transpose(0, 3, 1, 2).copy()):
        assert point(5, "--task=keypoints", maps=maps) == ("left_shoulder", 200, 60, 40)
    offsets = np.zeros((1, 5, 5, 34))
    offsets[0, 1, 2, [5, 22]] = 8, -16
    assert point(5, maps=heatmaps, offsets=offsets) == ("left_shoulder", 100, 75, 1)
    body = np.tile([32, 16, 0, 0, 9.0], (1, 39))
    assert point(11, row=body, maps=np.zeros((1, 8, 8, 39))) == ("left_shoulder", 200, 50, 0.5)
    assert point(1, "--task=keypoints", row=np.array([[0, 0, 0, 32, 16, 7.0]])) == ("1", 200, 50, 1)


LEFT_QUARTER = np.broadcast_to(np.arange(64) < 16, (1, 64, 64))


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        (np.int32(LEFT_QUARTER), []),
        (np.stack([~LEFT_QUARTER, LEFT_QUARTER], -1), []),
        (np.stack([~LEFT_QUARTER, LEFT_QUARTER], 1), []),
        (LEFT_QUARTER[:, ::4, ::4, np.newaxis] - 0.5, ["--task", "segmentation"]),
    ],
)
def test_masks_of_each_layout_are_drawn(keel_json, command, tmp_path, output, flags):
    result = keel_json(*command(mask=output), *flags, "--draw", tmp_path / "drawn.png")
    assert [(each["index"], each["share"]) for each in result["segments"]] == [(0, 0.75), (1, 0.25)]
    is_tinted = (np.asarray(Image.open(tmp_path / "drawn.png")) != GREY).any(-1)
    assert is_tinted[:, :100].all() and not is_tinted[:, 100:].any()


@pytest.mark.parametrize("name", ["drawn.png", "drawn.BMP", "drawn.jpg"])
def test_a_box_is_drawn_where_it_is(run_keel, command, tmp_path, name):
    head = padded(CANDIDATES[:1], 84).transpose(0, 2, 1)
    done = run_keel(*command(head=head), "--draw", tmp_path / name)
    assert done.stdout.splitlines()[-1].split() == ["0.90", "150", "50", "100", "100", "1"]
    is_drawn = (abs(np.asarray(Image.open(tmp_path / name), int) - GREY) > 40).any(-1)
    assert is_drawn[100, [150, 249]].all() and is_drawn[[50, 149], 200].all()
    assert not is_drawn[60:140, 160:240].any() and not is_drawn[:, :140].any()


@pytest.mark.parametrize(
    "outputs",
    [
        {"picture_again": np.zeros((1, 64, 64, 3))},
        {"depth": np.zeros((1, 64, 64, 1))},
        {"heatmaps": np.zeros((1, 16, 16, 17))},
        {"row": np.zeros((1, 10))},
        {"pose_or_52_classes": np.zeros((1, 56, 84))},
        {"logits": np.zeros((1, 50, 91)), "encodings": np.zeros((1, 50, 4))},
    ],
    ids=lambda outputs: next(iter(outputs)),
)
def test_what_is_unclear_is_said(run_keel, keel_json, command, tmp_path, outputs):
    assert keel_json(*command(**outputs))["task"] == "unknown"
    done = run_keel(*command(**outputs), "--draw", tmp_path / "drawn.png", status=2)
    assert "the task is unclear" in done.stderr and not (tmp_path / "drawn.png").exists()


def test_wrong_usage(run_keel, command, save):
    run = command(row=np.zeros((1, 10)))
    assert "does not fit this model" in run_keel(*run, "--task", "detection", status=2).stderr
    assert "there are classification" in run_keel(*run, "--task", "magic", status=2).stderr
    assert ".png, .jpg" in run_keel(*run, "--draw", "x.gif", status=2).stderr
    assert "needs an input" in run_keel(*run[:2], "--seed=1", "--draw", "x.png", status=2).stderr


def test_tokens_and_entities_leave_padding_out(run_keel, keel_json, save):
    run = ["run", save("m.tflite", task_sets.tagger(6)),
           "-i", save("ids.npy", np.int32([[0, 1, 2, 6, 3, 3]])),
           "-i", save("mask.npy", np.int32([[1, 1, 1, 1, 0, 0]])),
           "--labels", save("tags.txt", "\n".join(task_sets.TAGS))]  # fmt: skip
    result = keel_json(*run)
    assert [each["label"] for each in result["tokens"]] == ["O", "B-PER", "I-PER", "S-ORG"]
    assert [list(each.values()) for each in result["entities"]] == [["PER", 1, 2], ["ORG", 3, 3]]
    assert len(keel_json(*run, "--padding-mask", "none")["tokens"]) == 6
    assert "Entities in 4 tokens" in run_keel(*run).stdout


def test_classes_and_embeddings(keel_json, save, photo):
    result = keel_json("run", save("m.tflite", workbench.classifier()), "-i", photo)
    assert (
        result["task"] == "classification" and result["classes"] == result["outputs"][0]["top"][0]
    )
    g = Graph()
    model = save("m.tflite", g.build(g.op("L2_NORMALIZATION", [g.parameter((1, 2))], (1, 2))))
    result = keel_json("run", model, "-i", save("x.npy", np.float32([[3, 4]])))
    assert result["embedding"] == pytest.approx([0.6, 0.8])


def test_labels_with_control_characters_stay_text(run_keel, command, save, hostile_names, tmp_path):
    labels = save("labels.txt", f"{hostile_names[0]}\n{hostile_names[4]}\n")
    run = command(head=padded(CANDIDATES, 84).transpose(0, 2, 1))
    for flags in ([], ["--json"]):
        text = run_keel(*run, "--labels", labels, "--draw", tmp_path / "drawn.png", *flags).stdout
        assert hostile_names[0] in text and "[2J" in text and not {*"\x1b\x07\x9b"} & {*text}


def overlap(box, expected):
    (a, b), (c, d) = np.reshape(box, (2, 2)), np.reshape(expected, (2, 2))
    shared = np.maximum(np.minimum(a + b, c + d) - np.maximum(a, c), 0).prod()
    return shared / (b.prod() + d.prod() - shared)


@pytest.mark.parametrize("name", ["corpus/ssd_mnv1_u8", "corpus-2/yolov8n_int8_2023"])
def test_real_detectors_find_the_cat(keel_json, shared, name):
    model = shared / name / "model.tflite"
    if not model.exists():
        pytest.skip(f"{name} is absent")
    best = keel_json("run", model, "-i", shared / "media/cat_720p.jpg")["detections"][0]
    assert best["label"] == "cat" and overlap(best["bbox"], [120, 76, 788, 644]) > 0.7


def test_a_real_segmenter_and_pose_model_find_the_astronaut(keel_json, corpus, shared):
    photo = shared / "media/astronaut.png"
    segments = keel_json("run", corpus["deeplab_dm05_u8"].path, "-i", photo)["segments"]
    assert {each["index"] for each in segments[:2]} == {0, 15}  # Pascal VOC's person.
    (pose,) = keel_json("run", corpus["movenet_int8"].path, "-i", photo)["detections"]
    nose = pose["keypoints"][0]
    assert nose["name"] == "nose" and np.hypot(nose["x"] - 224, nose["y"] - 122) < 20


def test_a_model_in_a_container_has_its_own_labels(keel_json, command):
    description = '{"task": "classify", "names": {"0": "cat", "1": "dog"}}'
    words = command(("metadata.json", description), scores=np.array([[0.1, 0.9]]))
    model = words[1].read_bytes()
    for packed in (
        containers.task({"inner.tflite": model}),
        containers.litertlm([(containers.MODEL, None, model)]) + bytes(1 << 17),
    ):
        words[1].write_bytes(packed)
        assert [each["label"] for each in keel_json(*words)["classes"]] == ["dog", "cat"]
