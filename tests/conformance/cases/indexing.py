import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from support.builder import Quant
from support.moved import NUMBERS, SIZES, TYPES, WHOLE_BYTES, data, judged

BOTH = [True, False]
INDEX_TYPES = ["int32", "int64"]


def whole_numbers(g, shape, dtype):
    """Small enough for sums and products to be exact in every type."""
    return g.input(g.random(shape, "int32", 0 if dtype[0] in "ub" else -2, 2), dtype)


def gathered(g, x, index_shape, axis, index_type="int32", constant=False):
    indices = g.random(index_shape, index_type, 0, x.shape[axis] - 1)
    y = g.op("GATHER", [x, g.operand(indices, constant=constant)], axis=axis)
    return judged("GATHER", x, y, np.asarray(np.take(x.data, indices, axis), x.dtype))


@grid("GATHER", tolerance=EXACT, dtype=TYPES, axis=[0, 1, -1], indices=[(), (7,), (2, 3), (0,)])
def gather(g, op, dtype, axis, indices):
    return gathered(g, data(g, (4, 3, 5), dtype), indices, axis)


@grid(
    "GATHER",
    tolerance=EXACT,
    dtype=SIZES,
    width=[1, 2, 3, 5, 13, 40, 100, 600],
    index_type=["int16", *INDEX_TYPES],
    constant=BOTH,
)
def gather_rows(g, op, dtype, width, index_type, constant):
    return gathered(g, data(g, (2, 19, width), dtype), (37,), 1, index_type, constant)


@grid("GATHER", tolerance=EXACT, table=[("string", (9,)), ("int4", (9, 4))], constant=BOTH)
def gather_text_and_packed(g, op, table, constant):
    """The forms in which LiteRT does take these types."""
    return g.op(op, [data(g, table[1], table[0], constant=constant), g.input([8, 0, 3, 3])])


@grid("GATHER", tolerance=EXACT, dtype=SIZES, axis=[2, 3], batch_dims=[1, 2, -1])
def gather_batches(g, op, dtype, axis, batch_dims):
    x, indices = data(g, (2, 3, 4, 4), dtype), g.input(g.random((2, 3, 5), "int32", 0, 3))
    return g.op(op, [x, indices], axis=axis, batch_dims=batch_dims)


def coordinates(g, batch, limits, dtype):
    return g.rng.integers(0, limits, (*batch, len(limits))).astype(dtype)


@grid("GATHER_ND", tolerance=EXACT, dtype=TYPES, depth=[1, 2, 3], batch=[(), (2, 3)])
def gather_nd(g, op, dtype, depth, batch):
    x = data(g, (4, 3, 5), dtype)
    indices = coordinates(g, batch, x.shape[:depth], g.rng.choice(INDEX_TYPES))
    y = g.op(op, [x, g.operand(indices, constant=g.rng.random() < 0.5)])
    return judged(op, x, y, np.asarray(x.data[tuple(np.moveaxis(indices, -1, 0))], x.dtype))


@grid("SCATTER_ND", tolerance=EXACT, dtype=[*NUMBERS, "bool"], depth=[1, 2], batch=[(1,), (3, 4)])
def scatter_nd(g, op, dtype, depth, batch):
    shape = (4, 3)
    indices, x = (
        coordinates(g, batch, shape[:depth], "int32"),
        whole_numbers(g, batch + shape[depth:], dtype),
    )
    expected = np.zeros(shape)
    np.add.at(expected, tuple(np.moveaxis(indices, -1, 0)), x.real)
    return judged(op, x, g.op(op, [g.input(indices), x, g.ints(*shape)], dtype=dtype), expected)


@grid("SPARSE_TO_DENSE", tolerance=EXACT, dtype=WHOLE_BYTES, index_rank=[0, 1, 2], one_value=BOTH)
def sparse_to_dense(g, op, dtype, index_rank, one_value):
    shape, indices = [((5,), 3), ((9,), [1, 4, 8]), ((2, 4), [[0, 1], [1, 0], [1, 3]])][index_rank]
    index_type = g.rng.choice(INDEX_TYPES)
    x, default = data(g, () if one_value or not index_rank else (3,), dtype), data(g, (), dtype)
    inputs = [g.input(indices, index_type), g.const(shape, index_type), x, default]
    expected = np.full(shape, default.data, x.dtype)
    expected[tuple(np.reshape(indices, (-1, len(shape))).T)] = x.data
    return judged(op, x, g.op(op, inputs, dtype=dtype, quant=x.quant), expected)


@grid(
    "DYNAMIC_UPDATE_SLICE",
    tolerance=EXACT,
    dtype=TYPES,
    update=[(1, 5, 3), (2, 2, 1), (4, 5, 3)],
    start=[(1, 2, 1), (-3, 9, 0)],
)
def dynamic_update_slice(g, op, dtype, update, start):
    x, patch = data(g, (4, 5, 3), dtype), data(g, update, dtype)
    begin = np.clip(start, 0, np.subtract(x.shape, update))
    expected = x.data.copy()
    expected[tuple(map(slice, begin, begin + update))] = patch.data
    y = g.op(op, [x, patch, g.input(start, g.rng.choice(INDEX_TYPES))])
    return judged(op, x, y, expected)


@grid("ONE_HOT", tolerance=EXACT, dtype=WHOLE_BYTES, shape=[(), (3, 4)], axis=[-1, 0])
def one_hot(g, op, dtype, shape, axis):
    indices = g.input(g.random(shape, g.rng.choice(INDEX_TYPES), -1, 5))
    on, off = data(g, (), dtype), data(g, (), dtype)
    y = g.op(op, [indices, g.const(5), on, off], dtype=dtype, quant=on.quant, axis=axis)
    hot = np.moveaxis(indices.data[..., None] == np.arange(5), -1, axis)
    return judged(op, on, y, np.where(hot, on.data, off.data))


@grid("EMBEDDING_LOOKUP", tolerance=EXACT, dtype=[*SIZES, "float16"], shape=[(6, 3), (6, 2, 20)])
def embedding(g, op, dtype, shape):
    x, rows = data(g, shape, dtype, constant=True), g.input(g.random(9, "int32", 0, 5))
    return judged(op, x, g.op(op, [rows, x], dtype=dtype, quant=x.quant), x.data[rows.data])


LOOKUP_ENCODING = Divergence(
    "embedding-encoding",
    "LiteRT refuses zero points and blocks of bytes, and misreads packed rows that split a byte.",
)


@grid(
    "EMBEDDING_LOOKUP",
    tolerance=Tolerance(relative=1e-6),
    dtype=["int8", "int4", "int2"],
    out=["float32", "float16"],
    scales=["tensor", "rows", "blocks", "shifted"],
    width=[64, 7],
)
def dequantizing_embedding(g, op, dtype, out, scales, width):
    if scales == "blocks" and width == 7:
        return None
    quant = {
        "tensor": Quant(0.03),
        "rows": Quant(g.random(6, low=0.01, high=1)),
        "blocks": Quant(g.random((6, 2), low=0.01, high=1), block_size=32),
        "shifted": Quant(0.03, 1),
    }[scales]
    x, rows = g.const(g.random((6, width), dtype), quant=quant), g.input(g.random(9, "int32", 0, 5))
    differs = scales == "shifted" or (scales == "blocks" if dtype == "int8" else width == 7)
    y = g.op(op, [rows, x], dtype=out)
    return Case(y, LOOKUP_ENCODING if differs else None, x.real[rows.data])


@grid("EMBEDDING_LOOKUP", tolerance=Tolerance(relative=1e-6))
def signed_table_marked_unsigned(g, op):
    x = g.const(g.random((6, 8), "uint8"), quant=Quant(0.03))
    return g.op(op, [g.input([5, 0, 2]), x], dtype="float32")


@grid(
    "EMBEDDING_LOOKUP_SPARSE",
    tolerance=Tolerance(of_largest=1e-6),
    combiner=["SUM", "MEAN", "SQRTN"],
    dense=[(4, 3), (2, 3, 2)],
    row=[(5,), (2, 3)],
)
def embedding_bags(g, op, combiner, dense, row):
    places = np.argwhere(g.rng.random(dense) < 0.5).astype("int32")
    rows, weights = g.random(len(places), "int32", 0, 5), g.random(len(places), low=0.5)
    inputs = [g.input(rows), g.input(places), g.ints(*dense), g.input(weights)]
    return g.op(op, [*inputs, data(g, (6, *row), "float32")], dtype="float32", combiner=combiner)


@grid("SEGMENT_SUM", tolerance=EXACT, dtype=NUMBERS, row=[(), (3, 2)], constant=BOTH)
def segment_sum(g, op, dtype, row, constant):
    x, ids = whole_numbers(g, (6, *row), dtype), [0, 0, 1, 2, 2, 2]
    y = g.op(op, [x, g.operand(ids, constant=constant)])
    return judged(op, x, y, np.add.reduceat(x.real, [0, 2, 3]))


FOLDS = {"SUM": np.sum, "PROD": np.prod, "MIN": np.min, "MAX": np.max}


@grid(
    *(f"UNSORTED_SEGMENT_{name}" for name in FOLDS),
    tolerance=EXACT,
    dtype=NUMBERS,
    ids=[[2, 0, -1, 2, 1], [[0, 1], [2, 1]], [2, 2]],
    row=[(), (3,)],
)
def unsorted_segments(g, op, dtype, ids, row):
    x, fold = whole_numbers(g, np.shape(ids) + row, dtype), FOLDS[op.rpartition("_")[2]]
    y = g.op(op, [x, g.input(ids), g.const(3)])
    if ids == [2, 2]:  # Two segments are empty, and hold the limits of the type.
        return y if dtype in ("float32", "int32") else None
    return judged(op, x, y, np.array([fold(x.real[np.equal(ids, i)], 0) for i in range(3)]))


@grid("TOPK_V2", tolerance=EXACT, dtype=NUMBERS, shape=[(9,), (2, 3, 9), (2, 1300)], k=[0, 1, 4, 9])
def top_k(g, op, dtype, shape, k):
    x = g.input(g.random(shape, dtype)) if k % 2 else whole_numbers(g, shape, dtype)
    index_type = g.rng.choice(["int32", "int16"])
    outputs = g.op(op, [x, g.const(k, index_type)], outputs=[g.like(x), g.tensor(None, index_type)])
    order = np.argsort(-x.real, kind="stable")[..., :k]
    return judged(op, x, outputs, [np.take_along_axis(x.data, order, -1), order])


@grid("UNIQUE", tolerance=EXACT, dtype=NUMBERS, size=[0, 1, 600], index_type=INDEX_TYPES)
def unique(g, op, dtype, size, index_type):
    x = whole_numbers(g, size, dtype)
    outputs = [g.like(x), g.tensor(None, index_type)]
    g.op(op, [x], outputs=outputs, idx_out_type=index_type)
    values = list(dict.fromkeys(x.real))
    return judged(op, x, outputs, [np.array(values), np.array([values.index(v) for v in x.real])])


@grid(
    "WHERE",
    tolerance=EXACT,
    dtype=[*NUMBERS, "bool"],
    shape=[(7,), (3, 0), (2, 9, 40)],
    any_set=BOTH,
)
def where(g, op, dtype, shape, any_set):
    x = whole_numbers(g, shape, dtype) if any_set else g.input(np.zeros(shape), dtype)
    return judged(op, x, g.op(op, [x], dtype="int64"), np.argwhere(x.real))
