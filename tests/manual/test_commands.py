"""Every shell command in the manual runs, page by page and in order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual.pages import blocks, pages_with
from support.corpus import ROOT
from support.workbench import furnish

# These build Keel, or need another build. CI runs scripts/test, and tests/adoption runs pip.
NOT_RUN_HERE = re.compile(r"scripts/(?!demo)|cmake --preset|build-asan/|pip |apt-get ")


def commands(page):
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", "").splitlines():
            if line.startswith("--"):  # Flags alone.
                yield f"keel run model.tflite --input cat.jpg {line}"
            elif line and not NOT_RUN_HERE.match(line):
                yield line


@pytest.mark.parametrize("page", pages_with("sh"), ids=lambda page: page.name)
def test_commands(page, tmp_path, build_dir):
    furnish(tmp_path)
    (tmp_path / "build").symlink_to(build_dir)
    for name in ("examples", "bench", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copy(ROOT / "examples" / "run_model.c", tmp_path / "app.c")
    path = [build_dir / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, path))}
    for command in commands(page):
        if " diff " in command:
            shutil.copy(tmp_path / "before.json", tmp_path / "after.json")
        local = command.replace("/opt/keel", str(tmp_path / "opt"))
        local = local.replace("scripts/demo", str(ROOT / "scripts" / "demo"))
        done = subprocess.run(
            ["bash", "-c", local], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, (command, done.stderr)
