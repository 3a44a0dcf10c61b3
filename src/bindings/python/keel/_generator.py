"""Generating tokens with a language model."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
import numpy.typing as npt

from keel import _native
from keel._errors import InvalidArgumentError, c_string
from keel._model import Model
from keel._records import Precision
from keel._runner import Kernels, ThreadPool, Workspace, _position


@dataclass(frozen=True)
class Sampling:
    """How to choose each token. The default takes the likeliest.

    With a `temperature` above 0, it draws among the `top_k` likeliest (0: all), and then among the
    fewest that have `top_p` of the probability. A draw depends only on the `seed`, the token's
    position and the logits.
    """

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0


@dataclass(frozen=True)
class GeneratedToken:
    id: int
    is_stop: bool
    log_probability: float | None
    """By the model, before temperature, top-k and top-p. None unless it was asked for."""


_GREEDY = Sampling()


def _count(name: str, number: int) -> int:
    if not 0 <= operator.index(number) < 2**64:
        raise InvalidArgumentError(f"{name} cannot be {number}")
    return operator.index(number)


def _token_array(tokens: Iterable[int]) -> npt.NDArray[np.int32]:
    ids = [operator.index(token) for token in tokens]
    for token in ids:
        if not 0 <= token < 2**31:
            raise InvalidArgumentError(f"there is no token {token}")
    return np.array(ids, np.int32)


class Generator:
    """One conversation with a language model, in token ids. One thread at a time uses it.

    The model runs only when a result is asked for, and only on the tokens that its KV cache lacks.
    `embedder` is for a model that takes embeddings and is not in a container with its own. The
    other arguments are those of a `Runner`. For text, see `keel.text`.
    """

    def __init__(
        self,
        model: Model,
        *,
        embedder: Model | None = None,
        threads: int = 0,
        kernels: Kernels = "auto",
        workspace: Workspace | None = None,
        disabled_optimizations: str | Iterable[str] = (),
        memory_limit: int = 0,
        precision: Precision = "full",
        thread_pool: ThreadPool | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"a Generator takes a keel.Model, not {type(model).__name__}")
        if not isinstance(disabled_optimizations, str):
            disabled_optimizations = ",".join(disabled_optimizations)
        self._model, self._embedder = model, embedder
        self._native = _native.Generator.create(
            model._native,
            embedder._native if embedder else None,
            workspace._native if workspace else None,
            thread_pool._native if thread_pool else None,
            {
                "threads": threads,
                "kernels": _position("kernels", kernels, get_args(Kernels)),
                "disabled_optimizations": c_string(disabled_optimizations),
                "memory_limit": _count("memory_limit", memory_limit),
                "precision": _position("precision", precision, get_args(Precision)),
            },
        )

    @property
    def model(self) -> Model:
        return self._model

    @property
    def threads(self) -> int:
        return self._native.describe()["threads"]

    @property
    def capacity(self) -> int:
        """The most tokens that a conversation can have."""
        return self._native.describe()["capacity"]

    @property
    def vocabulary_size(self) -> int:
        return self._native.describe()["vocabulary_size"]

    @property
    def tokens(self) -> list[int]:
        """A copy of the conversation."""
        return [int(token) for token in np.frombuffer(self._native.tokens(), np.int32)]

    @property
    def cached_count(self) -> int:
        """How many of its tokens the model need not read again."""
        return self._native.describe()["cached_count"]

    def append(self, tokens: Iterable[int]) -> None:
        self._native.append(_token_array(tokens))

    def set_tokens(self, tokens: Iterable[int]) -> None:
        """Replaces the conversation, but keeps the cache of the beginning that both share."""
        self._native.set_tokens(_token_array(tokens))

    def rewind(self, count: int) -> None:
        """Keeps the first `count` tokens."""
        self._native.rewind(_count("the count", count))

    def prepare(self) -> None:
        """Plans and packs weights now, which the first run does otherwise."""
        self._native.prepare()

    def logits(self) -> npt.NDArray[np.float32]:
        """Those of the next token."""
        return np.frombuffer(self._native.logits(), np.float32).copy()

    def score(self, tokens: Iterable[int]) -> npt.NDArray[np.float32]:
        """Appends the tokens, and gives each one's log-probability after all before it."""
        return np.frombuffer(self._native.score(_token_array(tokens)), np.float32).copy()

    def stream(
        self,
        max_tokens: int | None = None,
        sampling: Sampling = _GREEDY,
        *,
        stop_tokens: Iterable[int] = (),
        ignore_stop: bool = False,
        log_probabilities: bool = False,
    ) -> Iterator[GeneratedToken]:
        """Appends and yields tokens, up to and including one of the model's or of `stop_tokens`.

        A cache that fills first raises InvalidArgumentError, and keeps what was generated.
        """
        stops = _token_array(stop_tokens)
        top_k, seed = _count("top_k", sampling.top_k), _count("the seed", sampling.seed)
        turns = itertools.count() if max_tokens is None else range(_count("max_tokens", max_tokens))
        for _ in turns:
            token, score, is_stop = self._native.next_token(
                sampling.temperature, top_k, sampling.top_p, seed, stops, bool(log_probabilities)
            )
            yield GeneratedToken(token, is_stop, score if log_probabilities else None)
            if is_stop and not ignore_stop:
                return

    def generate(
        self,
        max_tokens: int | None = None,
        sampling: Sampling = _GREEDY,
        *,
        stop_tokens: Iterable[int] = (),
        ignore_stop: bool = False,
    ) -> list[int]:
        """The ids that `stream` gives."""
        tokens = self.stream(max_tokens, sampling, stop_tokens=stop_tokens, ignore_stop=ignore_stop)
        return [token.id for token in tokens]

    def save(self) -> bytes:
        """The tokens and the filled part of the cache, for `restore` with the same model."""
        return self._native.save()

    def restore(self, saved: bytes) -> None:
        self._native.restore(bytes(memoryview(saved)))
