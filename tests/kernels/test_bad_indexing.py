"""Indices, shapes and options that do not fit, for the operators that move and look up data."""

import re

import numpy as np
import pytest

import keel
from support.builder import Graph, Sparse

HUGE = 2**62


def table(g, *shape):
    return g.input(g.random(shape or (10, 2)))


def big(g, values):
    return g.const(values, "int64")


INDEXED = {
    "GATHER": lambda g, i: ([table(g), i([0, ...])], {}),
    "EMBEDDING_LOOKUP": lambda g, i: ([i([0, ...]), table(g)], {"dtype": "float32"}),
    "GATHER_ND": lambda g, i: ([table(g), i([[..., 1]])], {}),
    "SCATTER_ND": lambda g, i: ([i([[...]]), table(g, 1), g.ints(10)], {"dtype": "float32"}),
    "SPARSE_TO_DENSE": lambda g, i: (
        [i([...]), g.ints(10), g.const(1), g.const(0)],
        {"dtype": "int32"},
    ),
    "SLICE": lambda g, i: ([table(g, 10), i([...]), g.ints(1)], {}),
}


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("index", "dtype"), [(10, "int32"), (-1, "int32"), (2**32, "int64")])
@pytest.mark.parametrize("op", INDEXED)
def test_bad_index_gives_index_and_limit(op, index, dtype, constant, kernels):
    g = Graph()

    def indices(pattern):
        pattern = np.array(pattern)
        return g.operand(np.where(pattern == ..., index, pattern), dtype, constant=constant)

    inputs, options = INDEXED[op](g, indices)
    model = g.build(g.op(op, inputs, **options))
    # A constant begin is part of the shape rule.
    error = keel.InvalidModelError if op == "SLICE" and constant else keel.RunFailedError
    with pytest.raises(error, match=rf"{op}.*(index |at \[){index}\b.*\b10\b"):
        keel.Runner(keel.Model(model), kernels=kernels).run(g.feeds)


# The operator, its inputs, its options, and what the error must say.
REFUSED = [
    ("RESHAPE", lambda g: [table(g), g.ints(1, 7)], {}, "[10, 2] cannot take the shape [1, 7]"),
    ("RESHAPE", lambda g: [table(g), g.ints(-1, -1)], {}, "cannot take the shape"),
    ("RESHAPE", lambda g: [table(g), g.ints(-1, 0)], {}, "cannot take the shape"),
    ("RESHAPE", lambda g: [table(g), big(g, [HUGE, HUGE])], {}, "overflows"),
    ("RESHAPE", lambda g: [table(g), g.ints(20)], {"dtype": "int32"}, "same type"),
    ("SQUEEZE", lambda g: [table(g)], {"squeeze_dims": [1]}, "cannot be squeezed"),
    ("EXPAND_DIMS", lambda g: [table(g), g.const(3)], {}, "axis 3"),
    ("BITCAST", lambda g: [table(g, 3)], {"dtype": "int64"}, "does not make one int64"),
    ("FILL", lambda g: [g.ints(-2), g.input(1)], {}, "negative"),
    ("FILL", lambda g: [big(g, [HUGE]), g.input(1)], {"dtype": "int32"}, "limit"),
    ("RANGE", lambda g: [g.input(0), g.input(5), g.input(0)], {}, "does not lead"),
    ("RANGE", lambda g: [g.input(0.0), g.input(np.nan), g.input(1.0)], {}, "does not lead"),
    ("RANGE", lambda g: [g.input(0.0), g.input(1.0), g.input(-1.0)], {}, "does not lead"),
    ("RANGE", lambda g: [big(g, -(2**63)), big(g, 2**63 - 1), big(g, 1)], {}, "limit"),
    ("BROADCAST_TO", lambda g: [table(g), g.ints(1, 2)], {}, "does not broadcast"),
    ("BROADCAST_ARGS", lambda g: [g.input([2]), g.input([3])], {}, "sizes 2 and 3"),
    ("TILE", lambda g: [table(g), big(g, [HUGE, 1])], {}, "overflows"),
    ("SLICE", lambda g: [table(g), g.ints(0, 0), g.ints(11, 1)], {}, "does not fit"),
    ("STRIDED_SLICE", lambda g: [table(g), g.ints(0), g.ints(1), g.ints(0)], {}, "is zero"),
    ("STRIDED_SLICE", lambda g: [table(g), *[g.ints(1, 1, 1)] * 3], {}, "slices 3 axes"),
    ("STRIDED_SLICE", lambda g: [table(g), g.input([-11]), g.ints(0), g.ints(1)],
     {"shrink_axis_mask": 1}, "index -11"),
    ("SPLIT_V", lambda g: [table(g), g.ints(9), g.const(0)], {}, "do not add up to 10"),
    ("UNPACK", lambda g: [table(g)], {}, "cannot be cut into 1"),
    ("PACK", lambda g: [table(g), table(g, 2, 10)], {}, "must have shape [10, 2]"),
    ("CONCATENATION", lambda g: [table(g), table(g, 3, 3)], {}, "[10, 2] and [3, 3]"),
    ("CONCATENATION", lambda g: [table(g), None], {}, "missing"),
    ("PAD", lambda g: [table(g, 3), g.const([[-1, 0]])], {}, "negative"),
    ("PAD", lambda g: [table(g, 3), big(g, [[HUGE, HUGE]])], {}, "overflows"),
    ("MIRROR_PAD", lambda g: [table(g, 3), g.const([[3, 0]])], {}, "too short"),
    ("TRANSPOSE", lambda g: [table(g), g.ints(1, -1)], {}, "repeated"),
    ("REVERSE_SEQUENCE", lambda g: [table(g, 1, 4), g.input([5])], {"seq_dim": 1}, "length 5"),
    ("DEPTH_TO_SPACE", lambda g: [table(g, 1, 1, 1, 4)], {"block_size": 0}, "size 0"),
    ("SPACE_TO_BATCH_ND", lambda g: [table(g, 1, 3), g.ints(2), g.ints(0, 0)], {}, "blocks of [2]"),
    ("BATCH_TO_SPACE_ND", lambda g: [table(g, 2, 1), g.ints(2), g.ints(2, 1)], {}, "negative"),
    ("DILATE", lambda g: [table(g, 3), g.ints(0), g.const(0.0)], {}, "positive"),
    ("GATHER", lambda g: [table(g), g.input([0])], {"batch_dims": -5}, "batch dimensions"),
    ("GATHER", lambda g: [table(g, 0, 2), g.input([0])], {}, "index 0"),
    ("GATHER_ND", lambda g: [table(g), g.input([0, 0, 0])], {}, "coordinates"),
    ("DYNAMIC_UPDATE_SLICE", lambda g: [table(g, 2), table(g, 3), g.ints(0)], {}, "does not fit"),
    ("SEGMENT_SUM", lambda g: [table(g, 2), g.input([1, 0])], {}, "ascending"),
    ("UNSORTED_SEGMENT_SUM", lambda g: [table(g, 1), g.input([4]), g.const(4)], {}, "index 4"),
    ("STABLEHLO_GATHER", lambda g: [table(g, 3), g.input([0])],
     {"offset_dims": [0], "start_index_map": [0], "slice_sizes": [4]}, "does not fit"),
    ("REDUCE_WINDOW", lambda g: [table(g, 3), g.const(0.0), *[big(g, [0])] * 3],
     {"reduce_function": "ADD"}, "positive"),
    ("MULTINOMIAL", lambda g: [g.input([[-np.inf]]), g.const(1)], {"dtype": "int32"}, "no finite"),
    ("RANDOM_UNIFORM", lambda g: [g.input([-1])], {"dtype": "float32"}, "negative"),
    ("HASHTABLE_SIZE", lambda g: [g.input([0])], {"dtype": "int64"}, "int32"),
    ("SKIP_GRAM", lambda g: [g.input([("w" * 9999 + " ") * 60])],
     {"ngram_size": 30, "max_skip_size": 60}, "limit"),
]  # fmt: skip


@pytest.mark.parametrize(("op", "inputs", "options", "cause"), REFUSED, ids=[r[0] for r in REFUSED])
def test_error_names_operator_and_cause(op, inputs, options, cause):
    g = Graph()
    model = g.build(g.op(op, inputs(g), **options))
    with pytest.raises(keel.Error, match=f"{op}.*{re.escape(cause)}") as caught:
        keel.Runner(keel.Model(model)).run(g.feeds)
    assert not isinstance(caught.value, keel.InternalError)


@pytest.mark.parametrize(
    ("width", "k", "dtype", "cause"), [(3, 4, "int32", "no 4"), (40000, 1, "int16", "cannot hold")]
)
def test_top_k_that_does_not_fit(width, k, dtype, cause):
    g = Graph()
    x = table(g, width)
    model = g.build(g.op("TOPK_V2", [x, g.const(k)], outputs=[g.like(x), g.tensor(None, dtype)]))
    with pytest.raises(keel.InvalidModelError, match=cause):
        keel.Runner(keel.Model(model)).run(g.feeds)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("arrayIndices", [0, 1, 3]),
        ("arrayIndices", [0, -1, 2]),
        ("arraySegments", [0, 1, 2]),
        ("arraySegments", [0, 2, 1, 3]),
        ("arraySegments", [0, 1, 2, 4]),
    ],
)
def test_damaged_sparse_constant(field, values):
    g = Graph()
    x = g.const(np.eye(3), "float32", sparse=Sparse("ds"))
    getattr(x.table.sparsity.dimMetadata[1], field).values = values
    with pytest.raises(keel.InvalidModelError, match="sparse"):
        keel.Runner(keel.Model(g.build(g.op("DENSIFY", [x])))).run([])
