"""Convolutions and matrix products."""

import struct
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import covering_values, operand, type_of
from conformance.windows import convolve, convolve_transposed, output_sizes
from support.builder import Quant
from support.quantized_layers import on_256_steps

SUMMED = Tolerance(of_largest=1e-5, absolute=1e-5)
# Fast kernels for float inputs and integer weights round the input to 8 bits.
HYBRID = Tolerance(of_largest=0.02, absolute=0.03)

NO_KERNEL = Divergence(
    "weighted-sum-type", "LiteRT refuses or miscomputes these types, in some shapes or all."
)
ODD_SHAPE = Divergence(
    "weighted-sum-shape", "LiteRT refuses or miscomputes the shape in this type."
)
EMPTY = Divergence("weighted-sum-empty", "LiteRT refuses empty operands, or leaves the sum unset.")
CUSTOM = Divergence("mediapipe-custom", "LiteRT's builtin kernels lack MediaPipe's operators.")
ACTIVATIONS = {"NONE": (-np.inf, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


@dataclass(frozen=True)
class Scheme:
    input: str
    weights: str
    scales: str = "tensor"  # Or "channel", or "block".
    output: str | None = None

    @property
    def hybrid(self):
        return "float" in self.input and "int" in self.weights


SCHEMES = {
    "f32": Scheme("float32", "float32"),
    "f16": Scheme("float16", "float16"),
    "u8": Scheme("quint8", "uint8"),
    "i8": Scheme("qint8", "int8"),
    "i8-channel": Scheme("qint8", "int8", "channel"),
    "i8-i4": Scheme("qint8", "int4", "channel"),
    "i8-to-f32": Scheme("qint8", "int8", output="float32"),
    "i16": Scheme("qint16", "int8"),
    "i16-channel": Scheme("qint16", "int8", "channel"),
    "hybrid": Scheme("float32", "int8"),
    "hybrid-channel": Scheme("float32", "int8", "channel"),
    "hybrid-i4": Scheme("float32", "int4", "channel"),
    "hybrid-i2": Scheme("float32", "int2", "channel"),
}
PRODUCT_SCHEMES = SCHEMES | {"hybrid-block": Scheme("float32", "int4", "block")}
COMMON = "f32 u8 i8 i8-channel i16 i16-channel"
# LiteRT also runs hybrid-i2, but where the only output nearly cancels, its rounding of the input
# to 8 bits puts it out of tolerance. So numpy is the oracle.
IN_LITERT = {
    "CONV_2D": f"{COMMON} i8-i4 hybrid hybrid-channel hybrid-i4",
    "DEPTHWISE_CONV_2D": f"{COMMON} i8-i4 hybrid-channel",
    "TRANSPOSE_CONV": f"{COMMON} hybrid hybrid-channel",
    "FULLY_CONNECTED": f"{COMMON} i8-i4 hybrid hybrid-channel hybrid-i4",
    "BATCH_MATMUL": "f32 i8 i16 hybrid",
    "CONV_3D": "f32",
    "CONV_3D_TRANSPOSE": "f32",
}


def weights(g, scheme, shape, axis, constant=True):
    """Real values of up to about 1."""
    if "float" in scheme.weights:
        return g.operand(g.random(shape, scheme.weights, -1, 1), constant=constant)
    if scheme.weights == "uint8":
        return g.operand(g.random(shape, "uint8"), quant=Quant(1 / 128, 120), constant=constant)
    top = int(ml_dtypes.iinfo(scheme.weights).max)
    if scheme.scales == "block":
        quant = Quant(g.rng.uniform(0.5, 1, (*shape[:-1], shape[-1] // 32)) / top, block_size=32)
    elif scheme.scales == "channel":
        quant = Quant(g.rng.uniform(0.5, 1, shape[axis]) / top, axis=axis)
    else:
        quant = Quant(1 / top)
    return g.operand(g.random(shape, scheme.weights, -top, top), quant=quant, constant=constant)


def bias_for(g, x, w, count):
    if not x.quant:
        return g.const(g.random((count,), x.dtype))
    quant = Quant(np.float32(x.quant.scale) * np.asarray(w.quant.scale, np.float32))
    dtype = "int64" if x.dtype == np.int16 else "int32"
    return g.const(quant.quantize(g.random((count,)), dtype), quant=quant)


def finish(g, op, name, inputs, sums, bias=None, divergence=None, activation=None, **options):
    """Adds the operator, with an output that covers `sums`, which are numpy's."""
    scheme = PRODUCT_SCHEMES[name]
    expected = sums + (bias.real if bias else 0)
    kind = scheme.output or scheme.input
    quant = covering_values(kind, expected)
    tolerance = HYBRID if scheme.hybrid else SUMMED
    if activation:
        options["fused_activation_function"] = activation
        # Errors follow the size of the sums, and not of what the clamp leaves of them.
        reach = tolerance.of_largest * np.abs(expected).max(initial=0)
        tolerance = Tolerance(absolute=tolerance.absolute + reach)
        expected = np.clip(expected, *ACTIVATIONS[activation])
    y = g.op(op, inputs, expected.shape, type_of(kind), quant, **options)
    if name not in IN_LITERT[op].split():
        divergence = NO_KERNEL
    return Case(y, divergence, expected, tolerance)


# Image, window, strides and dilations.
WINDOWS = [
    ((1, 7, 9), (1, 1), (1, 1), (1, 1)),
    ((2, 8, 7), (3, 3), (1, 1), (1, 1)),
    ((1, 9, 10), (3, 3), (2, 2), (1, 1)),
    ((1, 11, 6), (5, 2), (3, 1), (1, 1)),
    ((1, 9, 9), (2, 3), (1, 1), (3, 2)),
    ((2, 1, 20), (1, 4), (1, 2), (1, 1)),
    ((1, 6, 6), (1, 1), (2, 2), (1, 1)),
]
PADDINGS = ["SAME", "VALID"]


def window_options(strides, dilations=None):
    axes = "dhw"[-len(strides) :]
    options = {f"stride_{axis}": step for axis, step in zip(axes, strides, strict=True)}
    for axis, step in zip(axes, dilations or (), strict=False):
        options[f"dilation_{axis}_factor"] = step
    return options


def any_activation(g):
    return str(g.rng.choice(list(ACTIVATIONS)))


@grid(
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    tolerance=SUMMED,
    scheme=list(SCHEMES),
    window=WINDOWS,
    padding=PADDINGS,
    channels=[(3, 6, 1), (16, 16, 1), (19, 38, 1), (8, 24, 2)],
)
def convolution(g, op, scheme, window, padding, channels):
    image, taps, strides, dilations = window
    inputs, outputs, groups = channels
    x = operand(g, SCHEMES[scheme].input, (*image, inputs), -2, 3)
    options = window_options(strides, dilations) | {"padding": padding}
    if op == "CONV_2D":
        w = weights(g, SCHEMES[scheme], (outputs, *taps, inputs // groups), 0)
        filters = w.real
    else:
        w = weights(g, SCHEMES[scheme], (1, *taps, outputs), 3)
        filters = w.real.transpose(3, 1, 2, 0)
        options["depth_multiplier"] = outputs // inputs
    bias = bias_for(g, x, w, outputs)
    sums = convolve(x.real, filters, strides, dilations, padding)
    odd = op == "CONV_2D" and SCHEMES[scheme].hybrid and (groups > 1 or dilations != (1, 1))
    divergence = ODD_SHAPE if odd else None
    return finish(g, op, scheme, [x, w, bias], sums, bias, divergence, any_activation(g), **options)


@grid(
    "TRANSPOSE_CONV",
    tolerance=SUMMED,
    scheme=list(SCHEMES),
    window=[window for window in WINDOWS if window[3] == (1, 1)],
    padding=PADDINGS,
    channels=[(3, 1), (17, 20)],
    biased=[False, True],
)
def transposed(g, op, scheme, window, padding, channels, biased):
    (batch, *sizes), taps, strides, dilations = window
    image = output_sizes(sizes, taps, strides, dilations, padding)
    x = operand(g, SCHEMES[scheme].input, (batch, *image, channels[0]), -2, 3)
    w = weights(g, SCHEMES[scheme], (channels[1], *taps, channels[0]), 0)
    bias = bias_for(g, x, w, channels[1]) if biased else None
    sums = convolve_transposed(x.real, w.real, sizes, strides, dilations, padding)
    inputs = [g.ints(*sums.shape), w, x, *[bias] * biased]
    options = window_options(strides) | {"padding": padding}
    return finish(g, op, scheme, inputs, sums, bias, None, any_activation(g), **options)


@grid(
    "TRANSPOSE_CONV", tolerance=SUMMED, size=[5, 7, 12, 14], padding=PADDINGS, scheme=["f32", "i8"]
)
def output_of_another_size(g, op, size, padding, scheme):
    x = operand(g, SCHEMES[scheme].input, (1, 4, 4, 5))
    w = weights(g, SCHEMES[scheme], (6, 3, 3, 5), 0)
    sums = convolve_transposed(x.real, w.real, (size, size), (2, 2), (1, 1), padding)
    options = window_options((2, 2)) | {"padding": padding}
    return finish(g, op, scheme, [g.ints(*sums.shape), w, x], sums, None, ODD_SHAPE, **options)


@grid(
    "Convolution2DTransposeBias",
    tolerance=SUMMED,
    image=[(1, 4, 4), (2, 5, 3), (1, 1, 6)],
    taps=[(2, 2), (3, 3), (4, 1)],
    strides=[(1, 1), (2, 2), (3, 2)],
    padding=PADDINGS,
    constant=[False, True],
)
def transposed_with_bias(g, op, image, taps, strides, padding, constant):
    x = operand(g, "float32", (*image, 5))
    w, bias = (operand(g, "float32", s, -1, 1, constant=constant) for s in [(7, *taps, 5), (7,)])
    sizes = []
    for size, count, stride in zip(image[1:], taps, strides, strict=True):
        cut = max(count - (size - 1) % stride - 1, 0) if padding == "SAME" else 0
        sizes.append(stride * (size - 1) + count - cut)
    options = struct.pack("<3i", 1 + PADDINGS.index(padding), *strides[::-1])
    expected = convolve_transposed(x.real, w.real, sizes, strides, (1, 1), padding) + bias.real
    return Case(g.op(op, [x, w, bias], custom_options=options), CUSTOM, expected)


@grid(
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
    tolerance=SUMMED,
    scheme=["f32", "f16", "i8-channel"],
    taps=[(1, 1, 1), (2, 3, 2), (3, 1, 3)],
    steps=[((1, 1, 1), (1, 1, 1)), ((2, 1, 3), (1, 1, 1)), ((1, 2, 2), (2, 1, 2))],
    padding=PADDINGS,
    biased=[False, True],
)
def volume(g, op, scheme, taps, steps, padding, biased):
    sizes, forward = (5, 6, 7), op == "CONV_3D"
    image = sizes if forward else output_sizes(sizes, taps, *steps, padding)
    x = operand(g, SCHEMES[scheme].input, (2, *image, 3))
    axis = 4 if forward else 3
    w = weights(g, SCHEMES[scheme], (*taps, 3, 18) if forward else (*taps, 18, 3), axis)
    bias = bias_for(g, x, w, 18) if biased else None
    filters = np.moveaxis(w.real, axis, 0)
    if forward:
        sums, inputs = convolve(x.real, filters, *steps, padding), [x, w]
    else:
        sums = convolve_transposed(x.real, filters, sizes, *steps, padding)
        inputs = [g.ints(*sums.shape), w, x]
    options = window_options(*steps) | {"padding": padding}
    inputs += [bias] * biased
    return finish(g, op, scheme, inputs, sums, bias, None, any_activation(g), **options)


@grid(
    "FULLY_CONNECTED",
    tolerance=SUMMED,
    scheme=list(PRODUCT_SCHEMES),
    shape=[(1, 64), (5, 33), (2, 3, 96), (40, 128), (32,), (2, 1, 1, 2, 1, 1, 7)],
    channels=[1, 16, 37],
    keep_num_dims=[False, True],
    form=["biased", "unbiased", "variable"],
)
def fully_connected(g, op, scheme, shape, channels, keep_num_dims, form):
    types = PRODUCT_SCHEMES[scheme]
    if types.scales == "block" and shape[-1] % 32:
        return None
    if form == "variable" and types.weights in ("int4", "int2"):
        return None
    x = operand(g, types.input, shape, -2, 3)
    if scheme == "hybrid-i2":
        x.data[...] = on_256_steps(x.data)
    w = weights(g, types, (channels, shape[-1]), 0, constant=form != "variable")
    bias = None if form == "unbiased" else bias_for(g, x, w, channels)
    sums = (x.real if keep_num_dims else x.real.reshape(-1, shape[-1])) @ w.real.T
    options = {"keep_num_dims": keep_num_dims}
    return finish(g, op, scheme, [x, w, bias], sums, bias, None, any_activation(g), **options)


@grid("FULLY_CONNECTED", tolerance=SUMMED, scheme=["f32", "i8"], shape=[(2, 3, 4), (24,), (1, 48)])
def flattened_input(g, op, scheme, shape):
    x = operand(g, SCHEMES[scheme].input, shape)
    w = weights(g, SCHEMES[scheme], (5, 12), 0)
    return finish(g, op, scheme, [x, w, None], x.real.reshape(-1, 12) @ w.real.T)


@grid("FULLY_CONNECTED", tolerance=SUMMED, batch=[1, 4], shape=[(4, 16), (12, 48)])
def shuffled_weights(g, op, batch, shape):
    x = g.input(g.random((batch, shape[1]), "uint8"), quant=Quant(1 / 128, 128))
    w = g.const(g.random(shape, "uint8", 0, 126), quant=Quant(1 / 1024, 128))
    outputs = [g.tensor((batch, shape[0]), "int16", Quant(1 / 4096)), g.like(x, x.shape)]
    inputs = [x, w, bias_for(g, x, w, shape[0])]
    return g.op(op, inputs, outputs=outputs, weights_format=1, op_version=2)[0]


@grid("FULLY_CONNECTED", tolerance=SUMMED, scheme=["f32", "i8"], rows=[0, 3], depth=[0, 4])
def empty_product(g, op, scheme, rows, depth):
    if rows and depth:
        return None
    x = operand(g, SCHEMES[scheme].input, (rows, depth))
    w = weights(g, SCHEMES[scheme], (5, depth), 0)
    bias = bias_for(g, x, w, 5)
    return finish(g, op, scheme, [x, w, bias], x.real @ w.real.T, bias, EMPTY)


@grid(
    "BATCH_MATMUL",
    tolerance=SUMMED,
    scheme=["f32", "f16", "i8", "i8-channel", "i16", "i16-channel", "hybrid", "hybrid-i4"],
    batches=[((), ()), ((3,), (3,)), ((2, 1), (3,)), ((2, 3), ()), ((), (2,)), ((2, 1, 2), (2, 1))],
    sizes=[(1, 20, 9), (13, 7, 18)],
    adj_x=[False, True],
    adj_y=[False, True],
    constant=[False, True],
)
def batch_matmul(g, op, scheme, batches, sizes, adj_x, adj_y, constant):
    types, (m, k, n) = SCHEMES[scheme], sizes
    if types.weights == "int4" and not constant:
        return None
    a = operand(g, types.input, (*batches[0], *((k, m) if adj_x else (m, k))), -2, 3)
    shape = (*batches[1], *((n, k) if adj_y else (k, n)))
    b = weights(g, types, shape, len(shape) - (2 if adj_y else 1), constant)
    left, right = (x.real.swapaxes(-1, -2) if t else x.real for x, t in [(a, adj_x), (b, adj_y)])
    divergence = ODD_SHAPE if types.hybrid and len(batches[0]) > 1 else None
    return finish(g, op, scheme, [a, b], left @ right, None, divergence, adj_x=adj_x, adj_y=adj_y)


@grid("BATCH_MATMUL", tolerance=SUMMED, kind=["qint8", "qint16"], adj_y=[False, True], k=[5, 64])
def two_activations(g, op, kind, adj_y, k):
    a, b = operand(g, kind, (2, 9, k), -1, 3), operand(g, kind, (2, k, k), -3, 2)
    product = a.real @ (b.real.swapaxes(1, 2) if adj_y else b.real)
    return g.op(op, [a, b], quant=covering_values(kind, product), adj_y=adj_y)


@grid("BATCH_MATMUL", tolerance=EXACT, k=[3, 70], quant={"plain": None, "scaled": Quant(0.5)})
def integer_sums(g, op, k, quant):
    a, b = (g.input(g.random(shape, "int8"), quant=quant) for shape in [(2, 4, k), (k, 6)])
    y = g.op(op, [a, b], dtype="int32", quant=quant and Quant(0.25))
    return y if quant else Case(y, NO_KERNEL, a.data.astype(np.int32) @ b.data)
