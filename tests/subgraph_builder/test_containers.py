"""Models inside a .litertlm or a .task, and weights outside a model."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import keel
from support import containers
from support.builder import Graph
from support.containers import DECODER, MODEL, WEIGHTS, litertlm, task, with_external_weights

X = np.ones((1, 32), np.float32)


def scaling(factor):
    """A model that multiplies by `factor`, with weights that get packed."""
    g = Graph()
    weights = g.const(np.eye(32, dtype=np.float32) * factor, name="w")
    return g.model(g.op("FULLY_CONNECTED", [g.parameter(X.shape), weights, None], X.shape))


def tflite(factor):
    return containers.serialize(scaling(factor))


def factor_of(model):
    (factor,) = set(keel.Runner(model).run(X)[0].ravel().tolist())
    return factor


PAIRS = {
    "litertlm": litertlm([(MODEL, "tf_lite_aux", tflite(3)), (MODEL, DECODER, tflite(2))]),
    "unaligned litertlm": litertlm(
        [(1, None, b"x"), (MODEL, "TF_LITE_AUX", tflite(3)), (MODEL, None, tflite(2))], alignment=1
    ),
    "task": task({"tf_lite_aux": tflite(3), DECODER.upper(): tflite(2)}),
    "plain zip": task({"tf_lite_aux": tflite(3), DECODER: tflite(2)}, is_aligned=False),
}


@pytest.mark.parametrize("content", PAIRS.values(), ids=PAIRS)
def test_every_way_of_opening_takes_a_container(content, tmp_path):
    (tmp_path / "alone").write_bytes(content)
    (tmp_path / "asset").write_bytes(bytes(13) + content + b"more")
    with (tmp_path / "asset").open("rb") as asset:
        for section, factor in ((None, 2), ("tf_lite_aux", 3)):
            for model in (
                keel.Model(tmp_path / "alone", section=section),
                keel.Model(content, section=section),
                keel.Model.from_descriptor(asset.fileno(), 13, len(content), section=section),
            ):
                assert factor_of(model) == factor_of(pickle.loads(pickle.dumps(model))) == factor
                assert model.content() == tflite(factor)


def test_a_task_has_the_zeros_that_mediapipe_puts_first():
    assert PAIRS["task"].startswith(b"\0") and PAIRS["plain zip"].startswith(b"PK")


def test_sections_are_listed_and_read():
    model = keel.Model(
        litertlm([
            (containers.METADATA, None, b""), (containers.SENTENCEPIECE, None, b"pieces"),
            (MODEL, DECODER, tflite(2)), (WEIGHTS, DECODER, b"12"), (99, None, b"new"),
            (containers.TOKENIZER_JSON, "tf_lite_aux", b"json"),
        ])
    )  # fmt: skip
    assert [(each.name, each.kind, each.bytes) for each in model.sections] == [
        ("metadata", "language-info", 0),
        ("tokenizer", "sentencepiece", 6),
        (DECODER, "model", len(tflite(2))),
        (f"{DECODER}.weights", "weights", 2),
        ("section_4", "other", 3),
        ("tf_lite_aux.tokenizer", "tokenizer-json", 4),
    ]
    assert model.read_section("tokenizer") == b"pieces"
    with pytest.raises(keel.InvalidArgumentError, match="no section 'x'"):
        model.read_section("x")
    assert keel.Model(tflite(2)).sections == []


def test_the_choice_among_models_is_never_guessed():
    inner = task({"detector.tflite": tflite(3), "marks.tflite": tflite(4)})
    content = task({"hands.task": inner, "notes.txt": b"text"})
    with pytest.raises(keel.InvalidArgumentError, match=r"2 models.*'hands\.task/marks\.tflite'"):
        keel.Model(content)
    assert factor_of(keel.Model(content, section="hands.task/marks.tflite")) == 4
    for name in ("missing", "notes.txt"):
        with pytest.raises(keel.InvalidArgumentError, match=f"no model '{name}'; it has 'hands"):
            keel.Model(content, section=name)
    assert factor_of(keel.Model(task({"notes.txt": b"text", "only": tflite(5)}))) == 5
    with pytest.raises(keel.InvalidArgumentError, match=r"only in a \.litertlm"):
        keel.Model(tflite(2), section="only")


def test_an_archive_with_the_fields_of_one_over_4_gib(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    content = task({"first": bytes(99), DECODER: tflite(2)}, is_aligned=False)
    assert b"PK\6\6" in content
    assert factor_of(keel.Model(content)) == 2


def test_what_a_container_says_of_its_language_model():
    turns = [("<u>", "</u>"), ("<m>", "</m>"), ("<s>", "</s>")]
    formats = dict(zip(("user", "assistant", "system"), turns, strict=True))
    metadata = containers.llm_metadata([300], ["end", [1, 200]], "{{ é }}", turns)
    stops = (keel.SpecialToken("end", ()), keel.SpecialToken("", (1, 200)))
    model = keel.Model(litertlm([(containers.METADATA, None, metadata), (MODEL, None, tflite(2))]))
    assert model.language == keel.LanguageInfo(
        keel.SpecialToken("", (300,)), stops, "{{ é }}", formats
    )

    message = containers.message
    roles = message(*((n, message((2, a), (3, b))) for n, (a, b) in enumerate(turns, 1)))
    parameters = message((4, 300), (5, "end"), (17, roles), (8, message((2, "old"))))
    model = keel.Model(task({"METADATA": parameters, DECODER.upper(): tflite(2)}))
    assert model.language == keel.LanguageInfo(
        keel.SpecialToken("", (300,)), stops[:1], "", formats
    )


def nested(depth):
    return task({"in.task": nested(depth - 1)}) if depth > 1 else task({"model": tflite(2)})


ONE = [(MODEL, DECODER, tflite(2))]
Damaged, Unsupported = keel.InvalidModelError, keel.UnsupportedError
REFUSALS = {
    "cannot reach from byte 900 to 800": (Damaged, lambda: litertlm(ONE, ranges=[(900, 800)])),
    "cannot reach from byte 0": (Damaged, lambda: litertlm(ONE, ranges=[(0, 800)])),
    "but needs 9223": (Damaged, lambda: litertlm(ONE, ranges=[(900, 1 << 63)])),
    "version 2": (Unsupported, lambda: litertlm(ONE, version=2)),
    "holds no .tflite": (Damaged, lambda: litertlm([])),
    f"section '{DECODER}': .*HTML": (Damaged, lambda: litertlm([(MODEL, DECODER, b"<html>...")])),
    "metadata .* damaged": (Damaged, lambda: litertlm([(5, None, b"\x3a\x09ab"), *ONE])),
    "limit of 4194304 bytes": (Unsupported, lambda: litertlm([(5, None, bytes(5 << 20)), *ONE])),
    "ZIP archive without one": (Damaged, lambda: task({"config.json": b"{}"})),
    "compressed": (Unsupported, lambda: task({"m.tflite": tflite(2)}, compression=8)),
    "limit of 4096 sections": (Unsupported, lambda: task({str(i): b"" for i in range(4097)})),
    "limit of 1024 bytes": (Unsupported, lambda: task({"n" * 1025: tflite(2)})),
    "limit of 4 archives": (Unsupported, lambda: nested(5)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    error, make = REFUSALS[message]
    with pytest.raises(error, match=message):
        keel.Model(make())


@pytest.mark.parametrize("content", PAIRS.values(), ids=PAIRS)
def test_a_container_cut_anywhere_is_refused(content):
    for size in [*range(8, 300), *range(300, len(content) - 8, 61)]:
        with pytest.raises(keel.InvalidModelError, match="truncated or damaged"):
            keel.Model(content[:size])


def test_the_models_of_a_container_share_a_cache_folder(tmp_path):
    (tmp_path / "pair").write_bytes(PAIRS["litertlm"])
    for section, factor in ((DECODER, 2), ("tf_lite_aux", 3)) * 2:
        model = keel.Model(tmp_path / "pair", section=section, cache_dir=tmp_path / "cache")
        assert factor_of(model) == factor
    assert len(list((tmp_path / "cache").glob("*.weights"))) == 2


def test_the_program_lists_and_chooses_sections(run_keel, tmp_path):
    (tmp_path / "pair").write_bytes(PAIRS["litertlm"])
    np.save(tmp_path / "x.npy", X)
    chosen = [tmp_path / "pair", "--section", "tf_lite_aux"]
    sections = json.loads(run_keel("inspect", *chosen, "--json").stdout)["sections"]
    assert [(s["name"], s["is_shown"]) for s in sections] == [
        ("tf_lite_aux", True),
        (DECODER, False),
    ]
    assert f"{DECODER} (shown)" in run_keel("inspect", tmp_path / "pair").stdout
    run_keel("run", *chosen, "--input", tmp_path / "x.npy", "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), 3 * X)
    matrix = Path(__file__).parents[1] / "data/formats/matrix-1.json"
    assert "1 operator" in run_keel("check", *chosen, "--matrix", matrix).stdout


def save_apart(folder, group, factor=2, **fields):
    content, weights = with_external_weights(scaling(factor), group, **fields)
    folder.mkdir(exist_ok=True)
    (folder / "model.tflite").write_bytes(content)
    return folder / "model.tflite", weights


@pytest.mark.parametrize("name", ["weights.bin", "parts/weights.bin", "./a..b"])
def test_weights_beside_the_model(name, tmp_path, monkeypatch):
    path, weights = save_apart(tmp_path, name, packing="unpacked")
    with pytest.raises(keel.FileError, match=f"'w'.*'{name}'"):
        keel.Model(path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(weights)
    monkeypatch.chdir(tmp_path)
    assert factor_of(keel.Model("model.tflite")) == 2
    with pytest.raises(keel.UnsupportedError, match="by its path"):
        keel.Model(path.read_bytes())


def test_weights_in_a_section():
    def parts(factor, name):
        content, weights = with_external_weights(scaling(factor), "tflite_weights")
        return [(WEIGHTS, name, weights), (MODEL, name, content)]

    content = litertlm(parts(3, "tf_lite_aux") + parts(2, DECODER))
    assert factor_of(keel.Model(content)) == 2
    assert factor_of(keel.Model(content, section="tf_lite_aux")) == 3
    model, weights = with_external_weights(scaling(4), "w.bin")
    assert factor_of(keel.Model(task({"m": model, "w.bin": weights}))) == 4


def test_other_weights_get_other_packed_weights(tmp_path):
    for factor in (2, 3):
        path, weights = save_apart(tmp_path, "weights.bin", factor)
        (tmp_path / "weights.bin").write_bytes(weights)
        assert factor_of(keel.Model(path, cache_dir=tmp_path / "cache")) == factor


def test_a_name_cannot_leave_the_folder(tmp_path):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(save_apart(tmp_path / "m", "")[1])
    (tmp_path / "m" / "link").symlink_to(outside)
    (tmp_path / "m" / "up").symlink_to(tmp_path)
    names = ["../outside.bin", "up/../../outside.bin", str(outside), "..\\outside.bin", "C:x"]
    for name in [*names, "link", "up/outside.bin", "link\0", ""]:
        with pytest.raises(keel.UnsupportedError, match="does not lie in the model's folder"):
            keel.Model(save_apart(tmp_path / "m", name)[0])


def test_the_links_of_a_download_cache(tmp_path):
    path, weights = save_apart(tmp_path / "blobs", "weights.bin")
    (tmp_path / "blobs" / "0123").write_bytes(weights)
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.tflite").symlink_to(path)
    (tmp_path / "snapshot" / "weights.bin").symlink_to("../blobs/0123")
    assert factor_of(keel.Model(tmp_path / "snapshot" / "m.tflite")) == 2


def test_a_pipe_in_place_of_the_weights_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(keel.FileError, match="not a regular file"):
        keel.Model(save_apart(tmp_path, "pipe")[0])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"offset": 4}, Damaged, "truncated or damaged"),
        ({"offset": 2**64 - 1}, Damaged, "truncated or damaged"),
        ({"length": 8}, Damaged, "needs 4096 bytes"),
        ({"packing": "tiles"}, Unsupported, "packing 'tiles'"),
    ],
)
def test_an_external_buffer_that_does_not_fit(fields, error, message, tmp_path):
    path, weights = save_apart(tmp_path, "weights.bin", **fields)
    (tmp_path / "weights.bin").write_bytes(weights)
    with pytest.raises(error, match=f"'w'.*{message}"):
        keel.Model(path)
