"""Plain, picklable descriptions. include/keel/keel.h documents the fields of the same names."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from keel._arrays import dtype_of

Fate = Literal["run", "fused", "folded", "removed"]
PaddingState = Literal["none", "skipped", "needs-option", "blocked"]
Precision = Literal["full", "bfloat16", "dynamic-int8", "float16", "tuned"]
TraceKind = Literal["begin", "end", "instant"]


class Id(NamedTuple):
    """A tensor or an operator, by its position in the file."""

    subgraph: int
    index: int  # type: ignore[assignment]  # It hides tuple.index.


class TensorType(NamedTuple):
    type: str
    shape: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class TensorInfo:
    """What the file declares about a tensor."""

    id: Id
    name: str
    type: str
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    quantized_axis: int
    block_size: int
    is_constant: bool
    is_variable: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)


@dataclass(frozen=True, slots=True)
class OperatorInfo:
    type: str
    version: int
    is_custom: bool
    is_available: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class SubgraphInfo:
    name: str
    tensor_count: int
    operator_count: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class SignatureInfo:
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True, slots=True)
class MemoryUsage:
    weight_bytes: int
    workspace_bytes: int
    code_bytes: int
    plan_bytes: int
    tensor_bytes: int
    mapped_weight_bytes: int
    copied_binding_bytes: int = 0


@dataclass(frozen=True, slots=True)
class CodeCacheInfo:
    instruction_set: str | None
    limit_bytes: int
    bytes: int
    kernel_count: int
    hits: int
    misses: int
    evictions: int
    generation_nanoseconds: int


@dataclass(frozen=True, slots=True)
class Step:
    kernel: str
    backend: str
    reason: str
    partition: int | None
    executions: int
    start_nanoseconds: int
    nanoseconds: int
    flops: int
    bytes: int
    operators: tuple[Id, ...]
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]
    shape_key: str  # What tuning records and overrides know the step by.
    parameters: str


@dataclass(frozen=True, slots=True)
class TuningTrial:
    shape_key: str
    parameters: str
    speedup: float  # Over the shape's best parameters until then; 0 if there is no measurement.
    is_best: bool
    is_recalled: bool  # From an earlier call.


@dataclass(frozen=True, slots=True)
class PrecisionChoice:
    """What `Runner.tune_precision` stored."""

    layers: dict[Id, Precision]  # By operator.
    check_sample_count: int
    error: float
    check_error: float
    speedup: float


@dataclass(frozen=True, slots=True)
class PaddingInfo:
    state: PaddingState
    reason: str
    obstacle: Id | None
    mask_input: int | None
    positions: int
    computed_positions: int


@dataclass(frozen=True, slots=True)
class Allocation:
    tensor: Id | None  # None for scratch memory, or a tensor that a pass made.
    offset: int
    bytes: int
    first_step: int
    last_step: int


@dataclass(frozen=True, slots=True)
class Profile:
    """The steps of a run or a plan, and what became of each operator."""

    nanoseconds: int
    steps: tuple[Step, ...]
    fates: dict[Id, Fate]
    allocations: tuple[Allocation, ...]
    is_complete: bool


@dataclass(frozen=True, slots=True)
class TraceEvent:
    kind: TraceKind
    category: str
    name: str
    nanoseconds: int
    bytes: int
    thread: int
    # What a step computes, where its zone begins.
    operators: tuple[Id, ...] = ()
    inputs: tuple[TensorType, ...] = ()
    outputs: tuple[TensorType, ...] = ()


def make_tensor_info(fields: dict[str, Any]) -> TensorInfo:
    fields["id"] = Id(*fields["id"])
    return TensorInfo(**fields)


def make_precision_choice(fields: dict[str, Any]) -> PrecisionChoice:
    precisions = get_args(Precision)
    fields["layers"] = {Id(*layer): precisions[number] for layer, number in fields["layers"]}
    return PrecisionChoice(**fields)


def make_padding_info(fields: dict[str, Any]) -> PaddingInfo:
    obstacle = Id(*fields["obstacle"])
    fields["state"] = get_args(PaddingState)[fields["state"]]
    fields["obstacle"] = obstacle if obstacle.index >= 0 else None
    fields["mask_input"] = fields["mask_input"] if fields["mask_input"] >= 0 else None
    return PaddingInfo(**fields)


def make_trace_event(fields: tuple[Any, ...]) -> TraceEvent:
    kind, category, name, nanoseconds, size, thread, operators, inputs, outputs = fields
    return TraceEvent(
        get_args(TraceKind)[kind],
        category,
        name,
        nanoseconds,
        size,
        thread,
        tuple(map(Id._make, operators)),
        tuple(map(TensorType._make, inputs)),
        tuple(map(TensorType._make, outputs)),
    )


def make_profile(fields: dict[str, Any]) -> Profile:
    for step in fields["steps"]:
        step["operators"] = tuple(map(Id._make, step["operators"]))
        for side in ("inputs", "outputs"):
            step[side] = tuple(map(TensorType._make, step[side]))
    for allocation in fields["allocations"]:
        tensor = Id(*allocation["tensor"])
        allocation["tensor"] = tensor if tensor.index >= 0 else None
    fates = get_args(Fate)
    fields["steps"] = tuple(Step(**step) for step in fields["steps"])
    fields["fates"] = {Id(*operator): fates[fate] for operator, fate in fields["fates"]}
    fields["allocations"] = tuple(Allocation(**entry) for entry in fields["allocations"])
    return Profile(**fields)
