"""CAST, QUANTIZE and DEQUANTIZE."""

import ml_dtypes
import numpy as np

from conformance.harness import EXACT, Case, Divergence, Tolerance, grid
from conformance.operands import COMPLEX, FLOATS, INTEGERS, covering, operand
from support.builder import Quant

PACKED = ["int4", "uint4", "int2"]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
TYPES = [*FLOATS, *INTEGERS, "bool", *COMPLEX, *PACKED, *FLOAT8]
ONE_STEP = Tolerance()
SHAPES = [(), (0, 2), (7,), (3, 5, 9), (2500,)]

NO_KERNEL = Divergence("conversion-type", "LiteRT lacks the conversion between these types.")
UNDEFINED = Divergence("cast-range", "In LiteRT, casting a float out of range is undefined.")
PACKED_OUTPUT = Divergence("packed-output", "LiteRT packs only 4-bit outputs with one scale.")
NO_BLOCKS = Divergence("conversion-blocks", "LiteRT does not convert blockwise quantization.")


def source(g, value, quant=None):
    """Packed and 8-bit float tensors are constants in real models."""
    return g.operand(value, quant=quant, constant=value.dtype.name in PACKED + FLOAT8)


def numpy_cast(x, target):
    if x.dtype.kind == "c" and target not in [*COMPLEX, "bool"]:
        x = x.real
    if x.dtype.kind not in "cb":
        x = x.astype(np.int64 if "int" in x.dtype.name else np.float64)
    return (np.trunc(x) if "int" in target and x.dtype.kind == "f" else x).astype(target)


@grid("CAST", tolerance=EXACT, origin=TYPES, target=TYPES, shape=[(), (3, 23)])
def casts(g, op, origin, target, shape):
    if origin == "bool":
        value = g.random(shape, origin)
    elif "int" in origin:
        value = g.random(shape, origin, *((0, 100) if origin in INTEGERS[2:] else ()))
    else:
        limits = ml_dtypes.iinfo(target) if "int" in target else np.iinfo("int8")
        value = g.random(shape, origin, max(limits.min, -96), min(limits.max, 96))
    y = g.op(op, [source(g, value)], dtype=target)
    lacking = {"uint64", "complex128", *FLOAT8} & {origin, target} or target in PACKED
    return Case(y, NO_KERNEL if lacking else None, numpy_cast(value, target))


@grid("CAST", tolerance=EXACT, origin=INTEGERS[:7], target=INTEGERS[:7])
def wrapping_casts(g, op, origin, target):
    return g.op(op, [g.input(g.random(70, origin))], dtype=target)


@grid("CAST", tolerance=EXACT, origin=["float32", "float64"], target=INTEGERS)
def saturating_casts(g, op, origin, target):
    low, high = np.iinfo(target).min, np.iinfo(target).max
    x = g.input(np.tile([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.9, -0.9], 5), origin)
    expected = np.array([0, high, low, high, low, 2, 0] * 5, target)
    return Case(g.op(op, [x], dtype=target), UNDEFINED, expected)


@grid("CAST", "DEQUANTIZE", tolerance=EXACT, dtype=["float16", "bfloat16", *FLOAT8])
def every_narrow_float(g, op, dtype):
    size = np.dtype(dtype).itemsize
    value = np.arange(256**size, dtype=f"u{size}").view(dtype)
    y = g.op(op, [source(g, value)], dtype="float32")
    lacking = dtype in FLOAT8 or (op, dtype) == ("DEQUANTIZE", "bfloat16")
    return Case(y, NO_KERNEL if lacking else None, value.astype(np.float32))


@grid("CAST", tolerance=EXACT, dtype=["float16", "bfloat16", *FLOAT8])
def narrowing_ties(g, op, dtype):
    size = np.dtype(dtype).itemsize
    every = np.arange(256**size, dtype=f"u{size}").view(dtype).astype(np.float64)
    middles = ((every[:-1] + every[1:]) / 2).astype(np.float32)
    value = np.concatenate([middles, np.nextafter(middles, 0), middles * np.float32(1.1)])
    y = g.op(op, [g.input(value)], dtype=dtype)
    return Case(y, NO_KERNEL if dtype in FLOAT8 else None, value.astype(dtype))


@grid("STABLEHLO_CONVERT", tolerance=EXACT, target=["int32", "bfloat16"])
def stablehlo(g, op, target):
    x = operand(g, "float32", 40)
    return Case(g.op(op, [x], dtype=target), NO_KERNEL, numpy_cast(x.data, target))


LAYOUTS = ["tensor", "axis0", "axis1", "axis2", "blocks"]


def layout_quant(g, dtype, shape, layout):
    reach = 0 if dtype == "int16" else 1 if dtype in PACKED else 20
    middle = 0 if dtype.startswith("int") else 2 ** (ml_dtypes.iinfo(dtype).bits - 1)

    def parameters(size):
        zero = g.rng.integers(middle - reach, middle + reach, size, endpoint=True)
        return g.rng.uniform(0.02, 0.4, size), zero

    if layout == "tensor":
        return Quant(*parameters(None))
    if layout == "blocks":
        return Quant(*parameters((*shape[:-1], 3)), block_size=shape[-1] // 3)
    axis = int(layout[-1])
    return Quant(*parameters(shape[axis]), axis=axis)


STORED = ["int8", "uint8", "int16", *PACKED]
CHANNEL_SHAPES = [(2, 3, 6), (3, 5, 27), (4, 9, 96)]


@grid(
    "DEQUANTIZE",
    tolerance=Tolerance(of_largest=2e-7),
    dtype=STORED,
    shape=CHANNEL_SHAPES,
    layout=LAYOUTS,
    constant=[False, True],
)
def dequantized(g, op, dtype, shape, layout, constant):
    if dtype in PACKED and not constant:
        return None
    quant = layout_quant(g, dtype, shape, layout)
    x = g.operand(g.random(shape, dtype), quant=quant, constant=constant)
    divergence = None
    if layout == "blocks":
        divergence = NO_BLOCKS
    elif dtype == "int16" and layout != "tensor":
        divergence = NO_KERNEL
    return Case(g.op(op, [x], dtype="float32"), divergence, x.real)


@grid(
    "QUANTIZE",
    tolerance=ONE_STEP,
    origin=["float32", "float16"],
    dtype=STORED,
    shape=CHANNEL_SHAPES,
    layout=LAYOUTS,
)
def quantized(g, op, origin, dtype, shape, layout):
    x = operand(g, origin, shape, *((-2, 2) if dtype in PACKED else (-30, 30)))
    y = g.op(op, [x], shape, dtype, layout_quant(g, dtype, shape, layout))
    divergence = None
    if layout == "blocks":
        divergence = NO_BLOCKS
    elif dtype in PACKED and (layout != "tensor" or dtype == "int2"):
        divergence = PACKED_OUTPUT
    return Case(y, divergence, x.real)


@grid(
    "QUANTIZE",
    tolerance=ONE_STEP,
    origin=["float32", "qint8", "quint8", "qint16"],
    target=["qint8", "quint8", "qint16"],
    limits=[(-4, 4), (-1, 2), (-30, 9)],
    shape=SHAPES,
)
def requantized(g, op, origin, target, limits, shape):
    x = operand(g, origin, shape)
    y = g.op(op, [x], dtype=target[1:], quant=covering(target, *limits))
    return Case(y, NO_KERNEL if (origin, target) == ("qint16", "quint8") else None, x.real)


@grid(
    "QUANTIZE",
    tolerance=ONE_STEP,
    types=[("int16", "int32"), ("int32", "int16"), ("int32", "int8")],
    shape=SHAPES,
)
def wide_requantized(g, op, types, shape):
    x = g.input(g.random(shape, types[0], -30000, 30000), quant=Quant(0.01))
    return g.op(op, [x], dtype=types[1], quant=Quant(0.003 if types[1] == "int32" else 1.7))
