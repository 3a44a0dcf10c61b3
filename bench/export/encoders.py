"""Pretrained text, image and audio encoders, as Transformers defines them."""

import samples
import torch
import transformers
from float_model import FloatModel

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Field(torch.nn.Module):  # type: ignore[misc]
    """Returns one tensor of a Transformers result, since converters want plain tensors."""

    def __init__(self, model: torch.nn.Module, field: str) -> None:
        super().__init__()
        self.model = model
        self.field = field

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs)[self.field]


class SentenceEmbedding(torch.nn.Module):  # type: ignore[misc]
    """The whole Sentence Transformers pipeline: encoder, masked mean, unit length."""

    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.encoder(ids, mask).last_hidden_state
        weights = mask.unsqueeze(-1).float()
        mean = (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)
        return torch.nn.functional.normalize(mean, dim=1)


def minilm() -> FloatModel:
    module = SentenceEmbedding(transformers.AutoModel.from_pretrained(MINILM))
    return FloatModel(module.eval(), samples.padded_tokens(MINILM, 128), MINILM)


def bert_ner(tokens: int) -> FloatModel:
    source = "dslim/bert-base-NER"
    model = transformers.AutoModelForTokenClassification.from_pretrained(source)
    return FloatModel(Field(model, "logits").eval(), samples.padded_tokens(source, tokens), source)


def resnet50() -> FloatModel:
    source = "microsoft/resnet-50"
    model = transformers.AutoModelForImageClassification.from_pretrained(source)
    return FloatModel(Field(model, "logits").eval(), (samples.photo(),), source)


def dinov2_small() -> FloatModel:
    source = "facebook/dinov2-small"
    model = transformers.AutoModel.from_pretrained(source)
    return FloatModel(Field(model, "last_hidden_state").eval(), (samples.photo(),), source)


def whisper_tiny_encoder() -> FloatModel:
    source = "openai/whisper-tiny"
    encoder = transformers.WhisperModel.from_pretrained(source).encoder
    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    rate = extractor.sampling_rate
    mel = extractor(samples.vowels(25, rate), sampling_rate=rate, return_tensors="pt")
    return FloatModel(Field(encoder, "last_hidden_state").eval(), (mel.input_features,), source)
