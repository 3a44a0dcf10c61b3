"""LSTM and RNN in numpy, on the builder's tensors. Each gives the output of its last run."""

import numpy as np

ACTIVATIONS = {"TANH": np.tanh, "NONE": lambda x: x}


def product(x, weights):
    return x * weights.real if len(weights.shape) == 1 else x @ weights.real.T


def rounded(values, tensor):
    """The nearest values that the tensor can hold."""
    if not (tensor and tensor.quant):
        return values
    return tensor.quant.dequantize(tensor.quant.quantize(values, tensor.dtype))


def scan(step, x, auxiliary, time_major, runs, backward):
    """Calls `step(rows, auxiliary rows)` for each time. A matrix is a single step."""
    axis, order = int(len(x.shape) == 3 and not time_major), -1 if backward else 1
    first, second = (
        np.moveaxis(t.real.reshape((1, *t.shape)[-3:]), axis, 0)[::order]
        for t in (x, auxiliary[0] if auxiliary else x)
    )
    for _ in range(runs):
        outputs = np.stack([step(*rows) for rows in zip(first, second, strict=True)])
    return np.moveaxis(outputs[::order], 0, axis).reshape(*x.shape[:-1], -1)


def run_rnn(x, weights, time_major, runs, auxiliary=None, backward=False):
    state = np.zeros(weights[2].shape)

    def step(rows, auxiliary_rows):
        nonlocal state
        sums = product(rows, weights[0]) + product(state, weights[1]) + weights[2].real
        state = np.tanh(sums + (product(auxiliary_rows, auxiliary[1]) if auxiliary else 0))
        return state

    return scan(step, x, auxiliary, time_major, runs, backward)


def run_lstm(
    x, weights, states, options, runs, norms=(), hidden=None, auxiliary=None, backward=False
):
    """`weights` are the operator's inputs 1 to 17, and `auxiliary` an input with its weights."""
    state, cell = (np.zeros(tensor.shape) for tensor in states)
    activate = ACTIVATIONS[options["fused_activation_function"]]
    cell_clip, projection_clip = (options.get(key, np.inf) for key in ("cell_clip", "proj_clip"))
    peepholes = [weights[8], weights[9], None, weights[10]]

    def step(rows, auxiliary_rows):
        nonlocal state, cell

        def gate(i):
            sums = product(rows, weights[i]) + product(state, weights[4 + i])
            if auxiliary:
                sums += product(auxiliary_rows, auxiliary[1][i])
            if peepholes[i]:
                sums += product(cell, peepholes[i])
            if any(norms):
                sums = (sums - sums.mean(-1, keepdims=True)) / sums.std(-1, keepdims=True)
                sums *= norms[i].real
            sums += weights[11 + i].real
            return activate(sums) if i == 2 else 1 / (1 + np.exp(-sums))

        cell = gate(1) * cell + (gate(0) if weights[0] else 1 - gate(1)) * gate(2)
        cell = rounded(cell.clip(-cell_clip, cell_clip), states[1])
        shown = gate(3) * activate(cell)
        if weights[15]:
            shown = product(rounded(shown, hidden), weights[15]) + weights[16].real
            shown = shown.clip(-projection_clip, projection_clip)
        state = rounded(shown, states[0])
        return state

    return scan(step, x, auxiliary, options.get("time_major"), runs, backward)
