"""The parts of a language model's layer, as LiteRT's exporter spells them."""

import numpy as np

HIDDEN = -10000.0


def reshape(g, x, *shape):
    return g.op("RESHAPE", [x, g.ints(*shape)], shape)


def transpose(g, x, *order):
    return g.op("TRANSPOSE", [x, g.ints(*order)], [x.shape[axis] for axis in order])


def columns(g, x, begin, end):
    shape = (*x.shape[:-1], end - begin)
    return g.op("SLICE", [x, g.ints(*[0] * (len(shape) - 1), begin), g.ints(*shape)], shape)


def join(g, parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return g.op("CONCATENATION", parts, shape, axis=axis)


def apply(g, kind, *operands, dtype=None):
    """An elementwise operator. Numbers become constants."""
    operands = [g.const(x, "float32") if isinstance(x, float) else x for x in operands]
    return g.op(kind, operands, np.broadcast_shapes(*(x.shape for x in operands)), dtype)


def product(g, a, b, transposed):
    shape = (*a.shape[:-1], b.shape[-2 if transposed else -1])
    return g.op("BATCH_MATMUL", [a, b], shape, adj_y=transposed)


def composite(g, name, build, *operands):
    body = g.subgraph()
    result = build(body, *(body.parameter(x.shape, x.dtype) for x in operands))
    body.returns(result)
    return g.op("STABLEHLO_COMPOSITE", operands, result.shape, name=name,
                decomposition_subgraph_index=body)  # fmt: skip


def rms_norm(g, x, weights=None):
    squares = g.op("MEAN", [apply(g, "MUL", x, x), g.ints(len(x.shape) - 1)], x.shape[:-1])
    roots = apply(g, "RSQRT", reshape(g, apply(g, "ADD", squares, 0.01), *x.shape[:-1], 1))
    normed = apply(g, "MUL", x, roots)
    return apply(g, "MUL", normed, weights) if weights else normed


def halves(g, x):
    return columns(g, x, 0, x.shape[-1] // 2), columns(g, x, x.shape[-1] // 2, x.shape[-1])


def rotate(g, x, cos, sin):
    """The rotary embedding of Hugging Face, whose angles are as long as a head."""
    first, second = halves(g, x)
    turned = join(g, [apply(g, "MUL", second, -1.0), first], -1)
    return apply(g, "ADD", apply(g, "MUL", x, cos), apply(g, "MUL", turned, sin))


def rotate_halves(g, x, cos, sin):
    """That of `odml.rope`, whose angles are half as long."""
    first, second = halves(g, x)
    left = apply(g, "SUB", apply(g, "MUL", first, cos), apply(g, "MUL", second, sin))
    right = apply(g, "ADD", apply(g, "MUL", second, cos), apply(g, "MUL", first, sin))
    return join(g, [left, right], -1)


# Each masks scores [1, groups, heads of a group * rows, keys] with a mask [1, 1, rows, keys].


def add_concatenated(g, scores, mask):
    return apply(g, "ADD", scores, join(g, [mask] * (scores.shape[2] // mask.shape[2]), 2))


def add_tiled(g, scores, mask):
    copies = g.ints(1, 1, scores.shape[2] // mask.shape[2], 1)
    return apply(g, "ADD", g.op("TILE", [mask, copies], (1, 1, *scores.shape[2:])), scores)


def add_broadcast(g, scores, mask):
    _, groups, rows, keys = scores.shape
    by_head = reshape(g, scores, groups, rows // mask.shape[2], mask.shape[2], keys)
    return reshape(g, apply(g, "ADD", by_head, mask), *scores.shape)


def select_converted(g, scores, mask):
    kept = mask if mask.dtype == bool else apply(g, "EQUAL", mask, 0.0, dtype="bool")
    copies = [apply(g, "CAST", kept, dtype="float32")] * (scores.shape[2] // mask.shape[2])
    kept = apply(g, "NOT_EQUAL", join(g, copies, 1), 0.0, dtype="bool")
    kept = reshape(g, kept, 1, 1, *scores.shape[2:])
    return apply(g, "SELECT_V2", kept, scores, HIDDEN, dtype="float32")


def fill_hidden(g, scores, mask):
    hidden = apply(g, "NOT_EQUAL", mask, 0.0, dtype="bool")
    hidden = join(g, [hidden] * (scores.shape[2] // mask.shape[2]), 2)
    return apply(g, "SELECT_V2", hidden, -np.inf, scores, dtype="float32")


def attend(g, query, keys, values, mask, *, masking=add_concatenated, cap=None,
           key_axes=(2, 3)):  # fmt: skip
    """From a query [1, heads, rows, depth] to a result [1, rows, heads, width].

    `keys` and `values` are lists of one or two parts, whose positions lie along `key_axes`.
    """
    _, heads, rows, depth = query.shape
    groups = keys[0].shape[1]
    query = reshape(
        g, apply(g, "MUL", query, depth**-0.5), 1, groups, heads // groups * rows, depth
    )
    parts = [product(g, query, part, key_axes[0] == 2) for part in keys]
    scores = join(g, parts, 3) if len(parts) > 1 else parts[0]
    if cap:
        scores = apply(g, "MUL", apply(g, "TANH", apply(g, "DIV", scores, cap)), cap)
    weights = [g.op("SOFTMAX", [masking(g, scores, mask)], scores.shape, beta=1.0)]
    if len(parts) > 1:
        old = parts[0].shape[3]
        weights = [columns(g, weights[0], 0, old), columns(g, weights[0], old, scores.shape[3])]
    sums = [product(g, w, v, key_axes[1] == 3) for w, v in zip(weights, values, strict=True)]
    result = apply(g, "ADD", *sums) if len(sums) > 1 else sums[0]
    return transpose(g, reshape(g, result, 1, heads, rows, result.shape[3]), 0, 2, 1, 3)


def causal_mask(first, rows, keys, window=None):
    """For rows at positions from `first` on."""
    behind = first + np.arange(rows)[:, None] - np.arange(keys)
    is_kept = (behind >= 0) & (behind < (window or keys))
    return np.where(is_kept, 0, HIDDEN).astype(np.float32)[None, None]
