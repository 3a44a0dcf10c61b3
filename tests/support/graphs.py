"""Stress models of any size: the graphs that GPU compilers and other runtimes choke on.

    content, inputs = make("bilstm", size=14086)

As a program (python -m support.graphs), writes one with its inputs and LiteRT's outputs.
"""

import argparse
from pathlib import Path

import numpy as np

from support import litert
from support.builder import Graph


class FloatGraph(Graph):
    """A Graph that declares every shape, and where all is float32 unless it says otherwise."""

    def input(self, value, dtype="float32", quant=None, **details):
        return super().input(value, dtype, quant, **details)

    def const(self, value, dtype="float32", quant=None, **details):
        return super().const(value, dtype, quant, **details)

    def op(self, kind, inputs, /, shape=None, dtype="float32", **options):
        """The output's shape defaults to the broadcast of the inputs'."""
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in inputs))
        return super().op(kind, inputs, shape, dtype, **options)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, self.ints(*shape)], shape)

    def slice(self, x, begin, size):
        return self.op("SLICE", [x, self.ints(*begin), self.ints(*size)], size)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.ints(*order)], [x.shape[i] for i in order])

    def concat(self, parts, axis):
        shape = list(parts[0].shape)
        shape[axis] = sum(x.shape[axis] for x in parts)
        return self.op("CONCATENATION", parts, shape, axis=axis)

    def weights(self, inputs, outputs):
        """A matrix that preserves variance, and a small bias."""
        matrix = self.rng.normal(0, inputs**-0.5, (outputs, inputs))
        return self.const(matrix), self.const(self.rng.normal(0, 0.1, outputs))

    def dense(self, x, weights):
        shape = x.shape[:-1] + weights[0].shape[:1]
        return self.op("FULLY_CONNECTED", [x, *weights], shape, keep_num_dims=len(shape) > 2)

    def linear(self, x, outputs):
        return self.dense(x, self.weights(x.shape[-1], outputs))


def chain(g, size=4000):
    """`size` operators, MUL and ADD in turn, sharing two scalars (8 constant bytes)."""
    x = g.input(g.rng.normal(size=(1, 256)))
    # The whole chain halves its input. The factor is negative so a lost step shows.
    factor, offset = g.const(-(0.5 ** (2 / size))), g.const(0.25)
    for i in range(size):
        x = g.op("ADD", [x, offset]) if i % 2 else g.op("MUL", [x, factor])
    return [x]


def bilstm(g, size=6286, hidden=64, features=128):
    """An unrolled, masked, bidirectional LSTM: 49 operators a step, about `size` in all."""
    steps = max(1, round(size / 49))
    sequence = g.input(g.rng.normal(size=(1, steps, features)))
    mask = g.input((np.arange(steps) < steps - steps // 8).reshape(1, steps, 1))
    one, zeros = g.const(1), g.const(np.zeros((1, hidden)))
    frames = {}

    def frame(t):
        """Step t's features, mask and 1 - mask, which the two directions share."""
        if t not in frames:
            x = g.reshape(g.slice(sequence, (0, t, 0), (1, 1, features)), 1, features)
            keep = g.reshape(g.slice(mask, (0, t, 0), (1, 1, 1)), 1, 1)
            frames[t] = x, keep, g.op("SUB", [one, keep])
        return frames[t]

    def mix(a, a_weight, b, b_weight):
        return g.op("ADD", [g.op("MUL", [a, a_weight]), g.op("MUL", [b, b_weight])])

    directions = []
    for order in (range(steps), range(steps)[::-1]):
        from_x, from_h = g.weights(features, 4 * hidden), g.weights(hidden, 4 * hidden)
        h = c = zeros
        states = [zeros] * steps
        for t in order:
            x, keep, skip = frame(t)
            gates = g.op("ADD", [g.dense(x, from_x), g.dense(h, from_h)])
            enter, forget, candidate, leave = (
                g.op(name, [g.slice(gates, (0, i * hidden), (1, hidden))])
                for i, name in enumerate(("LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC"))
            )
            next_c = mix(c, forget, candidate, enter)
            next_h = g.op("MUL", [leave, g.op("TANH", [next_c])])
            if t != order[-1]:  # Nothing reads the last cell state, so a converter drops it.
                c = mix(next_c, keep, c, skip)
            h = states[t] = mix(next_h, keep, h, skip)
        directions.append(g.op("PACK", states, (1, steps, hidden), values_count=steps, axis=1))
    return [g.linear(g.concat(directions, 2), 16)]


def layer_norm(g, x):
    *outer, width = x.shape

    def average(y):
        return g.op("MEAN", [y, g.ints(len(outer))], [*outer, 1], keep_dims=True)

    mean = average(x)
    variance = average(g.op("SQUARED_DIFFERENCE", [x, mean]))
    scale = g.op("RSQRT", [g.op("ADD", [variance, g.const(1e-12)])])
    x = g.op("MUL", [g.op("SUB", [x, mean]), scale])
    x = g.op("MUL", [x, g.const(g.rng.normal(1, 0.1, width))])
    return g.op("ADD", [x, g.const(g.rng.normal(0, 0.1, width))])


def encoder(g, size=6):
    """A BERT-style encoder of `size` layers. The last eighth of the tokens is padding."""
    length, width, heads, vocabulary = 128, 384, 12, 1000
    depth = width // heads
    real = np.arange(length) < length - length // 8
    ids = g.input(g.rng.integers(1, vocabulary, (1, length)) * real, "int32")
    mask = g.input(real.reshape(1, length), "int32")
    padding = g.op("EQUAL", [mask, g.const(0, "int32")], dtype="bool")
    bias = g.op("SELECT_V2", [padding, g.const(np.finfo(np.float32).min), g.const(0)])
    bias = g.reshape(bias, 1, 1, 1, length)
    words = g.const(g.rng.normal(size=(vocabulary, width)))
    x = g.op("GATHER", [words, ids], (1, length, width))
    x = layer_norm(g, g.op("ADD", [x, g.const(g.rng.normal(size=(1, length, width)))]))

    def project(y, *order):
        return g.transpose(g.reshape(g.linear(y, width), 1, length, heads, depth), *order)

    for _ in range(size):
        query, key, value = project(x, 0, 2, 1, 3), project(x, 0, 2, 3, 1), project(x, 0, 2, 1, 3)
        scores = g.op("BATCH_MATMUL", [query, key], (1, heads, length, length))
        scores = g.op("ADD", [g.op("MUL", [scores, g.const(depth**-0.5)]), bias])
        attention = g.op("SOFTMAX", [scores], beta=1.0)
        context = g.op("BATCH_MATMUL", [attention, value], (1, heads, length, depth))
        context = g.reshape(g.transpose(context, 0, 2, 1, 3), 1, length, width)
        x = layer_norm(g, g.op("ADD", [x, g.linear(context, width)]))
        inner = g.op("GELU", [g.linear(x, 4 * width)])
        x = layer_norm(g, g.op("ADD", [x, g.linear(inner, width)]))
    return [x]


def gpu_refused(g):
    """Operators that GPU delegates refuse or get wrong, between ordinary float ones."""
    x = g.linear(g.input(g.rng.normal(size=(1, 8, 16))), 16)
    x = g.op("PAD", [x, g.const([[0, 0], [1, 1], [0, 0]], "int32")], (1, 10, 16))
    x = g.op(
        "STABLEHLO_PAD",
        [g.op("TANH", [x]), g.const(0.5)],
        (1, 12, 16),
        edge_padding_low=[0, 1, 0],
        edge_padding_high=[0, 1, 0],
        interior_padding=[0, 0, 0],
    )
    x = g.linear(x, 16)
    positive = g.op("GREATER", [x, g.const(0)], dtype="bool")
    x = g.op("SELECT_V2", [positive, x, g.op("MUL", [x, g.const(0.1)])])

    # Grouped-query attention repeats its heads through rank 5.
    grouped = g.reshape(x, 1, 2, 1, 6, 16)
    x = g.op("BROADCAST_TO", [grouped, g.ints(1, 2, 3, 6, 16)], (1, 2, 3, 6, 16))
    x = g.op("ADD", [g.reshape(x, 1, 6, 6, 16), g.const(g.rng.normal(0, 0.5, (1, 6, 6, 16)))])
    large = g.op("CAST", [g.op("GREATER", [x, g.const(1)], dtype="bool")])
    x = g.op("SUB", [g.op("RELU_0_TO_1", [x]), g.op("MUL", [large, g.const(0.25)])])

    # Greedy sampling: int64 indices feed a row look-up and a one-hot mask.
    logits = g.linear(g.reshape(x, 36, 16), 32)
    best = g.op("ARG_MAX", [logits, g.const(1, "int32")], (36,), "int64", output_type="int64")
    column = g.op("RESHAPE", [best, g.ints(36, 1)], (36, 1), "int64")
    rows = g.op("GATHER_ND", [g.const(g.rng.normal(size=(32, 32))), column], (36, 32))
    narrow = g.op("CAST", [column], dtype="int32")
    one_hot = g.op("EQUAL", [narrow, g.const(np.arange(32), "int32")], dtype="bool")
    x = g.op("ADD", [g.op("MUL", [rows, logits]), g.op("CAST", [one_hot])])
    return [g.op("LOGISTIC", [g.linear(x, 8)]), best]


def ping_pong(g, size=4000):
    """`size` operators in a line. Every second one is a GATHER, which XNNPACK lacks."""
    width = 256
    x = g.input(g.rng.normal(size=(1, width)))
    shuffle = g.const(g.rng.permutation(width), "int32")
    factor = g.const(-(0.5 ** (4 / size)))
    offset = g.const(g.rng.normal(0, 0.1, width))
    for i in range(size):
        if i % 2:
            x = g.op("GATHER", [x, shuffle], (1, width), axis=1)
        else:
            x = g.op("ADD", [x, offset]) if i % 4 else g.op("MUL", [x, factor])
    return [x]


def wide(g, size=4000):
    """`size` one-operator branches, all alive until a single concatenation."""
    x = g.input(g.rng.normal(size=(1, 16)))
    factors = g.rng.uniform(0.5, 1.5, size)
    return [g.concat([g.op("MUL", [x, g.const(factor)]) for factor in factors], 0)]


KINDS = {kind.__name__: kind for kind in (chain, bilstm, encoder, gpu_refused, ping_pong, wide)}


def make(kind, *, seed=0, **parameters):
    """A model's bytes and its inputs. The parameters are those of the function named `kind`."""
    g = FloatGraph(seed).signature("serving_default")
    return g.build(KINDS[kind](g, **parameters)), g.feeds


def write(folder, content, inputs, outputs=()):
    """Lays a model out like those of the corpus."""
    folder.mkdir(parents=True, exist_ok=True)
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            np.save(folder / f"{stem}_{index}.npy", array)
    (folder / "model.tflite").write_bytes(content)


def main():
    parser = argparse.ArgumentParser(
        description="Write a stress model.", argument_default=argparse.SUPPRESS
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--size", type=int, help="operators; for the encoder, layers")
    parser.add_argument("--hidden", type=int, help="the BiLSTM's state width")
    parser.add_argument("--features", type=int, help="the BiLSTM's input width")
    parser.add_argument("--seed", type=int)
    arguments = vars(parser.parse_args())
    folder = arguments.pop("out")
    content, inputs = make(**arguments)
    write(folder, content, inputs, litert.run(content, inputs))


if __name__ == "__main__":
    main()
