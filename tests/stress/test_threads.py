"""Threads that share all that can be shared. scripts/test-races runs this under ThreadSanitizer."""

import json
import subprocess

from support import resizable
from support.corpus import ROOT


def test_eight_threads_share_models_workspaces_and_caches(build_dir, full, summarize, tmp_path):
    models = [resizable.write(kind, tmp_path) for kind in resizable.KINDS]
    models.append(ROOT / "examples" / "bilstm.tflite")
    program = build_dir / "bin" / "keel_share_between_threads"
    done = subprocess.run(
        [program, tmp_path, "500" if full else "100", *models], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    counts = json.loads(done.stdout)
    summarize(f"Eight threads: {counts}")
    assert all(counts.values()), "a part of the test never happened"
