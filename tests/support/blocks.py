"""Layers and the blocks of networks in float32, as converters spell them."""

import numpy as np


def _filter(g, shape, terms, channel_axis=0, odd_channel=1.0):
    weights = g.random(shape) / np.float32(np.sqrt(terms))
    np.moveaxis(weights, channel_axis, 0)[0] *= odd_channel
    return [g.const(weights), g.const(g.random((shape[channel_axis],)) / 4)]


def _pair(value):
    return value if isinstance(value, tuple) else (value, value)


def _window(stride, dilation, padding):
    names = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
    return dict(zip(names, _pair(stride) + _pair(dilation), strict=True), padding=padding)


def convolution(g, x, outputs, window=1, stride=1, *, dilation=1, groups=1, padding="SAME",
                activation="NONE", odd_channel=1.0):  # fmt: skip
    """`odd_channel` multiplies the weights of the first output."""
    shape = (outputs, *_pair(window), x.shape[-1] // groups)
    operands = [x, *_filter(g, shape, np.prod(shape[1:]), 0, odd_channel)]
    options = _window(stride, dilation, padding)
    return g.op("CONV_2D", operands, fused_activation_function=activation, **options)


def depthwise(g, x, window, stride=1, *, dilation=1, multiplier=1, padding="SAME",
              activation="NONE", odd_channel=1.0):  # fmt: skip
    shape = (1, *_pair(window), x.shape[-1] * multiplier)
    operands = [x, *_filter(g, shape, np.prod(shape[:3]), 3, odd_channel)]
    options = _window(stride, dilation, padding) | {"depth_multiplier": multiplier}
    return g.op("DEPTHWISE_CONV_2D", operands, fused_activation_function=activation, **options)


def transposed_convolution(g, x, outputs, window, stride, padding="SAME"):
    window, stride = _pair(window), _pair(stride)
    size = [
        n * step + (0 if padding == "SAME" else max(taps - step, 0))
        for n, taps, step in zip(x.shape[1:3], window, stride, strict=True)
    ]
    terms = x.shape[-1] * np.prod(window) / np.prod(stride)
    weights, bias = _filter(g, (outputs, *window, x.shape[-1]), terms)
    operands = [g.ints(x.shape[0], *size, outputs), weights, x, bias]
    options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
    return g.op("TRANSPOSE_CONV", operands, dtype="float32", **options)


def dense(g, x, outputs):
    operands = [x, *_filter(g, (outputs, x.shape[-1]), x.shape[-1])]
    return g.op("FULLY_CONNECTED", operands, (*x.shape[:-1], outputs), keep_num_dims=True)


def pool(g, x, kind, window, stride, padding="SAME"):
    names = ("filter_height", "filter_width", "stride_h", "stride_w")
    options = dict(zip(names, _pair(window) + _pair(stride), strict=True))
    return g.op(kind, [x], padding=padding, **options)


def silu(g, x):
    return g.op("MUL", [x, g.op("LOGISTIC", [x], x.shape)], x.shape)


def layer_norm(g, x, spelling="torch"):
    """As PyTorch's converter writes it, as Keras's does, or as an "rms" norm."""

    def mean(y):
        return g.op("MEAN", [y, g.ints(len(x.shape) - 1)], keep_dims=True)

    def inverse_root(variance):
        return g.op("RSQRT", [g.op("ADD", [variance, g.const(1e-5)])])

    gain, offset = (g.const(g.random(x.shape[-1:], low=0.5, high=1.5)) for _ in range(2))
    if spelling == "rms":
        normal = g.op("MUL", [x, inverse_root(mean(g.op("MUL", [x, x])))])
        return g.op("MUL", [normal, gain], x.shape)
    centre = mean(x)
    if spelling == "keras":
        factor = g.op("MUL", [inverse_root(mean(g.op("SQUARED_DIFFERENCE", [x, centre]))), gain])
        shift = g.op("SUB", [offset, g.op("MUL", [centre, factor])])
        return g.op("ADD", [g.op("MUL", [x, factor]), shift], x.shape)
    centred = g.op("SUB", [x, centre])
    normal = g.op("MUL", [centred, inverse_root(mean(g.op("MUL", [centred, centred])))])
    return g.op("ADD", [g.op("MUL", [normal, gain]), offset], x.shape)


def attention(g, query, key, value, heads, mask=None):
    """Of operands and a result shaped [batch, positions, width]."""

    def split(x):
        by_head = g.op("RESHAPE", [x, g.ints(*x.shape[:2], heads, -1)])
        return g.op("TRANSPOSE", [by_head, g.ints(0, 2, 1, 3)])

    scores = g.op("BATCH_MATMUL", [split(query), split(key)], adj_y=True)
    scores = g.op("MUL", [scores, g.const((query.shape[-1] / heads) ** -0.5)])
    if mask is not None:
        scores = g.op("ADD", [scores, mask])
    mixed = g.op("BATCH_MATMUL", [g.op("SOFTMAX", [scores], beta=1.0), split(value)])
    joined = g.op("TRANSPOSE", [mixed, g.ints(0, 2, 1, 3)])
    return g.op("RESHAPE", [joined, g.ints(*query.shape)], query.shape)


def encoder_layer(g, x, heads, mask=None):
    projections = (dense(g, x, x.shape[-1]) for _ in range(3))
    attended = dense(g, attention(g, *projections, heads, mask), x.shape[-1])
    x = layer_norm(g, g.op("ADD", [x, attended], x.shape))
    hidden = dense(g, x, 4 * x.shape[-1])
    hidden = g.op("GELU", [hidden], hidden.shape)
    return layer_norm(g, g.op("ADD", [x, dense(g, hidden, x.shape[-1])], x.shape))
