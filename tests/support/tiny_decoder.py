"""A language model with random weights, in the signatures of LiteRT's exporter and in numpy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from support import containers
from support.builder import Graph

WIDTH, HEAD, GROUP = 16, 8, 2  # Two query heads share one of keys and values.
START, END = 1, 2
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)
OTHER_NAMES = {"tokens": "token_ids", "input_pos": "positions", "mask": "attn_mask"}


@dataclass(frozen=True)
class TinyDecoder:
    capacity: int = 40
    vocabulary: int = 50
    prefills: tuple = (8,)
    layers: int = 2
    mask: str | None = "float32"  # Without one, the model makes it from the positions.
    index_type: str = "int32"
    has_other_names: bool = False
    has_embedder: bool = False
    has_layer_embedder: bool = False
    has_range: bool = False  # It writes the cache where `param_tensor` says.
    has_recurrence: bool = False  # A running sum, which no position indexes.
    seed: int = 0

    @cached_property
    def weights(self):
        rng = np.random.default_rng(self.seed)
        shapes = {"token": (self.vocabulary, WIDTH), "position": (self.capacity, WIDTH)}
        shapes["extra"] = shapes["token"]
        for i in range(self.layers):
            shapes |= {f"{name}{i}": (HEAD, WIDTH) for name in "kv"}
            shapes |= {f"{name}{i}": (WIDTH, WIDTH) for name in "qo"}
        return {name: rng.normal(0, 0.4, shape).astype("float32") for name, shape in shapes.items()}

    def logits(self, tokens):
        """Those after each token, in float64 and with no cache."""
        w, count = {k: v.astype(np.float64) for k, v in self.weights.items()}, len(tokens)
        x = w["token"][tokens] + w["position"][:count]
        if self.has_layer_embedder:
            x = x + w["extra"][tokens]
        if self.has_recurrence:
            x = x + np.tanh(np.cumsum(x, 0))
        for i in range(self.layers):
            queries = (x @ w[f"q{i}"].T).reshape(count, GROUP, HEAD)
            scores = np.einsum("tgd,sd->gts", queries, x @ w[f"k{i}"].T)
            powers = np.exp(scores - scores.max()) * np.tri(count)
            mixed = powers / powers.sum(-1, keepdims=True) @ (x @ w[f"v{i}"].T)
            x = x + np.tanh(mixed.transpose(1, 0, 2).reshape(count, WIDTH) @ w[f"o{i}"].T)
        return x @ w["position"][:WIDTH].T @ w["token"].T

    def log_probabilities(self, tokens):
        logits = self.logits(tokens)
        return logits - np.log(np.exp(logits).sum(-1, keepdims=True))

    def greedy(self, prompt, count):
        tokens = list(prompt)
        for _ in range(count):
            tokens.append(int(self.logits(tokens)[-1].argmax()))
        return tokens[len(prompt) :]

    def graph(self):
        main = Graph()
        self._add_signature(main, "decode", 1)
        for length in self.prefills:
            self._add_signature(main.subgraph(), f"prefill_{length}", length)
        return main

    def embedder(self, table="token"):
        g = Graph()
        token = g.parameter((1, 1), "int32")
        found = g.op("GATHER", [g.const(self.weights[table]), token], (1, 1, WIDTH))
        return g.returns(found).signature("embedder", {"token_ids": token}).build()

    def litertlm(self, *sections, **metadata):
        sections = [
            (containers.METADATA, None, containers.llm_metadata(**metadata)),
            *sections,
            (containers.MODEL, containers.DECODER, self.graph().build()),
        ]
        if self.has_embedder:
            sections.append((containers.MODEL, containers.EMBEDDER, self.embedder()))
        if self.has_layer_embedder:
            sections.append(
                (containers.MODEL, "tf_lite_per_layer_embedder", self.embedder("extra"))
            )
        return containers.litertlm(sections)

    def _add_signature(self, g, key, length):
        inputs, outputs, w = {}, {}, self.weights

        def take(name, shape, dtype="float32"):
            name = OTHER_NAMES.get(name, name) if self.has_other_names else name
            inputs[name] = g.parameter(shape, dtype)
            return inputs[name]

        def reshape(x, *shape):
            return g.op("RESHAPE", [x, g.ints(*shape)], shape)

        def linear(x, matrix):
            return g.op("FULLY_CONNECTED", [x, g.const(matrix), None], (length, len(matrix)))

        def add(a, b):
            return g.op("ADD", [a, b], a.shape)

        def transpose(x, *order):
            return g.op("TRANSPOSE", [x, g.ints(*order)], [x.shape[axis] for axis in order])

        def first_of(x):
            narrow = g.op("CAST", [reshape(x, np.prod(x.shape))], dtype="int32")
            return g.op("SLICE", [narrow, g.ints(0), g.ints(1)], (1,))

        positions = take("input_pos", (length,), self.index_type)
        if self.has_embedder:
            x = take("embeddings", (1, length, WIDTH))
        else:
            x = g.op("GATHER", [g.const(w["token"]), take("tokens", (1, length), self.index_type)])
        x = add(reshape(x, length, WIDTH), g.op("GATHER", [g.const(w["position"]), positions]))
        if self.has_layer_embedder:
            x = add(x, reshape(take("per_layer_embeddings", (1, length, 1, WIDTH)), length, WIDTH))
        if self.has_recurrence:
            sums = add(g.op("CUMSUM", [x, g.const(0)], x.shape), take("kv_cache_c_0", (1, WIDTH)))
            last = [sums, g.ints(length - 1, 0), g.ints(1, WIDTH)]
            outputs["kv_cache_c_0"] = g.op("SLICE", last, (1, WIDTH))
            x = add(x, g.op("TANH", [sums]))

        shape = (1, 1, length, self.capacity)
        if self.mask:
            mask = take("mask", shape, self.mask)
        else:
            places = g.const(np.arange(self.capacity).reshape(1, 1, 1, -1), self.index_type)
            mask = g.op("LESS_EQUAL", [places, reshape(positions, length, 1)], shape, "bool")
        if self.mask == "float16":
            mask = g.op("CAST", [mask], shape, "float32")
        mask = g.op("CONCATENATION", [mask] * GROUP, axis=2)
        start = first_of(
            take("param_tensor", (1, 1, 1, 7), "int32") if self.has_range else positions
        )

        def update(name, rows, axis):
            cache = take(
                name, [self.capacity if i == axis else n for i, n in enumerate(rows.shape)]
            )
            place = [start if i == axis else g.ints(0) for i in range(4)]
            operands = [cache, rows, g.op("CONCATENATION", place, (4,), axis=0)]
            outputs[name] = g.op("DYNAMIC_UPDATE_SLICE", operands, cache.shape)
            return outputs[name]

        for i in range(self.layers):
            keys, values = (reshape(linear(x, w[f"{n}{i}"]), 1, 1, length, HEAD) for n in "kv")
            keys = update(f"kv_cache_k_{i}", keys, 2)
            values = update(f"kv_cache_v_{i}", transpose(values, 0, 1, 3, 2), 3)
            queries = transpose(reshape(linear(x, w[f"q{i}"]), 1, length, GROUP, HEAD), 0, 2, 1, 3)
            scores = g.op(
                "BATCH_MATMUL", [reshape(queries, 1, 1, GROUP * length, HEAD), keys], adj_y=True
            )
            if self.mask in ("bool", None):
                scores = g.op("SELECT_V2", [mask, scores, g.const(-1e30)], dtype="float32")
            else:
                scores = g.op("ADD", [scores, mask])
            shares = g.op("SOFTMAX", [scores], beta=1.0)
            mixed = reshape(g.op("BATCH_MATMUL", [shares, values], adj_y=True), GROUP, length, HEAD)
            mixed = reshape(transpose(mixed, 1, 0, 2), length, WIDTH)
            x = add(x, g.op("TANH", [linear(mixed, w[f"o{i}"])]))
        if key == "decode":
            logits = linear(linear(x, w["position"][:WIDTH]), w["token"])
            outputs["logits"] = reshape(logits, 1, 1, self.vocabulary)
        g.returns(outputs.values()).signature(key, inputs, outputs)


def byte_tokenizer():
    """A tokenizer.json with three special tokens, and then one for each byte."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    special = ["<pad>", "<s>", "</s>"]
    pieces = special + sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    return tokenizer.to_str()


# tests/data/formats/decoder.litertlm is its chat_file().
TALKER = TinyDecoder(capacity=128, vocabulary=259, layers=1)


def chat_file(model=TALKER, **metadata):
    metadata = {"start": "<s>", "stops": [[END]], "template": TEMPLATE} | metadata
    return model.litertlm(containers.tokenizer_section(byte_tokenizer()), **metadata)
