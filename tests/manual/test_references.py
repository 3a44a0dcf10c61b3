"""What the manual points at exists, and so do the pages that the source points at."""

import re
import subprocess

import pytest

import keel
from manual.pages import PAGES
from support.corpus import ROOT


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def relative_links(page):
    return re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in relative_links(page) if not resolves(link, page.parent, page)] == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {ROOT / link for link in relative_links(readme)} == {readme}


def test_pages_that_the_source_names_exist():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pattern = r"(^|[^/[:alnum:]])docs/[[:alnum:]_/-]+\.[a-z]+(#[[:alnum:]_-]+)?"
    command = ["git", "-c", "safe.directory=*", "grep", "-IoE", pattern]
    found = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert len(found) > 20
    assert [line for line in found if not resolves(line[line.rindex("docs/") :], ROOT)] == []


def test_each_off_switch_is_described_once():
    text = (ROOT / "docs/internals/optimizations.md").read_text()
    tables = re.findall(r"^\| Name \|.*?\n\n", text, re.DOTALL | re.MULTILINE)
    described = re.findall(r"^\| `(.*?)` \|", "".join(tables), re.MULTILINE)
    assert sorted(described) == sorted(keel.OPTIMIZATIONS)
