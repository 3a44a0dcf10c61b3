"""keel compare."""

import re

import numpy as np
import pytest

from support.builder import Graph


@pytest.mark.parametrize("layer", range(5))
def test_the_altered_layer_is_found(keel_json, layers, layer):
    models = layers(), layers("altered.tflite", altered=layer)
    result = keel_json("compare", *models, status=1)
    assert result["first_difference"]["operator"]["index"] == 2 * layer
    assert result["first_difference"]["name"] == f"net/layer_{layer}/dense"
    assert result["first_divergence"] == next(
        each for each in result["tensors"] if not each["equal"] and each["snr_db"] < 60
    )
    assert [each["equal"] for each in result["tensors"]] == [i < 2 * layer for i in range(10)]


def test_text_names_the_layer(run_keel, layers):
    done = run_keel("compare", layers(), layers("altered.tflite", altered=1), status=1)
    assert "part (under 60 dB) at operator 2 (FULLY_CONNECTED), tensor 'net/layer_1/" in done.stdout


def test_float_against_quantized_equals_numpy(keel_json, run_keel, layers, save, tmp_path):
    stored = Graph().random((1, 32), "int8", -127, 127)
    x = save("x.npy", (stored / 127).astype(np.float32))
    models = layers(), layers("int8.tflite", quantized=True, names=list("abcdefghij"))
    result = keel_json("compare", *models, "--input", x)
    assert result["agree"] and len(result["tensors"]) == 10
    run_keel("run", models[0], "-i", x, "-o", tmp_path / "float")
    run_keel("run", models[1], "-i", save("q.npy", stored), "-o", tmp_path / "int8")
    expected = np.load(tmp_path / "float/output_0.npy").astype(float)
    actual = np.load(tmp_path / "int8/output_0.npy") / 128
    norm, (output,) = np.linalg.norm, result["outputs"]
    assert output["max_abs"] == pytest.approx(abs(expected - actual).max())
    assert output["snr_db"] == pytest.approx(
        20 * np.log10(norm(expected) / norm(expected - actual))
    )
    assert output["cosine"] == pytest.approx(
        (expected * actual).sum() / norm(expected) / norm(actual)
    )


def test_two_settings(keel_json, run_keel, layers):
    assert "reference kernels" in run_keel("compare", layers()).stderr
    result = keel_json("compare", layers(), "--other-disable", "xnnpack")
    assert result["agree"] and result["first_divergence"] is None
    assert keel_json("compare", layers(), layers())["first_difference"] is None
    assert not keel_json("compare", layers(), "--min-snr", 400, status=1)["agree"]


def test_the_first_nan_is_named(keel_json, save):
    def model(name, shift):
        g = Graph()
        shifted = g.op("ADD", [g.parameter((8,)), g.const([shift])], (8,))
        return save(name, g.build(g.op("NEG", [g.op("SQRT", [shifted], (8,))], (8,))))

    nan = keel_json("compare", model("a", 1.0), model("b", -2.0), status=1)["first_nan"]
    assert nan["operator"]["type"] == "SQRT"
    assert (nan["nan_in_first"], nan["nan_in_second"], nan["non_finite"]) == (False, True, 8)


def test_models_of_other_structure_match_by_name(keel_json, run_keel, save):
    def model(name, kinds):
        g = Graph()
        x = g.parameter((4,))
        for kind in kinds:
            (x,) = g.op(kind, [x], outputs=[g.tensor((4,), name=kind)])
        return save(name, g.build(x))

    result = keel_json("compare", model("a", ["EXP", "NEG"]), model("b", ["ABS", "EXP", "NEG"]))
    assert [each["name"] for each in result["tensors"]] == ["EXP", "NEG"]
    g = Graph()
    two = save("two", g.build([g.parameter((4,)), g.parameter((4,))]))
    assert "1 and 2 inputs" in run_keel("compare", model("a", ["EXP"]), two, status=2).stderr


@pytest.mark.parametrize("layer", [0, 3])
def test_the_layer_that_adds_the_error_is_ranked_first(keel_json, run_keel, layers, layer):
    models = layers(), layers("altered.tflite", altered=layer)
    worst = keel_json("compare", *models, status=1)["worst_layers"]
    assert worst[0]["name"] == f"net/layer_{layer}/dense"
    assert worst[0]["loss_db"] == pytest.approx(80 - worst[0]["snr_db"])
    brief, whole = (run_keel("compare", *models, *f, status=1).stdout for f in ([], ["--all"]))
    every_tensor = {f"net/layer_{i}/{part}" for i in range(5) for part in ("dense", "tanh")}
    brief, whole = (set(re.findall(r"net/\S+\w", text)) for text in (brief, whole))
    assert worst[0]["name"] in brief and brief < every_tensor == whole


def constant_model(save, name, first, values):
    g = Graph()
    g.parameter(*first)
    return save(name, g.build(g.op("ADD", [g.const(values), g.const(np.float32(0))], values.shape)))


def yolo(*candidates):
    head = np.zeros((1, 6, 21), np.float32)
    head[0, :, : len(candidates)] = np.transpose(candidates)
    return head


PICTURE, IDS = ((1, 32, 32, 3),), ((1, 2), "int32")
CAT, DOG = [0.5, 0.5, 0.4, 0.4, 0.9, 0], [0.2, 0.2, 0.2, 0.2, 0, 0.6]
STRIPE = np.float32(np.arange(32 * 32 * 2).reshape(1, 32, 32, 2) % 64 == 1)


@pytest.mark.parametrize(
    ("task", "first", "before", "alike", "unlike", "words"),
    [
        ("classification", PICTURE, [[1, 2]], [[1, 3]], [[3, 2]], "was dog (2) and is cat (3)"),
        ("detection", PICTURE, yolo(CAT, DOG), 0.99 * yolo(CAT, DOG), yolo(CAT),
         "only the first finds dog 0.60"),
        ("segmentation", PICTURE, STRIPE, 2 * STRIPE, 0 * STRIPE, "3.12% of the pixels"),
        ("token-classification", IDS, [[[1, 2], [2, 1]]], [[[1, 3], [2, 0]]], [[[1, 2], [1, 2]]],
         "1 of 2 tokens"),
        ("embedding", IDS, [[3, 4]], [[6, 8.1]], [[4, 3]], "cosine of 0.960000"),
    ],
)  # fmt: skip
def test_it_leads_with_whether_the_answers_changed(
    keel_json, run_keel, save, task, first, before, alike, unlike, words
):
    a, b, c = (
        constant_model(save, name, first, np.float32(values))
        for name, values in zip("abc", (before, alike, unlike), strict=True)
    )
    flags = ["--task", task, "--labels", save("labels.txt", "cat\ndog\n"), "--padding-mask", "none"]
    assert keel_json("compare", a, b, *flags, status=1)["answers_changed"] is False
    assert keel_json("compare", a, c, *flags, status=1)["answers_changed"] is True
    lead = run_keel("compare", a, c, *flags, status=1).stdout.splitlines()[0]
    assert lead.startswith("The answers changed") and words in lead


def test_an_unclear_task_has_no_answer(keel_json, layers):
    result = keel_json("compare", layers(), layers("altered.tflite", altered=4), status=1)
    assert result["answers_changed"] is None and "unclear" in result["summary"]
    assert keel_json("compare", layers(), layers())["answers_changed"] is False
