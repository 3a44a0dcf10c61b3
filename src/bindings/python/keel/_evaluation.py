"""Evaluation and comparison. Keywords are the flags of `keel eval` and `keel compare`."""

import html
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from keel import _program
from keel._errors import InvalidArgumentError

_Path = str | os.PathLike[str]


class _Results(Mapping[str, Any]):
    """The fields of the command's JSON, and the assumptions that it noted on the way."""

    def __init__(self, finished: _program.Finished) -> None:
        self._fields: dict[str, Any] = finished.json()
        self.notes: tuple[str, ...] = finished.notes

    def __getitem__(self, key: str) -> Any:  # noqa: ANN401
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def save(self, path: _Path) -> None:
        """Writes what the command prints with --json."""
        Path(path).write_text(json.dumps(self._fields), encoding="ascii")


class Evaluation(_Results):
    """The results of `evaluate`, such as `results["map"]`. A notebook shows its page."""

    def text(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            return _program.run("merge", *_saved([self], folder)).text

    def html(self) -> str:
        """A page that works offline."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder) / "page.html"
            _program.run("merge", *_saved([self], folder), html=page)
            return page.read_text(encoding="utf-8")

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<keel.Evaluation of {self['model']!r} on {self['scored']} files>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe srcdoc="{html.escape(self.html())}" sandbox="allow-scripts" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )


class Comparison(_Results):
    """The results of `compare`, such as `results["answers_changed"]`."""

    def __repr__(self) -> str:
        return f"<keel.Comparison {self['summary']!r}>"


def _saved(parts: Iterable[Evaluation | _Path], folder: str) -> Iterator[_Path]:
    for number, part in enumerate(parts, 1):
        if isinstance(part, Evaluation):
            path = Path(folder) / f"part-{number}.json"
            part.save(path)
            yield path
        else:
            yield part


def evaluate(
    model: _Path, data: _Path, *, shard: tuple[int, int] | None = None, **flags: object
) -> Evaluation:
    """Scores a model: evaluate("model.tflite", "photos", labels="labels.txt", mean=[1, 2, 3]).

    `shard=(2, 8)` does the second of eight parts, for `merge_evaluations`.
    """
    part = shard and f"{shard[0]}/{shard[1]}"
    return Evaluation(_program.run("eval", model, data, json=True, shard=part, **flags))


def merge_evaluations(parts: Iterable[Evaluation | _Path]) -> Evaluation:
    """Joins the shards of one evaluation, or the files that they were saved in. One will do."""
    with tempfile.TemporaryDirectory() as folder:
        paths = list(_saved(parts, folder))
        if not paths:
            raise InvalidArgumentError("there is no evaluation to merge")
        return Evaluation(_program.run("merge", *paths, json=True))


def compare(model: _Path, other: _Path | None = None, **flags: object) -> Comparison:
    """Compares two models, or two settings: compare("model.tflite", other_precision="float16")."""
    models = [model] if other is None else [model, other]
    return Comparison(_program.run("compare", *models, json=True, **flags))
