import struct

import keel
from support.builder import Graph
from support.tolerance import Tolerance, assert_close


def test_the_custom_operator_gets_a_fast_kernel():
    g = Graph()
    operands = [g.input(g.random((1, 5, 6, 8))), *map(g.const, map(g.random, [(4, 3, 3, 8), (4,)]))]
    options = struct.pack("<3i", 1, 2, 2)
    model = keel.Model(
        g.build(g.op("Convolution2DTransposeBias", operands, custom_options=options))
    )
    on, off = (keel.Runner(model, disabled_optimizations=x) for x in ("", "transpose-bias"))
    assert_close(on.run(g.feeds), off.run(g.feeds), Tolerance(of_largest=1e-5))
    assert "reference" not in [step.backend for step in on.plan().steps]
    assert "reference" in [step.backend for step in off.plan().steps]
