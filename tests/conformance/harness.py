"""Generates one-operator models, and compares Keel's answers with LiteRT's.

A module in cases/ declares grids. The function is called once for each operator and combination
of values, with a fresh, seeded Graph (see support/builder.py), and only if that case is to run:

    NO_BOOL = Divergence("maximum-bool", "LiteRT has no kernel for bool.")

    @grid("MAXIMUM", "MINIMUM", tolerance=EXACT, dtype=["float32", "bool"], shape=[(), (2, 3)])
    def extremes(g, op, dtype, shape):
        a, b = g.input(g.random(shape, dtype)), g.const(g.random(shape, dtype))
        y = g.op(op, [a, b])
        if dtype == "bool":
            return Case(y, NO_BOOL, expected=getattr(np, op.lower())(a.data, b.data))
        return y

It returns the output, a list of them, a Case, or None for a combination that makes no sense. An
axis may be a dict from labels to values. `tolerance` is a Tolerance, or a dict of them by operator.

Each case runs with `auto`, `xnnpack` and `reference` kernels. LiteRT's builtin kernels give the
expected outputs, and the case fails if they refuse it, unless it names a Divergence.

    pytest tests/conformance                     a seeded share of every grid
    pytest tests/conformance --full -k pooling   all of one family; -k also takes an operator
    pytest tests/conformance --case 'dtype=int8 shape=(2,3)'
"""

import importlib
import math
import pkgutil
import random
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from conformance import cases
from support.builder import Graph, Tensor
from support.cpu import XNNPACK_LOSES_NAN
from support.encoding import as_array
from support.litert import LiteRTError, in_own_type
from support.tolerance import EXACT, Tolerance, mismatch

__all__ = ["EXACT", "Case", "Divergence", "Tolerance", "grid"]

KERNELS = ("auto", "xnnpack", "reference")


@dataclass(frozen=True)
class Divergence:
    """An entry of the list of cases where LiteRT is wrong, crashes or refuses."""

    name: str
    reason: str


@dataclass
class Case:
    outputs: Tensor | list
    divergence: Divergence | None = None
    # With a divergence: numpy's answer, as an array, a list with one for each output, or a function
    # that returns either. It is cast to the output's type; floats are quantized if it is.
    expected: object = None
    tolerance: Tolerance | None = None  # In place of the grid's.
    delegated: bool = False  # LiteRT runs it only with its default delegate, XNNPACK.
    runs: int = 1  # For operators with state: the last run's outputs are compared.
    # In place of the comparison, where many answers are right: asserts on (got, expected) lists.
    check: Callable | None = None


@dataclass(frozen=True)
class Grid:
    operator: str
    make: Callable
    tolerance: Tolerance
    axes: dict  # Each axis' name to its (label, value) pairs.

    @property
    def name(self):
        return f"{self.make.__module__.rpartition('.')[2]}-{self.operator}-{self.make.__name__}"

    def cases(self, containing=""):
        """Yields (name, graph, case) in a seeded order, so that any prefix is a fair sample."""
        size = math.prod(map(len, self.axes.values()))
        for number in random.Random(self.name).sample(range(size), size):
            name, values = self._point(number)
            if containing not in name:
                continue
            graph = Graph(zlib.crc32(name.encode()))
            with np.errstate(all="ignore"):
                made = self.make(graph, self.operator, **values)
            if made is not None:
                assert any(kind == self.operator for kind, _ in graph.opcodes), name
                yield name, graph, made if isinstance(made, Case) else Case(made)

    def _point(self, number):
        words, values = [self.name], {}
        for axis, choices in self.axes.items():
            number, choice = divmod(number, len(choices))
            label, values[axis] = choices[choice]
            words.append(f"{axis}={label}")
        return " ".join(words), values


_GRIDS = []


def grid(*operators, tolerance, **axes):
    """Declares the cases of a function: each operator with each combination of the axes' values."""
    labelled = {axis: _labelled(values) for axis, values in axes.items()}

    def declare(make):
        for operator in operators:
            stated = tolerance[operator] if isinstance(tolerance, dict) else tolerance
            _GRIDS.append(Grid(operator, make, stated, labelled))
        return make

    return declare


def all_grids():
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    return _GRIDS


@dataclass
class Tally:
    operators: Counter = field(default_factory=Counter)
    divergences: Counter = field(default_factory=Counter)
    failed: int = 0

    def lines(self, with_reasons):
        total, listed = self.operators.total(), self.divergences.total()
        yield (
            f"conformance: {total} cases of {len(self.operators)} operators, {self.failed} failed; "
            f"{total - listed} compared with LiteRT, {listed} with numpy "
            f"under {len(self.divergences)} named divergences"
        )
        if with_reasons:
            for entry, count in sorted(self.divergences.items(), key=lambda item: item[0].name):
                yield f"  {entry.name} ({count}): {entry.reason}"


def faults(graph, case, tolerance, oracle, run_keel):
    """All that is wrong with one case. `run_keel(content, inputs, kernels, runs)` gives outputs."""
    content = graph.build(case.outputs)
    if case.divergence:
        expected = _numpy_outputs(graph.outputs, case.expected)
    else:
        try:
            expected = oracle.run(content, graph.feeds, case.runs, case.delegated)
        except LiteRTError as error:
            return [f"LiteRT gives no answer, and the case names no Divergence: {error}"]
        expected = [in_own_type(x, y.dtype) for x, y in zip(expected, graph.outputs, strict=True)]

    kernels_by_fault = {}
    for kernels in KERNELS:
        if kernels == "xnnpack" and XNNPACK_LOSES_NAN and any(map(_has_nan, graph.feeds)):
            continue
        try:
            got = run_keel(content, graph.feeds, kernels, case.runs)
            (case.check or _comparison(graph.outputs, case.tolerance or tolerance))(got, expected)
        except Exception as error:
            kernels_by_fault.setdefault(f"{type(error).__name__}: {error}", []).append(kernels)
    return [f"[{', '.join(kernels)}] {fault}" for fault, kernels in kernels_by_fault.items()]


def _has_nan(values):
    return values.dtype.kind == "f" and np.isnan(values).any()


def _comparison(tensors, tolerance):
    def compare(got, expected):
        for index, (tensor, *pair) in enumerate(zip(tensors, got, expected, strict=True)):
            if fault := mismatch(*pair, tolerance, quantized=tensor.quant is not None):
                raise AssertionError(f"output {index}: {fault}")

    return compare


@np.errstate(all="ignore")
def _numpy_outputs(tensors, expected):
    assert expected is not None, "a case with a Divergence needs `expected`"
    expected = expected() if callable(expected) else expected
    arrays = expected if isinstance(expected, list | tuple) else [expected]
    return [
        tensor.quant.quantize(array, tensor.dtype)
        if tensor.quant and np.asarray(array).dtype.kind == "f"
        else as_array(array, tensor.dtype)
        for tensor, array in zip(tensors, arrays, strict=True)
    ]


def _labelled(values):
    if isinstance(values, dict):
        return list(values.items())
    return [(getattr(v, "__name__", str(v).replace(" ", "")), v) for v in values]
