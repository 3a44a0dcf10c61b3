"""Checks Keel's results on the exported SmolLM2-135M-Instruct.

In float32, its greedy tokens must be those of the original model. Quantized, its perplexity on a
text must be within 1% of LiteRT's on the same file. Over a thousand tokens or fewer, rounding alone
can move it further than that. In each precision, a restored conversation must go on with the same
tokens. The exit status is 1 if any of that fails.
"""

import argparse
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel

import keel
from keel.text import Tokenizer
from language_race import peers

_HERE = Path(__file__).parent
_GREEDY_TOKENS = 64
_PROMPT_TOKENS = 20


def original_tokens(prompt: list[int]) -> list[int]:
    python = peers.CACHE / "export-venv" / "bin" / "python"
    command = [python, _HERE / "original_tokens.py", peers.SOURCE_MODEL, _GREEDY_TOKENS, *prompt]
    return list(json.loads(subprocess.check_output(list(map(str, command)))))


def litert_perplexity(path: Path, tokens: list[int]) -> float:
    """Each cache is one buffer for input and output, so that no step copies it."""
    model = CompiledModel.from_file(str(path))
    details = model.get_input_tensor_details("decode")
    inputs = {name: model.create_input_buffer_by_name("decode", name) for name in details}
    for name, each in details.items():
        inputs[name].write(np.zeros(each["shape"], each["dtype"]))
    results = model.get_output_tensor_details("decode")
    outputs = {name: inputs[name] for name in results if name in inputs}
    outputs["logits"] = model.create_output_buffer_by_name("decode", "logits")
    mask = np.full(details["mask"]["shape"], -0.7 * np.finfo(np.float32).max, np.float32)
    surprise = 0.0
    for position, following in enumerate(tokens[1:]):
        mask[..., position] = 0
        inputs["mask"].write(mask)
        inputs["tokens"].write(np.array([[tokens[position]]], np.int32))
        inputs["input_pos"].write(np.array([position], np.int32))
        model.run_by_name("decode", inputs, outputs)
        logits = outputs["logits"].read(results["logits"]["shape"][-1], np.float32)
        surprise += np.logaddexp.reduce(logits.astype(np.float64)) - logits[following]
    return math.exp(surprise / (len(tokens) - 1))


def keel_perplexity(model: keel.Model, tokens: list[int]) -> float:
    generator = keel.Generator(model)
    generator.append(tokens[:1])
    return math.exp(-np.mean(generator.score(tokens[1:])))


def goes_on_alike(model: keel.Model, prompt: list[int]) -> bool:
    original, restored = keel.Generator(model), keel.Generator(model)
    original.append(prompt)
    original.generate(8, ignore_stop=True)
    restored.restore(original.save())
    return original.generate(32, ignore_stop=True) == restored.generate(32, ignore_stop=True)


def check(precision: str, text: str, token_count: int) -> bool:
    path = peers.litertlm(f"smollm2_{precision}")
    model = keel.Model(path)
    tokens = Tokenizer(model).encode(text)[:token_count]
    prompt = tokens[:_PROMPT_TOKENS]
    if precision == "f32":
        generator = keel.Generator(model)
        generator.append(prompt)
        holds = generator.generate(_GREEDY_TOKENS, ignore_stop=True) == original_tokens(prompt)
        print(
            f"f32: {_GREEDY_TOKENS} greedy tokens {'equal' if holds else 'differ from'} PyTorch's"
        )
    else:
        ours = keel_perplexity(model, tokens)
        theirs = litert_perplexity(path.with_suffix(".tflite"), tokens)
        holds = abs(ours / theirs - 1) <= 0.01
        print(f"{precision}: perplexity {ours:.3f}, LiteRT's {theirs:.3f} ({len(tokens)} tokens)")
    is_restored = goes_on_alike(model, prompt)
    print(f"{precision}: a restored conversation {'goes on alike' if is_restored else 'differs'}")
    return holds and is_restored


def main() -> int:
    parser = argparse.ArgumentParser("bench/language-accuracy", description=__doc__)
    parser.add_argument("--text", type=Path, default=_HERE.parents[1] / "docs/gpu-fallback.md")
    parser.add_argument("--tokens", type=int, default=4000, help="the most to take of the text")
    arguments = parser.parse_args()
    if arguments.tokens < 2:
        parser.error("a perplexity needs two tokens")
    precisions = ("f32", "int8", "int4")
    peers.export([f"smollm2_{precision}" for precision in precisions])
    text = arguments.text.read_text(encoding="utf-8")
    results = [check(precision, text, arguments.tokens) for precision in precisions]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
