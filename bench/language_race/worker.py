"""One engine with one model, in a process of its own: worker.py ENGINE FILE THREADS [SETTING]

Each line of standard input names a task. The answer is a line of JSON with its figures. It imports
nothing of the suite's, since the peers have an environment of their own.
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

CACHE_LENGTH = 4096
PREFILL_TOKENS = 128
SHORT_CONTEXT, LONG_CONTEXT = 16, 2048
DECODE_TOKENS = 24

Figures = dict[str, float]
Tasks = dict[str, Callable[[], Figures]]


def prompt(count: int) -> list[int]:
    return [100 + 37 * i % 9000 for i in range(count)]


def rate(count: float, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def keel_tasks(path: str, threads: int) -> Tasks:
    import keel

    model, pool = keel.Model(path), keel.ThreadPool(threads)
    short = keel.Generator(model, thread_pool=pool)
    long = keel.Generator(model, thread_pool=pool)

    def prefill() -> Figures:
        short.rewind(0)
        short.append(prompt(PREFILL_TOKENS))
        return {"prefill": rate(PREFILL_TOKENS, short.logits)}

    def decode(generator: keel.Generator, context: int) -> float:
        generator.set_tokens(prompt(context))
        generator.generate(1)
        return rate(DECODE_TOKENS, lambda: generator.generate(DECODE_TOKENS, ignore_stop=True))

    return {
        "prefill": prefill,
        "decode": lambda: {"decode": decode(short, SHORT_CONTEXT)},
        "long_decode": lambda: {"long_decode": decode(long, LONG_CONTEXT)},
    }


def llama_tasks(path: str, threads: int, flash_attention: str) -> Tasks:
    """As llama-bench does it: no token is sampled, and a prompt has logits only at its end."""
    import llama_cpp as llama

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(os.fsencode(path), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    options.n_ctx, options.n_threads, options.n_threads_batch = CACHE_LENGTH, threads, threads
    options.flash_attn_type = int(flash_attention)
    short, long = (llama.llama_init_from_model(model, options) for _ in range(2))

    def read(context: int, tokens: list[int]) -> None:
        array = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(array, len(tokens))) != 0:
            raise RuntimeError("llama_decode failed")
        llama.llama_synchronize(context)

    def rewind(context: int, count: int) -> int:
        memory = llama.llama_get_memory(context)
        llama.llama_memory_seq_rm(memory, 0, count, -1)
        return int(llama.llama_memory_seq_pos_max(memory, 0)) + 1

    def prefill() -> Figures:
        rewind(short, 0)
        return {"prefill": rate(PREFILL_TOKENS, lambda: read(short, prompt(PREFILL_TOKENS)))}

    def decode(context: int, count: int) -> float:
        def steps() -> None:
            for token in prompt(DECODE_TOKENS):
                read(context, [token])

        if missing := prompt(count)[rewind(context, count) :]:
            read(context, missing)
        read(context, prompt(1))
        return rate(DECODE_TOKENS, steps)

    return {
        "prefill": prefill,
        "decode": lambda: {"decode": decode(short, SHORT_CONTEXT)},
        "long_decode": lambda: {"long_decode": decode(long, LONG_CONTEXT)},
    }


def litert_tasks(path: str, threads: int, cache_dir: str) -> Tasks:
    """Its own benchmark, which opens the model each time."""
    import litert_lm

    def run() -> Figures:
        info = litert_lm.Benchmark(
            path,
            litert_lm.Backend.CPU(thread_count=threads),
            prefill_tokens=SHORT_CONTEXT,
            decode_tokens=DECODE_TOKENS // 2,
            max_num_tokens=CACHE_LENGTH,
            cache_dir=cache_dir,
        ).run()
        return {
            "decode": info.last_decode_tokens_per_second,
            "first_token_ms": 1e3 * (info.init_time_in_second + info.time_to_first_token_in_second),
        }

    return {"all": run}


def memory_tasks(library: str, threads: int) -> Tasks:
    """The profiler's loop of reads, over as many bytes as no cache holds."""
    import numpy as np

    read = ctypes.CDLL(library).read_words
    read.argtypes, read.restype = [ctypes.c_void_p, ctypes.c_size_t], ctypes.c_double
    words = np.ones(1 << 27, np.uint32)
    parts, pool = np.array_split(words, threads), ThreadPoolExecutor(threads)

    def read_all() -> None:
        list(pool.map(lambda part: read(part.ctypes.data, part.size), parts))

    return {"bandwidth": lambda: {"bandwidth": rate(words.nbytes, read_all)}}


def main(engine: str, path: str, threads: str, *settings: str) -> None:
    # The engines print as they please, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    engines: dict[str, Callable[..., Tasks]] = {
        "keel": keel_tasks,
        "llama": llama_tasks,
        "litert": litert_tasks,
        "memory": memory_tasks,
    }
    tasks = engines[engine](path, int(threads), *settings)
    for line in sys.stdin:
        print(json.dumps(tasks[line.strip()]()), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
