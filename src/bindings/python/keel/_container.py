"""What a .litertlm or a .task holds beside a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SectionInfo:
    name: str
    kind: str
    """Such as "model", "weights", "sentencepiece" or "tokenizer-json"."""
    bytes: int


@dataclass(frozen=True)
class SpecialToken:
    """A file gives it as text or as ids. What it leaves out is empty."""

    text: str
    ids: tuple[int, ...]


@dataclass(frozen=True)
class LanguageInfo:
    """What a container says of its language model. All is empty for a file that says nothing."""

    start: SpecialToken
    stops: tuple[SpecialToken, ...]
    chat_template: str
    """In Jinja."""
    turn_formats: dict[str, tuple[str, str]]
    """For files without a template: the text around a turn of "system", "user" or "assistant"."""
