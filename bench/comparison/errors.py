"""How far outputs are from the right ones, and how far they may be."""

from typing import Any

import numpy as np
import numpy.typing as npt

Arrays = list[npt.NDArray[Any]]

FLOAT_ERROR = 1e-4


def _distance_over_norm(got: npt.NDArray[Any], expected: npt.NDArray[Any]) -> float:
    wide = expected.astype(np.float64)
    distance = float(np.linalg.norm(got - wide))
    return distance and distance / max(float(np.linalg.norm(wide)), 1e-30)


def relative_error(got: Arrays, expected: Arrays) -> float:
    """The largest of the outputs' distances from the expected ones, over their norms."""
    errors = [_distance_over_norm(*pair) for pair in zip(got, expected, strict=True)]
    return float(np.max(errors))  # Unlike max(), it keeps NaN.


def error_fault(got: Arrays, expected: Arrays, limit: float) -> str | None:
    if [x.shape for x in got] != [x.shape for x in expected]:
        return "the outputs have other shapes"
    for index, error in enumerate(map(_distance_over_norm, got, expected)):
        if not error <= limit:  # NaN fails too.
            return f"output {index} is off by {error:.2g} of its norm; the limit is {limit:.2g}"
    return None


def export_limit(info: dict[str, Any]) -> float:
    """Against PyTorch's outputs. A quantized export may have twice LiteRT's error."""
    return FLOAT_ERROR if info["precision"] == "f32" else 2 * info["litert_relative_l2_error"]
