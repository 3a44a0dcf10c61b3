"""Rows that no output reads are not computed."""

import pytest

from support.builder import Quant
from support.graphs import FloatGraph, layer_norm
from support.running import kernels, on_and_off
from support.text_encoders import Encoder, right_padded
from support.tolerance import Tolerance


def flops_on_and_off(content, inputs):
    profiles = on_and_off(content, inputs, "unread-rows")
    return [sum(step.flops for step in profile.steps) for profile in profiles]


@pytest.mark.parametrize("form", [{}, {"batch": 2, "flat": True}, {"mask": "gathered"}])
@pytest.mark.parametrize("head", ["first", "last"])
def test_a_last_layer_has_one_query(head, form):
    encoder = Encoder(head=head, layers=1, **form)
    inputs = encoder.inputs(right_padded(*[40] * encoder.batch))
    on, off = flops_on_and_off(encoder.content, inputs)
    assert on < off / 3  # Its keys and values remain.


def rows_of_a_block(read):
    g = FloatGraph()
    x = g.input(g.random((2, 20, 48)))
    y = layer_norm(g, g.op("ADD", [x, g.linear(g.op("GELU", [g.linear(x, 64)]), 48)]))
    return g.build(read(g, y)), g.feeds


@pytest.mark.parametrize(
    ("read", "share"),
    [
        (lambda g, y: g.slice(y, (0, 3, 8), (2, 5, 16)), 5 / 20),
        (lambda g, y: g.slice(y, (1, 0, 0), (1, 20, 48)), 1 / 2),
        (lambda g, y: g.op("GATHER", [y, g.const(7, "int32")], (2, 48), axis=1), 1 / 20),
        (lambda g, y: g.slice(g.transpose(y, 1, 0, 2), (19, 0, 0), (1, 2, 48)), 1 / 20),
    ],
)
def test_only_the_rows_of_a_slice_are_computed(read, share):
    on, off = flops_on_and_off(*rows_of_a_block(read))
    assert on == pytest.approx(off * share, rel=0.02)


@pytest.mark.parametrize(
    "read",
    [
        lambda g, y: [g.slice(y, (0, 0, 0), (2, 1, 48)), y],
        lambda g, y: [g.slice(y, (0, i, 0), (2, 1, 48)) for i in (0, 1)],
        lambda g, y: g.slice(g.transpose(y, 0, 2, 1), (0, 0, 0), (2, 1, 20)),
        lambda g, y: g.slice(
            g.op("CUMSUM", [y, g.const(1, "int32")], y.shape), (0, 19, 0), (2, 1, 48)
        ),
    ],
)
def test_rows_that_something_else_needs_stay(read):
    on, off = flops_on_and_off(*rows_of_a_block(read))
    assert on == off


def test_a_batch_of_constant_weights_stays_whole_and_packed():
    g = FloatGraph()
    weights = g.const(g.random((2, 64, 64), "int8"), "int8", Quant(0.001))
    y = g.op("BATCH_MATMUL", [g.input(g.random((2, 1, 64))), weights], (2, 1, 64))
    content = g.build(g.slice(y, (1, 0, 0), (1, 1, 64)))
    on, off = on_and_off(content, g.feeds, "unread-rows", tolerance=Tolerance(of_largest=0.02))
    assert kernels(on) == kernels(off)
