"""Reductions along axes, and the normalizations of rows."""

import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import QUANTIZED, covering, covering_values, judged, numbers, operand
from support.builder import Quant

SUMMED = Tolerance(relative=2e-6, absolute=2e-6, of_largest=2e-6)
CLOSE = Tolerance(relative=1e-5, absolute=1e-7)

# Shapes with the axes to reduce: inner, middle, outer, scattered, repeated, all and none.
REDUCTIONS = [
    ((37,), (0,)),
    ((5, 70), (1,)),
    ((5, 70), (0,)),
    ((300, 3), (-1,)),
    ((2, 7, 7, 19), (1, 2)),
    ((1, 9, 8, 300), (2, 1)),
    ((3, 4, 5, 6), (0, 2)),
    ((3, 4, 5, 6), (1, 3, -1)),
    ((3, 1, 5), (1,)),
    ((2, 3, 4), (0, 1, 2)),
    ((2, 3), ()),
    ((2, 2, 1, 3, 2, 1, 2), (0, 3, 6)),
    ((2, 5000), (1,)),
    ((0, 3), (1,)),
]
KINDS = ["float32", "float16", "float64", "int32", "int64", *QUANTIZED]
FUNCTIONS = {
    "SUM": np.sum,
    "MEAN": np.mean,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "REDUCE_PROD": np.prod,
}
EXTREMES = ["REDUCE_MAX", "REDUCE_MIN"]
LITERT_KINDS = "float32 int32 int64 qint8 quint8 qint16"

ROUGH = Divergence("reduction-fixed-point", "LiteRT's fixed-point arithmetic is off by steps.")
SPECIAL_VALUES = Divergence("reduction-special", "LiteRT skips NaN, and has no infinite extremes.")


@grid("SUM", "MEAN", tolerance=SUMMED, kind=KINDS, reduction=REDUCTIONS, keep_dims=[False, True])
@grid(
    "REDUCE_MAX",
    "REDUCE_MIN",
    tolerance=EXACT,
    kind=KINDS,
    reduction=REDUCTIONS,
    keep_dims=[False, True],
)
def along_axes(g, op, kind, reduction, keep_dims):
    shape, axes = reduction
    x = operand(g, kind, shape, -3, 5)
    distinct = tuple({axis % len(shape) for axis in axes})
    expected = FUNCTIONS[op](numbers(x), distinct, keepdims=keep_dims)
    quant = covering_values(kind, np.append(expected, 5)) if op in ("SUM", "MEAN") else x.quant
    y = g.op(op, [x, g.const(axes, "int32")], quant=quant, keep_dims=keep_dims)
    return judged(y, expected, kind, LITERT_KINDS)


@grid(
    "REDUCE_PROD",
    tolerance=CLOSE,
    kind=["float32", "int32", "int64", "qint8", "qint16"],
    axes=[(0,), (1,), (2,), (0, 2), ()],
)
def products(g, op, kind, axes):
    x = operand(g, kind, (3, 4, 5), -2, 2)
    expected = np.prod(numbers(x), axes)
    y = g.op(op, [x, g.const(axes, "int32")], quant=covering_values(kind, expected))
    return Case(y, ROUGH if x.quant else None, expected)


@grid(
    "REDUCE_ANY",
    "REDUCE_ALL",
    tolerance=EXACT,
    reduction=[*REDUCTIONS, ((2, 0), (1,))],
    constant=[False, True],
)
def logical(g, op, reduction, constant):
    shape, axes = reduction
    rare = g.rng.random(shape) < 0.03
    x = g.input(rare if op == "REDUCE_ANY" else ~rare)
    if shape[0] == 0 and not constant:
        return None  # LiteRT's Python API cannot read an empty result of unforeseen shape.
    return g.op(op, [x, g.operand(axes, "int32", constant=constant)])


@grid(*FUNCTIONS, tolerance=CLOSE, axis=[0, 1], size=[3, 45])
def special_values(g, op, axis, size):
    value = g.random((6, size), "float32", 0.5, 1.5)
    value[0, 0] = value[1, -1] = np.nan
    value[2, 1], value[3, -1], value[4] = np.inf, -np.inf, -np.inf
    x = g.input(value if axis else value.T)
    return Case(
        g.op(op, [x, g.ints(axis)]),
        SPECIAL_VALUES if op in EXTREMES else None,
        FUNCTIONS[op](x.real, axis),
    )


@grid(*FUNCTIONS, tolerance=EXACT, dtype=["float32", "int32"], shape=[(0,), (0, 3)])
def of_nothing(g, op, dtype, shape):
    limits = np.iinfo(dtype) if dtype == "int32" else None
    identity = {
        "SUM": 0,
        "MEAN": 0 if limits else np.nan,
        "REDUCE_MAX": limits.min if limits else -np.inf,
        "REDUCE_MIN": limits.max if limits else np.inf,
        "REDUCE_PROD": 1,
    }[op]
    y = g.op(op, [g.input(np.zeros(shape, dtype)), g.ints(0)])
    return Case(y, SPECIAL_VALUES if op in EXTREMES else None, np.full(shape[1:], identity, dtype))


SINGLE_AXES = [(shape, axes[0]) for shape, axes in REDUCTIONS if axes]
SEARCHES = {"ARG_MAX": np.argmax, "ARG_MIN": np.argmin}


@grid(
    *SEARCHES,
    tolerance=EXACT,
    kind=["float32", "float16", "int32", "bool", *QUANTIZED],
    reduction=SINGLE_AXES,
    index=["int32", "int64"],
)
def searches(g, op, kind, reduction, index):
    shape, axis = reduction
    x = operand(g, kind, shape, -9, 9)
    y = g.op(op, [x, g.const([axis], index)], dtype=index, output_type=index)
    return judged(y, SEARCHES[op](x.data, axis), kind, "float32 int32 bool qint8 quint8")


@grid(*SEARCHES, tolerance=EXACT, axis=[0, 1], size=[3, 45])
def searches_among_special_values(g, op, axis, size):
    value = g.random((6, size))
    value[0, 1:] = value[1, -1] = np.nan
    value[2], value[3], value[4], value[5] = np.inf, -np.inf, 0.0, -0.0
    value[4, 1], value[5, 1] = -0.0, 0.0
    x = g.input(value if axis else value.T)
    y = g.op(op, [x, g.ints(axis)], dtype="int32", output_type="int32")
    return Case(y, SPECIAL_VALUES, SEARCHES[op](x.data, axis))


@grid(
    "CUMSUM",
    tolerance=SUMMED,
    kind=["float32", "int32", "int64"],
    reduction=SINGLE_AXES,
    exclusive=[False, True],
    reverse=[False, True],
)
def running(g, op, kind, reduction, exclusive, reverse):
    shape, axis = reduction
    inputs = [operand(g, kind, shape), g.operand(axis, constant=exclusive)]
    return g.op(op, inputs, exclusive=exclusive, reverse=reverse)


ROWS = [(1,), (600, 2), (29, 12), (3, 21), (2, 3, 4, 17), (2, 1500), (0, 4)]
PROBABILITIES = {
    "qint8": Quant(1 / 256, -128),
    "quint8": Quant(1 / 256),
    "qint16": Quant(2**-15),
}
LOGARITHMS = {"qint8": Quant(1 / 16, 127), "quint8": Quant(1 / 16, 255), "qint16": Quant(2**-11)}
UNIT = {"qint8": Quant(1 / 128), "quint8": Quant(1 / 128, 128), "qint16": Quant(2**-15)}
ROW_KINDS = ["float32", "float16", "float64", *QUANTIZED]
COARSE_TABLE = Divergence("softmax-int16", "LiteRT's 16-bit tables are off by several steps.")


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@grid("SOFTMAX", tolerance=CLOSE, kind=ROW_KINDS, shape=ROWS, beta=[1.0, 0.3, 2.5])
def softmax(g, op, kind, shape, beta):
    x = operand(g, kind, shape)
    y = g.op(op, [x], quant=PROBABILITIES.get(kind), beta=beta)
    expected = np.exp(log_softmax(x.real * np.float32(beta)))
    divergence = COARSE_TABLE if kind == "qint16" else None
    return judged(y, expected, kind, "float32 float16 qint8 quint8 qint16", divergence)


@grid("SOFTMAX", tolerance=CLOSE, shape=ROWS)
def widening_softmax(g, op, shape):
    x = operand(g, "qint8", shape)
    return g.op(op, [x], dtype="int16", quant=Quant(2**-16, -32768), beta=1.0)


@grid("LOG_SOFTMAX", tolerance=SUMMED, kind=ROW_KINDS, shape=ROWS)
def logarithmic(g, op, kind, shape):
    x = operand(g, kind, shape)
    y = g.op(op, [x], quant=LOGARITHMS.get(kind))
    return judged(y, log_softmax(x.real), kind, "float32 qint8 quint8")


@grid("SOFTMAX", "LOG_SOFTMAX", tolerance=Tolerance(relative=1e-5), depth=[3, 45])
def masked(g, op, depth):
    value = g.random((5, depth))
    value[0, 0] = value[1, -1] = value[2] = -np.inf
    value[3, -1], value[4, 1] = np.nan, np.inf
    return g.op(op, [g.input(value)], **({"beta": 1.0} if op == "SOFTMAX" else {}))


@grid("L2_NORMALIZATION", tolerance=CLOSE, kind=ROW_KINDS, shape=ROWS, reach=[0, 4])
def unit_length(g, op, kind, shape, reach):
    x = operand(g, kind, shape, -reach, reach, quant=covering(kind, -4, 4))
    expected = x.real / np.maximum(np.linalg.norm(x.real, axis=-1, keepdims=True), 1e-6)
    return judged(g.op(op, [x], quant=UNIT.get(kind)), expected, kind, "float32 qint8 quint8")


@grid(
    "LOCAL_RESPONSE_NORMALIZATION",
    tolerance=CLOSE,
    depth=[1, 5, 33],
    radius=[0, 1, 2, 5, 40],
    beta=[0.5, 0.75, 1.0],
)
def local_response(g, op, depth, radius, beta):
    x = operand(g, "float32", (1, 2, 3, depth))
    return g.op(op, [x], radius=radius, bias=2.0, alpha=0.1, beta=beta)
