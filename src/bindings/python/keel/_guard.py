"""Trying an accelerator without staking the app on it. docs/gpu-fallback.md is the guide."""

import os
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import numpy.typing as npt

from keel import _arrays, _native
from keel._arrays import Array, RawTensor
from keel._errors import InvalidArgumentError, c_string
from keel._guard_report import GuardReport, make_report
from keel._locks import Locked
from keel._model import Model

_POLL_SECONDS = 0.01

_Inputs = Array | Sequence[npt.ArrayLike]


class Accelerator(Protocol):
    """Any object with these two methods. All calls come from one thread, which is Keel's.

    It may also have `reset()`, which a model with state needs; `log()`, for the driver's log after
    a failure; and `release()`, which comes last.
    """

    def compile(self) -> object: ...

    def run(self, inputs: list[Array], /) -> Array | Sequence[Array]:
        """The model's outputs, in order. The inputs have the sample's shapes, and may be kept."""


class Guard(Locked):
    """Answers on the CPU at once, and moves to the accelerator if that proves right and faster.

    Threads that share a guard take turns. A forked child cannot use one that it inherits.

    Args:
        state_dir: the folder in which the verdict is remembered.
        device, driver: a verdict holds for one model, signature and pair of these.
        sample: the inputs on which the two are compared; by default, the first request.
        child_command: a program that must succeed before this process takes the risk. It is called
            as `keel probe` calls one, with the model and two folders as further arguments.
        child_memory_limit: its most resident bytes; 0 for any.
        compile_timeout, run_timeout: in seconds.
        tolerance: the relative error that counts as agreement.
        retries: how many later launches try again after a failure that may pass.
    """

    def __init__(
        self,
        model: Model,
        accelerator: Accelerator,
        *,
        state_dir: str | os.PathLike[str],
        device: str,
        driver: str,
        signature: str | None = None,
        threads: int = 0,
        sample: _Inputs | None = None,
        child_command: Sequence[str | os.PathLike[str]] = (),
        child_memory_limit: int = 0,
        compile_timeout: float = 60.0,
        run_timeout: float = 10.0,
        tolerance: float = 0.01,
        retries: int = 0,
    ) -> None:
        # These bring in much of the standard library, which would slow every `import keel`.
        from keel._guard_callbacks import Callbacks
        from keel._guard_child import ChildExchange

        if not isinstance(model, Model):
            raise TypeError(f"a Guard takes a keel.Model, not {type(model).__name__}")
        if not all(callable(getattr(accelerator, name, None)) for name in ("compile", "run")):
            raise TypeError("an accelerator needs the methods compile and run")
        if isinstance(child_command, str):
            raise TypeError("child_command is a list of words, not one string")
        if min(child_memory_limit, retries) < 0:
            raise InvalidArgumentError("child_memory_limit and retries must be 0 or more")
        subgraph = model._subgraph_of(signature)
        self._model = model  # The native model only borrows its custom operators.
        self._input_types = [
            model.tensor(index, subgraph).type for index in model.subgraphs[subgraph].inputs
        ]
        super().__init__()
        exchange = ChildExchange(model) if child_command else None
        command = [*child_command, *exchange.arguments] if exchange else []
        callbacks = Callbacks(accelerator, exchange)
        options = {
            "state_dir": c_string(os.path.abspath(state_dir) if os.fspath(state_dir) else ""),
            "device": c_string(device),
            "driver": c_string(driver),
            "signature": None if signature is None else c_string(signature),
            "threads": threads,
            "can_reset": hasattr(accelerator, "reset"),
            "sample": [] if sample is None else self._to_raw(sample),
            "child_command": [c_string(os.fspath(word)) for word in command],
            "child_memory_limit": child_memory_limit,
            "compile_timeout": float(compile_timeout),
            "run_timeout": float(run_timeout),
            "tolerance": float(tolerance),
            "retries": retries,
        }
        self._native = _native.Guard(model._native, callbacks, options)
        # It also runs at exit, while Keel's threads can still call `release`.
        self._close = weakref.finalize(self, _close, self._native, self._lock, os.getpid(), model)

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(self, inputs: _Inputs, *, timeout: float | None = None) -> list[Array]:
        """Takes one array or a list of all inputs. It fails only if the CPU does.

        `timeout`, in seconds, applies to the CPU.
        """
        if timeout is not None and not timeout > 0:
            raise InvalidArgumentError(f"the timeout is {timeout}; it must be positive, or None")
        tensors = self._to_raw(inputs)
        with self._lock:
            return [_arrays.from_raw(each) for each in self._native.run(tensors, timeout or 0.0)]

    def reset(self) -> None:
        """Begins a new sequence, which is when a model with state may move to the accelerator."""
        with self._lock:
            self._native.reset()

    def report(self, wait: float = 0.0) -> GuardReport:
        """How things stand, after waiting up to `wait` seconds for a verdict."""
        deadline = time.monotonic() + wait
        while True:
            with self._lock:
                report = make_report(self._native.report())
            if report.verdict != "pending" or not time.monotonic() < deadline:
                return report
            time.sleep(_POLL_SECONDS)  # Without the lock, so that requests go on.

    def close(self) -> None:
        """Ends a child, and withdraws an unfinished attempt, which the next launch makes again."""
        self._close()

    @property
    def _is_open(self) -> bool:
        return self._close.alive

    def _to_raw(self, inputs: _Inputs) -> list[RawTensor]:
        values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else inputs
        if not isinstance(values, Sequence) or len(values) != len(self._input_types):
            raise InvalidArgumentError(f"the model takes a list of {len(self._input_types)} inputs")
        return [
            _arrays.to_raw(_arrays.as_array(value, type_name))
            for value, type_name in zip(values, self._input_types, strict=True)
        ]


def _close(guard: _native.Guard, lock: "threading.RLock", owner: int, _keep_alive: Model) -> None:
    if os.getpid() == owner:  # A forked child may lack the thread that holds the lock.
        with lock:
            guard.close()
