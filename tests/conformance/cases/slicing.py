import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from support.builder import Quant
from support.moved import SIZES, TYPES, data, judged

BOTH = [True, False]
s = np.s_


@grid(
    "SLICE",
    tolerance=EXACT,
    dtype=TYPES,
    box=[((7,), (1,), (5,)), ((4, 6), (1, 0), (2, -1)), ((3, 4, 5), (1, 1, 2), (2, 3, 3)),
         ((40, 3), (0, 1), (40, 1)), ((3, 4), (1, 4), (2, 0)),
         ((2,) * 7, (0, 1) * 3 + (1,), (1,) * 7)],
    constant=BOTH,
)  # fmt: skip
def box_slice(g, op, dtype, box, constant):
    shape, begin, size = box
    x, index_type = data(g, shape, dtype), g.rng.choice(["int32", "int64"])
    y = g.op(op, [x, g.operand(begin, index_type, constant=constant), g.const(size, index_type)])
    index = tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))
    return judged(op, x, y, x.data[index])


def strided_slice(g, x, index, constant=True):
    """x[index], as TensorFlow spells it."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    entries = []
    for position, item in enumerate(index):
        if isinstance(item, slice):
            entries.append((item.start or 0, item.stop or 0, item.step or 1))
            masks["begin"] |= (item.start is None) << position
            masks["end"] |= (item.stop is None) << position
        elif isinstance(item, int):
            entries.append((item, item + 1, 1))
            masks["shrink_axis"] |= 1 << position
        else:
            entries.append((0, 0, 1))
            masks["new_axis" if item is None else "ellipsis"] |= 1 << position
    begin, end, strides = zip(*entries, strict=True)
    bounds = [g.operand(bound, constant=constant) for bound in (begin, end)]
    options = {f"{name}_mask": mask for name, mask in masks.items()}
    y = g.op("STRIDED_SLICE", [x, *bounds, g.ints(*strides)], **options)
    return judged("STRIDED_SLICE", x, y, np.asarray(x.data[index], x.dtype))


@grid("STRIDED_SLICE", tolerance=EXACT, dtype=TYPES, index=[s[1:, ::2], s[-1, ::-1], s[1, 2]])
def every_type(g, op, dtype, index):
    return strided_slice(g, data(g, (3, 7), dtype), index)


ENTRIES = [s[:], s[1:3], s[::-1], s[-9:9:2], s[3:0:-2], s[9:-9:-1], s[2:1], 0, -2]


@grid("STRIDED_SLICE", tolerance=EXACT, first=ENTRIES, second=ENTRIES, constant=BOTH)
def ranges(g, op, first, second, constant):
    return strided_slice(g, data(g, (4, 5, 2), "float32"), (first, second), constant)


@grid(
    "STRIDED_SLICE",
    tolerance=EXACT,
    index=[
        s[..., 1],
        s[1, ...],
        s[None, ..., None],
        s[:, None, 1],
        s[0, ..., ::2],
        s[1, 2, 3, ...],
    ],
    constant=BOTH,
)
def masks(g, op, index, constant):
    return strided_slice(g, data(g, (3, 4, 5), "int32"), index, constant)


@grid("STRIDED_SLICE", tolerance=EXACT, dtype=SIZES, step=[-1, 2, 3, 4, 5], width=[31, 130, 257])
def long_rows(g, op, dtype, step, width):
    return strided_slice(g, data(g, (3, width), dtype), s[::2, ::step])


@grid("STRIDED_SLICE", tolerance=EXACT, begin=[0, 2, -4], offset=[1, 3], step=[1, 2])
def end_as_offset(g, op, begin, offset, step):
    x = data(g, (8,), "float32")
    return g.op(op, [x, g.ints(begin), g.ints(offset), g.ints(step)], offset=True)


CUTS = [((6,), 0), ((2, 6, 3), 1), ((35, 6), -1), ((0, 6), 1), ((2, 1, 2, 1, 2, 6, 2), 5)]


@grid("SPLIT", tolerance=EXACT, dtype=TYPES, cut=CUTS, count=[1, 3])
def split(g, op, dtype, cut, count):
    x, axis = data(g, cut[0], dtype), cut[1]
    outputs = [g.like(x) for _ in range(count)]
    g.op(op, [g.operand(axis, constant=count > 1), x], outputs=outputs, num_splits=count)
    return judged(op, x, outputs, np.split(x.data, count, axis))


@grid("SPLIT_V", tolerance=EXACT, dtype=TYPES, cut=CUTS, sizes=[(1, -1, 2), (5, 0, 1)])
def split_v(g, op, dtype, cut, sizes):
    x, axis = data(g, cut[0], dtype), cut[1]
    outputs = [g.like(x) for _ in sizes]
    g.op(op, [x, g.ints(*sizes), g.const(axis)], outputs=outputs, num_splits=len(sizes))
    return judged(op, x, outputs, np.split(x.data, [sizes[0], 6 - sizes[2]], axis))


@grid("UNPACK", tolerance=EXACT, dtype=TYPES, cut=CUTS)
def unpack(g, op, dtype, cut):
    x, axis = data(g, cut[0], dtype), cut[1]
    outputs = g.op(op, [x], outputs=[g.like(x) for _ in range(6)], num=6, axis=axis)
    parts = [part.squeeze(axis) for part in np.split(x.data, 6, axis)]
    return judged(op, x, outputs, parts)


@grid("PACK", tolerance=EXACT, dtype=TYPES, shape=[(), (5,), (3, 0), (2, 19)], axis=[0, -1])
def pack(g, op, dtype, shape, axis):
    parts = [data(g, shape, dtype, constant=i == 1) for i in range(3)]
    y = g.op(op, parts, values_count=3, axis=axis)
    return judged(op, parts[0], y, np.stack([part.data for part in parts], axis))


def joined(g, op, parts, axis):
    expected = np.concatenate([part.data for part in parts], axis)
    return judged(op, parts[0], g.op(op, parts, axis=axis), expected)


@grid("CONCATENATION", tolerance=EXACT, dtype=TYPES, cut=CUTS, sizes=[(2,), (1, 0, 4)])
def concatenation(g, op, dtype, cut, sizes):
    shape, axis = cut
    shapes = [[size if n == 6 else n for n in shape] for size in sizes]
    return joined(g, op, [data(g, each, dtype) for each in shapes], axis)


@grid("CONCATENATION", tolerance=EXACT, dtype=SIZES, rows=[1, 9, 700])
def channels(g, op, dtype, rows):
    widths = [1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 129, 513]
    return joined(g, op, [data(g, (rows, width), dtype) for width in widths], 1)


MIXED = Divergence("join-encodings", "LiteRT requantizes only in a uint8 CONCATENATION.")


@grid(
    "CONCATENATION",
    "PACK",
    tolerance=Tolerance(),
    dtype=["uint8", "int8", "int16"],
    shape=[(3, 5), (2, 70)],
    axis=[0, 1],
)
def requantizing(g, op, dtype, shape, axis):
    encodings = [Quant(0.1, 5), Quant(0.37, 20), Quant(0.02, 0)]
    parts = [g.input(g.random(shape, dtype), quant=quant) for quant in encodings]
    if op == "PACK":
        y = g.op(op, parts, axis=axis, values_count=3)
        return Case(y, MIXED, np.stack([part.real for part in parts], axis))
    expected = np.concatenate([part.real for part in parts], axis)
    return Case(g.op(op, parts, axis=axis), None if dtype == "uint8" else MIXED, expected)
