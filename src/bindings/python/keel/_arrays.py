"""Between numpy arrays and the (type, shape, data) tuples of the native module."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from keel import _native
from keel._errors import InvalidArgumentError, UnsupportedError

Array = npt.NDArray[Any]
RawTensor = tuple[int, tuple[int, ...], Any]

_STRING = _native.TYPE_NAMES.index("string")
# numpy gives each element of these a byte. Keel packs them, low bits first.
_PACKED_BITS = {_native.TYPE_NAMES.index(name): int(name[-1]) for name in ("int4", "uint4", "int2")}
_ALIGNMENT = 64
_NUMPY_VALUES = (np.ndarray, np.generic)


@functools.cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    if type_name in ("resource", "variant"):
        raise UnsupportedError(f"a {type_name} tensor has no array form")
    if type_name == "string":
        return np.dtype(object)
    if hasattr(np, type_name):
        return np.dtype(type_name)
    import ml_dtypes  # Few models need it, and it is slow to import.

    scalar: type[np.generic] = getattr(ml_dtypes, type_name)
    return np.dtype(scalar)


@functools.cache
def _type_code(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "OSUT":
        return _STRING
    if dtype.name not in _native.TYPE_NAMES:
        raise InvalidArgumentError(f"no tensor holds {dtype}")
    return _native.TYPE_NAMES.index(dtype.name)


@functools.cache
def bits_of(type_name: str) -> int:
    """Of one element, as Keel stores it."""
    packed = _PACKED_BITS.get(_native.TYPE_NAMES.index(type_name))
    return packed or 8 * dtype_of(type_name).itemsize


def as_array(value: npt.ArrayLike, type_name: str) -> Array:
    """An array keeps its type. Python values take the tensor's, if they are of its kind."""
    if isinstance(value, _NUMPY_VALUES):
        return np.asarray(value)
    dtype = dtype_of(type_name)
    try:
        if type_name != "string":
            given = np.asarray(value)
            takes = "b" if dtype.kind == "b" else "biu" if "int" in type_name else "biufc"
            if given.size and given.dtype.kind not in takes:
                raise TypeError(f"they are {given.dtype}")
        return np.asarray(value, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"the values do not fit {type_name}: {error}") from None


def to_raw(array: Array) -> RawTensor:
    """Shares the array's memory where its layout allows."""
    code = _type_code(array.dtype)
    if code == _STRING:
        return code, array.shape, tuple(map(_encode, array.flat))
    if bits := _PACKED_BITS.get(code):
        low_bits = np.unpackbits(array.reshape(-1, 1).view(np.uint8), 1, bits, "little")
        return code, array.shape, np.packbits(low_bits, bitorder="little")
    flags = array.flags
    if not (array.dtype.isnative and flags.c_contiguous and flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return code, array.shape, array


def from_raw(tensor: RawTensor) -> Array:
    """An array with memory of its own."""
    code, shape, data = tensor
    dtype = dtype_of(_native.TYPE_NAMES[code])
    if code == _STRING:
        return np.array(list(data), dtype).reshape(shape)
    if bits := _PACKED_BITS.get(code):
        stream = np.unpackbits(np.frombuffer(data, np.uint8), 0, math.prod(shape) * bits, "little")
        return np.packbits(stream.reshape(-1, bits), 1, "little").view(dtype).reshape(shape)
    return np.ndarray(shape, dtype, data).copy()


def _encode(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    if isinstance(text, bytes):
        return bytes(text)
    raise InvalidArgumentError(f"a string tensor holds str or bytes, not {type(text).__name__}")


class _PaddedMemory(bytearray):
    """Memory from `empty`. What lies past `end`, an address, belongs to no array."""

    end: int


def empty(shape: int | Sequence[int], dtype: npt.DTypeLike = np.float32) -> Array:
    """A new array with the padding that lets `Runner.bind` use it in place."""
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise InvalidArgumentError("strings cannot be bound")
    size = int(np.prod(shape)) * dtype.itemsize
    memory = _PaddedMemory(size + _ALIGNMENT + _native.BUFFER_PADDING)
    start = np.frombuffer(memory, np.uint8).ctypes.data
    offset = -start % _ALIGNMENT
    memory.end = start + offset + size
    return np.ndarray(shape, dtype, memory, offset)


def spare_bytes(array: Array) -> int:
    """How far Keel may go past the end of an array."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    is_padded = isinstance(owner, _PaddedMemory) and array.ctypes.data + array.nbytes == owner.end
    return _native.BUFFER_PADDING if is_padded else 0


def check_bindable(array: Array, type_name: str, *, is_output: bool) -> None:
    if not isinstance(array, np.ndarray):
        raise InvalidArgumentError(f"only an array can be bound, not {type(array).__name__}")
    if _native.TYPE_NAMES.index(type_name) in (_STRING, *_PACKED_BITS):
        raise InvalidArgumentError(f"a tensor of {type_name} cannot be bound")
    if array.dtype != dtype_of(type_name):
        raise InvalidArgumentError(f"the tensor holds {type_name}, not {array.dtype}")
    if not array.flags.c_contiguous:
        raise InvalidArgumentError("a bound array must be C-contiguous")
    if is_output and not array.flags.writeable:
        raise InvalidArgumentError("an array bound to an output must be writable")
