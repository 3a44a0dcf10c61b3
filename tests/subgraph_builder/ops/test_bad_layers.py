"""Damaged weighted sums, pools, recurrent layers and custom operators are refused by name."""

import contextlib
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

import keel
from support.builder import Graph, Quant

STRIDES = {"stride_h": 1, "stride_w": 1}
WINDOW = struct.pack("<6i", 2, 2, 2, 2, 2, 0)
MFCC = {"upper_frequency_limit": 4000, "filterbank_channel_count": 8, "dct_coefficient_count": 4}
DETECTION = {
    **dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale", "nms_iou_threshold"], 1.0),
    **dict.fromkeys(["max_detections", "max_classes_per_detection", "num_classes"], 2),
}
BOXES = [(1, 5, 4), (1, 5, 3), (5, 4)]
LSTM = [(1, 3), *[(4, 3)] * 4, *[(4, 4)] * 4, *[None] * 3, *[(4,)] * 4, None, None, (1, 4), (1, 4)]


def lstm_with(index, shape):
    return [*LSTM[:index], shape, *LSTM[index + 1 :]]


def run(op, operands, options, outputs=1, kernels="auto"):
    """An operand is the shape of a float input, the value of a constant, or None."""
    g = Graph()
    inputs = [
        g.input(g.random(x)) if isinstance(x, tuple) else None if x is None else g.const(x)
        for x in operands
    ]
    results = [g.tensor(dtype="complex64" if op == "RFFT2D" else "float32") for _ in range(outputs)]
    content = g.build(g.op(op, inputs, outputs=results, **options))
    return keel.Runner(keel.Model(content), kernels=kernels).run(g.feeds)


# fmt: off
REFUSED = [
    ("CONV_2D", [(1, 4, 4, 3), (2, 1, 1, 2)], STRIDES, 1, "does not fit the 3 channels"),
    ("CONV_2D", [(1, 4, 4, 3), (2, 1, 1, 3), (3,)], STRIDES, 1, "the bias"),
    ("DEPTHWISE_CONV_2D", [(1, 4, 4, 3), (1, 1, 1, 3)], {}, 1, "stride must be at least 1"),
    ("TRANSPOSE_CONV", [[1, -4, 4, 2], (2, 1, 1, 3), (1, 4, 4, 3)], STRIDES, 1, "negative"),
    ("CONV_3D", [(1, 2, 2, 2, 3), (1, 1, 1, 2, 3)], {}, 1, "does not fit the 3 channels"),
    ("FULLY_CONNECTED", [(2, 5), (3, 4)], {}, 1, "no rows that fit"),
    ("FULLY_CONNECTED", [(2, 4), np.ones((3, 4), "int8")], {}, 1, "no quantization scale"),
    ("BATCH_MATMUL", [(2, 3), (4, 2)], {}, 1, "inner dimensions"),
    ("BATCH_MATMUL", [(2, 1, 1), (3, 1, 1)], {}, 1, "do not broadcast"),
    ("MAX_POOL_2D", [(1, 4, 4, 3)], STRIDES, 1, "window size must be at least 1"),
    ("RESIZE_BILINEAR", [(1, 0, 4, 3), [2, 2]], {}, 1, "empty image"),
    ("RESIZE_NEAREST_NEIGHBOR", [(1, 4, 4, 3), [2, -2]], {}, 1, "negative"),
    ("LSTM", lstm_with(2, None), {}, 1, "weight matrix is missing"),
    ("LSTM", lstm_with(7, (4, 5)), {}, 1, "recurrent matrix must have shape"),
    ("LSTM", lstm_with(17, (4,)), {}, 1, "projection is missing"),
    ("LSTM", lstm_with(19, (1, 3)), {}, 1, "the state"),
    ("LSTM", LSTM, {}, 2, "number of outputs"),
    ("LSTM", LSTM, {"cell_clip": -1.0}, 1, "must not be negative"),
    ("LSTM", LSTM, {"kernel_type": 1}, 1, "basic kernel has 5 inputs"),
    ("RNN", [(1, 3), None, (4, 4), (4,), (1, 4)], {}, 1, "weights are missing"),
    ("SVDF", [(1, 3), (4, 3), (4, 2), None, (1, 8)], {"rank": 0}, 1, "rank 0"),
    ("SVDF", [(1, 3), (4, 3), (4, 2), None, None], {"rank": 1}, 1, "input 4 is missing"),
    ("RFFT2D", [(4, 6), [4, 6]], {}, 1, "powers of two"),
    ("AudioSpectrogram", [(9, 1)], {"window_size": 4, "stride": 0}, 1, "stride is 0"),
    ("AudioSpectrogram", [(9, 1)], {"window_size": "4", "stride": 1}, 1, "not a number"),
    ("AudioSpectrogram", [(9, 1)], {"custom_options": b"\1"}, 1, "not a FlexBuffer map"),
    ("Mfcc", [(1, 1, 9), [0]], MFCC, 1, "sample rate must be positive"),
    ("Mfcc", [(1, 1, 9), [8000]], MFCC | {"dct_coefficient_count": 9}, 1, "8 bands cannot"),
    ("TFLite_Detection_PostProcess", BOXES, DETECTION | {"num_classes": 5}, 4, "5 classes"),
    ("TFLite_Detection_PostProcess", BOXES, {}, 4, "num_classes is missing"),
    ("Convolution2DTransposeBias", [(1,)] * 3, {"custom_options": bytes(8)}, 1, "need 12"),
    ("MaxPoolingWithArgmax2D", [(1, 2, 2, 1)], {"custom_options": bytes(24)}, 2, "out of range"),
]
# fmt: on


@pytest.mark.parametrize(("op", "operands", "options", "outputs", "cause"), REFUSED)
def test_refusal_names_the_operator_and_the_cause(op, operands, options, outputs, cause):
    with pytest.raises(keel.Error, match=f"{op}.*{cause}"):
        run(op, operands, options, outputs)


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("place", [4.0, -1.0, np.nan, np.inf])
def test_unpooling_checks_its_indices(kernels, place):
    places = np.float32([0] * 10 + [place]).reshape(1, 1, 1, 11)
    with pytest.raises(keel.RunFailedError, match="outside a window of 4"):
        run("MaxUnpooling2D", [places.shape, places], {"custom_options": WINDOW}, kernels=kernels)


def test_every_damaged_byte_of_a_flexbuffer_is_survived():
    sound = flexbuffers.Dumps({"window_size": 4, "stride": 2})
    ran = 0
    for index in range(len(sound)):
        for byte in (0, 1, 0x24, 0x7F, 0xFF):
            damaged = bytes([*sound[:index], byte, *sound[index + 1 :]])
            with contextlib.suppress(keel.InvalidModelError, keel.UnsupportedError):
                run("AudioSpectrogram", [(9, 1)], {"custom_options": damaged})
                ran += 1
    assert 0 < ran < 5 * len(sound)


def test_weights_quantized_along_the_summed_axis_are_refused():
    g = Graph()
    w = g.const(np.ones((3, 2), "int8"), quant=Quant([1.0, 2.0], axis=1))
    content = g.build(g.op("FULLY_CONNECTED", [g.input(g.random((1, 2))), w]))
    with pytest.raises(keel.InvalidModelError, match="along axis 1"):
        keel.Runner(keel.Model(content)).run(g.feeds)
