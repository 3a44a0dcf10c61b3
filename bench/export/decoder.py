"""One decoding step of distilgpt2, with a fixed-size KV cache as inputs and outputs."""

import samples
import torch
import transformers
from float_model import FloatModel
from litert_torch.generative.custom_ops.dynamic_update_slice import dynamic_update_slice

SOURCE = "distilbert/distilgpt2"
CACHE_LENGTH = 256
PROMPT_LENGTH = 200


class FixedCache:
    """The part of Transformers' cache interface that attention calls, without mutation."""

    def __init__(self, tensors: tuple[torch.Tensor, ...], position: torch.Tensor) -> None:
        self.tensors = list(tensors)  # Keys then values, layer by layer.
        self.position = position

    def update(
        self, key: torch.Tensor, value: torch.Tensor, layer: int, **_: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return self._write(2 * layer, key), self._write(2 * layer + 1, value)

    def _write(self, index: int, row: torch.Tensor) -> torch.Tensor:
        # Each format gets its usual spelling; LiteRT's own language models use this operator.
        if torch.onnx.is_in_onnx_export():
            written = self.tensors[index].index_copy(2, self.position.long(), row)
        else:
            zero = torch.zeros((), dtype=torch.int32)
            start = [zero, zero, self.position[0], zero]
            written = dynamic_update_slice(self.tensors[index], row, start)
        self.tensors[index] = written
        return written


class DecodeStep(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, token: torch.Tensor, position: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        body = self.model.transformer
        cache = FixedCache(past, position)
        visible = torch.arange(CACHE_LENGTH, dtype=torch.int32) <= position
        mask = torch.where(visible, 0.0, torch.finfo(torch.float32).min).view(1, 1, 1, -1)
        state = body.wte(token) + body.wpe(position)
        for block in body.h:
            state = block(state, cache, mask)
        return self.model.lm_head(body.ln_f(state)), *cache.tensors


def distilgpt2_decode() -> FloatModel:
    model = transformers.AutoModelForCausalLM.from_pretrained(SOURCE).eval()
    ids = transformers.AutoTokenizer.from_pretrained(SOURCE)(samples.TEXT, return_tensors="pt")
    prompt, token = ids.input_ids[:, : PROMPT_LENGTH + 1].split(PROMPT_LENGTH, dim=1)
    cache = transformers.DynamicCache(config=model.config)
    with torch.no_grad():
        model(prompt, cache=cache, use_cache=True)
        past = [
            torch.nn.functional.pad(tensor, (0, 0, 0, CACHE_LENGTH - PROMPT_LENGTH))
            for layer in cache.layers
            for tensor in (layer.keys, layer.values)
        ]
        expected = model(token, cache=cache, use_cache=True).logits

    position = torch.tensor([PROMPT_LENGTH], dtype=torch.int32)
    step = FloatModel(
        DecodeStep(model).eval(),
        (token.int(), position, *past),
        SOURCE,
        f"Decodes the token at position {PROMPT_LENGTH} with a cache of {CACHE_LENGTH}.",
    )
    # The step is our own wiring, so hold it to the model's own decoding.
    torch.testing.assert_close(step.run()[0], expected, rtol=1e-4, atol=1e-3)
    return step
