"""`keel chat` and `keel perplexity`, the commands that only the Python package has."""

import argparse
import contextlib
import dataclasses
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import keel
from keel.text import Chat, perplexity

_FAILURE, _WRONG_USAGE, _BAD_MODEL = 1, 2, 3
# With line separators and changes of writing direction, but not tabs and line feeds.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _printable(text: str) -> str:
    """Spells out control characters, so that a terminal shows them and does not obey."""
    return _CONTROL.sub(lambda m: m[0].encode("unicode_escape").decode(), text)


def _complain(error: Exception) -> None:
    print(f"keel: {_printable(str(error))}", file=sys.stderr)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise keel.InvalidArgumentError(f"{str(path)!r} is not UTF-8 text: {error}") from None


def _generator(arguments: argparse.Namespace) -> keel.Generator:
    model = keel.Model(arguments.model, section=arguments.section, cache_dir=arguments.cache_dir)
    return keel.Generator(model, threads=arguments.threads)


def _chat(arguments: argparse.Namespace) -> None:
    template = _read_text(arguments.template) if arguments.template else None
    chat = Chat(_generator(arguments), system=arguments.system, template=template)
    opening = list(chat.messages)
    sampling = keel.Sampling(
        arguments.temperature, arguments.top_k, arguments.top_p, arguments.seed
    )
    is_interactive = sys.stdin.isatty()
    if is_interactive:
        print("/reset starts over. Ctrl-C stops a reply, and Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            message = input("> " if is_interactive else "").strip()
        except EOFError:
            return
        if message == "/reset":
            chat.messages = list(opening)
        elif message:
            pieces = chat.stream(message, arguments.max_tokens, sampling)
            try:
                for piece in pieces:
                    print(_printable(piece), end="", flush=True)
            except (KeyboardInterrupt, keel.InvalidArgumentError) as error:
                if not is_interactive:
                    raise
                if isinstance(error, keel.Error):
                    _complain(error)
            finally:
                del pieces  # That puts a reply which was cut short among the messages.
                print(flush=True)


def _perplexity(arguments: argparse.Namespace) -> None:
    text = _read_text(arguments.text)
    result = perplexity(_generator(arguments), text, arguments.context)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
    else:
        print(f"Perplexity: {result.perplexity:.4f}, over {result.token_count} tokens")


def _thread_count(text: str) -> int:
    if not text.isdecimal() or int(text) > 1024:
        raise argparse.ArgumentTypeError(f"takes a number up to 1024, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("model", metavar="MODEL", help="The .litertlm or .task file")
    common.add_argument("--section", metavar="NAME", help="Which of its models")
    common.add_argument("--threads", metavar="N", type=_thread_count, default=0)
    common.add_argument("--cache-dir", metavar="DIR", help="Where to keep packed weights")
    parser = argparse.ArgumentParser(prog="keel")
    commands = parser.add_subparsers(required=True)

    about = "Chat with a language model. Each line of standard input is a message."
    chat = commands.add_parser("chat", parents=[common], description=about)
    chat.add_argument("--system", metavar="TEXT", help="The system prompt")
    chat.add_argument("--template", metavar="FILE", type=Path, help="Another Jinja chat template")
    chat.add_argument("--max-tokens", metavar="N", type=int, help="The most for one reply")
    chat.add_argument("--temperature", metavar="T", type=float, default=0.0, help="0 is greedy")
    chat.add_argument("--top-k", metavar="N", type=int, default=0)
    chat.add_argument("--top-p", metavar="SHARE", type=float, default=1.0)
    chat.add_argument("--seed", metavar="N", type=int, default=0)
    chat.set_defaults(run=_chat)

    about = "Measure how well a language model predicts a text."
    measure = commands.add_parser("perplexity", parents=[common], description=about)
    measure.add_argument("text", metavar="TEXT", type=Path, help="A file in UTF-8")
    measure.add_argument("--context", metavar="N", type=int, help="Tokens in a window")
    measure.add_argument("--json", action="store_true", help="Print one JSON document")
    measure.set_defaults(run=_perplexity)
    return parser


def main(words: Sequence[str]) -> int:
    """Returns the exit status, which means what the program's does."""
    arguments = _parser().parse_args(words)
    with contextlib.suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        arguments.run(arguments)
    except (KeyboardInterrupt, BrokenPipeError):
        return _FAILURE
    except (keel.InvalidModelError, keel.UnsupportedError) as error:
        _complain(error)
        return _BAD_MODEL
    except (keel.InvalidArgumentError, OSError, UnicodeDecodeError) as error:
        _complain(error)
        return _WRONG_USAGE
    except keel.Error as error:
        _complain(error)
        return _FAILURE
    return 0
