"""What the conformance cases of data movement and indexing share."""

import numpy as np

from conformance.harness import Case, Divergence
from support.builder import Quant

NUMBERS = ["float32", "float16", "bfloat16", "float64", "int8", "uint8", "int16", "int32", "int64",
           "uint16", "uint32", "uint64"]  # fmt: skip
WHOLE_BYTES = [*NUMBERS, "bool", "complex64", "string", "float8_e4m3fn"]
TYPES = [*WHOLE_BYTES, "int4", "int2"]
# One of each size that the copy routines tell apart.
SIZES = ["int8", "int16", "float32", "int64"]

NO_KERNEL = Divergence("moved-type", "LiteRT refuses this element type, or garbles it.")
TOO_DEEP = Divergence("moved-rank", "LiteRT's kernel has a limit on the rank.")
NO_INT2 = Divergence("moved-int2", "LiteRT's interpreter cannot be given an int2 input.")
EMPTY = Divergence("moved-empty", "LiteRT refuses the empty input, or cannot hand out the output.")

_SHORT_NAMES = {"float8_e4m3fn": "f8", "object": "string", "float": "f", "uint": "u", "int": "i",
                "complex": "c"}  # fmt: skip
# The types that LiteRT refuses or garbles.
_LACKS = {
    "BATCH_TO_SPACE_ND": "string i4",
    "BROADCAST_TO": "string i4",
    "CONCATENATION": "f64 u16 u64 c64 string f8",
    "DEPTH_TO_SPACE": "f16 bf16 f64 i16 u16 u32 u64 bool c64 string f8 i4",
    "DILATE": "string i4",
    "DYNAMIC_UPDATE_SLICE": "string",
    "FILL": "i4",
    "GATHER": "f64 u16 u32 u64 c64 string f8 i4",
    "GATHER_ND": "f64 u16 u32 u64 c64 f8 i4",
    "MATRIX_DIAG": "f16 bf16 f64 u16 u64 bool c64 string f8 i4",
    "MATRIX_SET_DIAG": "f16 bf16 f64 u16 u64 bool c64 string f8 i4",
    "MIRROR_PAD": "string i4",
    "ONE_HOT": "f16 bf16 f64 i16 u16 u32 u64 c64 string f8",
    "PACK": "f16 bf16 f64 u16 u64 bool c64 string f8 i4",
    "PAD": "f64 u16 u32 u64 c64 string f8 i4",
    "PADV2": "f64 u16 u32 u64 c64 string f8 i4",
    "RANGE": "f64",
    "REVERSE_SEQUENCE": "f16 bf16 f64 i8 u16 u32 u64 bool c64 string f8 i4",
    "REVERSE_V2": "f64 u16 u32 u64 c64 string f8 i4",
    "SCATTER_ND": "f16 bf16 f64 i16 u16 u32 u64",
    "SEGMENT_SUM": "f16 bf16 f64 i8 u8 i16 i64 u16 u32 u64",
    "SPACE_TO_BATCH_ND": "string i4",
    "SPACE_TO_DEPTH": "f16 bf16 f64 i16 u16 u32 u64 bool c64 string f8 i4",
    "SPARSE_TO_DENSE": "f16 bf16 f64 i16 u16 u32 u64 bool c64 string f8",
    "SPLIT": "f16 bf16 f64 u16 u32 u64 bool c64 string f8 i4",
    "SPLIT_V": "f16 bf16 f64 u16 u32 u64 bool c64 string f8 i4",
    "STRIDED_SLICE": "i4",
    "TILE": "i4",
    "TOPK_V2": "f16 bf16 f64 u16 u32 u64",
    "TRANSPOSE": "string",
    "UNIQUE": "f16 bf16 f64 u16 u32 u64",
    "UNPACK": "f64 i64 u16 u32 u64 c64 string f8 i4",
    "UNSORTED_SEGMENT_MAX": "f16 bf16 f64 i8 u8 i16 i64 u16 u32 u64",
    "UNSORTED_SEGMENT_MIN": "f16 bf16 f64 i8 u8 i16 i64 u16 u32 u64",
    "UNSORTED_SEGMENT_PROD": "f16 bf16 f64 i8 u8 i16 i64 u16 u32 u64",
    "UNSORTED_SEGMENT_SUM": "f16 bf16 f64 i8 u8 i16 i64 u16 u32 u64",
    "WHERE": "f16 bf16 f64 i16 u16 u64",
    "ZEROS_LIKE": "f16 bf16 f64 i8 u8 i16 u16 u32 u64 bool c64 string f8 i4",
}
_MAX_RANK = {"BATCH_TO_SPACE_ND": 4, "PAD": 5, "PADV2": 5, "SPACE_TO_BATCH_ND": 4, "TRANSPOSE": 8}
_NEVER_EMPTY = {"FILL", "RANGE", "RESHAPE", "SHAPE", "SLICE", "SPLIT", "STRIDED_SLICE", "UNIQUE",
                "UNPACK", "WHERE"}  # fmt: skip


def data(g, shape, dtype, *, constant=False):
    """A random operand, which is quantized if converters use its type that way."""
    quant = {"int8": Quant(0.5, -3), "uint8": Quant(0.5, 7), "int16": Quant(0.5)}.get(dtype)
    if dtype == "string" and not shape:  # LiteRT's interpreter garbles an empty scalar string.
        return g.operand(f"word {g.rng.integers(100)}", dtype, constant=constant)
    return g.operand(g.random(shape, dtype), quant=quant, constant=constant)


def zero(x):
    """The stored value that stands for 0 in a tensor."""
    return b"" if x.dtype == object else x.quant.zero_point if x.quant else 0


def judged(op, x, outputs, expected):
    """A case that LiteRT judges if it can run `op` on `x`, and `expected` otherwise."""
    name, divergence = x.dtype.name, None
    for long, short in _SHORT_NAMES.items():
        name = name.replace(long, short)
    if name == "i2":
        divergence = NO_INT2
    elif name in _LACKS.get(op, "").split():
        divergence = NO_KERNEL
    elif len(x.shape) > _MAX_RANK.get(op, len(x.shape)):
        divergence = TOO_DEEP
    elif (
        op in _NEVER_EMPTY and np.size(expected[0] if isinstance(expected, list) else expected) == 0
    ):
        divergence = EMPTY
    return Case(outputs, divergence, expected)
