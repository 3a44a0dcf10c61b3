"""The small steps of a language model's layer, each of which is one kernel."""

import numpy as np
import pytest

from support import decoder_blocks as blocks
from support.builder import Graph
from support.running import SUMS, checked, kernels, on_and_off, runner_for
from support.tolerance import assert_close


def spelt(g, name, is_composite, build, *operands):
    return blocks.composite(g, name, build, *operands) if is_composite else build(g, *operands)


@pytest.mark.parametrize("is_composite", [False, True])
@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 576), (2, 3, 5, 19), (1, 300, 250)])
def test_rms_norm(shape, has_weights, is_composite):
    g = Graph()
    x = g.input(g.random(shape))
    weights = [g.const(g.random(shape[-1:]))] if has_weights else []
    content = g.build(spelt(g, "odml.rms_norm", is_composite, blocks.rms_norm, x, *weights))
    on, off = on_and_off(content, g.feeds, "rms-norm", threads=2)
    assert kernels(on) == ["rms norm"]
    assert "rms norm" not in kernels(off)
    expected = x.real / np.sqrt(np.mean(x.real**2, -1, keepdims=True) + 0.01)
    expected *= weights[0].real if weights else 1
    assert_close(runner_for(content).run(g.feeds), [expected.astype(np.float32)], SUMS)


def test_a_weight_for_each_row_is_not_one_for_each_column():
    g = Graph()
    normed = blocks.rms_norm(g, g.input(g.random((4, 4))), g.const(g.random((4, 1))))
    assert kernels(checked(g.build(normed), g.feeds))[0] == "rms norm"


def test_roots_that_scale_columns_are_no_norm():
    g = Graph()
    x = g.input(g.random((4, 4)))
    squares = g.op("MEAN", [blocks.apply(g, "MUL", x, x), g.ints(1)], (4,))
    roots = blocks.apply(g, "RSQRT", blocks.apply(g, "ADD", squares, 0.01))
    assert "rms norm" not in kernels(checked(g.build(blocks.apply(g, "MUL", x, roots)), g.feeds))


@pytest.mark.parametrize("is_composite", [False, True])
@pytest.mark.parametrize("rotate", [blocks.rotate, blocks.rotate_halves])
@pytest.mark.parametrize(
    ("rows", "heads", "depth"), [(1, 1, 64), (1, 9, 64), (7, 3, 10), (90, 9, 64)]
)
def test_rotary_embedding(rows, heads, depth, rotate, is_composite):
    g = Graph()
    x = g.input(g.random((1, rows, heads, depth)))
    angles = g.random((1, rows, depth // 2))
    whole = np.tile(angles, 2) if rotate is blocks.rotate else angles
    operands = blocks.transpose(g, x, 0, 2, 1, 3), g.input(np.cos(whole)), g.input(np.sin(whole))
    content = g.build(spelt(g, "odml.rope", is_composite, rotate, *operands))
    on, off = on_and_off(content, g.feeds, "rotary-embedding", threads=2)
    assert kernels(on) == ["rotary embedding"]
    assert "rotary embedding" not in kernels(off)
    real, imaginary = np.split(x.real.transpose(0, 2, 1, 3), 2, -1)
    turned = (real + 1j * imaginary) * np.exp(1j * angles.astype(np.float64))
    expected = np.concatenate([turned.real, turned.imag], -1).astype(np.float32)
    assert_close(runner_for(content).run(g.feeds), [expected], SUMS)


def test_halves_that_are_joined_along_another_axis_are_no_rotation():
    g = Graph()
    x, y = g.input(g.random((4, 4))), g.input(g.random((2, 4)))
    terms = blocks.apply(g, "MUL", x, x), blocks.apply(g, "MUL", blocks.join(g, [y, y], 0), x)
    content = g.build(blocks.apply(g, "ADD", *terms))
    assert "rotary embedding" not in kernels(checked(content, g.feeds))
