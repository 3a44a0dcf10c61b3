"""Between text and token ids, with the tokenizer of a model's container."""

import re
import zlib
from collections.abc import Iterable, Sequence

from keel._container import SpecialToken
from keel._errors import InvalidArgumentError, InvalidModelError, UnsupportedError
from keel._model import Model
from keel.text._extra import require

_MOST_JSON_BYTES = 256 << 20
_SIZE_BYTES = 8
_ZERO_WIDTH_SPACE = "\u200b"


def _unpack(section: bytes) -> bytes:
    text = zlib.decompressobj().decompress(section[_SIZE_BYTES:], _MOST_JSON_BYTES + 1)
    if len(text) > _MOST_JSON_BYTES:
        raise UnsupportedError(
            f"the model's tokenizer is past the limit of {_MOST_JSON_BYTES} bytes"
        )
    return text


class _HuggingFace:
    def __init__(self, section: bytes) -> None:
        tokenizers = require("tokenizers")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(_unpack(section))
        except (zlib.error, ValueError) as error:
            raise InvalidModelError(f"the model's tokenizer is damaged: {error}") from None
        # The file may have been saved while it was set up for training.
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        added = self._tokenizer.get_added_tokens_decoder()
        self.special = {token.content: number for number, token in added.items() if token.special}

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))


class _SentencePiece:
    def __init__(self, section: bytes, formats: str) -> None:
        sentencepiece = require("sentencepiece")
        pieces = self._pieces = sentencepiece.SentencePieceProcessor()
        try:
            pieces.load_from_serialized_proto(section)
        except (RuntimeError, OSError, ValueError) as error:
            raise InvalidModelError(f"the model's tokenizer is damaged: {error}") from None
        numbers = [number for number in range(len(pieces)) if pieces.is_control(number)]
        # The marks of turns are ordinary pieces. Only their use tells them from others.
        numbers += [pieces.piece_to_id(mark) for mark in re.findall(r"<[^<>\s]+>", formats)]
        self.special = {pieces.id_to_piece(n): n for n in numbers if not pieces.is_unknown(n)}
        self._pattern = _any_of(self.special)

    def encode(self, text: str) -> list[int]:
        """SentencePiece itself finds no control piece in text."""
        tokens: list[int] = []
        for index, part in enumerate(self._pattern.split(text)):
            tokens += [self.special[part]] if index % 2 else self._pieces.encode(part)
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        # A model's vocabulary may be padded beyond its tokenizer's.
        return str(
            self._pieces.decode([token for token in tokens if 0 <= token < len(self._pieces)])
        )


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(filter(None, words), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


class Tokenizer:
    """The tokenizer in a model's container: SentencePiece, or a tokenizer.json."""

    def __init__(self, model: Model) -> None:
        kinds = ("sentencepiece", "tokenizer-json")
        sections = [section for section in model.sections if section.kind in kinds]
        if not sections:
            raise UnsupportedError("the file has no tokenizer; text needs a .litertlm or a .task")
        # Those of a container's other models have longer names.
        section = min(sections, key=lambda each: len(each.name))
        content, language = model.read_section(section.name), model.language
        turns = [text for affixes in language.turn_formats.values() for text in affixes]
        formats = [language.chat_template, *turns, *(stop.text for stop in language.stops)]
        self._backend = (
            _SentencePiece(content, "\n".join(formats))
            if section.kind == "sentencepiece"
            else _HuggingFace(content)
        )
        self._special_pattern = _any_of(self._backend.special)
        special: dict[str, int] = self._backend.special
        self._special_spellings = {number: text for text, number in special.items()}
        self.start_tokens: list[int] = list(language.start.ids) or self.encode(language.start.text)
        """What begins every conversation, if anything. `encode` does not add it."""

    def encode(self, text: str) -> list[int]:
        """The spelling of a special token becomes that token. See `escape`."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgumentError(f"the text is not valid Unicode: {error}") from None
        return self._backend.encode(text)

    def decode(self, tokens: Iterable[int]) -> str:
        return self._backend.decode([int(token) for token in tokens])

    def escape(self, text: str) -> str:
        """Breaks each special token's spelling with a zero-width space, so that it stays text."""
        return self._special_pattern.sub(lambda m: m[0][0] + _ZERO_WIDTH_SPACE + m[0][1:], text)

    def _spell(self, token: SpecialToken) -> str:
        if token.text:
            return token.text
        ids = [number for number in token.ids if number >= 0]
        if len(ids) == 1 and ids[0] in self._special_spellings:
            return self._special_spellings[ids[0]]
        return self.decode(ids)
