"""The HTML reports, in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import keel
from support import torch_like
from support.corpus import ROOT
from support.workbench import furnish

BRIEF = ["--runs", 3, "--threads", 1]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is missing")
    with sync_playwright() as playwright:
        # It hangs with the sanitizer that scripts/sanitize preloads.
        environment = {**os.environ, "LD_PRELOAD": ""}
        yield playwright.chromium.launch(executable_path=program, env=environment)


@pytest.fixture
def report(browser, keel_json, tmp_path):
    """report(command...) opens its page. No page may complain, or ask for anything but itself."""
    page, path = browser.new_page(), tmp_path / "report.html"
    page.set_default_timeout(300_000)  # Only a hang may fail a test, and not a busy machine.
    complaints, requests, opened = [], [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def show(*command):
        data = keel_json(*command, "--html", path)
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page, data

    yield show
    page.close()
    assert complaints == [] and requests == opened


def column(page, title, within="#table"):
    titles = page.locator(f"{within} th").all_text_contents()
    return page.locator(f"{within} td:nth-child({titles.index(title) + 1})").all_text_contents()


def test_profile_by_keyboard(report, layers):
    page, profile = report("profile", layers(), *BRIEF, "--kernels", "reference")
    assert page.locator("#findings li").count() == len(profile["findings"]) > 0
    assert page.locator("#roofline circle").count() == 2
    assert "net/layer_" in " ".join(column(page, "Alive at the peak", "#alive"))

    page.select_option("#view", "Operators")
    slowest_first = sorted(profile["operators"], key=lambda op: -op["ms"])
    assert column(page, "Name") == [op["name"] for op in slowest_first]
    page.locator("#table th button", has_text="Index").press("Enter")
    assert column(page, "Index") == list("9876543210")
    page.keyboard.press("Space")
    assert column(page, "Index") == list("0123456789")
    assert page.locator("#table th[aria-sort=ascending]").all_text_contents() == ["Index"]
    page.locator("#filter").press_sequentially("TANH r_3")
    assert column(page, "Name") == ["net/layer_3/tanh"]

    page.locator("#findings button").first.press("Enter")
    assert len(column(page, "Names")) == len(profile["findings"][0]["steps"])
    for key in ("End", "ArrowLeft", "+"):
        page.locator("#timeline").press(key)
    assert page.text_content("#timeline-detail").startswith("Step 8: ")

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.locator("#theme").press("Enter")
    assert background() == light


def boxes(page, kind="node"):
    return [box.get_attribute("aria-label") for box in page.locator(f"#graph .{kind}").all()]


def box(page, label):
    return page.locator("#graph").get_by_role("button", name=label, exact=True)


@pytest.fixture(params=["generated", pytest.param("exported", marks=pytest.mark.full)])
def bert(request, save):
    if request.param == "generated":
        return save("bert.tflite", torch_like.encoder(wide_block=1).build())
    cache = Path(os.environ.get("KEEL_BUILD_CACHE") or Path.home() / ".cache" / "keel")
    path = cache / "models" / "bert_ner_128_f32" / "model.tflite"
    return path if path.exists() else pytest.skip("bench/export/run makes this model")


def test_a_slow_layer_is_found_by_name_and_opened_in_the_graph(report, bert):
    page, profile = report("profile", bert, *BRIEF, "--quick", "--kernels", "keel")
    name = "bert.encoder.layer.1.output.dense"
    page.fill("#find", "layer.1.output.dense")
    assert page.locator("#tree .name").all_text_contents() == [name]
    page.press("#find", "Enter")
    assert page.text_content("#trail").split(" \u203a ")[-3:] == ["encoder", "layer.1", "output"]
    assert boxes(page, "selected") == ["dense"] and boxes(page, "fused-with")
    assert box(page, "dense").is_visible() and page.text_content("#selection h2") == name
    (step,) = [
        step
        for step in profile["steps"]
        for op in (profile["operators"][each["index"]] for each in step["operators"])
        if (op["display_name"], op["type"]) == (name, "FULLY_CONNECTED")
    ]
    for fact in (step["kernel"], step["outputs"][0], "FULLY_CONNECTED"):
        assert fact in page.text_content("#selection")

    page.locator("#trail button", has_text="encoder").press("Enter")
    assert boxes(page, "scope") == [f"layer.{i}" for i in range(12)]
    tops = [box(page, f"layer.{i}").bounding_box()["y"] for i in range(12)]
    assert tops == sorted(set(tops))
    box(page, "layer.11").press("Enter")
    assert any(label.startswith("attention") for label in boxes(page, "scope"))
    box(page, boxes(page, "outside")[0]).click()
    assert page.text_content("#selection h2").startswith("bert.encoder.layer.10.output")


def test_the_tree_folds_sums_and_searches(report, save):
    model = save("bert.tflite", torch_like.encoder(wide_block=7).build())
    page, profile = report("profile", model, *BRIEF, "--quick")

    def rows():
        return page.locator("#tree .name").all_text_contents()

    assert {"layer.* \u00d712", "intermediate", "output", "attention"} <= set(rows())
    page.get_by_label("The parts of layer.*").press("Enter")
    assert "attention" not in rows()
    page.locator("#tree .name", has_text="layer.*").click()
    blocks = [module for module in profile["modules"] if module["name"].startswith("layer.")]
    slowest = max(blocks, key=lambda module: module["ms"])
    assert page.text_content("#selection h2") == slowest["path"]
    page.uncheck("#summed")
    assert {block["name"] for block in blocks} <= set(rows())
    for query in ("layers.1", "h.1", "LAYER/1"):
        page.fill("#find", query)
        assert rows()[0] == "bert.encoder.layer.1" and not any(".10" in row for row in rows())

    page.select_option("#view", "Operators")
    page.fill("#filter", "layers.3.attention key")
    page.locator("#table td button").click()
    assert boxes(page, "selected") == ["key"]


def test_a_released_profile_has_a_graph_in_order(report):
    page, _ = report("report", ROOT / "tests" / "data" / "formats" / "profile-1.json")
    page.locator("#trail").wait_for()
    assert boxes(page) == ["CONV_2D", "block_3", "FULLY_CONNECTED", "SOFTMAX"]
    assert page.locator("#graph .edge.order").count() == 3


def test_a_report_shows_itself_in_a_notebook(browser):
    g = torch_like.encoder(blocks=2)
    model = keel.Model(g.build())
    runner, recording = keel.Runner(model), keel.Recording(model, model_name='"><b>x')
    runner.run(g.feeds, profile=True)
    recording.add(runner)
    with browser.new_page() as page:
        page.set_default_timeout(300_000)
        page.set_content(recording.report()._repr_html_())
        frame = page.frame_locator("iframe")
        frame.locator("#graph .node").first.wait_for()
        assert frame.locator("#title").text_content() == 'Profile of "><b>x'
        assert page.locator("b").count() == frame.locator("b").count() == 0


def test_names_stay_text(report, layers, hostile_names):
    model = layers("<img src=x>.tflite", names=hostile_names)
    page, profile = report("profile", model, *BRIEF, "--kernels", "reference")
    for view in page.locator("#view option").all_text_contents():
        page.select_option("#view", view)
    page.select_option("#view", "Operators")
    assert sorted(column(page, "Name")) == sorted(op["name"] for op in profile["operators"])
    for button in page.locator("#table td button").all():
        button.click()
        assert page.text_content("#selection h2") == button.text_content()
    page.fill("#find", "<img")
    assert page.locator("#tree .name").all_text_contents() == [hostile_names[1]]
    assert page.title() == "Profile of <img src=x>.tflite"
    assert page.locator("img").count() == 0 and page.evaluate("window.injected") is None


def test_a_large_profile_draws_only_what_is_shown(report, unrolled_lstm, summarize):
    page, profile = report("profile", unrolled_lstm, *BRIEF, "--quick")
    opened = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
    summarize(f"the page of {len(profile['operators'])} operators opened in {opened:.0f} ms")
    page.select_option("#view", "Operators")
    assert len(column(page, "Type")) == 100
    page.locator("#table button", has_text="Show more").click()
    assert len(column(page, "Type")) == 500
    page.fill("#filter", "fully_connected")
    assert set(column(page, "Type")) == {"FULLY_CONNECTED"}
    assert 2 <= len(boxes(page)) <= 48 and boxes(page)[0].startswith("operators ")
    page.locator("#table td button").first.click()
    assert "FULLY_CONNECTED" in boxes(page, "selected")[0] and len(boxes(page)) <= 50


def loaded_pictures(page):
    return page.evaluate("[...document.images].filter((each) => each.naturalWidth > 0).length")


@pytest.mark.parametrize(
    ("model", "metric", "shown", "hidden"),
    [("detector", "map", "curves", "confusion"), ("segmenter", "miou", "confusion", "curves")],
)
def test_evaluation_of_pictures(report, hostile_names, tmp_path, model, metric, shown, hidden):
    folder, names = furnish(tmp_path), [hostile_names[i] for i in (6, 0, 1)]
    (folder / "labels.txt").write_text("\n".join(names))
    for file in list(folder.glob("dataset/*/0.*")):
        file.rename(file.with_stem("<img src=x>"))
    flags = [folder / "dataset", "--labels", folder / "labels.txt"]
    page, results = report("eval", folder / f"{model}.tflite", *flags)
    assert f"{100 * results[metric]:.1f}%" in page.text_content("#summary")
    assert page.locator(f"#{shown}").is_visible() and page.locator(f"#{hidden}").is_hidden()
    assert names[2] in column(page, "Label", "#classes") and names[2] in page.text_content(
        f"#{shown}"
    )
    assert "<img src=x>.png" in page.text_content("#worst")
    assert page.locator("img").count() == loaded_pictures(page) == 2
    assert page.evaluate("window.injected") is None
    if shown == "curves":
        assert page.locator("#curves polyline").count() == 3
        page.select_option("#curve-class", index=1)
        assert page.locator("#curves polyline").count() == 1


def test_evaluation_of_tokens(report, task_set):
    page, results = report("eval", *task_set("token-classification").arguments)
    assert f"{100 * results['entity_f1']:.1f}%" in page.text_content("#summary")
    assert sorted(column(page, "Label", "#entity_types")) == ["LOC", "ORG", "PER"]
    assert page.locator("#nothing").is_hidden()


def test_evaluation(report, labelled, save, tmp_path):
    data = shutil.copytree(labelled.folder, tmp_path / "data")
    save("data/ant/<img src=x>.png", "broken")
    page, results = report("eval", labelled.model, data, "--labels", labelled.labels_file)
    assert f"{100 * results['top1']:.1f}%" in page.text_content("#summary")
    assert sorted(column(page, "Label", "#classes")) == labelled.labels
    assert column(page, "File", "#mistakes") == [each["file"] for each in results["worst_mistakes"]]
    assert column(page, "File", "#skipped") == ["ant/<img src=x>.png"]
    assert page.locator("#outputs").is_hidden()
    assert loaded_pictures(page) == len(results["worst_cases"]) == 12
    diagonal = page.locator("#confusion td.right").all_text_contents()
    assert [int(text or 0) for text in diagonal] == [c["top1_count"] for c in results["classes"]]
    assert "stretched to 4 x 4" in page.text_content("#preprocessing")
    page.fill("#filter", "hound")
    assert column(page, "Label", "#classes") == ["dog, hound"]
