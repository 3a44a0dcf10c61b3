"""Spreads an evaluation of any task over a Dask cluster.

    python dask_evaluate.py model.tflite DATA [labels.txt] [--scheduler ADDRESS] [--html FILE]

DATA is whatever `keel eval` takes. Every worker needs keel and the same paths. Without a scheduler,
the cluster is a few processes on this machine.
"""

import argparse
import json
import math
from functools import partial
from pathlib import Path

from distributed import Client

import keel

FILES_A_TASK = 256
MOST_SHARDS = 2**31 - 1
METRICS = ("map", "map50", "miou", "token_accuracy", "entity_f1")


def headline(results: keel.Evaluation) -> dict[str, float]:
    figures = {"scored": results["scored"], "skipped": results["skipped_count"]}
    if results["task"] == "classification":  # The files that are right.
        for key in ("top1", "top5"):
            figures[key] = sum(each[f"{key}_count"] for each in results["classes"])
    if results["references"]:
        figures["mean_cosine"] = results["references"]["mean_cosine"]
    return figures | {key: results[key] for key in METRICS if key in results}


def main() -> None:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description="Evaluate a model with Dask.")
    parser.add_argument("model", type=absolute)
    parser.add_argument("data", type=absolute)
    parser.add_argument("labels", type=absolute, nargs="?")
    parser.add_argument("--references", type=absolute, help="a folder of expected outputs")
    parser.add_argument("--task", help="as for keel eval")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--files-a-task", type=int, default=FILES_A_TASK)
    parser.add_argument("--html", type=Path, help="also write the report's page")
    arguments = parser.parse_args()

    # Any other flag of `keel eval` can be added here, such as mean and std.
    evaluate = partial(
        keel.evaluate,
        arguments.model,
        arguments.data,
        labels=arguments.labels,
        references=arguments.references,
        task=arguments.task,
        workers=1,  # Dask keeps the cores busy.
    )
    # A shard beyond the last file runs nothing. It checks the labels, and counts the files.
    files = evaluate(shard=(MOST_SHARDS, MOST_SHARDS))["data_total"]
    count = math.ceil(files / arguments.files_a_task)
    local = {} if arguments.scheduler else {"n_workers": 2, "dashboard_address": None}
    with Client(arguments.scheduler, **local) as client:  # type: ignore[no-untyped-call]
        tasks = [client.submit(evaluate, shard=(number + 1, count)) for number in range(count)]
        results = keel.merge_evaluations(client.gather(tasks))
    print(json.dumps(headline(results)))
    if arguments.html:
        arguments.html.write_text(results.html(), encoding="utf-8")


if __name__ == "__main__":
    main()
