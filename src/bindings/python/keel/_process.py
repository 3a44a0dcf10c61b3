"""What belongs to the whole process: the instruction set, the code cache and tracing."""

import contextlib
import threading
from collections.abc import Iterator

from keel import _native
from keel._errors import InvalidArgumentError
from keel._records import CodeCacheInfo, TraceEvent, make_trace_event

_tracing = threading.Lock()


def limit_instruction_set(name: str) -> None:
    """Uses none above this one. Call it first.

    The names are "sse2", "sse4", "avx", "avx2" and "avx512" on x86-64, and "neon", "dotprod",
    "i8mm" and "sme" on Arm.
    """
    _native.limit_instruction_set(name)


def code_cache_info() -> CodeCacheInfo:
    """The counters of the kernels that Keel has generated."""
    return CodeCacheInfo(**_native.code_cache_info())


def set_code_cache_limit(limit_bytes: int) -> None:
    """Drops unused kernels until the cache fits. With 0, no more code is generated."""
    _native.set_code_cache_limit(limit_bytes)


@contextlib.contextmanager
def trace() -> Iterator[list[TraceEvent]]:
    """Records all threads' events. The list is filled when the block ends.

    Enter and leave the block while no other thread is inside Keel.
    """
    if not _tracing.acquire(blocking=False):
        raise InvalidArgumentError("a trace is already being recorded")
    events: list[TraceEvent] = []
    _native.start_trace()
    try:
        yield events
    finally:
        recorded = _native.stop_trace()
        _tracing.release()
        events.extend(map(make_trace_event, recorded))
