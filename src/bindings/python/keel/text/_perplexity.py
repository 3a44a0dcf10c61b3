"""How well a language model predicts a text."""

import math
from dataclasses import dataclass

from keel._errors import InvalidArgumentError
from keel._generator import Generator
from keel.text._tokenizer import Tokenizer


@dataclass(frozen=True)
class Perplexity:
    perplexity: float
    """e to the power of the mean negative log-probability."""
    token_count: int
    """Those that were predicted."""


def perplexity(generator: Generator, text: str, context: int | None = None) -> Perplexity:
    """Reads the text in windows of `context` tokens (default: the whole cache) that do not overlap.

    Each begins with the model's start token. Where there is none, a window's own first token is
    not predicted. It replaces the generator's conversation.
    """
    tokenizer = Tokenizer(generator.model)
    start, tokens = tokenizer.start_tokens, tokenizer.encode(text)
    context = generator.capacity if context is None else context
    given = max(len(start), 1)
    if not given < context <= generator.capacity:
        raise InvalidArgumentError(
            f"the context must be from {given + 1} to {generator.capacity} tokens, not {context}"
        )
    total, count, stride = 0.0, 0, context - len(start)
    for first in range(0, len(tokens), stride):
        window = start + tokens[first : first + stride]
        generator.set_tokens(window[:given])
        scores = generator.score(window[given:])
        total += math.fsum(scores)
        count += len(scores)
    if count == 0:
        raise InvalidArgumentError("the text is too short: it has no token to predict")
    mean = -total / count
    return Perplexity(math.exp(mean) if mean < 700 else math.inf, count)
