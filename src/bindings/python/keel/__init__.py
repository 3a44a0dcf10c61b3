"""Runs .tflite models on the CPU.

runner = keel.Runner(keel.Model("model.tflite"))
outputs = runner.run([image])
"""

from keel import _native
from keel._arrays import empty
from keel._container import LanguageInfo, SectionInfo, SpecialToken
from keel._custom import CustomCall, CustomOperator
from keel._errors import (
    CancelledError,
    DeadlineExceededError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    RunFailedError,
    UnsupportedError,
)
from keel._evaluation import Comparison, Evaluation, compare, evaluate, merge_evaluations
from keel._generator import GeneratedToken, Generator, Sampling
from keel._guard import Accelerator, Guard
from keel._guard_report import GuardReport
from keel._model import Model
from keel._process import code_cache_info, limit_instruction_set, set_code_cache_limit, trace
from keel._records import (
    Allocation,
    CodeCacheInfo,
    Id,
    MemoryUsage,
    OperatorInfo,
    PaddingInfo,
    PrecisionChoice,
    Profile,
    SignatureInfo,
    Step,
    SubgraphInfo,
    TensorInfo,
    TensorType,
    TraceEvent,
    TuningTrial,
)
from keel._report import Recording, Report, profile
from keel._runner import Runner, ThreadPool, Workspace

__version__: str = _native.VERSION

OPTIMIZATIONS: tuple[str, ...] = _native.OPTIMIZATIONS
"""The names that a runner's `disabled_optimizations` takes."""

__all__ = [
    "OPTIMIZATIONS",
    "Accelerator",
    "Allocation",
    "CancelledError",
    "CodeCacheInfo",
    "Comparison",
    "CustomCall",
    "CustomOperator",
    "DeadlineExceededError",
    "Error",
    "Evaluation",
    "FileError",
    "GeneratedToken",
    "Generator",
    "Guard",
    "GuardReport",
    "Id",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "LanguageInfo",
    "MemoryUsage",
    "Model",
    "OperatorInfo",
    "OutOfMemoryError",
    "PaddingInfo",
    "PrecisionChoice",
    "Profile",
    "Recording",
    "Report",
    "RunFailedError",
    "Runner",
    "Sampling",
    "SectionInfo",
    "SignatureInfo",
    "SpecialToken",
    "Step",
    "SubgraphInfo",
    "TensorInfo",
    "TensorType",
    "ThreadPool",
    "TraceEvent",
    "TuningTrial",
    "UnsupportedError",
    "Workspace",
    "code_cache_info",
    "compare",
    "empty",
    "evaluate",
    "limit_instruction_set",
    "merge_evaluations",
    "profile",
    "set_code_cache_limit",
    "trace",
]  # fmt: skip
