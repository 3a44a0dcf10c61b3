"""The machine under the measurements."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_STEPS = 3_000_000  # About 5 ms: short enough that some attempt is left undisturbed.
_ATTEMPTS = 50


def cpu_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def fma_peak(threads: int, scratch: Path) -> float:
    """The most float32 operations a second that so many threads reach."""
    library = scratch / "fma_peak.so"
    if not library.exists():
        compiler = os.environ.get("CC") or shutil.which("clang-19") or "cc"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        source = Path(__file__).with_name("fma_peak.c")
        subprocess.run([compiler, *flags, source, "-o", library], check=True)
    loop = ctypes.CDLL(str(library)).multiply_add
    loop.argtypes, loop.restype = [ctypes.c_long], ctypes.c_double
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_ATTEMPTS):
            start = time.perf_counter()
            flops: float = sum(pool.map(loop, [_STEPS] * threads))
            rates.append(flops / (time.perf_counter() - start))
    return max(rates)
