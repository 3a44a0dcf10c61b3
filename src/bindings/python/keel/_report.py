"""Profiles of many runs, and their reports."""

import functools
import html
import os
import tempfile
from pathlib import Path
from typing import Any

from keel import _native, _program
from keel._errors import c_string
from keel._locks import Locked
from keel._model import Model
from keel._runner import Runner

Table = list[dict[str, Any]]


class Report:
    """The tables and findings of a saved profile, as `keel report` gives them.

    `source` is a path or the file's bytes. Each table is a list of dicts, which `pandas.DataFrame`
    takes; docs/profiling.md lists their fields. `print` shows the text, and a notebook the page.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        if isinstance(source, bytes):
            self._json = self._report_of(source, json=True)
        else:
            self._json = _program.run("report", source, json=True)

    @functools.cached_property
    def data(self) -> dict[str, Any]:
        """The whole document."""
        return dict(self._json.json())

    @property
    def total_ms(self) -> float:
        return float(self.data["total_ms"])

    @property
    def warnings(self) -> list[str]:
        """What makes the figures less trustworthy, such as a busy machine."""
        return list(self.data["warnings"])

    @property
    def findings(self) -> Table:
        """What to do and what it gains, the most useful first."""
        return list(self.data["findings"])

    @property
    def steps(self) -> Table:
        return list(self.data["steps"])

    @property
    def step_groups(self) -> Table:
        """Steps with the same kernel and shapes share a row."""
        return list(self.data["step_groups"])

    @property
    def operators(self) -> Table:
        return list(self.data["operators"])

    @property
    def by_type(self) -> Table:
        return list(self.data["by_type"])

    @property
    def modules(self) -> Table:
        """The tree of modules. The first is the whole model, and each holds its children's time."""
        return list(self.data["modules"])

    @property
    def summed_modules(self) -> Table:
        """The same tree, with repeated blocks summed."""
        return list(self.data["summed_modules"])

    def text(self, top: int | None = None) -> str:
        """`top` is the number of rows in each table; 0 for all."""
        return self._report_of(self._json.text.encode(), top=top).text

    def html(self) -> str:
        """A page that works offline."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            self._report_of(self._json.text.encode(), html=page)
            return page.read_text(encoding="utf-8")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON, for `keel report` and `keel diff`."""
        Path(path).write_text(self._json.text, encoding="utf-8")

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        # The sandbox keeps the page and the notebook from each other's styles and scripts.
        return (
            '<iframe sandbox="allow-scripts" title="Keel profile" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{html.escape(self.html())}">'
            "</iframe>"
        )

    @staticmethod
    def _report_of(content: bytes, **flags: object) -> _program.Finished:
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "profile.json")
            saved.write_bytes(content)
            return _program.run("report", saved, **flags)


class Recording(Locked):
    """Gathers the profiles of many runs of one signature of a model.

    The three texts go into the report's title. `model_name` defaults to the model's file name.
    """

    def __init__(
        self,
        model: Model,
        *,
        model_name: str | None = None,
        device_name: str = "",
        settings: str = "",
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"a Recording takes a keel.Model, not {type(model).__name__}")
        if model_name is None:
            model_name = os.path.basename(model._file[0]) if model._file else ""
        super().__init__()
        self._native = _native.Recording(
            model._native, c_string(model_name), c_string(device_name), c_string(settings)
        )

    @property
    def run_count(self) -> int:
        with self._lock:
            return self._native.run_count()

    def add(self, runner: Runner) -> None:
        """Adds the runner's latest run, which must have had `profile=True`."""
        with runner._lock, self._lock:
            runner._native.add_to(self._native)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the profile's JSON, for `keel report` on any machine."""
        with self._lock:
            self._native.save(c_string(os.fspath(path)))

    def report(self) -> Report:
        with self._lock:
            saved = self._native.json()
        return Report(saved)


def profile(model: str | os.PathLike[str], **flags: object) -> Report:
    """Runs `keel profile` on a file. Unlike a Recording, it also measures other settings.

    The keywords are that command's flags, such as `threads=1` or `input=["ids.npy", "mask.npy"]`.
    """
    return Report(_program.run("profile", model, json=True, **flags).text.encode())
