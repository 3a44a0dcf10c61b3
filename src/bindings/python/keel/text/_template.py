"""Chat templates. They come with the model, so they run in Jinja's sandbox, within a budget."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from keel._errors import InvalidArgumentError, InvalidModelError
from keel.text._extra import require

_MOST_CHARACTERS = 16 << 20
_MOST_BITS = 4096
_MOST_CPU_SECONDS = 2.0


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


def _bounded(value: object) -> object:
    if isinstance(value, Sequence) and len(value) > _MOST_CHARACTERS:
        raise OverflowError("a text or list is too long")
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise OverflowError("a number is too large")
    return value


def _bounded_operation(_context: object, operator: str, left: Any, right: Any) -> object:  # noqa: ANN401
    if operator == "+":
        return _bounded(left + right)
    if operator == "**":
        if isinstance(left, int) and left.bit_length() * right > _MOST_BITS:
            raise OverflowError("a power is too large")
        return left**right
    for items, count in ((left, right), (right, left)):
        if isinstance(items, Sequence) and len(items) * count > _MOST_CHARACTERS:
            raise OverflowError("a repetition is too long")
    return _bounded(left * right)


def _guard_loops_and_joins(tree: Any) -> None:  # noqa: ANN401
    """The sandbox sees neither, so they are passed through the filters `timed` and `bounded`."""
    nodes = require("jinja2.nodes")

    def filtered(value: object, name: str) -> object:
        return nodes.Filter(value, name, [], [], None, None, lineno=1)

    for loop in list(tree.find_all(nodes.For)):
        loop.iter = filtered(loop.iter, "timed")
    for join in list(tree.find_all(nodes.Concat)):
        join.nodes = [filtered(part, "bounded") for part in join.nodes]


class ChatTemplate:
    """Renders as Hugging Face's Transformers does, for which the templates are written."""

    def __init__(self, source: str, **variables: str) -> None:
        environment = require("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.intercepted_binops = frozenset(["+", "*", "**"])
        environment.call_binop = _bounded_operation
        is_safe = environment.is_safe_callable
        environment.is_safe_callable = lambda function: self._is_in_time() and is_safe(function)
        environment.filters.update(tojson=_to_json, timed=self._timed, bounded=_bounded)
        del environment.globals["lipsum"]
        environment.globals.update(variables, raise_exception=_refuse, strftime_now=time.strftime)
        self._deadline = 0.0
        try:
            tree = environment.parse(_without_training_marks(source))
            _guard_loops_and_joins(tree)
            self._template = environment.from_string(tree.set_environment(environment))
        except Exception as error:
            raise InvalidModelError(f"the model's chat template is damaged: {error}") from None

    def render(self, messages: Sequence[Mapping[str, str]]) -> str:
        """The conversation, and the opening of the model's turn."""
        self._deadline = time.thread_time() + _MOST_CPU_SECONDS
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

    def _is_in_time(self) -> bool:
        if time.thread_time() > self._deadline:
            raise TimeoutError(f"it needs more than {_MOST_CPU_SECONDS:g} seconds of the CPU")
        return True

    def _timed(self, items: Iterable[object]) -> Iterator[object]:
        return (item for item in items if self._is_in_time())
