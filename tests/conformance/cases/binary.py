"""Elementwise operators of several operands."""

import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    QUANTIZED,
    REALS,
    covering,
    covering_values,
    judged,
    numbers,
    operand,
)

CLOSE = Tolerance(relative=2e-6, absolute=1e-6)
ROUNDED = Tolerance()

PAIRS = [
    ((), ()),
    ((67,), (67,)),
    ((3, 23), ()),
    ((1,), (2, 37)),
    ((2, 3, 5, 7), (7,)),
    ((4, 1, 9), (3, 1)),
    ((2, 1, 3, 1), (1, 5, 1, 2)),
    ((0, 3), (0, 3)),
]
# Periods and rows on both sides of the length of a block, and many axes.
LARGE_PAIRS = [
    ((1500, 3), (3,)),
    ((1500, 3), (1500, 1)),
    ((3, 5000), (5000,)),
    ((7, 700), (7, 1)),
    ((5, 9, 130), (5, 1, 130)),
    ((70, 1), (1, 90)),
    ((2, 40, 1, 30), (1, 1, 3, 30)),
    ((2, 1, 2, 1, 2, 1, 2, 1), (3, 1, 3, 1, 3, 1, 3)),
    ((2, 0, 1), (1, 4)),
]

SPECIAL_VALUES = Divergence(
    "binary-special", "LiteRT clamps infinities to the largest float, and drops NaN."
)
OVERFLOW = Divergence("integer-overflow", "In LiteRT, signed overflow is undefined or traps.")
ONE_SCALE = Divergence("binary-scales", "LiteRT takes all operands to have the same quantization.")
NO_STABLEHLO = Divergence("stablehlo-binary", "LiteRT has no kernel for the operator.")


def divide(a, b):
    return a / b if a.dtype.kind in "fc" else (a - np.fmod(a, b)) // b


ALL_QUANTIZED = " ".join(QUANTIZED)
EXTREME_KINDS = f"float16 bfloat16 int8 int16 int32 int64 uint8 {ALL_QUANTIZED}"
# Each operator's definition, and the kinds that LiteRT takes beside float32.
ARITHMETIC = {
    "ADD": (np.add, f"float16 int16 int32 int64 {ALL_QUANTIZED}"),
    "SUB": (np.subtract, f"int32 int64 {ALL_QUANTIZED}"),
    "MUL": (np.multiply, f"float16 int16 int32 int64 uint32 complex64 {ALL_QUANTIZED}"),
    "DIV": (divide, f"int32 {ALL_QUANTIZED}"),
    "FLOOR_DIV": (np.floor_divide, "int8 int16 int32"),
    "FLOOR_MOD": (np.mod, "int8 int16 int32 int64"),
    "POW": (np.power, "int32"),
    "SQUARED_DIFFERENCE": (lambda a, b: np.square(a - b), "int32 qint8"),
    "MAXIMUM": (np.maximum, EXTREME_KINDS),
    "MINIMUM": (np.minimum, EXTREME_KINDS),
    "ATAN2": (np.arctan2, "float16 bfloat16 float64"),
    "PRELU": (lambda x, alpha: np.where(x < 0, x * alpha, x), "qint8 quint8"),
}
EXTREMES = ["MAXIMUM", "MINIMUM"]
ACTIVATIONS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
NO_BROADCAST = Divergence(
    "no-broadcast", "LiteRT broadcasts neither operand of ATAN2, nor the first of PRELU."
)


def arithmetic_case(g, op, kind, shapes, activation=None, constant=False):
    define, litert_kinds = ARITHMETIC[op]
    shared = covering(kind, -9, 9) if op in EXTREMES else None
    a = operand(g, kind, shapes[0], 1 if op == "POW" else -9, 9, quant=shared)
    low = 1 if op in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW") else -3
    b = operand(g, kind, shapes[1], low, 4, quant=shared, constant=constant)
    expected = define(numbers(a), numbers(b))
    quant = shared or covering_values(kind, np.append(expected, 9))
    options = {}
    if activation:
        options = {"fused_activation_function": activation}
        expected = np.clip(expected, *ACTIVATIONS[activation])
    y = g.op(op, [a, b], quant=quant, **options)
    fixed = {"ATAN2": shapes, "PRELU": shapes[:1]}.get(op, ())
    divergence = NO_BROADCAST if any(shape != np.shape(expected) for shape in fixed) else None
    return judged(y, expected, kind, f"float32 {litert_kinds}", divergence)


@grid("ADD", "SUB", "MUL", "DIV", tolerance=CLOSE, kind=REALS + COMPLEX, shapes=PAIRS)
@grid("POW", "SQUARED_DIFFERENCE", tolerance=CLOSE, kind=REALS, shapes=PAIRS)
@grid("FLOOR_DIV", "FLOOR_MOD", tolerance=CLOSE, kind=FLOATS + INTEGERS, shapes=PAIRS)
@grid(*EXTREMES, tolerance=EXACT, kind=REALS, shapes=PAIRS)
@grid("ATAN2", "PRELU", tolerance=CLOSE, kind=FLOATS + QUANTIZED, shapes=PAIRS)
def arithmetic(g, op, kind, shapes):
    return arithmetic_case(g, op, kind, shapes, constant=op == "PRELU")


@grid(
    "ADD",
    "SUB",
    "MUL",
    "DIV",
    tolerance=CLOSE,
    kind=["float32", "int32", *QUANTIZED],
    activation=list(ACTIVATIONS),
    shapes=PAIRS[1:5],
    constant=[False, True],
)
def activated(g, op, kind, activation, shapes, constant):
    return arithmetic_case(g, op, kind, shapes, activation, constant)


@grid(
    "SUB",
    "MAXIMUM",
    tolerance=CLOSE,
    kind=["float32", "int64", "qint8", "float16"],
    shapes=LARGE_PAIRS,
    order=[1, -1],
)
def large_broadcasts(g, op, kind, shapes, order):
    return arithmetic_case(g, op, kind, shapes[::order])


@grid("MUL", tolerance=ROUNDED, kind=["qint8", "quint8"], shapes=PAIRS[:2])
def narrowing(g, op, kind, shapes):
    a, b = (operand(g, "qint16", shape, -1, 1) for shape in shapes)
    return g.op(op, [a, b], dtype=kind[1:], quant=covering(kind, -1, 1))


@grid("PRELU", tolerance=ROUNDED, shapes=[PAIRS[1], PAIRS[2], PAIRS[4]])
def narrow_slopes(g, op, shapes):
    x = operand(g, "qint16", shapes[0])
    return g.op(op, [x, operand(g, "qint8", shapes[1], -1, 1, constant=True)])


@grid("DIV", "FLOOR_DIV", "FLOOR_MOD", tolerance=CLOSE, kind=["float32", "int32"], size=[9, 70])
def negative_divisors(g, op, kind, size):
    return g.op(op, [operand(g, kind, size, -30, 30), operand(g, kind, size, -7, -1)])


@grid(*EXTREMES, tolerance=ROUNDED, kind=QUANTIZED, shapes=PAIRS[:4])
def extremes_across_scales(g, op, kind, shapes):
    a, b = operand(g, kind, shapes[0], -1, 5), operand(g, kind, shapes[1], -4, 2)
    y = g.op(op, [a, b], quant=covering(kind, -4, 5))
    return Case(y, ONE_SCALE, ARITHMETIC[op][0](a.real, b.real))


@grid(
    *(op for op in ARITHMETIC if op != "FLOOR_DIV"), tolerance=CLOSE, dtype=["float32", "float64"]
)
def special_values(g, op, dtype):
    values = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 2.5]
    a, b = g.input(np.repeat(values, 7), dtype), g.input(np.tile(values, 7), dtype)
    define, litert_kinds = ARITHMETIC[op]
    divergence = SPECIAL_VALUES if op in ("ADD", "SUB", "MUL", "DIV", *EXTREMES) else None
    expected = define(a.real, b.real)
    return judged(g.op(op, [a, b]), expected, dtype, f"float32 {litert_kinds}", divergence)


@grid("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", tolerance=EXACT, dtype=INTEGERS)
def overflow(g, op, dtype):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min or 2, limits.max, -1 if limits.min else 3, 1], dtype)
    a, b = g.input(np.repeat(edges, 4)), g.input(np.tile(edges, 4))
    return Case(g.op(op, [a, b]), OVERFLOW, ARITHMETIC[op][0](a.data, b.data))


@grid(
    "ADD_N",
    tolerance=CLOSE,
    kind=["float32", "int32", "int64", "qint8"],
    count=[2, 3, 70],
    shape=[(), (0,), (3, 100)],
)
def many(g, op, kind, count, shape):
    terms = [operand(g, kind, shape, 0, 1 + i % 3) for i in range(count)]
    y = g.op(op, terms, quant=covering(kind, 0, 3 * count))
    return judged(y, sum(map(numbers, terms)), kind, "float32 int32")


COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
}
COMPARED_KINDS = ["float32", "float16", "int16", "int32", "int64", "qint8", "quint8"]
NO_SCALE = Divergence("not-equal-int16", "LiteRT multiplies plain int16 operands by a scale of 0.")
COARSE_COMPARISON = Divergence(
    "comparison-scales", "LiteRT rounds quantized operands to 1/256 before it compares them."
)


@grid(*COMPARISONS, tolerance=EXACT, kind=[*COMPARED_KINDS, "qint16", "uint64"], shapes=PAIRS)
def comparisons(g, op, kind, shapes):
    a, b = (operand(g, kind, shape, -3, 3) for shape in shapes)
    y = g.op(op, [a, b], dtype="bool")
    expected = COMPARISONS[op](numbers(a), numbers(b))
    divergence = NO_SCALE if (op, kind) == ("NOT_EQUAL", "int16") else None
    return judged(y, expected, kind, " ".join([*COMPARED_KINDS, "qint16"]), divergence)


@grid(*COMPARISONS, tolerance=EXACT, kind=QUANTIZED, shapes=PAIRS[1:4])
def comparisons_across_scales(g, op, kind, shapes):
    a, b = operand(g, kind, shapes[0], -1, 1.3), operand(g, kind, shapes[1], -0.77, 0.5)
    y = g.op(op, [a, b], dtype="bool")
    return Case(y, COARSE_COMPARISON, COMPARISONS[op](a.real, b.real))


@grid(*COMPARISONS, tolerance=EXACT, dtype=["float32"])
def comparisons_of_special_values(g, op, dtype):
    values = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 2.5]
    a, b = g.input(np.repeat(values, 7), dtype), g.input(np.tile(values, 7), dtype)
    return g.op(op, [a, b], dtype="bool")


@grid("EQUAL", "NOT_EQUAL", tolerance=EXACT, dtype=["bool", "string"], shapes=PAIRS[:-1])
@grid("LOGICAL_AND", "LOGICAL_OR", tolerance=EXACT, dtype=["bool"], shapes=PAIRS)
def unordered(g, op, dtype, shapes):
    return g.op(op, [g.input(g.random(shape, dtype)) for shape in shapes], dtype="bool")


@grid("BITWISE_XOR", "RIGHT_SHIFT", tolerance=EXACT, dtype=INTEGERS, shapes=PAIRS)
def bitwise(g, op, dtype, shapes):
    a, b = g.input(g.random(shapes[0], dtype)), operand(g, dtype, shapes[1], -2, 70)
    places = np.clip(b.data, 0, 8 * a.dtype.itemsize - 1)
    expected = a.data ^ b.data if op == "BITWISE_XOR" else a.data >> places
    return judged(g.op(op, [a, b]), expected, dtype, "int8 int16 int32 uint8 uint16 uint32")


SELECTED_KINDS = ["float32", "float16", "bool", "int8", "int32", "int64", "qint16", "complex64"]


def select_case(g, op, kind, shapes):
    condition = g.input(g.random(shapes[0], "bool"))
    a, b = (operand(g, kind, shape) for shape in shapes[1:])
    # Where all operands have one element, LiteRT keeps the shape that the file declares.
    shape = np.broadcast_shapes(*shapes[1 if op == "SELECT" else 0 :])
    return g.op(op, [condition, a, b], shape, a.dtype, a.quant)


@grid(
    "SELECT",
    tolerance=EXACT,
    kind=SELECTED_KINDS,
    shape=[(1,), (70,), (3, 3), (4, 0), (5, 2, 9)],
    condition=["scalar", "vector", "full"],
)
def by_slices(g, op, kind, shape, condition):
    first = {"scalar": (), "vector": shape[:1], "full": shape}[condition]
    return select_case(g, op, kind, [first, shape, shape])


@grid(
    "SELECT_V2",
    tolerance=EXACT,
    kind=SELECTED_KINDS,
    shapes=PAIRS + LARGE_PAIRS[:5],
    order=[(0, 1, 1), (1, 0, 1), (0, 0, 1)],
)
def by_broadcast(g, op, kind, shapes, order):
    return select_case(g, op, kind, [shapes[i] for i in order])


@grid("SELECT_V2", tolerance=ROUNDED, kind=QUANTIZED)
def selects_across_scales(g, op, kind):
    condition = g.input(g.random(70, "bool"))
    a, b = operand(g, kind, 70, -1, 5), operand(g, kind, (), -4, 2)
    y = g.op(op, [condition, a, b], dtype=a.dtype, quant=covering(kind, -4, 5))
    return Case(y, ONE_SCALE, np.where(condition.data, a.real, b.real))


STABLEHLO_KINDS = ["float32", "float16", "int8", "int32", "uint32", "int64", "bool"]


@grid(
    "STABLEHLO_ADD",
    "STABLEHLO_MULTIPLY",
    "STABLEHLO_MAXIMUM",
    "STABLEHLO_MINIMUM",
    tolerance=CLOSE,
    kind=STABLEHLO_KINDS,
    shape=[(1,), (3, 23)],
)
@grid("STABLEHLO_AND", tolerance=EXACT, kind=STABLEHLO_KINDS[2:], shape=[(1,), (3, 23)])
@grid("STABLEHLO_SHIFT_LEFT", tolerance=EXACT, kind=INTEGERS[:3], shape=[(1,), (3, 23)])
def stablehlo(g, op, kind, shape):
    return g.op(op, [operand(g, kind, shape, -9, 9), operand(g, kind, shape, 0, 7)])


STABLEHLO_OTHERS = {
    "STABLEHLO_CLAMP": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "STABLEHLO_DIVIDE": divide,
    "STABLEHLO_OR": np.bitwise_or,
    "STABLEHLO_POWER": np.power,
    "STABLEHLO_REMAINDER": np.fmod,
    "STABLEHLO_SUBTRACT": np.subtract,
}


@grid(*STABLEHLO_OTHERS, tolerance=CLOSE, kind=["float32", "int32"], shape=[(), (3, 23)])
def stablehlo_beyond_litert(g, op, kind, shape):
    if op == "STABLEHLO_OR" and kind == "float32":
        return None
    inputs = [operand(g, kind, shape, -9, 9), operand(g, kind, shape, 1, 7)]
    if op == "STABLEHLO_CLAMP":
        inputs.append(operand(g, kind, (), 4, 5))
    return Case(g.op(op, inputs), NO_STABLEHLO, STABLEHLO_OTHERS[op](*map(numbers, inputs)))


DIRECTIONS = dict(zip(["EQ", "NE", "GT", "GE", "LT", "LE"], COMPARISONS.values(), strict=True))


@grid("STABLEHLO_COMPARE", tolerance=EXACT, direction=list(DIRECTIONS))
def stablehlo_comparisons(g, op, direction):
    a, b = operand(g, "int32", 40), operand(g, "int32", 40)
    name = f"STABLEHLO_COMPARISON_DIRECTION_{direction}"
    y = g.op(op, [a, b], dtype="bool", comparison_direction=name)
    return Case(y, NO_STABLEHLO, DIRECTIONS[direction](a.data, b.data))


@grid("STABLEHLO_SELECT", tolerance=EXACT, condition=[(), (3, 23)])
def stablehlo_selects(g, op, condition):
    y = select_case(g, op, "float32", [condition, (3, 23), (3, 23)])
    return Case(y, NO_STABLEHLO, np.where(*g.feeds))
