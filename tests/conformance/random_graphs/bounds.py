"""Interval arithmetic on arrays, in float64, with the rounding of float32 kernels.

An element's interval is finite, or a single infinity, or NaN at both ends (it must be NaN), or
from -inf to inf (anything goes, NaN included).
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

ROUNDING = 2.0**-23  # Twice that of one operation, which leaves room for contraction into FMA.
APPROXIMATION = 2e-6  # Of a vector exp, tanh or the like.
_TINY = 1e-36  # Subnormal results may be flushed.
_HUGE = 1e30  # Beyond this, whether an intermediate overflows depends on the method.


class Bounds(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @property
    def is_unknown(self):
        return (self.low == -np.inf) & (self.high == np.inf)

    @property
    def middle(self):
        return (self.low + self.high) / 2

    @property
    def radius(self):
        return np.where(self.low == self.high, 0, (self.high - self.low) / 2)

    @property
    def magnitude(self):
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def map(self, function):
        return Bounds(np.asarray(function(self.low)), np.asarray(function(self.high)))

    def forget(self, where):
        return Bounds(np.where(where, -np.inf, self.low), np.where(where, np.inf, self.high))

    def widen(self, relative=ROUNDING, absolute=0.0):
        size = self.magnitude
        error = np.where(np.isfinite(size), size * relative + absolute + _TINY, 0)
        too_large = (size > _HUGE) & (np.minimum(np.abs(self.low), np.abs(self.high)) < np.inf)
        return Bounds(self.low - error, self.high + error).forget(too_large)

    def excludes(self, values):
        inside = (self.low <= values) & (values <= self.high)
        return ~(inside | (np.isnan(values) & np.isnan(self.low)) | self.is_unknown)


def exactly(values):
    values = np.asarray(values, np.float64)
    return Bounds(values, values)


def moved(function, *operands):
    """For a function that never falls when an element rises, and that does not round."""
    return Bounds(*(np.asarray(function(*ends)) for ends in zip(*operands, strict=True)))


def corners(function, *operands):
    """For a function that is monotonic in each operand while the others stand still."""
    results = [np.asarray(function(*ends), np.float64) for ends in itertools.product(*operands)]
    low, high = functools.reduce(np.minimum, results), functools.reduce(np.maximum, results)
    may_be_nan = np.isnan(low) & ~np.isnan(functools.reduce(np.fmin, results))
    unknown = functools.reduce(np.logical_or, (x.is_unknown for x in operands), may_be_nan)
    return Bounds(low, high).forget(unknown | ((low != high) & np.isinf(high - low)))


def lipschitz(function, slope, x):
    """For a function that is nowhere steeper than `slope`. Says nothing of large arguments."""
    middle, radius = function(x.middle), slope * x.radius
    return Bounds(middle - radius, middle + radius).forget(x.magnitude > 1e3)


def absolute(x):
    return Bounds(np.maximum(np.maximum(x.low, -x.high), 0), x.magnitude).forget(x.is_unknown)


def square(x):
    return corners(np.square, absolute(x)).widen()


def add(a, b):
    return corners(np.add, a, b).widen()


def subtract(a, b):
    return corners(np.subtract, a, b).widen()


def multiply(a, b):
    return corners(np.multiply, a, b).widen()


def divide(a, b, *, zero_has_its_sign=False):
    """A computed zero may have either sign."""
    near_zero = (b.low <= _TINY) & (b.high >= -_TINY)
    if zero_has_its_sign:
        near_zero &= b.magnitude != 0
    return corners(np.divide, a, b).widen(2 * ROUNDING).forget(near_zero)


def clamp(x, low, high):
    return corners(lambda v: np.clip(v, low, high), x)


def select(condition, a, b):
    takes_a, takes_b = condition.low == 1, condition.high == 0
    either = corners(lambda pick, x, y: np.where(pick, x, y), Bounds(*np.array([0.0, 1.0])), a, b)
    return moved(lambda x, y, z: np.where(takes_a, x, np.where(takes_b, y, z)), a, b, either)


def bilinear(function, a, b, terms, *, spread=0.0):
    """For sums of `terms` products, in any order.

    `spread` is a further error, as a share of the largest sum: a Winograd convolution mixes the
    elements of a tile. For the same reason, one element that is not finite spoils all.
    """
    middle = function(a.middle, b.middle)
    size = function(a.magnitude, b.magnitude)
    radius = size - function(np.abs(a.middle), np.abs(b.middle))
    radius = radius + (terms + 2) * ROUNDING * size + spread * size.max(initial=0)
    is_finite = np.isfinite(a.magnitude).all() and np.isfinite(b.magnitude).all()
    return Bounds(middle - radius, middle + radius).widen().forget(not is_finite)


def total(x, axes, keep_dims):
    def add_up(values):
        return np.sum(values, axes, keepdims=keep_dims)

    terms = np.prod([x.low.shape[axis] for axis in axes])
    size = add_up(x.magnitude)
    return moved(add_up, x).widen(absolute=terms * ROUNDING * size).forget(~(size < _HUGE))


def softmax(x):
    """Moving every logit by at most r changes a probability by a factor of at most exp(2r)."""
    powers = np.exp(x.middle - x.middle.max(-1, keepdims=True))
    middle = powers / powers.sum(-1, keepdims=True)
    reach = (x.radius + 2 * ROUNDING * x.magnitude).max(-1, keepdims=True)
    result = Bounds(middle * np.exp(-2 * reach), np.minimum(middle * np.exp(2 * reach), 1))
    return result.widen(APPROXIMATION + x.low.shape[-1] * ROUNDING, 1e-30).forget(~(reach < 10))
