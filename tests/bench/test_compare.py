"""bench/compare on two corpora of one model, of which the second has a wrong reference."""

import json
import os
import subprocess

from support import graphs, litert
from support.corpus import ROOT


def test_a_wrong_output_is_reported_and_never_counted(tmp_path):
    content, inputs = graphs.make("chain", size=20)
    (output,) = litert.run(content, inputs)
    for corpus, name, stored in (("corpus", "right", output), ("corpus-2", "wrong", output + 1)):
        graphs.write(tmp_path / corpus / name, content, inputs, [stored])
        entry = {"name": name, "expect": "values", "tolerances": [{"max_abs": 1e-4}]}
        (tmp_path / corpus / "manifest.json").write_text(json.dumps([entry]))

    arguments = ["corpus", "--threads", "1", "--seconds", "0.01", "--json", tmp_path / "report"]
    done = subprocess.run(
        [ROOT / "bench" / "compare", *arguments],
        env={**os.environ, "KEEL_SHARED": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert "- wrong, Keel: `output 0: max_abs 1 exceeds" in done.stdout
    report = json.loads((tmp_path / "report").read_text())
    right, wrong = report["models"]
    assert not right["problems"]
    assert not wrong["ratios"]
    ratio = right["ratios"]["litert"]
    assert ratio["lower_quartile"] <= ratio["median"] <= ratio["upper_quartile"]
    size = "1 ms or more" if right["median_ms"][ratio["rival"]] >= 1 else "under 1 ms"
    assert [(mean["group"], mean["models"]) for mean in report["means"]] == sorted(
        [("all", 1), ("other", 1), (size, 1)]
    )
