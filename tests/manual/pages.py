"""The fenced blocks of the README and the docs."""

import re

from support.corpus import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(*languages):
    return [page for page in PAGES if any(blocks(page, language) for language in languages)]
