"""Small text encoders, spelt in the ways that converters spell them.

encoder = Encoder(mask="select", head="mean")
outputs = runner_for(encoder.content).run(encoder.inputs([[1, 1, 1, 0, ...]]))
"""

import numpy as np

from support.builder import Quant
from support.graphs import FloatGraph, layer_norm

LOWEST = float(np.finfo(np.float32).min)
VOCABULARY = 50


def right_padded(*counts, length=40):
    """Which positions are real, for a batch of sentences with so many tokens."""
    return np.arange(length) < np.array(counts)[:, None]


class Encoder:
    """Its inputs are `ids` and, unless the mask is made of those, `mask`.

    `mask` and `head` name methods below. With `flat`, states are [batch * positions, width], as
    in TensorFlow's BERT. With `by_head`, a batched product is a FULLY_CONNECTED for each head,
    as from old converters. `inside` is applied to the states after the first layer.
    """

    def __init__(self, mask="additive", head="tokens", *, batch=1, length=40, width=32, layers=2,
                 hidden=-10000.0, flat=False, fused_qkv=False, dynamic_range=False,
                 by_head=False, inside=None):  # fmt: skip
        self.g = g = FloatGraph(seed=3)
        self.batch, self.length, self.width, self.heads = batch, length, width, 2
        self.hidden, self.fused_qkv, self.dynamic_range = hidden, fused_qkv, dynamic_range
        self.kind, self.by_head = mask, by_head
        self.ids = g.input(np.ones((batch, length)), "int32", name="ids")
        if mask == "from_ids":
            self.is_real = g.op("NOT_EQUAL", [self.ids, g.const(1, "int32")], dtype="bool")
        else:
            given = g.input(np.ones((batch, length)), "int32", name="mask")
            compare = "EQUAL" if mask == "inverted" else "NOT_EQUAL"
            self.is_real = g.op(compare, [given, g.const(0, "int32")], dtype="bool")
        self.weights = g.op("CAST", [self.is_real])
        self.apply_mask = getattr(self, f"mask_{mask}")()

        table = g.const(g.rng.normal(size=(VOCABULARY, width)))
        x = g.op("GATHER", [table, self.ids], (batch, length, width))
        x = layer_norm(g, g.op("ADD", [x, g.const(g.rng.normal(size=(1, length, width)))]))
        if flat:
            x = g.reshape(x, batch * length, width)
        for layer in range(layers):
            x = self.layer(x)
            if inside and layer == 0:
                x = inside(g, x)
        self.states = g.reshape(x, batch, length, width)
        self.content = g.build(getattr(self, f"head_{head}")(self.states))

    def inputs(self, real, seed=0):
        real = np.asarray(real, bool)
        tokens = np.random.default_rng(seed).integers(2, VOCABULARY, real.shape)
        ids = np.where(real, tokens, 1).astype(np.int32)
        if self.kind == "from_ids":
            return [ids]
        return [ids, (real ^ (self.kind == "inverted")).astype(np.int32)]

    def linear(self, x, outputs):
        g = self.g
        matrix, bias = g.weights(x.shape[-1], outputs)
        if self.dynamic_range:
            steps = Quant(np.abs(matrix.data).max(1) / 127)
            matrix = g.const(steps.quantize(matrix.data, "int8"), "int8", steps)
        return g.dense(x, (matrix, bias))

    def multiply(self, a, b):
        """Each matrix of `a` times the transpose of that of `b`."""
        g, shape = self.g, (*a.shape[:2], b.shape[1])
        if not self.by_head:
            return g.op("BATCH_MATMUL", [a, b], shape, adj_y=True)

        def matrices(x):
            parts = [g.tensor(x.shape[1:]) for _ in range(shape[0])]
            return g.op("UNPACK", [x], (), outputs=parts, num=shape[0], axis=0)

        zeros = g.const(np.zeros(shape[2]))
        products = [g.dense(x, (y, zeros)) for x, y in zip(matrices(a), matrices(b), strict=True)]
        return g.op("PACK", products, shape, values_count=shape[0], axis=0)

    def layer(self, x):
        g, batch, length, width, heads = self.g, self.batch, self.length, self.width, self.heads
        if self.fused_qkv:
            parts = [g.tensor(x.shape) for _ in range(3)]
            g.op("SPLIT", [g.const(-1, "int32"), self.linear(x, 3 * width)], (), outputs=parts,
                 num_splits=3)  # fmt: skip
        else:
            parts = [self.linear(x, width) for _ in range(3)]
        depth = width // heads
        query, key, value = (
            g.reshape(g.transpose(g.reshape(part, batch, length, heads, depth), 0, 2, 1, 3),
                      batch * heads, length, depth)
            for part in parts
        )  # fmt: skip
        scores = self.multiply(query, key)
        scores = g.op("MUL", [g.reshape(scores, batch, heads, length, length), g.const(0.25)])
        logits = g.reshape(self.apply_mask(scores), batch * heads, length, length)
        context = self.multiply(g.op("SOFTMAX", [logits], beta=1.0), g.transpose(value, 0, 2, 1))
        context = g.transpose(g.reshape(context, batch, heads, length, width // heads), 0, 2, 1, 3)
        x = layer_norm(g, g.op("ADD", [x, self.linear(g.reshape(context, *x.shape), width)]))
        inner = g.op("GELU", [self.linear(x, 2 * width)])
        return layer_norm(g, g.op("ADD", [x, self.linear(inner, width)]))

    # Masks. Each returns what it does to the scores.

    def for_keys(self, x):
        return self.g.op("RESHAPE", [x, self.g.ints(self.batch, 1, 1, self.length)],
                         (self.batch, 1, 1, self.length), x.dtype)  # fmt: skip

    def bias_of(self, weights):
        g = self.g
        return g.op("MUL", [g.op("SUB", [g.const(1), weights]), g.const(self.hidden)])

    def adding(self, bias):
        return lambda scores: self.g.op("ADD", [scores, bias])

    def mask_additive(self):
        return self.adding(self.bias_of(self.for_keys(self.weights)))

    mask_from_ids = mask_inverted = mask_additive

    def mask_none(self):
        return lambda scores: scores

    def mask_select(self):
        keys, hidden = self.for_keys(self.is_real), self.g.const(self.hidden)
        return lambda scores: self.g.op("SELECT_V2", [keys, scores, hidden])

    def mask_multiplied(self):
        keys = self.for_keys(self.weights)
        bias = self.bias_of(keys)
        return lambda scores: self.g.op("ADD", [self.g.op("MUL", [scores, keys]), bias])

    def mask_pairs(self):
        """Keras hides padded queries too."""
        queries = self.g.reshape(self.weights, self.batch, 1, self.length, 1)
        return self.adding(self.bias_of(self.g.op("MUL", [queries, self.for_keys(self.weights)])))

    def mask_gathered(self):
        """PyTorch's exports index the mask, and broadcast it over the queries."""
        g, batch, length = self.g, self.batch, self.length
        places = np.stack(np.indices((batch, length)), -1).reshape(batch, 1, 1, length, 2)
        keys = g.op("GATHER_ND", [self.is_real, g.const(places, "int32")], places.shape[:4], "bool")
        both = g.op(
            "LOGICAL_AND", [g.const(np.ones((1, 1, length, 1)), "bool"), keys], dtype="bool"
        )
        return self.adding(g.op("SELECT_V2", [both, g.const(0), g.const(self.hidden)]))

    def mask_causal(self):
        g, add_padding = self.g, self.mask_additive()
        is_past = g.const(np.tri(self.length).reshape(1, 1, self.length, self.length), "bool")
        return lambda scores: add_padding(g.op("SELECT_V2", [is_past, scores, g.const(-1e9)]))

    def mask_relative(self):
        """A bias for each head and pair of positions, as in T5."""
        bias = self.g.const(self.g.rng.normal(size=(1, self.heads, self.length, self.length)))
        return self.adding(self.g.op("ADD", [bias, self.bias_of(self.for_keys(self.weights))]))

    # Heads

    def head_tokens(self, x):
        return self.linear(x, 5)

    def head_channels_first(self, x):
        return self.g.transpose(self.linear(x, 5), 2, 0, 1)

    def head_spans(self, x):
        ends = [self.g.tensor(x.shape[:2]) for _ in range(2)]
        return self.g.op("UNPACK", [self.linear(x, 2)], (), outputs=ends, num=2, axis=2)

    def token_at(self, x, position):
        token = self.g.slice(x, (0, position, 0), (self.batch, 1, self.width))
        return self.g.op("TANH", [self.linear(self.g.reshape(token, self.batch, self.width), 8)])

    def head_first(self, x):
        return self.token_at(x, 0)

    def head_last(self, x):
        return self.token_at(x, self.length - 1)

    def head_last_real(self, x):
        g = self.g
        count = g.op("SUM", [self.weights, g.ints(1)], (self.batch, 1), keep_dims=True)
        last = g.op("RELU", [g.op("SUB", [count, g.const(1)])])
        rows = g.concat([g.const(np.arange(self.batch)[:, None]), last], 1)
        return g.op("GATHER_ND", [x, g.op("CAST", [rows], dtype="int32")], (self.batch, self.width))

    def over_positions(self, kind, x):
        return self.g.op(kind, [x, self.g.ints(1)], (self.batch, x.shape[2]))

    def column_of(self, x):
        shape = (self.batch, self.length, 1)
        return self.g.op("RESHAPE", [x, self.g.ints(*shape)], shape, x.dtype)

    def head_mean(self, x):
        g, weights = self.g, self.column_of(self.weights)
        count = g.op("MAXIMUM", [self.over_positions("SUM", weights), g.const(1e-9)])
        return g.op("DIV", [self.over_positions("SUM", g.op("MUL", [x, weights])), count])

    def head_mean_of_all(self, x):
        return self.over_positions("MEAN", self.head_zeroed(x))

    def head_zeroed(self, x):
        return self.g.op("MUL", [x, self.column_of(self.weights)])

    def head_product(self, x):
        row = self.g.reshape(self.weights, self.batch, 1, self.length)
        return self.g.op("BATCH_MATMUL", [row, x], (self.batch, 1, self.width))

    def head_max(self, x):
        kept = self.g.op("SELECT_V2", [self.column_of(self.is_real), x, self.g.const(-1e9)])
        return self.over_positions("REDUCE_MAX", kept)

    def head_attended(self, x):
        g = self.g
        scores = g.reshape(self.linear(x, 1), self.batch, self.length)
        shares = g.op("SOFTMAX", [g.op("ADD", [scores, self.bias_of(self.weights)])], beta=1.0)
        return self.over_positions("SUM", g.op("MUL", [x, self.column_of(shares)]))

    def head_unmasked_mean(self, x):
        return self.over_positions("MEAN", x)

    def head_shifted_mean(self, x):
        return self.over_positions("SUM", self.g.op("ADD", [self.head_zeroed(x), x]))

    def head_mean_of_padding(self, x):
        weights = self.g.op("SUB", [self.g.const(1), self.column_of(self.weights)])
        return self.over_positions("SUM", self.g.op("MUL", [x, weights]))
