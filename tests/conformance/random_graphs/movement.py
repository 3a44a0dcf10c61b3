"""Moves that append operators which only move data, and which passes like to turn into views."""

import math

import numpy as np

from conformance.random_graphs.bounds import moved

_MOST_ELEMENTS = 25_000


def _move(p, kind, inputs, function, *parameters, **options):
    def rule(*operands):
        return moved(function, *operands)

    x = inputs[0]
    return p.append(kind, inputs, rule, x.dtype, x.quant, parameters=parameters, **options)


def _pick(p, axes=1):
    """A value with so many axes to work on, and those that it has."""
    x = p.pick(
        lambda x: len(x.shape) >= p.first_axis + axes and math.prod(x.shape) < _MOST_ELEMENTS
    )
    return x, range(p.first_axis, len(x.shape) if x else 0)


def _along(axis, index):
    return lambda v: v[(slice(None),) * axis + (index,)]


def apply_reshape(p, x, free):
    """`free` is the new shape without the batch."""
    batch = (-1,) * p.first_axis

    def function(v):
        return v.reshape(v.shape[: p.first_axis] + tuple(free))

    return _move(p, "RESHAPE", [x], function, p.g.ints(*batch, *free))


def apply_transpose(p, x, order):
    return _move(p, "TRANSPOSE", [x], lambda v: v.transpose(order), p.g.ints(*order))


def apply_pad(p, x, widths):
    zero = x.quant.zero_point if x.quant else 0
    paddings = p.g.const(widths, "int32")
    return _move(p, "PAD", [x], lambda v: np.pad(v, widths, constant_values=zero), paddings)


def reshape(p):
    x, _ = _pick(p)
    if x:
        left, shape = math.prod(x.shape[p.first_axis :]), []
        for _ in range(p.choose(0, 1, 2, 3)):
            shape.append(p.choose(*(n for n in range(1, 9) if left % n == 0)))
            left //= shape[-1]
        apply_reshape(p, x, [*shape, left])


def transpose(p):
    x, axes = _pick(p, 2)
    if x:
        apply_transpose(p, x, [*range(p.first_axis), *p.random.sample(axes, len(axes))])


def slice_(p):
    x, axes = _pick(p)
    if not x:
        return
    axis = p.choose(*axes)
    start, stop = sorted(p.random.sample(range(x.shape[axis] + 1), 2))

    def vector(value, elsewhere):
        return p.g.ints(*(value if i == axis else elsewhere for i in range(len(x.shape))))

    if p.chance(0.6):
        parameters = vector(start, 0), vector(stop - start, -1)
        _move(p, "SLICE", [x], _along(axis, slice(start, stop)), *parameters)
        return
    step = p.choose(1, 1, 2)
    whole = (1 << len(x.shape)) - 1 - (1 << axis)
    parameters = vector(start, 0), vector(stop, 0), vector(step, 1)
    function = _along(axis, slice(start, stop, step))
    _move(p, "STRIDED_SLICE", [x], function, *parameters, begin_mask=whole, end_mask=whole)


def split(p):
    x, axes = _pick(p)
    if not x:
        return
    axis = p.choose(*axes)
    size = x.shape[axis]
    if size <= 4 and len(x.shape) > 1 and p.chance(0.5):
        kind, inputs, options, indices = "UNPACK", [x], {"num": size, "axis": axis}, range(size)
    else:
        count = p.choose(*(n for n in range(1, 5) if size % n == 0))
        kind, inputs, options = "SPLIT", [p.g.const(axis), x], {"num_splits": count}
        indices = [slice(i, i + size // count) for i in range(0, size, size // count)]
    parts = []
    for index in indices:
        function = _along(axis, index)
        bounds = p.bounds[x].map(function)
        parts.append(p.g.like(x, bounds.low.shape))
        p.record(parts[-1], [x], lambda v, function=function: v.map(function), bounds)
    p.g.op(kind, inputs, outputs=parts, **options)


def join(p):
    x, axes = _pick(p)
    if not x:
        return
    axis, packs = p.choose(*axes), len(x.shape) < 4 and p.chance(0.25)

    def outline(y):
        shape = [size for i, size in enumerate(y.shape) if packs or i != axis]
        return y.dtype, y.quant, len(y.shape), shape

    others = [
        y for y in p.values if outline(y) == outline(x) and y.shape[axis] <= 4 * x.shape[axis]
    ]
    parts = [x, *p.random.choices(others, k=p.choose(1, 1, 2, 3))]
    p.random.shuffle(parts)
    if packs:
        _move(p, "PACK", parts, lambda *v: np.stack(v, axis), axis=axis, values_count=len(parts))
    else:
        _move(p, "CONCATENATION", parts, lambda *v: np.concatenate(v, axis), axis=axis)


def pad(p):
    x, axes = _pick(p)
    if x and x.dtype != bool:
        widths = [p.random.choices((0, 0, 1, 2), k=2) for _ in axes]
        apply_pad(p, x, [[0, 0]] * p.first_axis + widths)


def gather(p):
    x, axes = _pick(p)
    if x:
        axis = p.choose(*axes)
        indices = p.g.random(p.choose(1, 3, x.shape[axis]), "int32", 0, x.shape[axis] - 1)
        _move(p, "GATHER", [x], lambda v: v.take(indices, axis), p.g.const(indices), axis=axis)
