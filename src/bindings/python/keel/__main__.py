"""Starts the `keel` program that the wheel carries, or one of the commands for text."""

import os
import signal
import sys

from keel import _program
from keel._errors import FileError


def main() -> None:
    if sys.argv[1:2] in (["chat"], ["perplexity"]):
        from keel.text import _commands

        sys.exit(_commands.main(sys.argv[1:]))
    try:
        program = _program.locate()
    except FileError as error:
        sys.exit(str(error))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
