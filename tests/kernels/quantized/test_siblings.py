"""Dynamic-range layers that share the quantization of their input."""

import pytest

from support.builder import Graph, Quant
from support.running import profiled
from support.tolerance import assert_close


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [1, 3, 70])
def test_the_result_is_that_of_separate_layers(rows, threads):
    g = Graph()
    x = g.input(g.random((rows, 384)))

    def layer(columns, bias):
        scales = g.random((columns,), low=0.001, high=0.01).tolist()
        weights = g.const(g.random((columns, 384), "int8", low=-127), quant=Quant(scales))
        return g.op(
            "FULLY_CONNECTED", [x, weights, g.const(g.random((columns,))) if bias else None]
        )

    content = g.build([layer(520, True), g.op("TANH", [layer(40, False)]), layer(64, True)])
    together, on = profiled(content, g.feeds, threads=threads)
    apart, off = profiled(content, g.feeds, disabled_optimizations="shared-quantization")
    assert_close(together, apart)
    own = [step for step in off.steps if step.kernel == "dynamic_int8_gemm"]
    assert len(own) == 3
    assert len(off.steps) - len(on.steps) == 2


@pytest.mark.parametrize("rows", [1, 13])
def test_low_bit_layers_are_siblings_and_take_additions(rows):
    g = Graph()
    x = g.input(g.random((rows, 128)))

    def layer(columns, dtype, block):
        scales = g.random((columns, 128 // block) if block else (columns,), low=0.001, high=0.01)
        weights = g.const(g.random((columns, 128), dtype), quant=Quant(scales, block_size=block))
        return g.op("FULLY_CONNECTED", [x, weights, g.const(g.random((columns,)))])

    siblings = [layer(70, "int4", 32), layer(40, "int2", 0), layer(64, "int8", 0)]
    content = g.build([*siblings, g.op("ADD", [layer(128, "int4", 64), x])])
    together, on = profiled(content, g.feeds)
    apart, off = profiled(
        content, g.feeds, disabled_optimizations=["shared-quantization", "quantized-blocks"]
    )
    assert_close(together, apart)
    assert (len(on.steps), len(off.steps)) == (2, 5)
