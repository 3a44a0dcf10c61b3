"""keel compare."""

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
