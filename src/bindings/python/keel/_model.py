"""Opening and inspecting models."""

import functools
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

from keel import _native
from keel._arrays import Array, from_raw
from keel._container import LanguageInfo, SectionInfo, SpecialToken
from keel._custom import CustomOperator, call_operator
from keel._errors import FileError, InvalidArgumentError, c_string
from keel._records import (
    Id,
    OperatorInfo,
    SignatureInfo,
    SubgraphInfo,
    TensorInfo,
    make_tensor_info,
)

# A name, an index in the subgraph at hand, or (subgraph, index).
TensorKey = str | int | tuple[int, int]


class Model:
    """A verified model, and the packed weights that all its runners share. Thread-safe.

    `source` is a path or the file's bytes. A file is mapped, and must not be changed in place while
    the model lives. A signature runs if all that it can reach is available, and a model of which
    none can run opens only with `allow_unavailable_operators`, for inspection.
    `cache_dir` keeps packed weights between launches, within `cache_budget_bytes` bytes (0: 2 GiB).
    `section` names one of the models in a .litertlm or a .task.
    """

    _source: tuple[str, tuple[int, int] | None] | None = None  # Its path, size and time.

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        custom_operators: Mapping[str, CustomOperator] | None = None,
        allow_unavailable_operators: bool = False,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_budget_bytes: int = 0,
        section: str | None = None,
    ) -> None:
        self._configure(
            custom_operators, allow_unavailable_operators, cache_dir, cache_budget_bytes, section
        )
        if isinstance(source, bytes | bytearray | memoryview):
            self._open(_native.Model.open_bytes, bytes(source))
            return
        path = os.fspath(source)
        self._open(_native.Model.open_path, c_string(path))
        self._source = os.path.realpath(path), _stamp(path)

    @classmethod
    def from_descriptor(
        cls,
        descriptor: int,
        offset: int = 0,
        length: int = 0,
        *,
        custom_operators: Mapping[str, CustomOperator] | None = None,
        allow_unavailable_operators: bool = False,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_budget_bytes: int = 0,
        section: str | None = None,
    ) -> "Model":
        """Maps `length` bytes from `offset` (0 for the rest), such as a member of an archive."""
        model = cls.__new__(cls)
        model._configure(
            custom_operators, allow_unavailable_operators, cache_dir, cache_budget_bytes, section
        )
        model._open(_native.Model.open_descriptor, descriptor, offset, length)
        return model

    @property
    def description(self) -> str:
        return self._native.description()

    @property
    def subgraphs(self) -> list[SubgraphInfo]:
        return [SubgraphInfo(**fields) for fields in self._native.subgraphs()]

    @property
    def signatures(self) -> dict[str, SignatureInfo]:
        return {fields["key"]: SignatureInfo(**fields) for fields in self._native.signatures()}

    @property
    def metadata(self) -> dict[str, bytes]:
        return self._native.metadata()

    @property
    def sections(self) -> list[SectionInfo]:
        """Those of the .litertlm or .task that it is in. A plain .tflite has none."""
        return [SectionInfo(*fields) for fields in self._native.sections()]

    @property
    def language(self) -> LanguageInfo:
        def text(stored: bytes) -> str:
            return stored.decode(errors="replace")

        fields = self._native.language()
        start, *stops = (
            SpecialToken(text(spelling), ids)
            for spelling, ids in (fields["start"], *fields["stops"])
        )
        roles = ("system", "user", "assistant")
        turns = {role: (text(fields[role][0]), text(fields[role][1])) for role in roles}
        return LanguageInfo(start, tuple(stops), text(fields["chat_template"]), turns)

    def read_section(self, name: str) -> bytes:
        """A copy of the first section of that name."""
        names = [section.name.lower() for section in self.sections]
        if name.lower() not in names:
            raise InvalidArgumentError(f"the file has no section {name!r}")
        return self._native.section(names.index(name.lower()))

    def content(self) -> bytes:
        """A copy of the whole .tflite, without a container around it."""
        return self._native.content()

    def tensor(self, key: TensorKey, subgraph: int = 0) -> TensorInfo:
        """A name is looked up in `subgraph` first, then in the others."""
        return make_tensor_info(self._native.tensor(self._tensor_id(key, subgraph)))

    def constant(self, key: TensorKey, subgraph: int = 0) -> Array:
        """A copy of a constant tensor, as the file stores it."""
        return from_raw(self._native.constant(self._tensor_id(key, subgraph)))

    def operator(self, key: int | tuple[int, int], subgraph: int = 0) -> OperatorInfo:
        return OperatorInfo(**self._native.operator(_to_id(key, subgraph)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A file is pickled as its path, so that the processes of a pool share its pages."""
        source, stamp = self._source or (self._native.whole_file(), None)
        return _unpickle, (source, stamp, self._arguments)

    def _configure(
        self,
        custom_operators: Mapping[str, CustomOperator] | None,
        allow_unavailable: bool,
        cache_dir: str | os.PathLike[str] | None,
        cache_budget_bytes: int,
        section: str | None,
    ) -> None:
        functions = dict(custom_operators or {})
        for name, function in functions.items():
            if not callable(function):
                raise InvalidArgumentError(f"the custom operator {name!r} is not callable")
        if not 0 <= cache_budget_bytes < 2**64:
            raise InvalidArgumentError(
                f"the cache budget is {cache_budget_bytes}, which is no size"
            )
        folder = None if cache_dir is None else os.path.abspath(cache_dir)
        self._arguments = {
            "custom_operators": functions,
            "allow_unavailable_operators": allow_unavailable,
            "cache_dir": folder,
            "cache_budget_bytes": cache_budget_bytes,
            "section": section,
        }
        self._options = {
            # The native model only borrows these.
            "operators": {
                c_string(name): functools.partial(call_operator, function)
                for name, function in functions.items()
            },
            "allow_unavailable": bool(allow_unavailable),
            "cache_dir": None if folder is None else c_string(folder),
            "cache_budget_bytes": cache_budget_bytes,
            "section": None if section is None else c_string(section),
        }

    def _open(self, opener: Callable[..., _native.Model], *source: object) -> None:
        self._native = opener(*source, self._options)

    @property
    def _file(self) -> tuple[str, tuple[int, int] | None] | None:
        """The source, if it is a plain .tflite that other runtimes can open."""
        return None if self.sections else self._source

    @functools.cached_property
    def _signature_subgraphs(self) -> dict[str | None, int]:
        return {fields["key"]: fields["subgraph"] for fields in self._native.signatures()}

    def _subgraph_of(self, signature: str | None) -> int:
        return 0 if signature is None else self._signature_subgraphs.get(signature, 0)

    def _tensor_id(self, key: TensorKey, subgraph: int) -> Id:
        if isinstance(key, str):
            return Id(*self._native.find_tensor(c_string(key), subgraph))
        return _to_id(key, subgraph)


def _to_id(key: int | tuple[int, int], subgraph: int) -> Id:
    result = Id(*map(operator.index, key if isinstance(key, tuple) else (subgraph, key)))
    if not all(0 <= part < 2**31 for part in result):
        raise InvalidArgumentError(f"there is no {result.index} in subgraph {result.subgraph}")
    return result


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _unpickle(
    source: str | bytes,
    stamp: tuple[int, int] | None,
    arguments: Mapping[str, Any],
) -> Model:
    if isinstance(source, str) and _stamp(source) != stamp:
        raise FileError(f"{source!r} has changed or gone since the model was opened")
    return Model(source, **arguments)
