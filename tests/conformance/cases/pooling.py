"""Pools and resizes."""

import struct

import numpy as np

from conformance.cases.weighted_sum import ACTIVATIONS, CUSTOM, PADDINGS, any_activation
from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import QUANTIZED, operand
from conformance.windows import gather_windows

CLOSE = Tolerance(absolute=1e-5)

NO_KERNEL = Divergence("image-type", "LiteRT lacks this pool or resize for the type.")
ROUGH = Divergence("resize-fixed-point", "LiteRT has only ten bits for the positions of pixels.")

POOLS = {
    "AVERAGE_POOL_2D": lambda taps: taps.mean(0),
    "MAX_POOL_2D": lambda taps: taps.max(0),
    "L2_POOL_2D": lambda taps: np.sqrt((taps * taps).mean(0)),
}
KINDS = ["float32", "float16", *QUANTIZED]
# Image, window and strides.
WINDOWS = [
    ((1, 8, 8), (2, 2), (2, 2)),
    ((2, 7, 9), (3, 3), (2, 2)),
    ((1, 7, 7), (7, 7), (1, 1)),
    ((1, 6, 11), (2, 5), (1, 3)),
    ((2, 5, 4), (1, 1), (2, 1)),
    ((1, 9, 5), (3, 2), (3, 2)),
]


def pool_options(window, padding):
    _, taps, strides = window
    sizes = {"filter_height": taps[0], "filter_width": taps[1]}
    return sizes | {"stride_h": strides[0], "stride_w": strides[1], "padding": padding}


@grid(
    *POOLS,
    tolerance={"AVERAGE_POOL_2D": CLOSE, "MAX_POOL_2D": EXACT, "L2_POOL_2D": CLOSE},
    kind=KINDS,
    window=WINDOWS,
    padding=PADDINGS,
    channels=[1, 19, 32],
)
def pool(g, op, kind, window, padding, channels):
    x = operand(g, kind, (*window[0], channels), -3, 7.1)
    activation = any_activation(g)
    y = g.op(op, [x], fused_activation_function=activation, **pool_options(window, padding))
    if kind == "float32" or (kind in QUANTIZED and op != "L2_POOL_2D"):
        return y
    expected = POOLS[op](gather_windows(x.real, *window[1:], padding))
    return Case(y, NO_KERNEL, np.clip(expected.filled(), *ACTIVATIONS[activation]))


@grid("AVERAGE_POOL_2D", "MAX_POOL_2D", tolerance=CLOSE, kind=["float32", "qint8"], taps=[9, 99])
def window_larger_than_image(g, op, kind, taps):
    x = operand(g, kind, (1, 3, 4, 5))
    return g.op(op, [x], **pool_options((None, (taps, taps), (1, 2)), "SAME"))


def struct_options(taps, strides, padding):
    return struct.pack("<10i", 1 + PADDINGS.index(padding), *strides[::-1], *taps[::-1], *[0] * 5)


@grid("MaxPoolingWithArgmax2D", tolerance=EXACT, window=WINDOWS, padding=PADDINGS, channels=[3, 19])
def argmax_pool(g, op, window, padding, channels):
    x = g.input(np.round(g.random((*window[0], channels), "float32", -4, 4)))  # With ties.
    options = struct_options(*window[1:], padding)
    outputs = g.op(op, [x], outputs=[g.tensor(), g.tensor()], custom_options=options)
    taps = gather_windows(x.data, *window[1:], padding).filled(-np.inf)
    by_columns = np.arange(len(taps)).reshape(window[1]).T.ravel()
    places = by_columns[taps[by_columns].argmax(0)].astype("float32") + np.float32(0.1)
    return Case(outputs, CUSTOM, [taps.max(0), places])


@grid("MaxUnpooling2D", tolerance=EXACT, taps=[(2, 2), (1, 3), (3, 2)], channels=[1, 16, 19])
def unpool(g, op, taps, channels):
    x = operand(g, "float32", (2, 3, 4, channels))
    places = g.random(x.shape, "int32", 0, taps[0] * taps[1] - 1)
    expected = np.zeros((2, 3 * taps[0], 4 * taps[1], channels))
    b, row, column, c = np.indices(x.shape)
    expected[b, row * taps[0] + places // taps[1], column * taps[1] + places % taps[1], c] = x.data
    inputs = [x, g.input(places + 0.1, "float32")]
    y = g.op(op, inputs, custom_options=struct_options(taps, taps, "VALID"))
    return Case(y, CUSTOM, expected)


RESIZES = [
    ((1, 4, 4), (8, 8)),
    ((2, 5, 7), (9, 4)),
    ((1, 9, 12), (3, 5)),
    ((1, 1, 1), (3, 4)),
    ((1, 3, 5), (1, 1)),
    ((2, 3, 3), (3, 3)),
    ((1, 3, 2), (17, 33)),
]
MODES = {
    "plain": {},
    "corners": {"align_corners": True},
    "centres": {"half_pixel_centers": True},
}


def interpolate(x, axis, size, mode):
    count, steps = x.shape[axis], np.arange(size)
    if mode.get("align_corners") and size > 1:
        positions = steps * (count - 1) / (size - 1)
    else:
        offset = 0.5 * mode.get("half_pixel_centers", False)
        positions = (steps + offset) * count / size - offset
    return np.apply_along_axis(lambda line: np.interp(positions, np.arange(count), line), axis, x)


@grid("RESIZE_BILINEAR", tolerance=CLOSE, kind=KINDS, resize=RESIZES, mode=MODES, channels=[1, 19])
def bilinear(g, op, kind, resize, mode, channels):
    image, size = resize
    x = operand(g, kind, (*image, channels))
    y = g.op(op, [x, g.operand(size, "int32", constant=channels > 1)], **mode)
    if kind in ("float32", "quint8"):
        return y
    expected = interpolate(interpolate(x.real, 1, size[0], mode), 2, size[1], mode)
    return Case(y, ROUGH if x.quant else NO_KERNEL, expected)


@grid(
    "RESIZE_NEAREST_NEIGHBOR",
    tolerance=EXACT,
    kind=["float32", *QUANTIZED],
    resize=RESIZES,
    mode=MODES | {"both": MODES["corners"] | MODES["centres"]},
    channels=[1, 3, 21],
)
def nearest(g, op, kind, resize, mode, channels):
    image, size = resize
    x = operand(g, kind, (*image, channels))
    return g.op(op, [x, g.operand(size, "int32", constant=channels > 1)], **mode)
