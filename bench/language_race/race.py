"""Interleaves the engines on one precision and one number of threads."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from language_race import peers, worker
from language_race.worker import Figures

KEEL, KEEL_SHORT_CACHE, LITERT, MEMORY = "Keel", "Keel, cache of 512", "LiteRT-LM", "memory"
# Its flash attention is faster at some tasks and slower at others.
LLAMA_MODES = {"llama.cpp": "0", "llama.cpp, flash attention": "1"}

_BUILD = Path(os.environ["KEEL_BUILD_DIR"])
_SETTLE_SECONDS = 0.2  # The threads of the engine before may still be spinning.

# By figure and engine, a value for each round.
Rounds = dict[str, dict[str, list[float]]]


@contextlib.contextmanager
def _worker(is_peer: bool, *arguments: object) -> Iterator[Callable[[str], Figures]]:
    python = peers.PYTHON if is_peer else sys.executable
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [str(python), worker.__file__, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=peers.ENVIRONMENT if is_peer else None,
        ) as process,
    ):

        def ask(task: str) -> Figures:
            assert process.stdin and process.stdout
            print(task, file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                return dict(json.loads(answer))
            log.seek(0)
            raise RuntimeError(f"{arguments[0]} failed at {task}:\n{log.read()[-2000:]}")

        yield ask


def _launch_keel(model: Path, threads: int, cache_dir: str | None) -> Figures:
    """A new process that answers a short prompt."""
    tokens = ",".join(map(str, worker.prompt(worker.SHORT_CONTEXT)))
    command = [_BUILD / "bin" / "keel", "generate", model, "--tokens", tokens, "--json"]
    command += ["--max-tokens", worker.DECODE_TOKENS, "--ignore-stop", "--threads", threads]
    command += ["--cache-dir", cache_dir] if cache_dir else []
    result = json.loads(subprocess.check_output(list(map(str, command))))
    if cache_dir is None:
        return {"uncached_peak_bytes": result["peak_resident_bytes"]}
    first_token_ms = result["load_ms"] + result["prefill_ms"]
    return {"first_token_ms": first_token_ms, "peak_bytes": result["peak_resident_bytes"]}


def race(precision: str, threads: int, round_count: int) -> Rounds:
    model = peers.litertlm(f"smollm2_{precision}")
    with contextlib.ExitStack() as stack:

        def start(is_peer: bool, engine: str, file: Path, *rest: str) -> Callable[[str], Figures]:
            return stack.enter_context(_worker(is_peer, engine, file, threads, *rest))

        keel_cache, litert_cache = (
            stack.enter_context(tempfile.TemporaryDirectory(dir=peers.HOME)) for _ in range(2)
        )
        engines = {KEEL: start(False, "keel", model)}
        for name, mode in LLAMA_MODES.items():
            engines[name] = start(True, "llama", peers.gguf(precision), mode)
        turns: list[tuple[str, Callable[[], Figures]]] = []
        for task in ("long_decode", "prefill", "decode"):
            turns += [(name, partial(ask, task)) for name, ask in engines.items()]
        ask = start(False, "keel", peers.litertlm(f"smollm2_cache512_{precision}"))
        turns += [(KEEL_SHORT_CACHE, partial(ask, task)) for task in ("decode", "prefill")]
        turns += [
            (MEMORY, partial(start(False, "memory", _BUILD / "lib/libkeel_peak.so"), "bandwidth")),
            (LITERT, partial(start(True, "litert", model, litert_cache), "all")),
            (KEEL, partial(_launch_keel, model, threads, keel_cache)),
            (KEEL, partial(_launch_keel, model, threads, None)),
        ]

        for _, turn in turns:  # This packs weights, and fills the caches and the long contexts.
            turn()
        rounds: Rounds = defaultdict(lambda: defaultdict(list))
        for number in range(round_count):
            for name, turn in turns[:: -1 if number % 2 else 1]:
                time.sleep(_SETTLE_SECONDS)
                for figure, value in turn().items():
                    rounds[figure][name].append(value)
        return rounds
