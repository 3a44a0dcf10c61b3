"""A conversation in text."""

from collections.abc import Iterator

from keel._generator import Generator, Sampling
from keel.text._template import ChatTemplate
from keel.text._tokenizer import Tokenizer

_GREEDY = Sampling()
_INCOMPLETE_CHARACTER = "\ufffd"


class Chat:
    """Takes turns with a language model. It uses the generator's conversation as its own.

    `messages` holds the turns, each with a "role" and a "content", and may be edited. The model
    reads again only what follows the first change. `template` replaces the model's own.
    """

    def __init__(
        self, generator: Generator, *, system: str | None = None, template: str | None = None
    ) -> None:
        self.generator = generator
        self.tokenizer = Tokenizer(generator.model)
        self.messages: list[dict[str, str]] = []
        if system is not None:
            self.messages.append({"role": "system", "content": system})

        language, spell = generator.model.language, self.tokenizer._spell
        stops = [text for text in map(spell, language.stops) if text]
        self._turn_formats = language.turn_formats
        self._template = None
        if source := template or language.chat_template:
            # Only its use tells which of several stop tokens a template means by its end.
            end = min(stops, key=len, default="")
            self._template = ChatTemplate(source, bos_token=spell(language.start), eos_token=end)
        encoded = [self.tokenizer.encode(stop) for stop in stops]
        self._stop_tokens = {tokens[0] for tokens in encoded if len(tokens) == 1}
        self._stop_tokens |= {stop.ids[0] for stop in language.stops if len(stop.ids) == 1}
        # Files also list each stop with punctuation before it, which belongs to the reply.
        self._stop_texts = {s for s in stops if not any(s != t and s.endswith(t) for t in stops)}

    def prompt(self) -> list[int]:
        """The tokens of `messages`, and of the opening of the model's next turn."""
        escape = self.tokenizer.escape
        messages = [{**each, "content": escape(each["content"])} for each in self.messages]
        if self._template:
            text = self._template.render(messages)
        else:
            text = ""
            for message in messages:
                prefix, suffix = self._turn_formats.get(message["role"], ("", ""))
                text += prefix + message["content"] + suffix
            text += self._turn_formats["assistant"][0]
        tokens, start = self.tokenizer.encode(text), self.tokenizer.start_tokens
        return tokens if tokens[: len(start)] == start else start + tokens

    def stream(
        self, message: str, max_tokens: int | None = None, sampling: Sampling = _GREEDY
    ) -> Iterator[str]:
        """Says `message`, and yields the reply in pieces.

        Both join `messages`, also if the reply is cut short. A message that cannot be answered at
        all, as when the cache is full, does not.
        """
        self.messages.append({"role": "user", "content": message})
        pieces: list[str] = []
        try:
            self.generator.set_tokens(self.prompt())
            for piece in self._pieces(max_tokens, sampling):
                pieces.append(piece)
                yield piece
            pieces.append("")
        finally:
            if pieces:
                self.messages.append({"role": "assistant", "content": "".join(pieces)})
            else:
                self.messages.pop()

    def reply(
        self, message: str, max_tokens: int | None = None, sampling: Sampling = _GREEDY
    ) -> str:
        return "".join(self.stream(message, max_tokens, sampling))

    def _pieces(self, max_tokens: int | None, sampling: Sampling) -> Iterator[str]:
        tokens: list[int] = []
        text, given = "", 0
        for token in self.generator.stream(max_tokens, sampling, ignore_stop=True):
            if token.id in self._stop_tokens:
                break
            tokens.append(token.id)
            # Tokens do not decode apart: a character may span several.
            text = self.tokenizer.decode(tokens)
            if ends := [text.index(stop) for stop in self._stop_texts if stop in text]:
                text = text[: min(ends)]
                break
            if (settled := self._settled_length(text)) > given:
                yield text[given:settled]
                given = settled
        if text[given:]:
            yield text[given:]

    def _settled_length(self, text: str) -> int:
        """Leaves out an end that the next token may turn into another character, or a stop."""
        text = text.rstrip(_INCOMPLETE_CHARACTER)
        begun = [n for s in self._stop_texts for n in range(len(s)) if text.endswith(s[:n])]
        return len(text) - max(begun, default=0)
