"""The exported models of the benchmark suite, in the order in which they are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import bilstm
import decoder
import encoders
import language
from float_model import FloatModel


@dataclass(frozen=True)
class Converted:
    group: Literal["float convolutional", "transformer", "recurrent"]
    load: Callable[[], FloatModel]


@dataclass(frozen=True)
class LanguageModel:
    source: str
    cache_length: int


@dataclass(frozen=True)
class Quantized:
    parent: str
    precision: Literal["int8", "int4"]


_PRETRAINED = {
    "minilm": Converted("transformer", encoders.minilm),
    "resnet50": Converted("float convolutional", encoders.resnet50),
    "bert_ner_128": Converted("transformer", partial(encoders.bert_ner, 128)),
    "dinov2_small": Converted("transformer", encoders.dinov2_small),
    "whisper_tiny_encoder": Converted("transformer", encoders.whisper_tiny_encoder),
    "distilgpt2_decode": Converted("transformer", decoder.distilgpt2_decode),
    "bert_ner_256": Converted("transformer", partial(encoders.bert_ner, 256)),
}

MODELS: dict[str, Converted | LanguageModel | Quantized] = {
    **{f"{stem}_f32": entry for stem, entry in _PRETRAINED.items()},
    **{f"{stem}_int8": Quantized(f"{stem}_f32", "int8") for stem in _PRETRAINED},
    "distilgpt2_decode_int4": Quantized("distilgpt2_decode_f32", "int4"),
    "ner_bilstm_f32": Converted("recurrent", bilstm.ner_bilstm),
    "ner_bilstm_head_f32": Converted("recurrent", bilstm.ner_bilstm_head),
    "smollm2_f32": LanguageModel(language.SMOLLM2, cache_length=4096),
    "smollm2_int8": Quantized("smollm2_f32", "int8"),
    "smollm2_int4": Quantized("smollm2_f32", "int4"),
    "smollm2_cache512_f32": LanguageModel(language.SMOLLM2, cache_length=512),
    "smollm2_cache512_int8": Quantized("smollm2_cache512_f32", "int8"),
    "smollm2_cache512_int4": Quantized("smollm2_cache512_f32", "int4"),
}
