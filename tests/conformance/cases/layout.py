import itertools

import numpy as np

from conformance.harness import EXACT, grid
from support.builder import Sparse
from support.moved import SIZES, TYPES, data, judged, zero

BOTH = [True, False]


def transposed(g, shape, dtype, permutation, constant=True):
    x = data(g, shape, dtype)
    y = g.op("TRANSPOSE", [x, g.operand(permutation, "int32", constant=constant)])
    return judged("TRANSPOSE", x, y, x.data.transpose(permutation))


@grid("TRANSPOSE", tolerance=EXACT, dtype=TYPES, order=[(0, 1, 2), (-1, 0, 1), (1, 0, 2)])
def every_type(g, op, dtype, order):
    return transposed(g, (3, 5, 2), dtype, order, constant=order[0] != 1)


@grid("TRANSPOSE", tolerance=EXACT, dtype=SIZES, order=list(itertools.permutations(range(4))))
def every_order(g, op, dtype, order):
    return transposed(g, (2, 17, 35, 3), dtype, order)


SIDES = [2, 3, 4, 7, 16, 33, 150]


@grid("TRANSPOSE", tolerance=EXACT, dtype=SIZES, rows=SIDES, columns=SIDES)
def matrices(g, op, dtype, rows, columns):
    return transposed(g, (2, rows, columns), dtype, (0, 2, 1))


@grid("TRANSPOSE", tolerance=EXACT, rank=[1, 5, 6, 9], size=[0, 3], draw=range(3))
def ranks(g, op, rank, size, draw):
    return transposed(g, (size,) + (2,) * (rank - 1), "float32", g.rng.permutation(rank))


PADS = {
    "vector": ((5,), [(2, 3)]),
    "image": ((1, 4, 5, 3), [(0, 0), (1, 2), (2, 1), (0, 0)]),
    "channels": ((9, 20), [(0, 0), (1, 19)]),
    "none": ((2, 3), [(0, 0), (0, 0)]),
    "deep": ((2, 2, 1, 2, 1, 2, 3), [(1, 0), (0, 1), (0, 0), (1, 1), (0, 0), (0, 0), (2, 1)]),
}


def padded(array, paddings, value):
    shape = [n + sum(pair) for n, pair in zip(array.shape, paddings, strict=True)]
    result = np.full(shape, value, array.dtype)
    inside = [slice(pair[0], pair[0] + n) for n, pair in zip(array.shape, paddings, strict=True)]
    result[tuple(inside)] = array
    return result


@grid("PAD", "PADV2", tolerance=EXACT, dtype=TYPES, pad=PADS | {"empty": ((0, 2), [(1, 1)] * 2)})
def constant_pad(g, op, dtype, pad):
    x, paddings = data(g, pad[0], dtype), pad[1]
    inputs = [x, g.const(paddings, g.rng.choice(["int32", "int64"]))]
    if op == "PADV2":
        inputs.append(data(g, (), dtype, constant=g.rng.random() < 0.5))
    value = inputs[2].data if op == "PADV2" else zero(x)
    return judged(op, x, g.op(op, inputs), padded(x.data, paddings, value))


@grid("MIRROR_PAD", tolerance=EXACT, dtype=TYPES, pad=PADS, mode=["REFLECT", "SYMMETRIC"])
def mirror_pad(g, op, dtype, pad, mode):
    x, paddings = data(g, pad[0], dtype), pad[1]
    y = g.op(op, [x, g.const(paddings)], mode=mode)
    return judged(op, x, y, np.pad(x.data, paddings, mode.lower()))


def dilated(array, steps, value):
    shape = [(n - 1) * step + 1 for n, step in zip(array.shape, steps, strict=True)]
    result = np.full(shape, value, array.dtype)
    result[tuple(slice(None, None, step) for step in steps)] = array
    return result


@grid("DILATE", tolerance=EXACT, dtype=TYPES, steps=[(1, 1, 1), (2, 1, 3), (1, 4, 1)])
def dilate(g, op, dtype, steps):
    x, value = data(g, (2, 3, 4), dtype), data(g, (), dtype)
    return judged(op, x, g.op(op, [x, g.ints(*steps), value]), dilated(x.data, steps, value.data))


@grid(
    "STABLEHLO_PAD",
    tolerance=EXACT,
    dtype=SIZES,
    low=[(0, 0), (2, 1), (-1, -2)],
    high=[(0, 3), (-1, -1)],
    interior=[(0, 0), (1, 2)],
)
def stablehlo_pad(g, op, dtype, low, high, interior):
    x, value = data(g, (4, 5), dtype), data(g, (), dtype)
    y = g.op(
        op, [x, value], edge_padding_low=low, edge_padding_high=high, interior_padding=interior
    )
    wide = padded(dilated(x.data, np.add(interior, 1), value.data), [(9, 9)] * 2, value.data)
    return judged(op, x, y, wide[9 - low[0] : high[0] - 9, 9 - low[1] : high[1] - 9])


@grid("REVERSE_V2", tolerance=EXACT, dtype=TYPES, axes=[(0,), (-1,), (1, 2), (0, 1, 2)])
def reverse(g, op, dtype, axes):
    x = data(g, (2, 3, 37), dtype)
    return judged(op, x, g.op(op, [x, g.ints(*axes)]), np.flip(x.data, axes))


@grid("REVERSE_SEQUENCE", tolerance=EXACT, dtype=TYPES, axes=[(0, 1), (1, 0), (2, 0), (1, 2)])
def reverse_sequence(g, op, dtype, axes):
    x, (batch, time) = data(g, (3, 5, 4), dtype), axes
    lengths = g.random(x.shape[batch], g.rng.choice(["int32", "int64"]), 0, x.shape[time])
    expected = x.data.copy()
    for sequence, length in zip(np.moveaxis(expected, axes, (0, 1)), lengths, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    y = g.op(op, [x, g.input(lengths)], seq_dim=time, batch_dim=batch)
    return judged(op, x, y, expected)


@grid("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", tolerance=EXACT, dtype=TYPES, block=[2, 3], depth=[1, 5])
def depth_blocks(g, op, dtype, block, depth):
    space, deep = (2, 3 * block, 18 * block, depth), (2, 3, 18, block * block * depth)
    if op == "SPACE_TO_DEPTH":
        x, split, shape = data(g, space, dtype), (6, block, 18, -1), deep
    else:
        x, split, shape = data(g, deep, dtype), (6, 18, block, -1), space
    expected = x.data.reshape(split).swapaxes(1, 2).reshape(shape)
    return judged(op, x, g.op(op, [x], block_size=block), expected)


BLOCKS = {
    "exact": ((2, 4, 6, 3), (2, 3), [(0, 0), (0, 0)]),
    "margins": ((2, 5, 7, 2), (3, 2), [(2, 2), (0, 3)]),
    "inside-one": ((1, 2, 1, 1), (5, 4), [(1, 2), (6, 1)]),
    "line": ((2, 39, 1), (2,), [(1, 0)]),
    "volume": ((1, 3, 2, 3, 2), (2, 2, 2), [(1, 0), (0, 0), (0, 1)]),
}


def to_batch(array, block, margins, value):
    wide = padded(array, [(0, 0), *margins, (0, 0)], value)
    starts = itertools.product(*map(range, block))
    phases = [(slice(None), *map(slice, at, [None] * len(at), block)) for at in starts]
    return np.concatenate([wide[phase] for phase in phases])


@grid("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", tolerance=EXACT, dtype=TYPES, blocks=BLOCKS)
def batch_blocks(g, op, dtype, blocks):
    shape, block, margins = blocks
    if op == "SPACE_TO_BATCH_ND":
        x = data(g, shape, dtype)
        expected = to_batch(x.data, block, margins, zero(x))
    else:
        places = to_batch(np.arange(np.prod(shape)).reshape(shape), block, margins, -1)
        x = data(g, places.shape, dtype)
        expected = x.data[places >= 0][np.argsort(places[places >= 0])].reshape(shape)
    return judged(op, x, g.op(op, [x, g.ints(*block), g.const(margins)]), expected)


@grid("MATRIX_DIAG", tolerance=EXACT, dtype=TYPES, shape=[(1,), (4,), (2, 3, 3)])
def matrix_diag(g, op, dtype, shape):
    x = g.input(g.random(shape, dtype))
    expected = np.full((*shape, shape[-1]), zero(x), x.dtype)
    expected[..., range(shape[-1]), range(shape[-1])] = x.data
    return judged(op, x, g.op(op, [x]), expected)


@grid("MATRIX_SET_DIAG", tolerance=EXACT, dtype=TYPES, shape=[(3, 3), (2, 3, 5), (2, 2, 4, 3)])
def matrix_set_diag(g, op, dtype, shape):
    x, diagonal = data(g, shape, dtype), data(g, (*shape[:-2], 3), dtype)
    expected = x.data.copy()
    expected[..., range(3), range(3)] = diagonal.data
    return judged(op, x, g.op(op, [x, diagonal]), expected)


LAYOUTS = {
    "dense": Sparse("dd"),
    "rows": Sparse("ds"),
    "both": Sparse("ss", index_dtype="uint8"),
    "columns": Sparse("ds", order=(1, 0), index_dtype="uint16"),
    "1x4": Sparse("ds", {1: 4}),
    "2x2": Sparse("ds", {0: 2, 1: 2}),
    "4x1": Sparse("sd", {0: 4}),
}


@grid(
    "DENSIFY",
    tolerance=EXACT,
    dtype=["float32", "float16", "int8"],
    layout=LAYOUTS,
    kept=[0.1, 0.7],
)
def densify(g, op, dtype, layout, kept):
    dense = np.where(g.rng.random((8, 12)) < kept, g.random((8, 12), dtype), 0)
    x = g.const(dense, dtype, sparse=layout)
    return judged(op, x, g.op(op, [x], x.shape), dense)
