"""keel report: a saved profile, without its model."""

import json
import re

import pytest

import keel
from support import torch_like
from support.builder import Graph
from support.corpus import ROOT

BRIEF = ["--runs", 3, "--threads", 1, "--quick"]
RELEASED = ROOT / "tests" / "data" / "formats" / "profile-1.json"


@pytest.fixture
def of_an_app(tmp_path):
    """of_an_app(graph, runner's options) is the document that the library saves."""

    def record(g, **options):
        model = keel.Model(g.build())
        runner, recording = keel.Runner(model, threads=1, **options), keel.Recording(model)
        for _ in range(3):
            runner.run(g.feeds, profile=True)
            recording.add(runner)
        recording.save(tmp_path / "app.json")
        return json.loads((tmp_path / "app.json").read_text())

    return record


@pytest.fixture
def report(keel_json, save):
    return lambda document: keel_json("report", save("saved.json", json.dumps(document)))


def by_kind(profile):
    return {finding["kind"]: finding for finding in profile["findings"]}


def test_the_report_is_what_profile_printed(run_keel, save, tmp_path):
    model = save("m.tflite", torch_like.encoder(blocks=2, width=128).build())

    def outputs(name, *command):
        files = {flag: tmp_path / (name + flag) for flag in ("--html", "--csv", "--node-data")}
        done = run_keel(*command, "--json", *(word for pair in files.items() for word in pair))
        return [done.stdout, *(file.read_text() for file in files.values())]

    measured = outputs("a", "profile", model, "--runs", 3, "--threads", 2)
    model.unlink()
    assert outputs("b", "report", save("p.json", measured[0])) == measured
    assert "dynamic-int8" in [trial["value"] for trial in json.loads(measured[0])["trials"]]


def test_a_released_profile_keeps_its_figures_and_findings(keel_json, run_keel):
    stored, shown = json.loads(RELEASED.read_text()), keel_json("report", RELEASED)
    for key in ("total_ms", "latency_ms", "roofline", "memory", "allocations", "by_type"):
        assert shown[key] == stored[key], key
    for key in ("steps", "step_groups", "operators", "by_scope", "findings"):
        for before, now in zip(stored[key], shown[key], strict=True):
            assert {field: now[field] for field in before} == before
    assert all(finding["action"] and finding["gain"] for finding in shown["findings"])
    assert "AMD EPYC" in run_keel("report", RELEASED).stdout


def test_an_apps_profile_can_be_compared(of_an_app, keel_json, tmp_path):
    saved = of_an_app(torch_like.encoder(blocks=1))
    result = keel_json("diff", tmp_path / "app.json", tmp_path / "app.json")
    assert result["matched"] == len(saved["operators"])


def test_modules_have_their_authors_names(of_an_app, report):
    profile = report(of_an_app(torch_like.encoder(blocks=11)))
    dense = [op for op in profile["operators"] if op["type"] == "FULLY_CONNECTED"]
    assert [op["display_name"] for op in dense[5:10] + dense[-1:]] == [
        "bert.encoder.layer.1.attention.self.query",
        "bert.encoder.layer.1.attention.self.key",
        "bert.encoder.layer.1.attention.self.value",
        "bert.encoder.layer.1.intermediate.dense",
        "bert.encoder.layer.1.output.dense",
        "classifier",
    ]
    assert all(profile["modules"][op["module"]]["path"] == op["display_name"] for op in dense)
    summed = {module["path"]: module for module in profile["summed_modules"]}
    for part in ("attention", "intermediate", "output.dense"):
        inside = rf"bert\.encoder\.layer\.\d+\.{part}"
        times = [op["ms"] for op in profile["operators"] if re.match(inside, op["display_name"])]
        module = summed[f"bert.encoder.layer.*.{part}"]
        assert (module["repeats"], module["ms"]) == (11, pytest.approx(sum(times)))
    assert summed[""]["ms"] == pytest.approx(sum(op["ms"] for op in profile["operators"]))


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("a.Net/a.ResNetStage_2/a.Unit_conv_bn;3", "stage.2.conv_bn"),
        ("a.Net/torch.nn.modules.container.Sequential_features/a.ReLU_0;", "features.0"),
        ("__main__.Net/Lib.x._Block_a.b/a.GPT2Block_10;;a.Net/a.X_y;", "a.b.block.10"),
        ("net/block_1/Relu6;net/block_7/Conv2D", "net/block_1"),
        ("tf.nn.convolution_5/convolution", "tf.nn.convolution_5"),
        ("/model.0/conv/Conv", "model.0/conv"),
        ("StatefulPartitionedCall:0", ""),
        ("a/" * 1000, "/".join("a" * 24)),
    ],
)
def test_names_of_each_converter(report, name, module):
    profile = json.loads(RELEASED.read_text())
    profile["operators"][0]["name"] = "a.Net/a.Other_other;"
    profile["operators"][1]["name"] = name
    shown = report(profile)
    assert shown["modules"][shown["operators"][1]["module"]]["path"] == module


def test_the_text_sets_attention_against_feed_forward(run_keel, save):
    text = run_keel("profile", save("m.tflite", torch_like.encoder().build()), *BRIEF).stdout
    tree = text.split("By module")[1].split("\n\n")[0]
    assert re.search(r"encoder\.layer\.\* \(x12\)\n", tree)
    for part in ("attention.self", "intermediate", "output"):
        assert re.search(rf"%\s+\d+\s+{part}\n", tree), tree
    assert "modeling_bert" not in text


def test_node_data_has_each_operator_of_each_graph(keel_json, save, layers, tmp_path):
    flags = [*BRIEF, "--node-data", tmp_path / "nodes.json"]
    profile = keel_json("profile", layers(), *flags)
    results = json.loads((tmp_path / "nodes.json").read_text())["results"]
    assert {int(node): result["value"] for node, result in results.items()} == {
        op["index"]: pytest.approx(1000 * op["ms"], abs=1e-3) for op in profile["operators"]
    }

    g = Graph()
    branch = Graph(name='<"branch">', main=g)
    branch.returns(branch.op("EXP", [branch.op("ABS", [branch.parameter((9,))], (9,))], (9,)))
    y = g.op("IF", [g.parameter((1,), "bool"), g.parameter((9,))], (9,), "float32",
             then_subgraph_index=branch, else_subgraph_index=branch)  # fmt: skip
    keel_json("profile", save("if.tflite", g.build(y)), *flags)
    graphs = json.loads((tmp_path / "nodes.json").read_text())
    assert {name: list(graph["results"]) for name, graph in graphs.items()} == {
        "main": ["0"],
        '<"branch">': ["0", "1"],
    }


def test_measured_gains_come_before_possible_ones(of_an_app, report):
    saved = of_an_app(torch_like.encoder(blocks=2, width=128))
    saved["device"] |= {"features": ["neon", "fp16"], "big_cores": 2, "usable_cores": 8}
    possible = by_kind(report(saved))
    assert possible["precision"]["flags"] == ["--precision", "dynamic-int8"]
    assert possible["more_threads"]["flags"] == ["--threads", "2"]
    assert all(f["speedup"] is None for f in possible.values())
    assert possible["precision"]["gain"].startswith("up to ")

    def findings(*int8):
        trials = [("--precision", "dynamic-int8", *int8), ("--precision", "float16", 1.25, 0.001),
                  ("--threads", "2", 1.01, None)]  # fmt: skip
        keys = ("flag", "value", "speedup", "error")
        return report(saved | {"trials": [dict(zip(keys, t, strict=True)) for t in trials]})

    first, second, *rest = findings(2.5, 0.02)["findings"]
    assert (first["flags"][1], first["gain"]) == ("dynamic-int8", "2.50x, measured")
    assert "change by 2%" in first["message"] and second["flags"][1] == "float16"
    assert "more_threads" not in [finding["kind"] for finding in rest]
    first, *rest = findings(2.5, 0.4)["findings"]
    assert first["flags"][1] == "float16"
    assert any("--max-error" in each["action"] and not each["flags"] for each in rest)


def test_a_trial_gives_the_error_of_its_precision(keel_json, save):
    g = torch_like.encoder(blocks=2, width=128)
    inputs = [word for i, x in enumerate(g.feeds) for word in ("-i", save(f"{i}.npy", x))]
    profile = keel_json("profile", save("m.tflite", g.build()), *inputs, *BRIEF[:-1])
    (trial,) = [each for each in profile["trials"] if each["value"] == "dynamic-int8"]
    full, reduced = (
        keel.Runner(keel.Model(g.build()), threads=1, precision=precision).run(g.feeds)[0]
        for precision in ("full", "dynamic-int8")
    )
    error = (((reduced - full) ** 2).sum() / (full**2).sum()) ** 0.5
    assert trial["error"] == pytest.approx(error, rel=1e-3) and error > 1e-4


@pytest.mark.parametrize(("signature", "words"), [(None, "fixed at export"), ((1, -1), "resize")])
def test_an_input_that_is_mostly_padding(of_an_app, report, signature, words):
    g = Graph()
    ids = g.input([[7, 0, 9] * 4 + [0] * 36], "int32", name="ids", shape_signature=signature)
    g.returns(g.op("GATHER", [g.const(g.random((10, 64))), ids], (1, 48, 64)))
    finding = by_kind(report(of_an_app(g)))["fixed_size"]
    assert "75% of the 48 positions of 'ids'" in finding["message"] and words in finding["action"]


def test_large_weights_call_for_a_cache_folder(keel_json, save, tmp_path):
    g = Graph()
    weights = g.const(g.random((2100, 2100)))
    y = g.op("FULLY_CONNECTED", [g.parameter((2, 2100)), weights, None], (2, 2100))
    model = save("m.tflite", g.build(y))
    assert "a launch" in by_kind(keel_json("profile", model, *BRIEF))["cache_folder"]["gain"]
    cached = keel_json("profile", model, *BRIEF, "--cache-dir", tmp_path / "cache")
    assert "cache_folder" not in by_kind(cached)


def test_a_lookup_is_not_charged_its_whole_table(of_an_app):
    g = Graph()
    g.returns(g.op("GATHER", [g.const(g.random((5000, 16))), g.input([3], "int32")], (1, 16)))
    assert of_an_app(g)["steps"][0]["bytes"] == 64 + 4 + 64


def test_a_figure_that_cannot_be_true_is_left_out(report, run_keel, tmp_path):
    profile = json.loads(RELEASED.read_text())
    profile["steps"][0]["bytes"] *= 100_000
    profile["steps"][1]["flops"] *= 100_000
    shown = report(profile)
    for rows in (shown["steps"], sorted(shown["step_groups"], key=lambda group: group["steps"])):
        missing = [[key for key in ("gflops", "gbps", "roofline_share") if row[key] is None]
                   for row in rows]  # fmt: skip
        assert missing == [["gbps", "roofline_share"], ["gflops", "roofline_share"], []]
    text = run_keel("report", tmp_path / "saved.json").stdout
    assert max(map(float, re.findall(r"([\d.]+)%", text))) <= 100


def test_a_profile_as_windows_saves_it(keel_json, save):
    text = RELEASED.read_text().replace("\n", "\r\n")
    for encoded in (text.encode("utf-8-sig"), b"\xff\xfe" + text.encode("utf-16-le")):
        saved = save("p.json", encoded)
        assert keel_json("report", saved) == keel_json("report", RELEASED)
        assert keel_json("diff", saved, saved) == keel_json("diff", RELEASED, RELEASED)


def test_whole_numbers_may_have_a_point(run_keel, save):
    saved = save("p.json", json.dumps(json.loads(RELEASED.read_text(), parse_int=float)))
    assert run_keel("report", saved).stdout == run_keel("report", RELEASED).stdout


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["version"], 2, "version 2"),
        (["format"], "keel-evaluation", "not a keel-profile"),
        (["threads"], 1.5, "threads: the JSON has 1.5 where a whole number belongs"),
        (["threads"], 0, "threads: 0 is not between 1 and"),
        (["steps", 1, "ms"], -1, "steps[1]: ms: -1 is not between"),
        (["steps", 1, "ms"], None, "steps[1]: ms: it is null"),
        (["steps", 2, "inputs"], [4], "steps[2]: inputs[0]: the JSON has a value of type number"),
        (["steps", 0, "operators", 0, "index"], 9, "operator 9 has not been listed"),
        (["operators", 1, "index"], 0, "operator 0 is listed twice"),
        (["operators", 1, "sources"], [1], "operators[1]: sources[0]: operator 1 has not been"),
        (["operators", 1, "fate"], "lost", "'lost' is none of run, fused"),
        (["allocations", 0, "last_step"], 3, "there is no step 3"),
        (["memory"], [], "memory: an object belongs here"),
        (["extra"], json.loads("[" * 16 + "]" * 16), "deeper than 16 levels"),
        (["extra"], dict.fromkeys(range(257)), "more than 256 members"),
    ],
)
def test_a_damaged_profile_is_refused_by_its_field(run_keel, save, path, value, words):
    place = profile = json.loads(RELEASED.read_text())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    said = run_keel("report", save("bad.json", json.dumps(profile)), status=2).stderr
    assert "bad.json: " in said and words in said


def test_other_files_are_refused(run_keel, save, layers, tmp_path):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(257 << 20)
    for file, words in [
        (layers(), "it is a model"),
        (RELEASED.with_name("decoder.litertlm"), "it is a model"),
        (save("cut.json", RELEASED.read_text()[:999]), "not valid JSON"),
        (save("empty.json", ""), "not valid JSON"),
        (tmp_path / "huge.json", "larger than 256 MiB"),
        (tmp_path / "absent.json", "absent.json"),
    ]:
        assert words in run_keel("report", file, status=2).stderr
        assert words in run_keel("diff", RELEASED, file, status=2).stderr


def test_every_text_of_a_profile_stays_text(of_an_app, run_keel, save, hostile_names, tmp_path):
    harmful = "".join(hostile_names[:-1])
    words = {"format", "fate", "state"}

    def spoil(value, key=None):
        if isinstance(value, dict):
            return {key: spoil(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return harmful + value if isinstance(value, str) and key not in words else value

    for profile in (of_an_app(torch_like.encoder(blocks=1)), json.loads(RELEASED.read_text())):
        files = [tmp_path / name for name in ("steps.csv", "nodes.json", "page.html")]
        flags = ["--csv", files[0], "--node-data", files[1], "--html", files[2], "--top", 0]
        text = run_keel("report", save("p.json", json.dumps(spoil(profile))), *flags).stdout
        for output in (text, files[0].read_text(), files[1].read_text()):
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]|line\nbreak", output)
        assert "\\x1b[" in text and "<img" not in files[2].read_text()
