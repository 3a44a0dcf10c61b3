"""Fourier transforms and audio features."""

import numpy as np

from conformance.harness import Case, Divergence, Tolerance, grid
from conformance.operands import operand

SPECTRUM = Tolerance(of_largest=1e-6)
SHORT = Divergence("rfft-length-1", "LiteRT has no transform of one point along the last axis.")


@grid(
    "RFFT2D",
    tolerance=SPECTRUM,
    shape=[(1, 64), (3, 1, 400), (4, 4), (2, 3, 5, 70), (9, 3)],
    height=[1, 2, 8],
    width=[1, 2, 16, 64, 512],
    constant=[False, True],
)
def rfft(g, op, shape, height, width, constant):
    x = operand(g, "float32", shape)
    y = g.op(op, [x, g.operand([height, width], constant=constant)], dtype="complex64")
    return y if width > 1 else Case(y, SHORT, np.fft.rfft2(x.real, (height, width)))


@grid(
    "AudioSpectrogram",
    tolerance=Tolerance(of_largest=2e-6),
    shape=[(700, 1), (523, 2), (480, 3)],
    window_size=[3, 16, 100, 480],
    stride=[7, 160],
    magnitude_squared=[False, True],
)
def spectrogram(g, op, shape, **options):
    return g.op(op, [operand(g, "float32", shape, -1, 1)], **options)


@grid(
    "Mfcc",
    tolerance=Tolerance(absolute=1e-4),
    shape=[(1, 3, 257), (2, 2, 513), (1, 1, 33)],
    rate=[16000, 22050],
    limits=[(20, 4000), (0, 7600), (300, 8000)],
    counts=[(40, 13), (10, 10), (23, 1)],
)
def mfcc(g, op, shape, rate, limits, counts):
    return g.op(
        op,
        [operand(g, "float32", shape, 0, 9), g.input([rate])],
        lower_frequency_limit=limits[0],
        upper_frequency_limit=limits[1],
        filterbank_channel_count=counts[0],
        dct_coefficient_count=counts[1],
    )
