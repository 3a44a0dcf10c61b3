"""Quantization in blocks of any shape, in each operator that LiteRT runs with it."""

import ml_dtypes
import numpy as np

from conformance.harness import Case, Divergence, Tolerance, grid
from support.builder import Blocks, Quant
from support.quantized_layers import on_256_steps

STORED = ["int2", "int4", "uint4", "int8", "uint8", "int16"]
SCALES = ["float32", "float16", "bfloat16"]
ZERO_POINTS = [None, "centred", "float32", "int8", "int16", "int32", "shared"]
# Over the last two axes, of [12, 64]: runs, rows, columns, both axes, ragged, and larger than all.
BLOCKS = [(1, 32), (1, 64), (12, 1), (4, 32), (2, 8), (5, 7), (1, 24), (1, 1), (20, 100)]
SHARED_AXES = [(), (), (-1,), (-2,)]
DYNAMIC_RANGE = Tolerance(of_largest=0.02)  # LiteRT rounds a float input to 8 bits.

ELSEWHERE = Divergence("blocks-elsewhere", "LiteRT has no kernel for blocks beside these types.")


def blockwise(g, dtype, shape, block, zero_point, constant=True):
    """A tensor whose real values are of the order of 1."""
    block = (*g.rng.integers(1, 3, len(shape) - 2).tolist(), *block)
    counts = [-(-size // step) for size, step in zip(shape, block, strict=True)]

    def parameter_shape():
        shared = SHARED_AXES[g.rng.integers(len(SHARED_AXES))]
        return [1 if axis - len(shape) in shared else n for axis, n in enumerate(counts)]

    limits = ml_dtypes.iinfo(dtype)
    reach = (int(limits.max) - int(limits.min)) / 2
    scale = g.random(parameter_shape(), SCALES[g.rng.integers(len(SCALES))], 0.5 / reach, 1 / reach)
    if zero_point in ("centred", "shared"):
        zero = np.full([1] * len(shape), -0.5 if zero_point == "centred" else 1, "float32")
    else:
        zero = zero_point and g.random(parameter_shape(), zero_point, -2, 2)
    return g.operand(g.random(shape, dtype), quant=Blocks(block, scale, zero), constant=constant)


def covering(values):
    return Quant(np.abs(values).max() / 120, -3)


@grid(
    "FULLY_CONNECTED",
    tolerance=Tolerance(),
    dtype=STORED,
    block=BLOCKS,
    zero_point=ZERO_POINTS,
    bias=[None, "tensor", "channel"],
    activation=["NONE", "RELU6"],
)
def integer_layer(g, op, dtype, block, zero_point, bias, activation):
    x = g.input(g.random((2, 3, 64), "int8"), quant=Quant(0.02, 5))
    w = blockwise(g, dtype, (12, 64), block, zero_point, dtype != "int8" or bias is None)
    if bias:
        quant = Quant(g.rng.uniform(0.001, 0.01, 12 if bias == "channel" else None))
        bias = g.const(g.random((12,), "int32", -999, 999), quant=quant)
    quant = covering(x.real @ w.real.T + (bias.real if bias else 0))
    return g.op(op, [x, w, bias], quant=quant, fused_activation_function=activation)


@grid(
    "FULLY_CONNECTED",
    tolerance=DYNAMIC_RANGE,
    dtype=STORED,
    block=BLOCKS,
    zero_point=ZERO_POINTS,
    types=[("float32", None), ("float32",) * 2, ("float16",) * 2, ("float16", "float32")],
    rows=[1, 9],
)
def float_layer(g, op, dtype, block, zero_point, types, rows):
    x = g.input(on_256_steps(g.random((1, rows, 64), types[0])))
    w = blockwise(g, dtype, (12, 64), block, zero_point)
    bias = types[1] and g.const(g.random((12,), types[1]))
    return g.op(op, [x, w, bias], keep_num_dims=True, asymmetric_quantize_inputs=True)


@grid(
    "FULLY_CONNECTED",
    tolerance=DYNAMIC_RANGE,
    first_tensor=["input", "bias", "scales", "weights", "indices"],
    block_size=[32, 64],
)
def zero_points_left_at_their_default(g, op, first_tensor, block_size):
    """The default names tensor 0, whatever that is."""
    scales = g.random((8, 64 // block_size), "float16", 0.05, 0.1)
    makers = {
        "input": lambda: g.input(g.random((2, 64))),
        "bias": lambda: g.const(g.random((8,))),
        "scales": lambda: g.const(scales),
        "weights": lambda: g.const(g.random((8, 64), "int4")),
        "indices": lambda: g.ints(*range(1, 9)),
    }
    made = {name: makers[name]() for name in sorted(makers, key=lambda x: x != first_tensor)}
    quantization = g.tensor(quant=Quant(scales, block_size=block_size)).table
    made["weights"].table.quantization, quantization.quantization = quantization.quantization, None
    details = made["weights"].table.quantization.details
    details.scales, details.zeroPoints = made["scales"].index, 0
    return Case(g.op(op, [made["input"], made["weights"], made["bias"]], (2, 8)), delegated=True)


@grid(
    "BATCH_MATMUL",
    tolerance=Tolerance(of_largest=1e-5),
    dtype=STORED,
    block=BLOCKS,
    zero_point=ZERO_POINTS,
    batch=[(), (3,)],
    adj_x=[False, True],
    adj_y=[False, True],
    kind=["int8", "int8", "int8", "float32"],
)
def batched(g, op, dtype, block, zero_point, batch, adj_x, adj_y, kind):
    b = blockwise(g, dtype, (*batch, 12, 64), block, zero_point)
    matrix = (5, 64 if adj_y else 12)
    quant = Quant(0.02, -4) if kind == "int8" else None
    a = g.input(g.random((2, 1, *(matrix[::-1] if adj_x else matrix)), kind), quant=quant)
    left, right = (x.real.swapaxes(-1, -2) if t else x.real for x, t in ((a, adj_x), (b, adj_y)))
    y = g.op(op, [a, b], quant=quant and covering(left @ right), adj_x=adj_x, adj_y=adj_y)
    return y if quant else Case(y, ELSEWHERE, left @ right)


@grid(
    "DEQUANTIZE",
    "EMBEDDING_LOOKUP",
    tolerance=Tolerance(of_largest=3e-7),
    dtype=STORED,
    block=BLOCKS,
    zero_point=ZERO_POINTS,
    shape=[(12, 64), (5, 12, 64), (7, 3, 33)],
    variant=[False, True],
)
def read_as_floats(g, op, dtype, block, zero_point, shape, variant):
    if op == "DEQUANTIZE":
        constant = variant or dtype not in ("int8", "uint8", "int16")
        return g.op(op, [blockwise(g, dtype, shape, block, zero_point, constant)], dtype="float32")
    table = blockwise(g, dtype, shape, block, zero_point)
    return g.op(op, [g.input([4, 0, 3, 3]), table], dtype="float16" if variant else "float32")


@grid(
    "CONV_2D",
    tolerance=Tolerance(of_largest=1e-5),
    block=BLOCKS,
    zero_point=[None, "centred"],
    kind=["int8", "float32"],
)
def convolution(g, op, block, zero_point, kind):
    x = g.input(g.random((1, 2, 12, 64), kind), quant=Quant(0.02, 1) if kind == "int8" else None)
    w = blockwise(g, "int8", (16, 1, 12, 64), block, zero_point)
    expected = np.einsum("bhwc,owc->bho", x.real, w.real[:, 0])[:, :, None]
    quant = x.quant and covering(expected)
    y = g.op(op, [x, w], quant=quant, stride_h=1, stride_w=1, padding="VALID")
    return Case(y, ELSEWHERE, expected)
