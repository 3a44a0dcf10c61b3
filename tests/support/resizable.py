"""Small models for the programs in tests/programs. Each has one size that the caller chooses."""

import numpy as np

from support.builder import Graph, Quant

SAME = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def open_input(g, shape, axis):
    signature = [-1 if i == axis else size for i, size in enumerate(shape)]
    return g.input(g.random(shape), shape_signature=signature)


def floats(g, *shape):
    return g.const(g.random(shape, low=-0.3, high=0.3))


def dense(g):
    """A product and a fused tail."""
    x = g.op("FULLY_CONNECTED", [open_input(g, (1, 24), 0), floats(g, 32, 24), floats(g, 32)])
    return g.op("ADD", [g.op("MUL", [g.op("TANH", [x]), x]), floats(g, 32)])


def convolutional(g):
    """Most kinds of XNNPACK's operators. One filter is large enough for a mapping of its own."""
    x = open_input(g, (1, 4, 8, 8), 1)
    x = g.op("CONV_2D", [x, floats(g, 16, 3, 3, 8), floats(g, 16)], **SAME)
    y = g.op("DEPTHWISE_CONV_2D", [x, floats(g, 1, 3, 3, 16), floats(g, 16)], **SAME)
    x = g.op("CONCATENATION", [g.op("HARD_SWISH", [y]), g.op("ADD", [x, y])], axis=3)
    x = g.op("RESIZE_BILINEAR", [x, g.ints(8, 8)], half_pixel_centers=True)
    for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        x = g.op(kind, [x], filter_height=2, filter_width=2, **SAME)
    up = [g.ints(1, 16, 16, 8), floats(g, 8, 3, 3, 32), x]
    x = g.op("TRANSPOSE_CONV", up, dtype="float32", padding="SAME", stride_h=2, stride_w=2)
    x = g.op("BATCH_MATMUL", [g.op("TRANSPOSE", [x, g.ints(0, 1, 3, 2)]), x])
    x = g.op("MEAN", [x, g.ints(1)])
    x = g.op("FULLY_CONNECTED", [g.op("RESHAPE", [x, g.ints(1, 64)]), floats(g, 600, 64)])
    return g.op("SOFTMAX", [x], beta=0.01)


def quantized(g):
    """8-bit layers, and a product that quantizes its input on each run."""
    steps = Quant(0.02, 3)

    def weights(*shape, axis=0):
        scales = g.rng.uniform(5e-4, 1e-3, shape[axis])
        return g.const(g.random(shape, "int8", -127), quant=Quant(scales, axis=axis))

    def layer(kind, x, filters, channels):
        quant = Quant(steps.scale * np.asarray(filters.quant.scale))
        bias = g.const(g.random((channels,), "int32", -99, 99), quant=quant)
        return g.op(kind, [x, filters, bias], **SAME)

    x = g.op("QUANTIZE", [open_input(g, (1, 4, 8, 8), 1)], dtype="int8", quant=steps)
    x = layer("CONV_2D", x, weights(16, 3, 3, 8), 16)
    x = g.op("ADD", [x, layer("DEPTHWISE_CONV_2D", x, weights(1, 3, 3, 16, axis=3), 16)])
    x = g.op("LOGISTIC", [x], quant=Quant(1 / 256, -128))
    x = g.op("DEQUANTIZE", [g.op("MEAN", [x, g.ints(1, 2)])], dtype="float32")
    return g.op("FULLY_CONNECTED", [x, weights(32, 16)])


def looping(g):
    """A loop, a shape that depends on data, a folded constant and a variable."""
    start = [g.const(0, "int32"), open_input(g, (1, 16), 0)]
    condition, body = g.subgraph(), g.subgraph()
    counter, _ = (condition.parameter(x.shape, x.dtype) for x in start)
    condition.returns(condition.op("LESS", [counter, condition.const(3, "int32")], dtype="bool"))
    counter, x = (body.parameter(x.shape, x.dtype) for x in start)
    x = body.op("FULLY_CONNECTED", [x, body.op("NEG", [floats(body, 16, 16)])])
    body.returns([body.op("ADD", [counter, body.const(1, "int32")]), body.op("TANH", [x])])
    outputs = [g.like(x) for x in start]
    _, x = g.op(
        "WHILE", start, outputs=outputs, cond_subgraph_index=condition, body_subgraph_index=body
    )
    handle = g.op("VAR_HANDLE", [], dtype="resource", shared_name="latest")
    g.op("ASSIGN_VARIABLE", [handle, x], outputs=[])
    x = g.op("READ_VARIABLE", [handle], dtype="float32")
    positive = g.op("GREATER", [x, g.const(0, "float32")], dtype="bool")
    return g.op("GATHER_ND", [x, g.op("WHERE", [positive], dtype="int64")])


def projected_positions(g, x, longest, function=None):
    """A table of positions, sliced to the length of the [length, width] tensor and projected.

    Returns that and the projection of the whole table. `function` is an operator to come between.
    """
    width = x.shape[1]
    table, weights = floats(g, longest, width), g.const(g.random((width, width)) / width**0.5)
    size = g.op("SHAPE", [x], (2,), "int32", out_type="int32")
    rows, projected = (g.tensor(x.shape, shape_signature=[-1, width]) for _ in range(2))
    g.op("SLICE", [table, g.ints(0, 0), size], outputs=[rows])
    values = table.data
    if function:
        (rows,) = g.op(function, [rows], outputs=[g.tensor(x.shape, shape_signature=[-1, width])])
        values = getattr(np, function.lower())(values)
    g.op("FULLY_CONNECTED", [rows, weights, None], outputs=[projected])
    return projected, values @ weights.data.T


def sinusoids(g, x, dtype="int32"):
    """The Transformer's encoding of the positions of a [length, width] tensor, as Keras writes it.

    Returns that, and the same in numpy as a function of the length.
    """
    half = x.shape[1] // 2
    rates = g.const(10000 ** (-np.arange(half) / half), "float32")

    def op(kind, inputs, *sizes, dtype="float32", **options):
        output = g.tensor((1, *sizes), dtype, shape_signature=[-1, *sizes])
        return g.op(kind, inputs, outputs=[output], **options)[0]

    size = g.op("SHAPE", [x], (2,), "int32", out_type="int32")
    length = g.op("STRIDED_SLICE", [size, g.ints(0), g.ints(1), g.ints(1)], (), shrink_axis_mask=1)
    if dtype != "int32":
        length = g.op("CAST", [length], (), dtype)
    positions = op("RANGE", [g.const(0, dtype), length, g.const(1, dtype)], dtype=dtype)
    column = op("RESHAPE", [op("CAST", [positions]), g.ints(-1, 1)], 1)
    angles = op("MUL", [column, rates], half)
    waves = op("CONCATENATION", [op(f, [angles], half) for f in ("SIN", "COS")], 2 * half, axis=1)

    def expected(length):
        angles = np.arange(length, dtype="float32")[:, None] * rates.data
        return np.concatenate([np.sin(angles), np.cos(angles)], 1)

    return waves, expected


def positional(g):
    """A constant that depends on the length, as an operand and as weights that are packed."""
    x = open_input(g, (1, 48), 0)
    positions, _ = projected_positions(g, x, longest=512)
    return g.op("FULLY_CONNECTED", [g.op("ADD", [x, positions]), positions, None])


KINDS = {kind.__name__: kind for kind in (convolutional, dense, quantized, looping, positional)}


def write(kind, folder):
    g = Graph()
    path = folder / f"{kind}.tflite"
    path.write_bytes(g.build(KINDS[kind](g)))
    return path
