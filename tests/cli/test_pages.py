"""The HTML reports, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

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
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def show(*command):
        data = keel_json(*command, "--html", path)
        page.goto(path.as_uri())
        return page, data

    yield show
    page.close()
    assert complaints == [] and requests == [path.as_uri()]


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


def test_names_stay_text(report, layers, hostile_names):
    model = layers("<img src=x>.tflite", names=hostile_names)
    page, profile = report("profile", model, *BRIEF, "--kernels", "reference")
    for view in page.locator("#view option").all_text_contents():
        page.select_option("#view", view)
    page.select_option("#view", "Operators")
    assert sorted(column(page, "Name")) == sorted(op["name"] for op in profile["operators"])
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
