"""Quantized arithmetic in generated code, which rounds after each operator as the file says."""

import numpy as np
import pytest

from support import blocks
from support.builder import Graph, Quant
from support.calibration import calibrate, quantized
from support.cpu import GENERATES_CODE
from support.running import backends, checked, kernels, on_and_off
from support.tolerance import EXACT

pytestmark = pytest.mark.skipif(not GENERATES_CODE, reason="they need generated code")
EXACTLY = {"tolerance": EXACT, "quantized": True, "kernels": "keel"}


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU"])
# With the first two, many results fall on ties.
@pytest.mark.parametrize("scales", [(0.5, 0.25, 1.0), (0.1, 0.3, 0.2), (0.0173, 0.0291, 0.0537)])
def test_every_pair_equals_the_reference(dtype, kind, scales):
    g = Graph()
    values = np.arange(256).astype(dtype) if dtype != "int16" else g.random((256,), dtype) // 64
    a, b, y = (
        Quant(scale, 0 if dtype == "int16" else int(g.random((), dtype))) for scale in scales
    )
    operands = [g.input(values[:, None], quant=a), g.input(values, quant=b)]
    options = {"fused_activation_function": "RELU6"} if kind == "SUB" else {}
    profile = checked(g.build(g.op(kind, operands, quant=y, **options)), g.feeds, **EXACTLY)
    assert backends(profile) == ["jit"]


@pytest.mark.parametrize("form", ["int8", "int16"])
@pytest.mark.parametrize("spelling", ["torch", "keras", "rms"])
def test_the_arithmetic_of_a_norm_is_fused(form, spelling):
    g = Graph()
    y = blocks.layer_norm(g, g.input(g.random((2, 19, 45))), spelling)
    g = quantized(calibrate(g.returns(y)), form)
    options = EXACTLY | {"disabled_optimizations": ["xnnpack"]}
    on = checked(g.build(), g.feeds, **options)
    options["disabled_optimizations"].append("quantized-regions")
    off = checked(g.build(), g.feeds, **options)
    assert "elementwise" in kernels(on)
    assert "jit" not in backends(off)
    assert len(on.steps) < len(off.steps)


def test_conversions_join_the_arithmetic():
    g = Graph()
    x = g.op(
        "QUANTIZE", [g.input([np.nan, -np.inf, -0.01, 0.3, 9.0])], None, "int8", Quant(0.05, 3)
    )
    x = g.op("MUL", [x, g.const(-7, "int8", Quant(0.1, 2))], quant=Quant(0.04, -9))
    y = g.op("DEQUANTIZE", [x], dtype="float32")
    assert kernels(checked(g.build(y), g.feeds, EXACT, kernels="keel")) == ["elementwise"]


def test_the_interpreter_leaves_them_to_other_kernels():
    g = Graph()
    a, b = (g.input(g.random((4, 50), "int8"), quant=Quant(0.02, 1)) for _ in range(2))
    y = g.op("SUB", [g.op("MUL", [a, b]), b])
    on, off = on_and_off(g.build(y), g.feeds, "jit", quantized=True, kernels="keel")
    assert (kernels(on), kernels(off)) == (["elementwise"], ["MUL", "SUB"])
