"""What the tests of scripts/test-package share."""

import os
import re
import shutil
import subprocess

import numpy as np

import keel
from support.corpus import ROOT
from support.emulation.qemu import GUEST

CACHE = GUEST.parent
EXAMPLE = ROOT / "examples" / "bilstm.tflite"


def call(*command, **options):
    """What a command prints, which must succeed. It does not see this checkout's Python package."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"env": environment, "encoding": "utf-8", "timeout": 900, **options}
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def distributed(pattern):
    (path,) = (ROOT / "dist").glob(pattern.format(version=keel.__version__))
    return path


def unpack(pattern, folder):
    shutil.unpack_archive(distributed(pattern), folder)
    (top,) = folder.iterdir()
    return top


def declared_functions():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "keel").glob("*.h"))
    return set(re.findall(r"^KEEL_API[^;(]*?(keel_\w+)\(", headers, re.MULTILINE))


def symbols(file, *kinds):
    listing = call("llvm-nm-19", "--just-symbol-name", "--quiet", *kinds, file)
    return {line for line in listing.splitlines() if line and not line.endswith(":")}


def link_beside_rivals(target, archive, headers, program):
    """Links an example with a static library, and with functions of XNNPACK's names that abort."""
    rivals = ("xnn_initialize", "cpuinfo_initialize", "pthreadpool_create_v2", "XXH3_128bits")
    source = program.with_name("rivals.c")
    definitions = "".join(f"void {name}(void) {{ abort(); }}\n" for name in rivals)
    source.write_text(f"#include <stdlib.h>\n{definitions}")
    sources = [ROOT / "examples" / "run_model.c", source]
    zig = [os.environ["KEEL_ZIG"], "cc", "-target", target, "-O2", "-g0"]
    call(*zig, f"-I{headers}", *sources, archive, "-lc++", "-o", program)


def check_errors_are_the_same(command, reference_program, folder):
    """Damaged models and failing runs get the status and the words that they get here."""
    shutil.copytree(ROOT / "tests" / "data" / "bad-models", folder, dirs_exist_ok=True)
    (folder / "half.tflite").write_bytes(EXAMPLE.read_bytes()[:50_000])
    (folder / "folder.tflite").mkdir()
    np.save(folder / "divisors.npy", np.int32([1, 0]))
    np.save(folder / "indices.npy", np.int32([0, 10]))
    damaged = "empty onnx git_lfs_pointer custom_op newer_op_version half folder missing"
    cases = [[f"{name}.tflite"] for name in damaged.split()]
    cases.append(["int_div.tflite", "--input=indices.npy", "--input=divisors.npy"])
    cases.append(["gather_from_10_rows.tflite", "--input=indices.npy"])
    for case in cases:
        here, there = (
            subprocess.run([*program, "run", *case], cwd=folder, capture_output=True, text=True)
            for program in ([reference_program], command)
        )
        assert here.returncode != 0 and here.stderr
        assert (there.returncode, there.stderr) == (here.returncode, here.stderr)
