"""The shared library as an app's linker sees it."""

import re
import subprocess

from support.corpus import ROOT


def test_it_exports_exactly_what_the_headers_declare(build_dir):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", build_dir / "lib" / "libkeel.so"],
        text=True,
    )
    headers = "".join(path.read_text() for path in (ROOT / "include" / "keel").glob("*.h"))
    assert set(listing.split()) == set(
        re.findall(r"^KEEL_API[^;(]*?(keel_\w+)\(", headers, re.MULTILINE)
    )
