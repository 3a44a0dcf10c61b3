"""Runs a model under qemu, in Keel or in LiteRT, and models what the run costs."""

import hashlib
import json
import os
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from arm_cost import pricing
from arm_cost.models import Model
from comparison.errors import Arrays, relative_error
from support.corpus import numbered_arrays
from support.emulation import qemu

_HERE = Path(__file__).parent
# In the order of the C API's numbers.
KERNELS = ("auto", "xnnpack", "reference", "keel")
PRECISIONS = ("full", "bfloat16", "dynamic-int8", "float16")


class RunError(Exception):
    """An engine refused the model or crashed."""


@dataclass(frozen=True)
class KeelSettings:
    kernels: str = "auto"
    precision: str = "full"
    disabled: str = ""


@dataclass
class Cost:
    cycles: int
    instructions: int
    error: float | None  # Of the outputs, over their norm.


@dataclass
class KeelCost(Cost):
    fault: str | None
    prices: pricing.PriceList
    counts: pricing.Counts
    steps: dict[tuple[str, ...], pricing.Counts] = field(default_factory=dict)


def _digest(*paths: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:32]


def _counter(out: Path) -> list[str]:
    """qemu's options for counting into a file."""
    source = _HERE / "block_counter.c"
    plugin = qemu.GUEST / f"block-counter-{_digest(source)}.so"
    if not plugin.exists():
        draft = out.with_suffix(".so")
        subprocess.run(["clang-19", "-O2", "-shared", "-fPIC", source, "-o", draft], check=True)
        draft.replace(plugin)
    return ["-plugin", f"{plugin},out={out}"]


def _run(command: list[object]) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise RunError(last_line or f"it ended with status {done.returncode}")
    return done.stdout


def _outputs(folder: Path, expected: Arrays) -> Arrays:
    return [
        np.fromfile(folder / f"output_{i}.bin", like.dtype).reshape(like.shape)
        for i, like in enumerate(expected)
    ]


def in_litert(model: Model, cpu: str) -> Cost:
    """The cost is remembered, since only another wheel or another method would change it."""
    expected = model.expected()  # For a language model's step, this writes the inputs too.
    is_step = (model.folder / "step").exists()
    guest = _HERE / ("litert_step_guest.py" if is_step else "litert_guest.py")
    method = [qemu.GUEST / "installed-by", guest, _HERE / "pricing.py"]
    method += sorted(qemu.GUEST.glob("site/ai_edge_litert-*/RECORD"))
    given = [model.folder / "model.tflite", *sorted(model.folder.glob("input_*.npy"))]
    given += [model.folder / "step", *sorted(model.folder.glob("*.bin"))] if is_step else []
    level = os.environ.get("KEEL_INSTRUCTION_SET")
    assert not level, "a limit on instruction sets would hold for Keel alone"
    record = qemu.GUEST / "litert-costs" / f"{cpu}-{_digest(*method, *given)}.json"
    if record.exists():
        return Cost(**json.loads(record.read_text()))
    with tempfile.TemporaryDirectory(dir=qemu.GUEST) as name:
        scratch = Path(name)
        python = qemu.python(cpu, "-E", "PYTHONHASHSEED=0", *_counter(scratch / "counts"))
        _run([*python, guest, model.folder, scratch])
        marks, run = pricing.read_counts(scratch / "counts")
        run -= marks
        cost = Cost(
            round(pricing.PriceList(run, cpu).cycles(run)),
            pricing.instructions(run),
            relative_error(_outputs(scratch, expected), expected) if expected else None,
        )
        record.parent.mkdir(exist_ok=True)
        (scratch / "record").write_text(json.dumps(asdict(cost)))
        (scratch / "record").replace(record)
    return cost


def in_keel(model: Model, cpu: str, settings: KeelSettings, *, by_step: bool = False) -> KeelCost:
    """By step, the total includes about a hundred instructions of tracing for each step."""
    expected, inputs = model.expected(), numbered_arrays(model.folder, "input")
    with tempfile.TemporaryDirectory(dir=qemu.GUEST) as name:
        scratch = Path(name)
        for i, array in enumerate(inputs):
            array.tofile(scratch / f"input_{i}.bin")
        program = qemu.BUILD / "bin" / "keel_counted_run"
        printed = _run([
            *qemu.command(cpu, program, *_counter(scratch / "counts")),
            model.folder / "model.tflite", scratch, KERNELS.index(settings.kernels),
            PRECISIONS.index(settings.precision), settings.disabled,
            "steps" if by_step else "whole", *(" ".join(map(str, x.shape)) for x in inputs),
        ]).splitlines()  # fmt: skip
        parts = pricing.read_counts(scratch / "counts")
        outputs = _outputs(scratch, expected)

    run: pricing.Counts = Counter()
    for part in parts:
        run.update(part)
    prices = pricing.PriceList(run, cpu)
    is_checked = expected and settings.precision == "full"
    return KeelCost(
        round(prices.cycles(run)),
        pricing.instructions(run),
        relative_error(outputs, expected) if expected else None,
        model.fault(outputs) if is_checked else None,
        prices,
        run,
        _by_step(parts, printed) if by_step else {},
    )


def _by_step(
    parts: list[pricing.Counts], printed: list[str]
) -> dict[tuple[str, ...], pricing.Counts]:
    """Sums the steps that have one kernel, backend and shapes."""
    labels = [*printed[len(parts) :], "(between steps)||"]
    steps: dict[tuple[str, ...], pricing.Counts] = defaultdict(Counter)
    for counts, step in zip(parts, printed, strict=False):
        steps[tuple(labels[int(step)].rsplit("|", 2))].update(counts)
    return steps
