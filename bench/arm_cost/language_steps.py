"""One step of an exported language model, as a model of the suite: smollm2_int8.decode and so on.

Its folder has a file `step` with the signature and the output to check, and NAME.bin for each input
but the cache, which starts as zeros and is updated in place.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from arm_cost.models import Model
from comparison.errors import Arrays, relative_error
from support.emulation.qemu import GUEST

# The signature, its first position, its length and its output. A prefill has no logits, and the
# values of its second layer have been through every kind of operator.
_STEPS = {"decode": (16, 1, "logits"), "prefill_128": (0, 128, "kv_cache_v_1")}
_MOST_ERROR = 0.1  # Between two runtimes that quantize activations differently.


@cache
def _prepare(source: Path, folder: Path, signature: str) -> Arrays:
    """Fills the folder, and gives the output of LiteRT on this machine."""
    start, length, output = _STEPS[signature]
    run = Interpreter(str(source), num_threads=1).get_signature_runner(signature)
    inputs = {name: np.zeros(d["shape"], d["dtype"]) for name, d in run.get_input_details().items()}
    positions = inputs["input_pos"][:] = np.arange(start, start + length)
    inputs["tokens"][:] = 100 + 37 * positions
    is_hidden = np.arange(inputs["mask"].shape[-1]) > positions[:, None]
    inputs["mask"][:] = is_hidden * (-0.7 * np.finfo(np.float32).max)
    for name in ("tokens", "input_pos", "mask"):
        inputs[name].tofile(folder / f"{name}.bin")
    return [run(**inputs)[output]]


def _step(source: Path, signature: str) -> Model:
    folder = GUEST / "steps" / f"{source.parent.name}.{signature}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "step").write_text(f"{signature} {_STEPS[signature][2]}\n")
    if not (folder / "model.tflite").is_symlink():
        (folder / "model.tflite").symlink_to(source)
    expected = partial(_prepare, source, folder, signature)

    def fault(got: Arrays) -> str | None:
        error = relative_error(got, expected())
        return None if error <= _MOST_ERROR else f"off by {error:.2g}"

    return Model(folder.name, folder, expected, fault)


def suite() -> list[Model]:
    exported = sorted((GUEST.parent / "models").glob("*/model.litertlm"))
    return [_step(each.with_suffix(".tflite"), step) for each in exported for step in _STEPS]
