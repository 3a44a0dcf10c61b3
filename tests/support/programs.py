"""Runs a model of the corpus through a program that speaks `keel run`."""

import subprocess

from support.corpus import numbered_arrays

UNSUPPORTED_MODEL = 3


def check_corpus_model(command, model, folder, *flags):
    """Asserts what the manifest expects of the model. Returns what the program printed."""
    inputs = [model.folder / f"input_{i}.npy" for i in range(len(model.inputs()))]
    words = [word for path in inputs for word in ("--input", path)]
    done = subprocess.run(
        [*command, "run", model.path, "--output-dir", folder, *words, *flags],
        capture_output=True,
        text=True,
    )
    if model.entry["expect"] == "refusal":
        assert done.returncode == UNSUPPORTED_MODEL, done.stderr
        assert all(name in done.stderr for name in model.entry["must_name"])
    else:
        assert done.returncode == 0, done.stderr
        outputs = numbered_arrays(folder, "output")
        assert outputs and model.fault(outputs) is None, model.fault(outputs)
    return done.stdout
