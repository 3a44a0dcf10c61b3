"""Comparing arrays under a stated tolerance."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Tolerance:
    """A float may be off by `absolute + relative * |expected| + of_largest * max |expected|`.

    `of_largest` suits sums, whose error follows their terms and not their result. A float type
    narrower than float32 also gets one unit in its last place, unless all three are zero. NaN and
    infinities must match. A quantized value may be off by `steps`; anything else must be equal.
    """

    relative: float = 0.0
    absolute: float = 0.0
    of_largest: float = 0.0
    steps: int = 1


EXACT = Tolerance(steps=0)


def mismatch(got, expected, tolerance=EXACT, *, quantized=False):
    """Says how `got` differs from `expected`, or returns None if it is close enough."""
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return f"{got.dtype}{list(got.shape)}, expected {expected.dtype}{list(expected.shape)}"
    if "float" in got.dtype.name or got.dtype.kind == "c":
        wrong = _wrong_floats(got, expected, tolerance)
    elif quantized:
        wrong = np.abs(got.astype(np.int64) - expected.astype(np.int64)) > tolerance.steps
    else:
        wrong = np.asarray(got != expected)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"{wrong.sum()} of {wrong.size} elements differ, "
        f"first at {list(first)}: {got[first]!s}, expected {expected[first]!s}"
    )


def assert_close(got, expected, tolerance=EXACT, *, quantized=False):
    """Compares two lists of outputs."""
    for index, pair in enumerate(zip(got, expected, strict=True)):
        fault = mismatch(*pair, tolerance, quantized=quantized)
        assert fault is None, f"output {index}: {fault}"


def _wrong_floats(got, expected, tolerance):
    limits = ml_dtypes.finfo(got.dtype)
    relative, absolute = tolerance.relative, tolerance.absolute
    if limits.bits < 32 and (relative or absolute or tolerance.of_largest):
        relative += float(limits.eps)
        absolute += float(limits.smallest_subnormal)
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        got, expected = got.astype(wide), expected.astype(wide)
        finite = np.isfinite(expected)
        size = np.where(finite, np.abs(expected), 0)
        allowed = absolute + relative * size + tolerance.of_largest * size.max(initial=0)
        close = finite & (np.abs(got - expected) <= allowed)
    return np.asarray(~(close | (got == expected) | (np.isnan(got) & np.isnan(expected))))
