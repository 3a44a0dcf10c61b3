"""Elementwise operators of one operand."""

import math
from typing import NamedTuple

import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import (
    COMPLEX,
    FLOATS,
    QUANTIZED,
    SIGNED,
    covering_values,
    judged,
    numbers,
    operand,
)
from support.builder import Quant

CLOSE = Tolerance(relative=2e-6, absolute=1e-6)
ROUNDED = Tolerance()
SHAPES = [(), (0, 3), (1,), (67,), (2, 3, 5, 11), (2, 1, 2, 1, 2, 1, 3)]

COARSE_TABLE = Divergence(
    "unary-int16", "LiteRT interpolates 16-bit functions in a table, and is off by several steps."
)
IN_HALVES = Divergence("gelu-float16", "LiteRT rounds each step to float16, and loses the tail.")


def logistic(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return 0.5 * x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2))


class Function(NamedTuple):
    define: object
    litert: str  # The kinds that it takes beside float32.
    low: float = -4
    options: dict | None = None


ALL_QUANTIZED = " ".join(QUANTIZED)
FUNCTIONS = {
    "ABS": Function(np.abs, "int16 int32 qint8 qint16"),
    "CEIL": Function(np.ceil, ""),
    "COS": Function(np.cos, "float16"),
    "ELU": Function(lambda x: np.where(x < 0, np.expm1(x), x), "qint8"),
    "EXP": Function(np.exp, "qint8 qint16"),
    "FLOOR": Function(np.floor, "float16 bfloat16"),
    "GELU": Function(gelu, f"float16 {ALL_QUANTIZED}"),
    "HARD_SWISH": Function(lambda x: x * np.clip(x + 3, 0, 6) / 6, "qint8 quint8"),
    "LEAKY_RELU": Function(
        lambda x: np.where(x < 0, x * 0.25, x), ALL_QUANTIZED, options={"alpha": 0.25}
    ),
    "LOG": Function(np.log, "qint8 qint16", low=0.25),
    "LOGISTIC": Function(logistic, f"float16 bfloat16 {ALL_QUANTIZED}"),
    "NEG": Function(np.negative, "float16 bfloat16 int8 int16 int32 int64 qint8 qint16"),
    "RELU": Function(lambda x: np.maximum(x, 0), ALL_QUANTIZED),
    "RELU6": Function(lambda x: np.clip(x, 0, 6), ALL_QUANTIZED),
    "RELU_0_TO_1": Function(lambda x: np.clip(x, 0, 1), "qint8 quint8"),
    "RELU_N1_TO_1": Function(lambda x: np.clip(x, -1, 1), "qint8 quint8"),
    "ROUND": Function(np.rint, "float16 bfloat16"),
    "RSQRT": Function(lambda x: 1 / np.sqrt(x), "qint8 qint16", low=0.25),
    "SIGN": Function(np.sign, "float64 int32"),
    "SIN": Function(np.sin, "float16"),
    "SQRT": Function(np.sqrt, "qint8 qint16", low=0),
    "SQUARE": Function(np.square, ""),
    "TANH": Function(np.tanh, f"float16 bfloat16 {ALL_QUANTIZED}"),
}
STEPS = ["CEIL", "FLOOR", "ROUND"]
PIECEWISE = ["ABS", "NEG", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "SIGN"]
TOLERANCES = {op: ROUNDED if op in STEPS + PIECEWISE else CLOSE for op in FUNCTIONS}

# LiteRT demands these of the output.
FIXED_OUTPUTS = {
    "LOGISTIC": {
        "qint8": Quant(1 / 256, -128),
        "quint8": Quant(1 / 256),
        "qint16": Quant(2**-15),
    },
    "TANH": {"qint8": Quant(1 / 128), "quint8": Quant(1 / 128, 128), "qint16": Quant(2**-15)},
}
INTERPOLATED = {"EXP", "LOG", "RSQRT", "TANH"}


def unary_case(g, op, kind, shape):
    function = FUNCTIONS[op]
    x = operand(g, kind, shape, function.low, 7)
    # A step function must see the same side of each edge as a kernel that computes in float32.
    values = numbers(x).astype(np.float32) if x.quant and op in STEPS else numbers(x)
    expected = function.define(values)
    image = function.define(np.linspace(function.low, 7, 45))
    quant = FIXED_OUTPUTS.get(op, {}).get(kind) or covering_values(kind, image)
    y = g.op(op, [x], quant=quant, **function.options or {})
    divergence = COARSE_TABLE if kind == "qint16" and op in INTERPOLATED else None
    if (op, kind) == ("GELU", "float16"):
        divergence = IN_HALVES
    return judged(y, expected, kind, f"float32 {function.litert}", divergence)


@grid(*FUNCTIONS, tolerance=TOLERANCES, kind=FLOATS + QUANTIZED, shape=SHAPES)
def of_reals(g, op, kind, shape):
    return unary_case(g, op, kind, shape)


@grid(*PIECEWISE, "SQUARE", tolerance=EXACT, kind=SIGNED, shape=[(), (3, 23)])
def of_integers(g, op, kind, shape):
    return unary_case(g, op, kind, shape)


@grid("GELU", tolerance=CLOSE, kind=["float32", *QUANTIZED], shape=SHAPES)
def approximate(g, op, kind, shape):
    x = operand(g, kind, shape)
    expected = x.real * logistic(math.sqrt(8 / math.pi) * (x.real + 0.044715 * x.real**3))
    y = g.op(op, [x], approximate=True)
    return Case(y, COARSE_TABLE if kind == "qint16" else None, expected)


@grid(*FUNCTIONS, tolerance=CLOSE, dtype=["float32", "float16"], repeats=[1, 7])
def special_values(g, op, dtype, repeats):
    x = g.input(np.tile([np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 2.5], repeats), dtype)
    function = FUNCTIONS[op]
    y = g.op(op, [x], **function.options or {})
    return judged(y, function.define(x.real), dtype, f"float32 {function.litert}")


@grid("LOGICAL_NOT", tolerance=EXACT, shape=SHAPES)
def logical(g, op, shape):
    return g.op(op, [g.input(g.random(shape, "bool"))])


@grid("REAL", "IMAG", "COMPLEX_ABS", tolerance=CLOSE, dtype=COMPLEX, shape=SHAPES)
def complex_parts(g, op, dtype, shape):
    z = g.input(g.random(shape, dtype))
    return g.op(op, [z], dtype=z.data.real.dtype)


@grid(
    "BUCKETIZE",
    tolerance=EXACT,
    kind=["float32", "float64", "int32", "int64"],
    boundaries=[(0.0,), (-3.0, -1.0, -1.0, 0.5, 2.0)],
    shape=SHAPES,
)
def buckets(g, op, kind, boundaries, shape):
    return g.op(op, [operand(g, kind, shape)], dtype="int32", boundaries=boundaries)


@grid(
    "FAKE_QUANT",
    tolerance=CLOSE,
    limits=[(-1.0, 1.0), (0.0, 6.0), (-0.3, 2.9), (0.5, 3.0), (-3.0, -1.0)],
    bits=[2, 4, 8, 16],
    shape=[(), (5, 13)],
)
def nudged_grid(g, op, limits, bits, shape):
    x = operand(g, "float32", shape)
    return g.op(op, [x], min=limits[0], max=limits[1], num_bits=bits)


NO_STABLEHLO = Divergence("stablehlo-unary", "LiteRT has no kernel for the operator.")
STABLEHLO = {
    "STABLEHLO_ABS": np.abs,
    "STABLEHLO_CBRT": np.cbrt,
    "STABLEHLO_COSINE": np.cos,
    "STABLEHLO_EXPONENTIAL": np.exp,
    "STABLEHLO_FLOOR": np.floor,
    "STABLEHLO_LOG": np.log,
    "STABLEHLO_LOGISTIC": logistic,
    "STABLEHLO_NEGATE": np.negative,
    "STABLEHLO_RSQRT": lambda x: 1 / np.sqrt(x),
    "STABLEHLO_TANH": np.tanh,
}


@grid(*STABLEHLO, tolerance=CLOSE, kind=["float32", "bfloat16"], shape=[(), (3, 23)])
def stablehlo(g, op, kind, shape):
    x = operand(g, kind, shape)
    return Case(g.op(op, [x]), NO_STABLEHLO, STABLEHLO[op](x.real))
