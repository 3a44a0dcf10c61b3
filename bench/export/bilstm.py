"""A NER tagger whose masked BiLSTM head unrolls into thousands of small operators."""

from collections.abc import Iterable

import samples
import torch
import transformers
from encoders import MINILM
from float_model import FloatModel

TOKENS = 128
HIDDEN = 256
TAGS = 9  # CoNLL-2003: four kinds of entity, begun or continued, and "outside".
NOTE = "The head is untrained: its weights are PyTorch's seeded initial values."


class Head(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, features: int) -> None:
        super().__init__()
        self.ahead = torch.nn.LSTMCell(features, HIDDEN)
        self.back = torch.nn.LSTMCell(features, HIDDEN)
        self.classifier = torch.nn.Linear(2 * HIDDEN, TAGS)

    def forward(self, features: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        keep = mask.unsqueeze(-1).float()
        ahead = _scan(self.ahead, features, keep, range(TOKENS))
        back = _scan(self.back, features, keep, reversed(range(TOKENS)))
        return self.classifier(torch.cat([ahead, back], dim=-1))


def _scan(
    cell: torch.nn.LSTMCell, features: torch.Tensor, keep: torch.Tensor, steps: Iterable[int]
) -> torch.Tensor:
    """Padding leaves the state as it was. Packed sequences do the same, but do not export."""
    h = c = features.new_zeros(features.shape[0], HIDDEN)
    states = {}
    for t in steps:
        next_h, next_c = cell(features[:, t], (h, c))
        m = keep[:, t]
        h = states[t] = m * next_h + (1 - m) * h
        c = m * next_c + (1 - m) * c
    return torch.stack([states[t] for t in range(TOKENS)], dim=1)


class Tagger(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(MINILM)
        torch.manual_seed(0)  # The head is the same with and without its encoder.
        self.head = Head(self.encoder.config.hidden_size)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(ids, mask).last_hidden_state, mask)


def ner_bilstm() -> FloatModel:
    inputs = samples.padded_tokens(MINILM, TOKENS)
    return FloatModel(Tagger().eval(), inputs, f"{MINILM} with a BiLSTM head", NOTE)


def ner_bilstm_head() -> FloatModel:
    tagger = Tagger().eval()
    ids, mask = samples.padded_tokens(MINILM, TOKENS)
    with torch.no_grad():
        features = tagger.encoder(ids, mask).last_hidden_state
    return FloatModel(tagger.head, (features, mask), f"A BiLSTM head for {MINILM}", NOTE)
