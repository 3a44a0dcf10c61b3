"""Transpositions that cancel across the operators between them."""

import pytest

from support.builder import Graph
from support.calibration import calibrate, quantized
from support.running import checked, kernels, on_and_off

TO_FIRST, TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def transpose(g, x, permutation):
    return g.op("TRANSPOSE", [x, g.ints(*permutation)])


def channels_first_block(g):
    a, b = (transpose(g, g.input(g.random((2, 5, 6, 7))), TO_FIRST) for _ in range(2))
    x = g.op("MUL", [g.op("LEAKY_RELU", [a], alpha=0.1), g.const(g.random((7, 1, 1)))])
    x = g.op("CONCATENATION", [g.op("ADD", [x, b]), b], axis=-3)
    return x, g.op("PAD", [x, g.const([[0, 0], [0, 1], [2, 0], [3, 4]])])


def transpositions(profile):
    return kernels(profile).count("TRANSPOSE")


@pytest.mark.parametrize("form", ["float32", "int8"])
def test_inverse_transpositions_cancel(form):
    g = Graph()
    calibrate(g.returns(transpose(g, channels_first_block(g)[1], TO_LAST)))
    g = g if form == "float32" else quantized(g, form)
    on, off = on_and_off(g.build(), g.feeds, "transpose-sinking", quantized=form == "int8")
    assert (transpositions(on), transpositions(off)) == (0, 3)


def test_a_value_that_is_needed_in_both_layouts_is_computed_once():
    g = Graph()
    inner, padded = channels_first_block(g)
    profile = checked(g.build([inner, transpose(g, padded, TO_LAST)]), g.feeds)
    assert (transpositions(profile), kernels(profile).count("CONCATENATION")) == (1, 1)


@pytest.mark.parametrize("obstacle", ["another permutation", "a plain operand", "a matrix"])
def test_nothing_moves_unless_it_cancels(obstacle):
    g = Graph()
    x = transpose(g, g.input(g.random((2, 5, 5, 5))), TO_FIRST)
    other = g.operand(g.random((5, 5)), constant=obstacle == "a matrix")
    x = g.op("ADD", [x, g.const(1.0) if obstacle == "another permutation" else other])
    y = transpose(g, x, TO_FIRST if obstacle == "another permutation" else TO_LAST)
    assert kernels(checked(g.build(y), g.feeds)) == ["TRANSPOSE", "ADD", "TRANSPOSE"]
