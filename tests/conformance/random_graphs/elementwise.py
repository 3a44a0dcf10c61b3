"""Moves that append elementwise operators. A move does nothing if no value suits it."""

import functools
import math

import numpy as np

from conformance.random_graphs import bounds
from conformance.random_graphs.bounds import APPROXIMATION, clamp, corners, lipschitz
from support.builder import Quant

ACTIVATIONS = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _monotonic(function, relative=APPROXIMATION, absolute=0.0):
    return lambda x: corners(function, x).widen(relative, absolute)


def _smooth(function, slope):
    """The error follows the argument: that of a range reduction, or of x times a gate."""
    return lambda x: lipschitz(function, slope, x).widen(0, APPROXIMATION * (1 + x.magnitude))


def _gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2)))


def _away_from_zero(rule):
    return lambda x: rule(x).forget((x.low <= 1e-30) & (x.high >= -1e-30))


UNARY = {
    **{name: functools.partial(clamp, low=a, high=b) for name, (a, b) in ACTIVATIONS.items()},
    "RELU_0_TO_1": functools.partial(clamp, low=0, high=1),
    "ABS": bounds.absolute,
    "NEG": functools.partial(corners, np.negative),
    "FLOOR": functools.partial(corners, np.floor),
    "CEIL": functools.partial(corners, np.ceil),
    "ROUND": functools.partial(corners, np.rint),
    "SQUARE": bounds.square,
    "SQRT": _monotonic(np.sqrt),
    "RSQRT": _away_from_zero(_monotonic(lambda x: 1 / np.sqrt(x))),
    "LOG": _away_from_zero(_monotonic(np.log, absolute=2e-7)),
    "EXP": _monotonic(np.exp),
    "TANH": _monotonic(np.tanh, absolute=2e-7),
    "LOGISTIC": _monotonic(lambda x: 1 / (1 + np.exp(-x)), absolute=2e-7),
    "ELU": _monotonic(lambda x: np.where(x > 0, x, np.expm1(x)), absolute=2e-7),
    "SIN": _smooth(np.sin, 1),
    "COS": _smooth(np.cos, 1),
    "GELU": _smooth(_gelu, 1.13),
    "HARD_SWISH": _smooth(lambda x: x * np.clip(x + 3, 0, 6) / 6, 1.5),
}
_QUANTIZED_UNARY = ("RELU", "RELU6", "RELU_N1_TO_1", "TANH", "LOGISTIC", "HARD_SWISH")

BINARY = {
    "ADD": bounds.add,
    "SUB": bounds.subtract,
    "MUL": bounds.multiply,
    "DIV": bounds.divide,
    "MAXIMUM": functools.partial(corners, np.maximum),
    "MINIMUM": functools.partial(corners, np.minimum),
    "SQUARED_DIFFERENCE": lambda a, b: bounds.square(bounds.subtract(a, b)),
}
_INTEGER_BINARY = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "MAXIMUM": np.maximum}
_COMPARISONS = {
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


def is_float(x):
    return x.dtype == np.float32


def is_real(x):
    return is_float(x) or x.quant is not None


def with_activation(p, rule):
    """The rule followed by a random fused activation, and the option that asks for it."""
    if p.chance(0.7):
        return rule, {}
    name = p.choose(*ACTIVATIONS)
    return lambda *x: clamp(rule(*x), *ACTIVATIONS[name]), {"fused_activation_function": name}


def partner(p, x, dtype=None):
    """An operand that broadcasts with `x`: a value, a new input, or a shared or new constant."""
    dtype = np.dtype(dtype or x.dtype)
    quant = Quant(p.choose(0.0078125, 0.01, 0.02), 120 * (dtype == np.uint8)) if x.quant else None

    def fits(y):
        pairs = zip(reversed(x.shape), reversed(y.shape), strict=False)
        return y.dtype == dtype and all(a == b or b == 1 for a, b in pairs)

    if p.chance(0.55):
        others = [y for y in p.values if fits(y) and len(y.shape) == len(x.shape)]
        if others and p.chance(0.85):
            return p.choose(*others)
        return p.input(x.shape, dtype.name, quant)
    free = x.shape[p.first_axis :]
    shared = [c for c in p.constants if fits(c) and len(c.shape) <= len(free)]
    shared = [c for c in shared if not c.quant or np.ndim(c.quant.scale) == 0]
    shared = [c for c in shared if bool(c.quant) == bool(quant)]
    if shared and p.chance(0.3):
        return p.choose(*shared)
    shape = p.choose((), (), free[-1:], free, tuple(p.choose(1, size) for size in free))
    if dtype == np.float32 and p.chance(0.1):
        half = p.const(p.g.random(shape, "float16"))
        widened = p.g.op("DEQUANTIZE", [half], shape, "float32")
        p.bounds[widened] = p.bounds[half]
        return widened
    return p.const(p.data(shape, dtype.name), quant=quant)


def apply_unary(p, kind, x):
    # These two have a fixed output range.
    fixed = {"TANH": Quant(1 / 128, 0), "LOGISTIC": Quant(1 / 256, -128)}.get(kind)
    if fixed and x.dtype == np.uint8:
        fixed = Quant(fixed.scale, fixed.zero_point + 128)
    return p.compute(kind, [x], UNARY[kind], quant=fixed)


def apply_binary(p, kind, a, b):
    return p.compute(kind, [a, b], BINARY[kind])


def unary(p):
    if not (x := p.pick(is_real)):
        return
    if p.chance(0.07):
        rule = _monotonic(lambda v: np.where(v > 0, v, v / 4), bounds.ROUNDING)
        p.compute("LEAKY_RELU", [x], rule, alpha=0.25)
        return
    kind = p.choose(*(_QUANTIZED_UNARY if x.quant else UNARY))
    if kind in ("SQRT", "RSQRT", "LOG") and not (p.has_special_values and p.chance(0.5)):
        x = apply_binary(p, "ADD", apply_unary(p, "ABS", x), p.const(0.25))
    apply_unary(p, kind, x)


def binary(p):
    if not (x := p.pick(is_real)):
        return
    kind = p.choose("ADD", "MUL", "SUB", *(() if x.quant else BINARY))
    operands = p.random.sample([x, partner(p, x)], 2)
    rule, options = BINARY[kind], {}
    if kind == "DIV":
        rule = functools.partial(rule, zero_has_its_sign=operands[1].data is not None)
    if kind in ("ADD", "SUB", "MUL", "DIV"):
        rule, options = with_activation(p, rule)
    p.compute(kind, operands, rule, **options)


def _exact(p, kind, inputs, function, dtype):
    def rule(*operands):
        result = corners(function, *operands)
        return result.forget(result.magnitude >= 2**31)

    return p.compute(kind, inputs, rule, dtype)


def compare_and_select(p):
    if not (x := p.pick(lambda x: x.dtype in (np.float32, np.int32))):
        return
    kind = p.choose(*_COMPARISONS)
    mask = _exact(p, kind, [x, partner(p, x)], _COMPARISONS[kind], bool)
    if p.chance(0.2):
        mask = _exact(p, "LOGICAL_NOT", [mask], np.logical_not, bool)
    if p.chance(0.3):
        kind = p.choose("LOGICAL_AND", "LOGICAL_OR")
        mask = _exact(p, kind, [mask, partner(p, mask)], getattr(np, kind.lower()), bool)
    if p.chance(0.25):
        _exact(p, "CAST", [mask], np.positive, x.dtype)
    else:
        branches = p.random.sample([x, partner(p, x)], 2)
        p.compute("SELECT_V2", [mask, *branches], bounds.select, x.dtype)


def integers(p):
    x = p.pick(lambda x: x.dtype == np.int32)
    if x is None:
        if not (x := p.pick(is_float)):
            return
        x = apply_unary(p, "RELU6", x)
        x = p.compute("CAST", [x], lambda v: corners(np.trunc, v).forget(np.isnan(v.low)), "int32")
    kind = p.choose(*_INTEGER_BINARY)
    x = _exact(p, kind, [x, partner(p, x)], _INTEGER_BINARY[kind], "int32")
    if p.chance(0.6):
        p.compute("CAST", [x], bounds.Bounds.widen, "float32")


def convert(p):
    """Quantizes, requantizes or dequantizes."""
    if not (x := p.pick(is_real)):
        return
    if x.quant and p.chance(0.7):
        p.compute("DEQUANTIZE", [x], bounds.Bounds.widen, "float32")
    else:
        p.compute("QUANTIZE", [x], bounds.Bounds.widen, p.choose("int8", "int8", "uint8"))
