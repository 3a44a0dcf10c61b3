"""Chat templates. They come with the model, so they run in Jinja's sandbox, within a budget."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from keel._errors import InvalidArgumentError, InvalidModelError
from keel.text._extra import require

_MOST_CHARACTERS = 16 << 20
_MOST_RANGE_ITEMS = 1 << 20
_MOST_BITS = 4096


class _RefusalError(Exception):
    """The template itself objects to the conversation."""


def _refuse(message: str) -> NoReturn:
    raise _RefusalError(message)


def _to_json(
    value: object,
    indent: int | None = None,
    *,
    ensure_ascii: bool = False,
    **options: Any,  # noqa: ANN401
) -> str:
    """Jinja's own filter escapes for HTML, which models were not trained on."""
    return json.dumps(value, indent=indent, ensure_ascii=ensure_ascii, **options)


def _without_training_marks(source: str) -> str:
    """Transformers' tag `generation` marks the model's own text, and renders as its content."""
    return re.sub(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})", r"\1\2with", source)


def _bounded_operation(_context: object, operator: str, left: Any, right: Any) -> Any:  # noqa: ANN401
    if operator == "**":
        if isinstance(left, int) and left.bit_length() * right > _MOST_BITS:
            raise OverflowError("a power is too large")
        return left**right
    for items, count in ((left, right), (right, left)):
        if isinstance(items, Sequence) and len(items) * count > _MOST_CHARACTERS:
            raise OverflowError("a repetition is too long")
    return left * right


class ChatTemplate:
    """Renders as Hugging Face's Transformers does, for which the templates are written."""

    def __init__(self, source: str, **variables: str) -> None:
        environment = require("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.intercepted_binops = frozenset(["*", "**"])
        environment.call_binop = _bounded_operation
        environment.filters["tojson"] = _to_json
        del environment.globals["lipsum"]
        environment.globals.update(
            variables, raise_exception=_refuse, strftime_now=time.strftime, range=self._range
        )
        self._range_items = 0
        try:
            self._template = environment.from_string(_without_training_marks(source))
        except Exception as error:
            raise InvalidModelError(f"the model's chat template is damaged: {error}") from None

    def render(self, messages: Sequence[Mapping[str, str]]) -> str:
        """The conversation, and the opening of the model's turn."""
        self._range_items = 0
        parts, length = [], 0
        try:
            for part in self._template.generate(messages=messages, add_generation_prompt=True):
                parts.append(part)
                length += len(part)
                if length > _MOST_CHARACTERS:
                    raise OverflowError("its text is too long")
        except _RefusalError as error:
            raise InvalidArgumentError(f"the model's chat template says: {error}") from None
        except Exception as error:  # A template can raise whatever its operators do.
            raise InvalidModelError(f"the model's chat template failed: {error}") from None
        return "".join(parts)

    def _range(self, *bounds: int) -> range:
        items = range(*bounds)
        self._range_items += len(items)
        if self._range_items > _MOST_RANGE_ITEMS:
            raise OverflowError("its loops are too long")
        return items
