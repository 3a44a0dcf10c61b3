"""Every shell command in the manual runs, page by page and in order."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from compatibility.surface import command_names
from manual.pages import PAGES, blocks, pages_with
from support.corpus import ROOT
from support.workbench import furnish

# These build Keel, or need another build. CI runs scripts/test, and tests/adoption runs pip.
NOT_RUN_HERE = re.compile(
    r"scripts/(?!demo)|cmake --preset|build-asan/|pip |apt-get "
    r"|bench/arm|KEEL_EMULATE=|.*build-aarch64/"
)
USERS_OWN = re.compile(r"ids.npy|1,384|decode|part2.json|before.json after|--tensor 17|\./gpu")


def lines_of(page):
    for block in blocks(page, "sh"):
        yield from filter(None, block.replace("\\\n", "").splitlines())


@pytest.fixture
def shell(tmp_path, build_dir):
    furnish(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "build").symlink_to(build_dir)
    for name in ("examples", "bench", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copy(ROOT / "examples" / "run_model.c", tmp_path / "app.c")
    path = [build_dir / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, path))}
    environment["PYTHONPATH"] = str(build_dir / "python")

    def run(command):
        local = command.replace("/opt/keel", str(tmp_path / "opt"))
        local = local.replace("scripts/demo", str(ROOT / "scripts" / "demo"))
        return subprocess.run(
            ["bash", "-c", local], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("page", pages_with("sh"), ids=lambda page: page.name)
def test_commands(page, shell, tmp_path, is_sanitized):
    for command in lines_of(page):
        if NOT_RUN_HERE.match(command) or (is_sanitized and command.startswith("scripts/demo")):
            continue
        if command.startswith("--"):  # Flags alone.
            command = f"keel run model.tflite --input cat.jpg {command}"
        if " diff " in command:
            shutil.copy(tmp_path / "before.json", tmp_path / "after.json")
        done = shell(command)
        assert done.returncode == 0, (command, done.stderr)


def test_commands_that_make_another_build_name_what_exists():
    text = "\n".join(page.read_text() for page in PAGES)
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    packages = "".join(path.read_text() for path in ROOT.glob("scripts/packages-*.txt")).split()
    scripts = set(re.findall(r"(?:^|`)((?:scripts|bench)/[\w/-]+)[ `\n]", text, re.MULTILINE))
    assert len(scripts) > 5
    for script in scripts:
        assert os.access(ROOT / script, os.X_OK), script
        subprocess.run(["bash", "-n", ROOT / script], check=True)
    assert set(re.findall(r"--preset ([\w-]+)", text)) <= {preset["name"] for preset in presets}
    for names in re.findall(r"apt-get install ([\w +-]+)", text):
        assert set(names.split()) <= set(packages)


def test_the_examples_of_the_help(shell, run_keel):
    """Some name files that only a user has. Those must at least get as far as opening them."""
    passed = 0
    for name in command_names(run_keel):
        examples = shell(f"keel {name} --help").stdout.split("Examples:\n")[1]
        for command in examples.strip().splitlines():
            done = shell(command)
            passed += done.returncode == 0
            assert done.returncode in (0, 1) or USERS_OWN.search(command), (command, done.stderr)
            assert "see --help" not in done.stderr, command
    assert passed > 15
