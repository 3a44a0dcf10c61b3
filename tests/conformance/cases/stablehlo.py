import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid

SUMS = Tolerance(of_largest=1e-6)
BODIES = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]
IMPLICIT = Divergence(
    "stablehlo-implicit-index",
    "Where the coordinate axis is implicit, LiteRT reads past the shape, and may crash.",
)


def body(g, kind, dtype):
    """A subgraph that combines two scalars with `kind`, or gives the second if that is None."""
    sub = g.subgraph()
    a, b = sub.parameter((), dtype), sub.parameter((), dtype)
    return sub.returns(sub.op(kind, [a, b], ()) if kind else b)


# The shape of the starts, their coordinate axis and its meaning; the window, the axes that it
# drops, and where its other axes go.
WINDOWS = {
    "rows": ((4, 1), 1, [0], (1, 4, 3), [0], [1, 2]),
    "implicit": ((4,), 1, [1], (5, 1, 3), [1], [0, 2]),
    "boxes": ((2, 3, 2), 2, [1, 0], (1, 2, 2), [0], [2, 3]),
    "leading": ((2, 3), 0, [0, 2], (2, 3, 2), [], [0, 1, 3]),
    "points": ((6, 3), 1, [0, 1, 2], (1, 1, 1), [0, 1, 2], []),
}


def shape_of_all(windows):
    starts, coordinate_axis, _, size, dropped, window_axes = windows
    shape = [n for axis, n in enumerate(starts) if axis != coordinate_axis]
    for axis, n in zip(window_axes, np.delete(size, dropped), strict=True):
        shape.insert(axis, n)
    return shape


@grid(
    "STABLEHLO_GATHER",
    tolerance=EXACT,
    dtype=["float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64"],
    index_type=["int32", "int64"],
    windows=WINDOWS,
)
def gather(g, op, dtype, index_type, windows):
    starts, coordinate_axis, start_axes, size, dropped, window_axes = windows
    x, indices = g.random((5, 4, 3), dtype), g.random(starts, index_type, 0, 6)
    y = g.op(
        op,
        [g.input(x), g.input(indices)],
        shape_of_all(windows),
        offset_dims=window_axes,
        collapsed_slice_dims=dropped,
        start_index_map=start_axes,
        index_vector_dim=coordinate_axis,
        slice_sizes=size,
    )
    if windows is WINDOWS["implicit"]:
        return Case(y, IMPLICIT, np.take(x, indices, axis=1, mode="clip"))
    return y


def scattered_along_axis_1(x, indices, updates, kind):
    combine = {None: lambda _, new: new} | dict(
        zip(BODIES, [np.add, np.multiply, np.maximum, np.minimum], strict=True)
    )
    result = x.copy()
    for position, index in enumerate(indices):
        if index < x.shape[1]:
            result[:, index] = combine[kind](result[:, index], updates[:, position])
    return result


@grid(
    "STABLEHLO_SCATTER",
    tolerance=SUMS,
    dtype=["float32", "int32"],
    kind=[None, *BODIES],
    windows=WINDOWS,
)
def scatter(g, op, dtype, kind, windows):
    starts, coordinate_axis, start_axes, _, dropped, window_axes = windows
    shape = shape_of_all(windows)
    x, updates = g.input(g.random((5, 4, 3), dtype, -3, 3)), g.random(shape, dtype, -3, 3)
    if kind is None:  # Which of two updates of one element wins is not defined.
        updates[...] = 7
    indices = g.random(starts, "int32", 0, 4)
    y = g.op(
        op,
        [x, g.input(indices), g.input(updates)],
        update_window_dims=window_axes,
        inserted_window_dims=dropped,
        scatter_dims_to_operand_dims=start_axes,
        index_vector_dim=coordinate_axis,
        update_computation_subgraph_index=body(g, kind, dtype),
    )
    if windows is WINDOWS["implicit"]:
        return Case(y, IMPLICIT, scattered_along_axis_1(x.data, indices, updates, kind))
    return y


SLIDES = {
    "plain": ((2, 2), (1, 1), (1, 1)),
    "strided": ((3, 1), (2, 3), (1, 1)),
    "dilated": ((2, 3), (1, 2), (3, 2)),
    "too-large": ((2, 30), (1, 1), (1, 1)),
}


def operands(g, dtype):
    return [g.input(g.random(shape, dtype, -2, 2)) for shape in [(6, 7), ()]]


@grid(
    "STABLEHLO_REDUCE_WINDOW",
    tolerance=SUMS,
    dtype=["float32", "int32"],
    kind=BODIES,
    slide=SLIDES,
    spread=[((1, 1), (0, 0, 0, 0)), ((1, 1), (1, 2, 0, 1)), ((2, 3), (-1, 1, 2, -2))],
)
def stablehlo_reduce_window(g, op, dtype, kind, slide, spread):
    return g.op(
        op,
        operands(g, dtype),
        window_dimensions=slide[0],
        window_strides=slide[1],
        window_dilations=slide[2],
        base_dilations=spread[0],
        padding=spread[1],
        body_subgraph_index=body(g, kind, dtype),
    )


@grid(
    "REDUCE_WINDOW",
    tolerance=SUMS,
    dtype=["float32", "float64", "int8", "int16", "int64", "bool"],
    function=["ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"],
    slide=SLIDES,
)
def reduce_window(g, op, dtype, function, slide):
    if (dtype == "bool") != (function in ("ALL", "ANY")):
        return None
    lists = [g.const(each, "int64") for each in slide]
    return g.op(op, operands(g, dtype) + lists, reduce_function=function)
