"""Label files give the same names however they were saved."""

import json

import numpy as np
import pytest

from support.builder import Graph

NAMES = ["background", "tench, Tinca tinca", "caf\u00e9", "\u732b\U0001f431", "35 mm camera"]


@pytest.fixture
def names_from(run_keel, keel_json, save):
    """The label of each class, or with status 2 the message."""

    def read(content, *flags, classes=5, status=0):
        g = Graph()
        model = save("m.tflite", g.build(g.parameter((1, classes))))
        scores = save("x.npy", -np.arange(classes, dtype=np.float32)[np.newaxis])
        command = ["run", model, "-i", scores, "--labels", save("l.txt", content), *flags]
        if status:
            return run_keel(*command, status=status).stderr
        return [each["label"] for each in keel_json(*command)["outputs"][0]["top"][0]]

    return read


def lines(form, start=0, end="\n"):
    return "".join(form.format(i=i, name=name) + end for i, name in enumerate(NAMES, start))


@pytest.mark.parametrize(
    "content",
    [
        lines("{name}"),
        lines("{name}").strip(),
        "\ufeff" + lines("{name}", end="\r\n"),
        lines("{name}", end="\r"),
        "\n" + lines("  {name}\t", end="\n\n"),
        "My labels\n" + lines("{name}"),
        lines("{name};;") + ";;\n",
        lines('"{name}"'),
        lines("{i} {name}"),
        lines("{i}: {name}"),
        lines("{i}\t{name}", start=1),
        lines("{name};{i}"),
        lines("{i}.0,{name}"),
        "```\n" + lines("{name}") + "```",
        "\n```csv\nid,name\n" + lines('{i},"{name}"') + "```\n\n",
        "index,mid,display_name\n" + lines('{i},/m/0{i},"{name}"'),
        "\ufeffMy labels;\r\n;\r\nid;name\r\n" + lines("{i};{name}", end="\r\n"),
        "id,name\n" + lines('"{i}","{name}"'),
        "Index,Label,Display Name\n" + lines('{i},{i},"{name}"'),
        "id,name\n" + lines("{i},{name}"),
        "name,colour\n" + lines('"{name}",red'),
        "name;id;colour\n" + "".join(reversed(lines("{name};{i};red").splitlines(keepends=True))),
        ",id,name\n" + "".join(f'{4 - i},{i},"{NAMES[i]}"\n' for i in reversed(range(5))),
        json.dumps(NAMES),
        json.dumps(dict(enumerate(NAMES, 1)), indent=2, ensure_ascii=False),
        json.dumps({i: [name] for i, name in enumerate(NAMES)}, indent=1),
        json.dumps({"model_type": "bert", "id2label": dict(enumerate(NAMES)), "label2id": {}}),
        repr(dict(enumerate(NAMES))).replace("', ", "',\n "),
        "# Classes\n" + lines("item {{\n  id: {i}\n  name: '{name}'\n}}", start=1),
        lines('item{{name:"/m/0" id:{i} display_name:"{name}" keypoints {{id: 9 label: "}}"}} }}'),
        "".join(reversed(lines("{i},{name}").splitlines(keepends=True))),
    ],
)
def test_forms(names_from, content):
    assert names_from(content) == NAMES


def test_names_that_begin_with_numbers(names_from):
    signs = ["20 km/h", "30 km/h", "50 km/h"]
    assert names_from("\n".join(signs), classes=3) == signs


def test_names_may_be_punctuation(names_from):
    for names in (["[PAD]", "a", "[MASK]"], ["{", "a", "}"]):
        assert names_from("\n".join(names), classes=3) == names
    assert names_from(json.dumps([",", '"', ":"]), classes=3) == [",", '"', ":"]


def test_escapes_in_json(names_from):
    assert names_from(json.dumps(["a\tb", "c\\d"]), classes=2) == ["a\tb", "c\\d"]


def test_a_header_is_no_class_though_it_makes_the_count_fit(names_from):
    assert names_from("id,name,colour\n1,a,red\n2,b,blue\n", classes=3) == ["0", "a", "b"]


def test_numbers_may_leave_gaps(names_from):
    assert names_from("0 a\n3 d\n") == ["a", "1", "2", "d", "4"]


@pytest.mark.parametrize("form", ["name{}\n", "{0} name{0}\n"])
def test_1000_labels_for_1001_classes(names_from, form):
    content = "".join(form.format(i) for i in range(1000))
    said = names_from(content, classes=1001, status=2)
    assert "1000 labels for 1001 classes" in said and "--label-offset 1" in said
    assert names_from(content, "--label-offset", 1, classes=1001)[:2] == ["0", "name0"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no label"),
        ("a\nb\n", "2 labels for 5 classes"),
        ("0 a\n0 b\n1 c\n", "number 0 has two labels"),
        ('{"a": 0, "b": 1}', "'a' is no class number"),
        ('{"0": {"name": "a"}}', "item 0 is a map"),
        ("item { id: 1 name: 'a' }\nitem { id: 2 }", "item 2: it needs an id and a name"),
        ("item { id: 1 name: 'a", "item 1: it is not closed"),
        (lines("{i} {name}") + "# end\n", "'# end' has no number"),
        ('{"0": "a", "1": "b", "0": "c"}', "number 0 has two labels"),
        ("0 a\n9 b\n", "up to number 9"),
        (lines("{name}").encode("utf-16"), "UTF-16"),
        ("caf\u00e9".encode("latin-1"), "not UTF-8"),
    ],
)
def test_the_cause_of_a_refusal_is_named(names_from, content, words):
    assert words in names_from(content, status=2)


def test_damaged_metadata_is_ignored(run_keel, save):
    g = Graph()
    g.metadata["TFLITE_METADATA"] = b"\xff\xff\xff\x7fM001" + bytes(16)
    done = run_keel("run", save("m.tflite", g.build(g.parameter((1, 3)))), "--seed", 0)
    assert done.stderr.count("metadata is damaged") == 1
