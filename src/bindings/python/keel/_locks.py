"""Locks that a forked child can take, though it lacks the threads that held them."""

import os
import threading
import weakref


class Locked:
    """Has a reentrant `_lock`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locked.add(self)


_locked: "weakref.WeakSet[Locked]" = weakref.WeakSet()


def _renew_locks() -> None:
    for each in _locked:
        each._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
