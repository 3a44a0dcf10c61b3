"""Running models."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import numpy.typing as npt

from keel import _arrays, _native
from keel._arrays import Array
from keel._errors import InvalidArgumentError, c_string
from keel._locks import Locked
from keel._model import Model, TensorKey
from keel._records import (
    Id,
    MemoryUsage,
    PaddingInfo,
    Precision,
    PrecisionChoice,
    Profile,
    TensorInfo,
    TuningTrial,
    make_padding_info,
    make_precision_choice,
    make_profile,
    make_tensor_info,
)

Kernels = Literal["auto", "xnnpack", "reference", "keel"]
Port = int | str  # An input or output, by position or name.
Inputs = Array | Sequence[npt.ArrayLike] | Mapping[str, npt.ArrayLike]


def _position(name: str, word: str, words: tuple[str, ...]) -> int:
    if word not in words:
        raise InvalidArgumentError(f"{name} is {word!r}, not one of {words}")
    return words.index(word)


_ONE_VALUE = (np.ndarray, np.generic, str, bytes)


class Workspace:
    """The memory for intermediate tensors.

    Runners of any models may share one. It then holds the largest of their needs, and their runs
    take turns.
    """

    def __init__(self) -> None:
        self._native = _native.Workspace()

    @property
    def bytes(self) -> int:
        return self._native.bytes()

    def trim(self) -> None:
        """Frees the memory, or has the run that is using it do so. The next run takes it again."""
        self._native.trim()


class ThreadPool:
    """Worker threads. Runners of any models may share one pool, and may run at the same time.

    Args:
        threads: the threads of a run, the caller's among them. 0 for a runner's default.
    """

    def __init__(self, threads: int = 0) -> None:
        self._native = _native.ThreadPool(threads)

    @property
    def threads(self) -> int:
        return self._native.threads()


class Runner(Locked):
    """Runs one signature of a model (by default, subgraph 0). It holds inputs, state and plans.

    Runs release the GIL. Threads that share a runner take turns; give each its own to run in
    parallel.

    Args:
        threads: 0 for as many big cores as the process may use, up to four.
        kernels: "xnnpack" uses Keel's kernels only where XNNPACK cannot serve. "reference" uses
            plain kernels and no passes. "keel" prefers Keel's kernels on any CPU.
        workspace: memory for intermediate tensors, to share with other runners.
        share_state_with: a runner of the same model whose variables and tables this one shares.
        extra_outputs: tensors to append to the outputs.
        disabled_optimizations: names from `keel.OPTIMIZATIONS`.
        memory_limit: the most bytes of intermediate tensors, outputs and variables; 0 for no limit.
        precision: what float32 products may trade for speed. "tuned" is what `tune_precision`
            stored.
        overrides: kernel parameters, such as "tile=3", by a step's `shape_key` or "*".
        thread_pool: workers to share with other runners. `threads` must be 0 or the pool's count.
        skip_padding: the mask input. Results at the positions that it masks are not needed, and
            are zeros where `padding()` says "skipped".
    """

    def __init__(
        self,
        model: Model,
        *,
        signature: str | None = None,
        threads: int = 0,
        kernels: Kernels = "auto",
        workspace: Workspace | None = None,
        share_state_with: "Runner | None" = None,
        extra_outputs: Iterable[TensorKey] = (),
        disabled_optimizations: str | Iterable[str] = (),
        memory_limit: int = 0,
        precision: Precision = "full",
        overrides: Mapping[str, str] | None = None,
        thread_pool: ThreadPool | None = None,
        skip_padding: Port | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"a Runner takes a keel.Model, not {type(model).__name__}")
        if not isinstance(disabled_optimizations, str):
            disabled_optimizations = ",".join(disabled_optimizations)
        if isinstance(extra_outputs, str):
            extra_outputs = [extra_outputs]
        self._model = model
        self._signature = signature
        super().__init__()
        self._bound: dict[tuple[bool, int], Array | None] = {}
        self._native: _native.Runner = _native.Runner.create(
            model._native,
            None if signature is None else c_string(signature),
            threads,
            _position("kernels", kernels, get_args(Kernels)),
            workspace._native if workspace else None,
            share_state_with._native if share_state_with else None,
            [self._tensor_id(key) for key in extra_outputs],
            c_string(disabled_optimizations),
            memory_limit,
            _position("precision", precision, get_args(Precision)),
            [(c_string(shape), c_string(text)) for shape, text in (overrides or {}).items()],
            thread_pool._native if thread_pool else None,
            None if skip_padding is None else c_string(str(skip_padding)),
        )
        self._threads = self._native.threads()
        self._precision: Precision = get_args(Precision)[self._native.precision()]
        self._inputs, self._outputs = (
            tuple(map(make_tensor_info, side)) for side in self._native.ports()
        )

    @property
    def model(self) -> Model:
        return self._model

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def precision(self) -> Precision:
        """The precision in effect: "full" where the CPU cannot gain from the one asked for."""
        return self._precision

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._outputs

    def run(
        self,
        inputs: Inputs | None = None,
        *,
        timeout: float | None = None,
        profile: bool = False,
        should_cancel: Callable[[], bool] | None = None,
    ) -> list[Array]:
        """Sets the inputs, runs, and returns every output as a new array.

        `inputs` is one array, a list of all inputs, or a dict of some by name. Each takes on the
        shape of its array, and stays set for later runs. See `invoke` for the other arguments.
        """
        with self._lock:
            for index, value in self._by_index(inputs):
                self._set_input(index, value)
            self.invoke(timeout=timeout, profile=profile, should_cancel=should_cancel)
            return [self._copy(index, is_output=True) for index in range(len(self._outputs))]

    def invoke(
        self,
        *,
        timeout: float | None = None,
        profile: bool = False,
        should_cancel: Callable[[], bool] | None = None,
    ) -> None:
        """Runs on the inputs as they stand, and copies nothing out.

        Args:
            timeout: in seconds.
            profile: times each step, for `profile()`.
            should_cancel: asked between steps and inside loops; true cancels the run.
        """
        if timeout is not None and not timeout > 0:
            raise InvalidArgumentError(f"the timeout is {timeout}; it must be positive, or None")
        if timeout or profile or should_cancel is not None:
            with self._lock:
                self._native.run(profile, timeout or 0.0, should_cancel)
        else:
            self._native.run_plainly(self._lock)

    def set_input(self, port: Port, value: npt.ArrayLike) -> None:
        """Copies an input. An array must have the input's type; Python values are converted."""
        with self._lock:
            self._set_input(self._index(port, is_output=False), value)

    def resize_input(self, port: Port, shape: Sequence[int]) -> None:
        """Gives an input a new shape, for `prepare`, `plan` and `bind`. It must be set again."""
        with self._lock:
            sizes = [operator.index(size) for size in shape]
            self._native.resize_input(self._index(port, is_output=False), sizes)

    def input(self, port: Port) -> Array:
        """A copy of an input as it stands."""
        with self._lock:
            return self._copy(self._index(port, is_output=False), is_output=False)

    def output(self, port: Port) -> Array:
        """A copy of an output of the latest run."""
        with self._lock:
            return self._copy(self._index(port, is_output=True), is_output=True)

    def input_shape(self, port: Port) -> tuple[int, ...]:
        with self._lock:
            return self._native.input(self._index(port, is_output=False))[1]

    def output_shape(self, port: Port) -> tuple[int, ...]:
        """After a run or `prepare`. Until a run, a shape that depends on data is the file's."""
        with self._lock:
            return self._native.output(self._index(port, is_output=True))[1]

    def bind(
        self,
        inputs: Mapping[Port, Array | None] | None = None,
        outputs: Mapping[Port, Array | None] | None = None,
    ) -> None:
        """Makes all later runs read from and write to these arrays. None ends a binding.

        Arrays from `keel.empty` are used in place; others are copied on each run, and count in
        `memory().copied_binding_bytes`. An input's array must have the input's current shape.
        Either all bindings take effect or none does.
        """
        with self._lock:
            arrays = {
                (is_output, self._index(port, is_output=is_output)): array
                for is_output, side in ((False, inputs), (True, outputs))
                for port, array in (side or {}).items()
            }
            self._native.bind([self._binding(*key, array) for key, array in arrays.items()])
            self._bound |= arrays

    def variable(self, key: TensorKey) -> Array:
        """A copy of a variable tensor, such as the state of an LSTM."""
        with self._lock:
            return _arrays.from_raw(self._native.variable(self._tensor_id(key)))

    def set_variable(self, key: TensorKey, value: npt.ArrayLike) -> None:
        """Copies into a variable tensor, which has the value's shape until the next `reset`."""
        tensor = self._tensor_id(key)
        array = _arrays.as_array(value, self._model.tensor(tensor).type)
        with self._lock:
            self._native.set_variable(tensor, _arrays.to_raw(array))

    def prepare(self) -> None:
        """Plans for the current input shapes and packs weights, as the first run otherwise does."""
        with self._lock:
            self._native.prepare()

    def tune(
        self,
        *,
        seconds_per_candidate: float = 0.5,
        timeout: float | None = None,
        restart: bool = False,
        should_cancel: Callable[[], bool] | None = None,
    ) -> list[TuningTrial]:
        """Measures other kernels on the inputs as they stand, for runners that are made later.

        The winners go into the model's `cache_dir`. Only with `restart` is anything measured that
        an earlier call has recorded there. `timeout` is for each run.
        """
        with self._lock:
            trials = self._native.tune(
                seconds_per_candidate, timeout or 0.0, restart, should_cancel
            )
        return [TuningTrial(*trial) for trial in trials]

    def tune_precision(
        self,
        samples: Iterable[Inputs],
        *,
        max_error: float,
        timeout: float | None = None,
        should_cancel: Callable[[], bool] | None = None,
    ) -> PrecisionChoice:
        """Chooses each layer's precision, for runners that are made later with precision="tuned".

        Each sample has all the inputs, as `run` takes them. A third of them are held back to check
        the choice, which goes into the model's `cache_dir`. `max_error` bounds the norm of each
        output's difference from full precision, over that output's norm.
        """
        with self._lock:
            complete = [self._all_inputs(sample) for sample in samples]
            tensors = [_arrays.to_raw(array) for sample in complete for array in sample]
            return make_precision_choice(
                self._native.tune_precision(
                    tensors, len(complete), max_error, timeout or 0.0, should_cancel
                )
            )

    def padding(self) -> PaddingInfo:
        """Whether runs at the current input shapes skip the padding of sequences, or why not."""
        with self._lock:
            return make_padding_info(self._native.padding())

    def cancel(self) -> None:
        """Stops the run in progress, from any thread."""
        self._native.cancel()

    def reset(self) -> None:
        """Returns variables, recurrent state, tables and random streams to how they began."""
        with self._lock:
            self._native.reset()

    def plan(self) -> Profile:
        """The steps that a run would take. Times are zero."""
        with self._lock:
            return make_profile(self._native.plan())

    def profile(self) -> Profile:
        """The latest run, which must have had `profile=True`."""
        with self._lock:
            return make_profile(self._native.profile())

    def memory(self) -> MemoryUsage:
        with self._lock:
            return MemoryUsage(**self._native.memory())

    def _tensor_id(self, key: TensorKey) -> Id:
        return self._model._tensor_id(key, self._model._subgraph_of(self._signature))

    def _bind_bytes(self, memory: Mapping[tuple[bool, int], Array]) -> None:
        """As `bind`, by (is_output, index), for memory of any type and shape."""
        with self._lock:
            self._native.bind(
                [(*port, array, _arrays.spare_bytes(array)) for port, array in memory.items()]
            )
            self._bound.update(memory)

    def _by_index(self, inputs: Inputs | None) -> Iterable[tuple[int, npt.ArrayLike]]:
        if inputs is None:
            return ()
        if isinstance(inputs, _ONE_VALUE):
            values: Sequence[npt.ArrayLike] = [inputs]
        elif not isinstance(inputs, list) and isinstance(inputs, Mapping):  # The second is slow.
            return [(self._index(port, is_output=False), value) for port, value in inputs.items()]
        else:
            values = inputs
        if len(values) != len(self._inputs):
            names = ", ".join(repr(info.name) for info in self._inputs)
            raise InvalidArgumentError(
                f"the model takes {len(self._inputs)} inputs ({names}), not {len(values)}"
            )
        return enumerate(values)

    def _all_inputs(self, inputs: Inputs) -> list[Array]:
        values = dict(self._by_index(inputs))
        for index, info in enumerate(self._inputs):
            if index not in values:
                raise InvalidArgumentError(f"a sample lacks the input {info.name!r}")
        return [_arrays.as_array(values[i], info.type) for i, info in enumerate(self._inputs)]

    def _index(self, port: Port, *, is_output: bool) -> int:
        if isinstance(port, str):
            find = self._native.find_output if is_output else self._native.find_input
            return find(c_string(port))
        index, count = operator.index(port), len(self._outputs if is_output else self._inputs)
        if not -count <= index < count:
            side = "output" if is_output else "input"
            raise InvalidArgumentError(f"there is no {side} {index}: the model has {count}")
        return index % count

    def _set_input(self, index: int, value: npt.ArrayLike) -> None:
        array = _arrays.as_array(value, self._inputs[index].type)
        self._native.set_input(index, _arrays.to_raw(array))

    def _copy(self, index: int, *, is_output: bool) -> Array:
        tensor = self._native.output(index) if is_output else self._native.input(index)
        if tensor[2] is not None:
            return _arrays.from_raw(tensor)
        info = (self._outputs if is_output else self._inputs)[index]
        state = "has not been computed" if is_output else "is not set"
        raise InvalidArgumentError(f"{info.name!r} {state}")

    def _binding(
        self, is_output: bool, index: int, array: Array | None
    ) -> tuple[bool, int, Array | None, int]:
        if array is None:
            return is_output, index, None, 0
        info = (self._outputs if is_output else self._inputs)[index]
        _arrays.check_bindable(array, info.type, is_output=is_output)
        if not is_output and array.shape != self.input_shape(index):
            raise InvalidArgumentError(
                f"{info.name!r} has shape {self.input_shape(index)}, not {array.shape}; "
                "call resize_input first"
            )
        return is_output, index, array, _arrays.spare_bytes(array)
