"""Concatenations that take the place of slices, or become a part of the layer after them."""

import pytest

from support import blocks
from support.builder import Graph
from support.running import checked, kernels, on_and_off
from support.tolerance import EXACT


def strided(g, x, begin, end, step):
    return g.op("STRIDED_SLICE", [x, g.ints(*begin), g.ints(*end), g.ints(*step)])


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
@pytest.mark.parametrize("threads", [1, 2])
def test_interleaved_pixels_are_copied_once(dtype, threads):
    g = Graph()
    x = g.input(g.random((2, 120, 90, 3), dtype))
    parts = [strided(g, x, (0, i % 2, i // 2, 0), x.shape, (1, 2, 2, 1)) for i in range(4)]
    y = g.op("CONCATENATION", parts, axis=-1)
    on, off = on_and_off(g.build(y), g.feeds, "joined-slices", tolerance=EXACT, threads=threads)
    assert (kernels(on), len(off.steps)) == (["joined slices"], 5)


def test_reversed_shared_and_whole_parts():
    g = Graph()
    x = g.input(g.random((4, 9, 5)))
    backwards = strided(g, x, (0, 7, 0), (4, 1, 5), (1, -2, 1))
    shared = g.op("SLICE", [x, g.ints(0, 2, 0), g.ints(4, 2, 5)])
    y = g.op("CONCATENATION", [shared, backwards, x], axis=1)
    assert kernels(checked(g.build([y, shared]), g.feeds, EXACT)) == ["SLICE", "joined slices"]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_pointwise_layer_joins_its_input_band_by_band(goes_on, threads):
    g = Graph()
    a, b = (g.input(g.random((2, 31, 29, channels))) for channels in (16, 11))
    joined = g.op("CONCATENATION", [a, b, a], (2, 31, 29, 43), axis=3)
    y = g.op("ADD", [blocks.convolution(g, joined, 16), a], a.shape)
    if goes_on:
        y = blocks.depthwise(g, y, 3)
    on, off = on_and_off(g.build(y), g.feeds, "f32-joins", threads=threads)
    assert (len(on.steps), kernels(off)[0]) == (1, "CONCATENATION")
