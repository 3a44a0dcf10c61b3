"""Runs the `keel` program, through which the package reaches reports, evaluation and comparison."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel._errors import Error, FileError, InvalidArgumentError, InvalidModelError

_PREFIX = "keel: "
_ERROR_OF_EXIT_STATUS = {2: InvalidArgumentError, 3: InvalidModelError}


@dataclass(frozen=True)
class Finished:
    """What the program printed, and the assumptions and warnings that it noted on the way."""

    text: str
    notes: tuple[str, ...]

    def json(self) -> Any:  # noqa: ANN401
        return json.loads(self.text)


def locate() -> str:
    """A wheel carries the program. A build folder has it in bin/, beside python/."""
    package = Path(__file__).parent
    for folder in (package / "bin", package.parent.parent / "bin"):
        if program := shutil.which(str(folder / "keel")) or shutil.which(str(folder / "keel.exe")):
            return program
    raise FileError("this copy of the package has no keel program")


def _words(name: str, value: object) -> Iterable[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, Mapping):
        return [f"{flag}={key}={_text(each)}" for key, each in value.items()]
    if isinstance(value, list | tuple) and all(isinstance(v, str | os.PathLike) for v in value):
        return [f"{flag}={_text(each)}" for each in value]
    return [f"{flag}={_text(value)}"]


def _text(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def run(command: str, /, *paths: str | os.PathLike[str], **flags: object) -> Finished:
    """run("eval", model, data, json=True, label_offset=1) is `keel eval ... --label-offset=1`.

    True is a switch, and None or False leaves a flag out. Numbers in a sequence are joined with
    commas. A sequence of strings or paths repeats the flag, and so does a mapping, as NAME=VALUE.
    A command that gives its verdict as exit status 1, such as `compare`, has not failed.
    """
    words = [word for name, value in flags.items() for word in _words(name, value)]
    names = [os.fspath(path) for path in paths]
    names = [os.path.join(os.curdir, name) if name.startswith("-") else name for name in names]
    done = subprocess.run(
        [locate(), command, *names, *words], stdin=subprocess.DEVNULL, capture_output=True
    )
    text, said = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    notes = tuple(note.strip() for note in f"\n{said}".split(f"\n{_PREFIX}")[1:])
    if done.returncode == 0 or (done.returncode == 1 and text):
        return Finished(text, notes)
    message = notes[-1] if notes else f"the keel program ended with status {done.returncode}"
    raise _ERROR_OF_EXIT_STATUS.get(done.returncode, Error)(message)
