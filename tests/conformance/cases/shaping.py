import numpy as np

from conformance.harness import EXACT, grid
from support.moved import SIZES, TYPES, data, judged, zero

SHAPES = [(), (5,), (2, 1, 3), (1, 0, 2), (2, 1, 2, 1, 3, 1, 2)]
BOTH = [True, False]


@grid(
    "RESHAPE",
    tolerance=EXACT,
    dtype=TYPES,
    shapes=[
        ((2, 3, 4), (4, -1)),
        ((1, 1), ()),
        ((), (1, -1)),
        ((0, 6), (-1, 2, 3)),
        ((5,), (5, 1)),
    ],
    given=["constant", "input", "options"],
)
def reshape(g, op, dtype, shapes, given):
    x, wanted = data(g, shapes[0], dtype), shapes[1]
    if given == "options":
        y = g.op(op, [x], new_shape=list(wanted) or [0])
    else:
        y = g.op(op, [x, g.operand(wanted, "int32", constant=given == "constant")])
    return judged(op, x, y, x.data.reshape(wanted))


@grid("SQUEEZE", tolerance=EXACT, dtype=TYPES, axes=[(), (1,), (-1, 1), (0, 1, 3)])
def squeeze(g, op, dtype, axes):
    x = data(g, (1, 1, 3, 1), dtype)
    return judged(op, x, g.op(op, [x], squeeze_dims=axes), x.data.squeeze(axes or None))


@grid("EXPAND_DIMS", tolerance=EXACT, dtype=TYPES, shape=SHAPES[:3], axis=[0, -1])
def expand_dims(g, op, dtype, shape, axis):
    x = data(g, shape, dtype)
    y = g.op(op, [x, g.operand(axis, constant=axis == 0)])
    return judged(op, x, y, np.expand_dims(x.data, axis))


BITS = ["uint8", "int16", "uint16", "int32", "uint32", "int64"]


@grid("BITCAST", tolerance=EXACT, source=[*BITS, "float32"], target=BITS, shape=[(), (3, 2)])
def bitcast(g, op, source, target, shape):
    ratio = np.dtype(target).itemsize / np.dtype(source).itemsize
    x = g.input(g.random((*shape, int(ratio)) if ratio > 1 else shape, source))
    expected = x.data.ravel().view(target).reshape((*shape, -1) if ratio < 1 else shape)
    return judged(op, x, g.op(op, [x], dtype=target), expected)


@grid("SHAPE", tolerance=EXACT, dtype=[*SIZES, "string"], shape=SHAPES, out=["int32", "int64"])
def shape_of(g, op, dtype, shape, out):
    x = data(g, shape, dtype)
    return judged(op, x, g.op(op, [x], dtype=out, quant=None, out_type=out), np.array(shape))


@grid("RANK", tolerance=EXACT, dtype=[*SIZES, "string"], shape=SHAPES)
def rank_of(g, op, dtype, shape):
    x = data(g, shape, dtype)
    return judged(op, x, g.op(op, [x], dtype="int32"), np.array(len(shape)))


@grid("ZEROS_LIKE", tolerance=EXACT, dtype=TYPES, shape=SHAPES[:3])
def zeros_like(g, op, dtype, shape):
    x = data(g, shape, dtype)
    return judged(op, x, g.op(op, [x]), np.full(shape, zero(x), x.dtype))


@grid("FILL", tolerance=EXACT, dtype=TYPES, shape=[(), (3,), (2, 0), (7, 11)], constant=BOTH)
def fill(g, op, dtype, shape, constant):
    x = data(g, (), dtype)
    size = g.operand(shape, "int32" if constant else "int64", constant=constant)
    y = g.op(op, [size, x], dtype=dtype, quant=x.quant)
    return judged(op, x, y, np.broadcast_to(x.data, shape))


@grid(
    "RANGE",
    tolerance=EXACT,
    dtype=["float32", "float64", "int32", "int64"],
    bounds=[(0, 7, 1), (3, 3, 2), (3, 3, -2), (-4, 9, 3), (9, -4, -5), (2, 3, 9), (0, 2.3, 0.1)],
    constant=BOTH,
)
def counting(g, op, dtype, bounds, constant):
    if bounds[2] == 0.1 and dtype != "float32":
        return None
    operands = [g.operand(bound, dtype, constant=constant) for bound in bounds]
    return judged(op, operands[0], g.op(op, operands), np.arange(*bounds))


@grid(
    "BROADCAST_TO",
    tolerance=EXACT,
    dtype=TYPES,
    shapes=[((), (3, 9)), ((3, 1), (2, 3, 37)), ((1, 5), (4, 5)), ((2, 1, 3), (2, 7, 3)),
            ((1, 2), (0, 2)), ((2, 1, 2, 1, 2, 1, 2), (2,) * 7)],
)  # fmt: skip
def broadcast_to(g, op, dtype, shapes):
    x = data(g, shapes[0], dtype)
    return judged(op, x, g.op(op, [x, g.ints(*shapes[1])]), np.broadcast_to(x.data, shapes[1]))


@grid(
    "BROADCAST_ARGS",
    tolerance=EXACT,
    dtype=["int32", "int64"],
    a=[(), (1,), (4, 1, 3), (3,)],
    b=[(1,), (2, 1), (5, 1, 0, 3)],
    constant=BOTH,
)
def broadcast_args(g, op, dtype, a, b, constant):
    x = g.operand(a, dtype, constant=constant)
    return judged(op, x, g.op(op, [x, g.input(b, dtype)]), np.array(np.broadcast_shapes(a, b)))


@grid(
    "TILE",
    tolerance=EXACT,
    dtype=TYPES,
    shapes=[((3,), (4,)), ((2, 3), (1, 1)), ((2, 3), (3, 2)), ((5, 1), (1, 40)), ((2, 2), (0, 2)),
            ((1, 2, 1, 2, 1, 2, 3), (2, 1, 2, 2, 1, 2, 1))],
)  # fmt: skip
def tile(g, op, dtype, shapes):
    x = data(g, shapes[0], dtype)
    y = g.op(op, [x, g.const(shapes[1], g.rng.choice(["int32", "int64"]))])
    return judged(op, x, y, np.tile(x.data, shapes[1]))
