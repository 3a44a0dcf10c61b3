"""The packages of the extra, each imported only for a model that needs it."""

import importlib
from typing import Any

from keel._errors import UnsupportedError


def require(name: str) -> Any:  # noqa: ANN401
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UnsupportedError(f"text needs a package: pip install {error.name}") from None
