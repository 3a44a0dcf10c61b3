"""Post-training quantization of a float Graph, by the converters' rules, on its own feeds."""

import numpy as np

import keel
from support.builder import Graph, Quant

# The positions of each operator's image, weights and bias, and the axis of the weights' channels.
_WEIGHTED = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "FULLY_CONNECTED": (0, 1, 2, 0),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
}
_KEEP_ENCODING = {
    "AVERAGE_POOL_2D", "BATCH_TO_SPACE_ND", "CONCATENATION", "DEPTH_TO_SPACE", "GATHER",
    "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "MIRROR_PAD", "PACK", "PAD", "REDUCE_MAX", "RESHAPE",
    "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SLICE", "SPACE_TO_BATCH_ND",
    "SPACE_TO_DEPTH", "SPLIT", "STRIDED_SLICE", "TILE", "TOPK_V2", "TRANSPOSE", "UNPACK",
}  # fmt: skip
# The lowest result, and the width of the range.
_FIXED_RANGES = {
    "L2_NORMALIZATION": (-1, 2),
    "LOGISTIC": (0, 1),
    "LOG_SOFTMAX": (-255 / 16, 16),
    "SOFTMAX": (0, 1),
    "TANH": (-1, 2),
}


def calibrate(g):
    """Runs the graph, and gives each operator's results their shapes and data."""
    results = [g.tensors[index] for operator in g.operators for index in operator.outputs]
    outputs = g.outputs
    runner = keel.Runner(keel.Model(g.build(results)), threads=1)
    for x, data in zip(results, runner.run(g.feeds), strict=True):
        x.data, x.shape = data, data.shape
        x.table.shape, x.table.hasRank = list(data.shape), True
    return g.returns(outputs)


def quantized(g, form, *, per_channel=True):
    """A copy of a calibrated graph: "int8", "uint8", "int16" (16x8) or "dynamic" (range)."""
    kinds = {index: kind for (kind, _), index in g.opcodes.items()}
    operators = [(kinds[operator.opcodeIndex], operator) for operator in g.operators]
    encodings = {} if form == "dynamic" else _activation_encodings(g, operators, form)
    for kind, operator in operators:
        if kind in _WEIGHTED:
            _encode_weights(g, kind, operator.inputs, form, per_channel, encodings)

    copy = Graph()
    copy.opcodes, copy.operators = g.opcodes, g.operators
    for x in g.tensors:
        dtype, quant = encodings.get(x.index, (x.dtype, None))
        if x not in g.inputs and not x.table.buffer:
            copy.tensor(x.shape, dtype, quant)
        else:
            data = _rounded(x.data, dtype, quant) if quant else x.data
            copy.operand(data, dtype, quant, constant=x not in g.inputs)
    return copy.returns([copy.tensors[x.index] for x in g.outputs])


def _rounded(data, dtype, quant):
    shape = [-1 if axis == quant.axis else 1 for axis in range(data.ndim)]
    scale = np.reshape(quant.scale, shape) if np.ndim(quant.scale) else quant.scale
    limits = np.iinfo(dtype)
    steps = np.rint(data.astype(np.float64) / scale) + quant.zero_point
    return np.clip(steps, limits.min, limits.max).astype(dtype)


def _encoding(low, high, dtype):
    low, high = min(float(low), 0), max(float(high), 1e-6)
    if dtype == "int16":
        return Quant(max(-low, high) / 32767)
    scale = (high - low) / 255
    return Quant(scale, round(-low / scale) + np.iinfo(dtype).min)


def _activation_encodings(g, operators, dtype):
    floats = [x for x in g.tensors if x.dtype == np.float32]
    sharers = {x.index: [x] for x in floats}
    for kind, operator in operators:
        if kind in _KEEP_ENCODING:
            operands = [i for i in (*operator.inputs, *operator.outputs) if i in sharers]
            group = list({x for i in operands for x in sharers[i]})
            sharers |= {x.index: group for x in group}
    quants = {
        index: _encoding(min(x.data.min() for x in group), max(x.data.max() for x in group), dtype)
        for index, group in sharers.items()
    }
    for kind, operator in operators:
        if kind in _FIXED_RANGES:
            low, width = _FIXED_RANGES[kind]
            zero_point = round(-low / width * 256) + np.iinfo(dtype).min
            quant = Quant(2.0**-15) if dtype == "int16" else Quant(width / 256, zero_point)
            quants |= {x.index: quant for x in sharers[operator.outputs[0]]}
    return {index: (dtype, quant) for index, quant in quants.items()}


def _encode_weights(g, kind, inputs, form, per_channel, encodings):
    image, position, bias, axis = _WEIGHTED[kind]
    weights = g.tensors[inputs[position]].data
    if form == "uint8":
        dtype, quant = form, _encoding(weights.min(), weights.max(), form)
    else:
        others = tuple(i for i in range(weights.ndim) if i != axis) if per_channel else None
        dtype, quant = "int8", Quant(np.abs(weights).max(others) / 127, axis=axis * per_channel)
    encodings[inputs[position]] = dtype, quant
    if form != "dynamic" and bias < len(inputs) and inputs[bias] >= 0:
        scale = encodings[inputs[image]][1].scale * quant.scale
        encodings[inputs[bias]] = "int64" if form == "int16" else "int32", Quant(scale)
