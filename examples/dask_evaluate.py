"""Spreads the evaluation of an image classifier over a Dask cluster.

    python dask_evaluate.py model.tflite photos/ labels.txt [--scheduler ADDRESS]

`photos` has a folder for each class, named as in `labels.txt`. Every worker needs keel, Pillow and
the same paths. Without a scheduler, the cluster is a few processes on this machine.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
import numpy.typing as npt
from distributed import Client, as_completed
from PIL import Image, ImageOps

import keel

FILES_A_TASK = 256


def read_picture(path: Path, target: keel.TensorInfo) -> npt.NDArray[np.generic]:
    """Bytes as they are, or floats from -1 to 1. Change this to what your model was trained on."""
    _, height, width, _ = target.shape
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture).convert("RGB")
    pixels = np.asarray(upright.resize((width, height), Image.Resampling.BILINEAR))[np.newaxis]
    if target.dtype == np.uint8:
        return pixels
    if target.dtype == np.int8:
        return (pixels.astype(np.int16) - 128).astype(np.int8)
    return np.asarray(pixels / 127.5 - 1, np.float32)


def score(model: Path, samples: list[tuple[Path, int]]) -> Counter[str]:
    """One task. Counts add up exactly, in whatever order the tasks finish."""
    runner = keel.Runner(keel.Model(model), threads=1)  # Dask keeps the cores busy.
    counts: Counter[str] = Counter()
    for path, label in samples:
        try:
            picture = read_picture(path, runner.inputs[0])
        except OSError:
            counts["skipped"] += 1
            continue
        scores = runner.run(picture)[0].ravel().astype(np.float64)
        best = np.argsort(-scores, kind="stable")[:5]
        counts.update(scored=1, top1=int(best[0] == label), top5=int(label in best))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description="Evaluate an image classifier with Dask.")
    for name in ("model", "photos", "labels"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--files-a-task", type=int, default=FILES_A_TASK)
    arguments = parser.parse_args()

    labels = arguments.labels.read_text(encoding="utf-8-sig").splitlines()
    paths = sorted(path for path in arguments.photos.glob("*/*") if path.is_file())
    samples = [(path, labels.index(path.parent.name)) for path in paths]
    size = arguments.files_a_task
    local = {} if arguments.scheduler else {"n_workers": 2, "dashboard_address": None}
    total: Counter[str] = Counter(scored=0, skipped=0, top1=0, top5=0)
    with Client(arguments.scheduler, **local) as client:  # type: ignore[no-untyped-call]
        tasks = [
            client.submit(score, arguments.model, samples[start : start + size])
            for start in range(0, len(samples), size)
        ]
        for task in as_completed(tasks):  # type: ignore[no-untyped-call]
            total.update(task.result())
    print(json.dumps(total))


if __name__ == "__main__":
    main()
