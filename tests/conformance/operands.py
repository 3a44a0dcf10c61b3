"""Operands for the grids of elementwise operators and reductions.

A kind is the name of a type, with a "q" before it for quantized numbers: "qint8".
"""

import ml_dtypes
import numpy as np

from conformance.harness import Case, Divergence
from support.builder import Quant

FLOATS = ["float32", "float16", "bfloat16", "float64"]
SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
QUANTIZED = ["qint8", "quint8", "qint16"]
COMPLEX = ["complex64", "complex128"]
REALS = FLOATS + INTEGERS + QUANTIZED

NO_KERNEL = Divergence(
    "arithmetic-type", "LiteRT lacks this elementwise operator or reduction for the type."
)


def type_of(kind):
    return kind.removeprefix("q")


def covering(kind, low, high):
    """Quantization whose range holds [low, high] and zero; None for a plain kind."""
    if kind not in QUANTIZED:
        return None
    low, high = min(low, 0), max(high, 0.125)
    if kind == "qint16":
        return Quant(max(-low, high) / 32767)
    scale = (high - low) / 255
    return Quant(scale, int(np.iinfo(type_of(kind)).min - round(low / scale)))


def covering_values(kind, values):
    finite = np.asarray(values)[np.isfinite(values)]
    if kind not in QUANTIZED:
        return None
    return covering(kind, finite.min(initial=0), finite.max(initial=0))


def operand(g, kind, shape, low=-4, high=4, *, quant=None, constant=False):
    """Random numbers from [low, high], as far as the type has them."""
    if kind in QUANTIZED:
        quant = quant or covering(kind, low, high)
        stored = quant.quantize(g.random(shape, "float64", low, high), type_of(kind))
        return g.operand(stored, quant=quant, constant=constant)
    if "int" in kind:
        limits = ml_dtypes.iinfo(kind)
        low, high = max(int(np.ceil(low)), limits.min), min(int(high), limits.max)
    return g.operand(g.random(shape, kind, low, high), constant=constant)


def numbers(x):
    """What a tensor stands for: floats in float64, and other types as they are."""
    return x.real if x.quant or "float" in x.dtype.name else x.data


def judged(y, expected, kind, litert_kinds, divergence=None, tolerance=None):
    """A case that LiteRT decides if it has a sound kernel for `kind`, and numpy otherwise."""
    if kind not in litert_kinds.split():
        divergence = NO_KERNEL
    return Case(y, divergence, np.asarray(expected), tolerance)
