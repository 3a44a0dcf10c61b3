"""Prints the greedy tokens of a Transformers model as JSON: original_tokens.py MODEL COUNT TOKEN...

It runs in the exporter's environment.
"""

import json
import sys

import torch
from transformers import AutoModelForCausalLM


def main(source: str, count: str, *prompt: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    tokens, unread, cache = [], list(map(int, prompt)), None
    with torch.no_grad():
        for _ in range(int(count)):
            step = model(torch.tensor([unread]), past_key_values=cache, use_cache=True)
            unread, cache = [int(step.logits[0, -1].argmax())], step.past_key_values
            tokens += unread
    print(json.dumps(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
