"""LSTM, RNN and SVDF. Each case runs more than once, so that its state counts."""

import numpy as np

from conformance.harness import Case, Divergence, Tolerance, grid
from conformance.operands import operand
from conformance.recurrence import run_lstm, run_rnn
from support.builder import Quant

CLOSE = Tolerance(absolute=2e-5, of_largest=2e-5)
# LiteRT rounds the input and the state to 8 bits in every step.
HYBRID = Tolerance(absolute=0.02, of_largest=0.04)
ONE_STEP = Tolerance(steps=1)

LINEAR_CELL = Divergence("lstm-no-activation", "LiteRT reads stale memory in place of the cell.")
MIXED_BATCH = Divergence(
    "lstm-batch-offsets",
    "LiteRT mixes up the sequences of a batch: in an integer LSTM with peepholes and a projection, "
    "and in a batch-major bidirectional one with merged outputs or an auxiliary input.",
)
BACKWARD_RNN = Divergence(
    "rnn-backward",
    "Batch-major, LiteRT ignores the backward input; hybrid, it overruns unless widths are equal.",
)

SIZES = [(1, 1, 5, 4), (4, 3, 7, 20), (3, 2, 33, 48)]  # Steps, batch, depth and cells.
FEATURES = ["plain", "cifg", "peephole", "projection", "norm", "clip", "cifg peephole projection"]
FEATURES += ["peephole projection norm clip", "cifg norm"]


class Weights:
    """Makes the operands of a float, hybrid or integer layer."""

    def __init__(self, g, kind, constant=True):
        self.g, self.kind, self.constant = g, kind, constant
        self.tolerance = {"float": CLOSE, "integer": ONE_STEP}.get(kind, HYBRID)
        # Against numpy. Keel's hybrid kernels keep up to 15 bits of the input.
        self.exact_tolerance = CLOSE if kind == "float" else Tolerance(absolute=3e-4)

    def stored(self, values, dtype, scale):
        quant = Quant(float(scale))
        stored = quant.quantize(values, dtype)
        if self.kind == "hybrid-uint8":
            stored = stored.view("uint8")
        return self.g.operand(stored, quant=quant, constant=self.constant)

    def matrix(self, *shape, integer_type="int8"):
        reach = 1 / np.sqrt(shape[-1]) if len(shape) == 2 else 0.5
        values = self.g.random(shape, "float32", -reach, reach)
        if self.kind == "float":
            return self.g.operand(values, constant=self.constant)
        dtype = integer_type if self.kind == "integer" else "int8"
        return self.stored(values, dtype, reach / np.iinfo(dtype).max)

    def vector(self, count, low, high, dtype, scale):
        values = self.g.random((count,), "float32", low, high)
        return self.stored(values, dtype, scale) if self.kind == "integer" else self.g.const(values)

    def bias(self, count, *factors):
        scale = np.prod([x.quant.scale if x.quant else 1 for x in factors])
        return self.vector(count, -0.5, 0.5, "int32", scale)

    def input(self, shape):
        return operand(self.g, "qint8" if self.kind == "integer" else "float32", shape, -1, 1.5)

    def state(self, shape, dtype="int8", quant=None):
        if self.kind != "integer":
            return self.g.variable(shape)
        return self.g.variable(shape, dtype, quant)


def sequence_shape(sizes, time_major):
    steps, batch, depth, _ = sizes
    return (steps, batch, depth) if time_major else (batch, steps, depth)


def lstm_operands(make, x, batch, cells, features):
    """The 17 weights, the two states, the normalization weights and the intermediate tensors."""
    g, features = make.g, features.split()
    width = cells - 1 if "projection" in features else cells
    present = ["cifg" not in features, True, True, True]
    inputs = [make.matrix(cells, x.shape[-1]) if p else None for p in present]
    recurrent_shape = (cells,) if "diagonal" in features else (cells, width)
    recurrent = [make.matrix(*recurrent_shape) if p else None for p in present]
    peepholes = [
        make.matrix(cells, integer_type="int16") if p and "peephole" in features else None
        for p in present[:3]
    ]
    norms = [
        make.vector(cells, 0.2, 0.8, "int16", 2**-15) if p and "norm" in features else None
        for p in present
    ]
    biases = [
        w and (make.vector(cells, -0.5, 0.5, "int32", 2**-25) if norm else make.bias(cells, w, x))
        for w, norm in zip(inputs, norms, strict=True)
    ]
    # LiteRT clips the stored projection, which is the real one only if its zero point is 0.
    state = make.state((batch, width), quant=Quant(1 / 100, 0 if "clip" in features else -5))
    states = [state, make.state((batch, cells), "int16", Quant(2**-11))]
    hidden = g.tensor((0,), "int8", Quant(1 / 127, 3) if width != cells else states[0].quant)
    projection = [None, None]
    if width != cells:
        matrix = make.matrix(width, cells)
        projection = [matrix, make.bias(width, matrix, hidden)]
    intermediates = [*(g.tensor((0,), "int16", Quant(2**-12)) for _ in range(4)), hidden]
    weights = inputs + recurrent + peepholes + biases + projection
    return weights, states, norms, intermediates if make.kind == "integer" else ()


def lstm_options(features, activation="TANH"):
    clips = {"cell_clip": 0.6, "proj_clip": 0.4} if "clip" in features else {}
    return clips | {"fused_activation_function": activation}


@grid(
    "LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    tolerance=CLOSE,
    kind=["float", "hybrid", "hybrid-uint8", "integer"],
    features=FEATURES,
    sizes=SIZES,
    time_major=[False, True],
)
def lstm(g, op, kind, features, sizes, time_major):
    if op == "LSTM" and time_major:
        return None
    make, (_, batch, depth, cells) = Weights(g, kind), sizes
    x = make.input((batch, depth) if op == "LSTM" else sequence_shape(sizes, time_major))
    weights, states, norms, intermediates = lstm_operands(make, x, batch, cells, features)
    options = lstm_options(features) | ({} if op == "LSTM" else {"time_major": time_major})
    inputs = [x, *weights, *states, *norms]
    y = g.op(op, inputs, quant=states[0].quant, intermediates=intermediates, **options)
    if kind == "integer" and batch > 1 and "peephole projection" in features:
        expected = run_lstm(x, weights, states, options, 3, norms, intermediates[4])
        return Case(y, MIXED_BATCH, expected, ONE_STEP, runs=3)
    return Case(y, tolerance=make.tolerance, runs=3)


@grid(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    tolerance=CLOSE,
    features=["plain", "diagonal", "cifg peephole"],
    activation=["TANH", "RELU", "RELU6", "NONE"],
    constant=[False, True],
)
def lstm_forms(g, op, features, activation, constant):
    make = Weights(g, "float", constant)
    x = make.input((3, 2, 6))
    weights, states, *_ = lstm_operands(make, x, 2, 9, features)
    options = {"diagonal_recurrent_tensors": features == "diagonal", "time_major": True}
    options |= lstm_options(features, activation)
    y = g.op(op, [x, *weights, *states], **options)
    if activation == "NONE":
        return Case(y, LINEAR_CELL, run_lstm(x, weights, states, options, 2), runs=2)
    return Case(y, runs=2)


@grid("LSTM", tolerance=CLOSE, kind=["float32", "uint8"], sizes=SIZES, runs=[1, 3])
def basic_lstm(g, op, kind, sizes, runs):
    _, batch, depth, cells = sizes
    unit, shape = Quant(1 / 128, 128), (4 * cells, depth + cells)
    if kind == "float32":
        x, state, cell = (operand(g, kind, (batch, n), -1, 1) for n in (depth, cells, cells))
        w, bias = (operand(g, kind, s, -0.3, 0.3, constant=True) for s in (shape, shape[:1]))
        sums = g.tensor()
    else:
        x, state = (g.input(g.random((batch, n), kind), quant=unit) for n in (depth, cells))
        cell = g.input(g.random((batch, cells), "int16", -2000, 2000), quant=Quant(2**-11))
        w = g.const(g.random(shape, kind), quant=Quant(1 / 512, 128))
        bias = g.const(g.random(shape[:1], "int32", -9000, 9000), quant=Quant(2**-16))
        sums = g.tensor(None, "int16", Quant(2**-12))
    if runs > 1:
        if kind != "float32":  # LiteRT starts a uint8 variable at 0, and not at its zero point.
            return None
        state, cell = g.variable(state.shape), g.variable(cell.shape)
    outputs = [g.like(state), g.like(cell), g.like(x), sums]
    options = {"kernel_type": 1, "fused_activation_function": "TANH", "op_version": 2}
    g.op(op, [x, state, w, bias, cell], outputs=outputs, **options)
    return Case(outputs if kind == "float32" else outputs[::2], runs=runs)


def second_input(make, sizes, time_major, link):
    return None if link == "none" else make.input(sequence_shape(sizes, time_major))


def both_ways(run, x, second, link, merge_outputs):
    """Calls `run(input, auxiliary input, backward)` for each direction."""
    auxiliary = second if link == "auxiliary" else None
    both = [run(x, auxiliary, False), run(second if link == "backward" else x, auxiliary, True)]
    return np.concatenate(both, -1) if merge_outputs else both


BOTH_WAYS = {
    "kind": ["float", "hybrid"],
    "sizes": SIZES,
    "time_major": [False, True],
    "merge_outputs": [False, True],
    "link": ["none", "auxiliary", "backward"],
}


@grid(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    tolerance=CLOSE,
    features=["plain", "cifg peephole projection clip"],
    **BOTH_WAYS,
)
def bidirectional_lstm(g, op, features, kind, sizes, time_major, merge_outputs, link):
    make, (_, batch, depth, cells) = Weights(g, kind), sizes
    x = make.input(sequence_shape(sizes, time_major))
    forward, backward = (lstm_operands(make, x, batch, cells, features) for _ in range(2))
    auxiliary = [
        make.matrix(cells, depth) if w and link == "auxiliary" else None
        for w in forward[0][:4] + backward[0][:4]
    ]
    inputs = [x, *forward[0], *backward[0], *forward[1], *backward[1]]
    inputs += [second_input(make, sizes, time_major, link), *auxiliary]
    options = lstm_options(features) | {"time_major": time_major, "merge_outputs": merge_outputs}
    outputs = g.op(op, inputs, outputs=[g.tensor() for _ in range(2 - merge_outputs)], **options)

    def run(source, second, back):
        extra = second and (second, auxiliary[4 * back :][:4])
        weights, states, *_ = backward if back else forward
        return run_lstm(source, weights, states, options, 2, auxiliary=extra, backward=back)

    if batch > 1 and not time_major and (merge_outputs or link == "auxiliary"):
        expected = both_ways(run, x, inputs[39], link, merge_outputs)
        return Case(outputs, MIXED_BATCH, expected, make.exact_tolerance, runs=2)
    return Case(outputs, tolerance=make.tolerance, runs=2)


def rnn_operands(make, batch, depth, cells):
    matrices = [make.matrix(cells, depth), make.matrix(cells, cells)]
    return [*matrices, make.bias(cells), make.state((batch, cells))]


@grid(
    "RNN",
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    tolerance=CLOSE,
    kind=["float", "hybrid", "hybrid-uint8"],
    sizes=SIZES,
    activation=["TANH", "RELU", "RELU_N1_TO_1", "NONE", "SIGN_BIT"],
    time_major=[False, True],
)
def rnn(g, op, kind, sizes, activation, time_major):
    if (op == "RNN" and time_major) or (activation == "SIGN_BIT" and kind != "float"):
        return None
    make = Weights(g, kind)
    x = make.input(sizes[1:3] if op == "RNN" else sequence_shape(sizes, time_major))
    options = {} if op == "RNN" else {"time_major": time_major}
    inputs = [x, *rnn_operands(make, *sizes[1:])]
    y = g.op(op, inputs, fused_activation_function=activation, **options)
    return Case(y, tolerance=make.tolerance, runs=3)


@grid("BIDIRECTIONAL_SEQUENCE_RNN", tolerance=CLOSE, **BOTH_WAYS)
def bidirectional_rnn(g, op, kind, sizes, time_major, merge_outputs, link):
    make, (_, batch, depth, cells) = Weights(g, kind), sizes
    inputs = [make.input(sequence_shape(sizes, time_major))]
    inputs += rnn_operands(make, batch, depth, cells) + rnn_operands(make, batch, depth, cells + 3)
    inputs.append(second_input(make, sizes, time_major, link))
    inputs += [make.matrix(n, depth) if link == "auxiliary" else None for n in (cells, cells + 3)]
    options = {"time_major": time_major, "merge_outputs": merge_outputs}
    outputs = [g.tensor() for _ in range(2 - merge_outputs)]
    g.op(op, inputs, outputs=outputs, fused_activation_function="TANH", **options)

    def run(source, second, back):
        extra = second and (second, inputs[10 + back])
        return run_rnn(source, inputs[1 + 4 * back :][:3], time_major, 2, extra, back)

    if kind == "hybrid" or (link == "backward" and not time_major):
        expected = both_ways(run, inputs[0], inputs[9], link, merge_outputs)
        return Case(outputs, BACKWARD_RNN, expected, make.exact_tolerance, runs=2)
    return Case(outputs, tolerance=make.tolerance, runs=2)


@grid(
    "SVDF",
    tolerance=CLOSE,
    kind=["float", "hybrid", "integer"],
    sizes=SIZES,
    rank=[1, 2],
    memory=[1, 3, 10],
    biased=[False, True],
    constant=[False, True],
)
def svdf(g, op, kind, sizes, rank, memory, biased, constant):
    make, (_, batch, depth, units) = Weights(g, kind, constant), sizes
    filters = units * rank
    x, features = make.input((batch, depth)), make.matrix(filters, depth)
    times = make.matrix(filters, memory, integer_type="int16")
    state = make.state((batch, filters * memory), "int16", Quant(0.0007))
    inputs = [x, features, times, make.bias(units, state, times) if biased else None, state]
    quant = Quant(0.01, -100) if kind == "integer" else None
    y = g.op(op, inputs, quant=quant, rank=rank, fused_activation_function="RELU")
    return Case(y, tolerance=Tolerance(steps=0) if quant else make.tolerance, runs=5)
