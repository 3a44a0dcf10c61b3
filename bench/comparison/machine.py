"""The machine under the measurements."""

import ctypes
import functools
import os
import platform
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_TURNS = 10_000_000  # About 20 ms.


def cpu_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


@functools.cache
def _multiply_add() -> Callable[[int], float]:
    loop = ctypes.CDLL(f"{os.environ['KEEL_BUILD_DIR']}/lib/libkeel_peak.so").multiply_add
    loop.argtypes, loop.restype = [ctypes.c_size_t], ctypes.c_double
    return loop


def fma_loop(threads: int) -> Callable[[], float]:
    """A function in which the threads share `fma_loop_flops()` of nothing but multiply-adds."""
    pool = ThreadPoolExecutor(threads)
    return lambda: sum(pool.map(_multiply_add(), [_TURNS // threads] * threads))


def fma_loop_flops() -> float:
    return _TURNS * _multiply_add()(1)
