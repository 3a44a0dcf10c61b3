"""The passes that spell a convolution in a form that has faster kernels."""

import numpy as np
import pytest

from support import blocks
from support.builder import Graph
from support.calibration import calibrate, quantized
from support.running import SUMS, checked, kernels, on_and_off, profiled
from support.tolerance import EXACT, Tolerance


def in_form(g, y, form):
    calibrate(g.returns(y))
    return g if form == "float32" else quantized(g, form)


def tolerance_of(form):
    # Dynamic-range layers round their input, which the reference kernels do not.
    return {"float32": SUMS, "dynamic": Tolerance(of_largest=0.02)}.get(form, EXACT)


def plain_and_switched_off(g, form, switch):
    """The kernels with a pass, whose results are checked, and without it."""
    content = g.build()
    on = checked(content, g.feeds, tolerance_of(form), quantized=form.startswith(("int", "uint")))
    loose = Tolerance(of_largest=tolerance_of(form).of_largest)
    off = checked(content, g.feeds, loose, quantized=True, disabled_optimizations=switch)
    return kernels(on), kernels(off)


GEMMS = {
    "int8": "int8_gemm",
    "uint8": "int8_gemm",
    "int16": "int16_gemm",
    "dynamic": "dynamic_int8_gemm",
}


@pytest.mark.parametrize("form", ["float32", *GEMMS])
@pytest.mark.parametrize(
    ("image", "window", "stride", "padding"),
    [
        ((2, 9, 11), 4, 2, "SAME"),
        ((1, 9, 8), (6, 4), (3, 2), "VALID"),
        ((1, 7, 6), (3, 2), 1, "SAME"),
        ((1, 1, 21), (1, 16), (1, 8), "SAME"),
        ((2, 21, 1), (8, 1), (4, 1), "VALID"),
    ],
)
def test_transposed_convolutions_become_plain_ones(form, image, window, stride, padding):
    g = Graph()
    y = blocks.transposed_convolution(
        g, g.input(g.random((*image, 10))), 9, window, stride, padding
    )
    on, off = plain_and_switched_off(in_form(g, y, form), form, "subpixel-convolutions")
    assert on[0] == GEMMS[form] if form in GEMMS else on[0].startswith("f32")
    assert off in (["TRANSPOSE_CONV"], ["f32 widened GEMM"])


@pytest.mark.parametrize("form", ["int16", "dynamic"])
@pytest.mark.parametrize(("window", "stride"), [(3, 2), (5, 3), (2, 2)])
def test_integer_windows_are_filled_up_to_whole_strides(form, window, stride):
    g = Graph()
    y = blocks.transposed_convolution(g, g.input(g.random((1, 9, 10, 6))), 9, window, stride)
    on, _ = plain_and_switched_off(in_form(g, y, form), form, "subpixel-convolutions")
    assert on[0] == GEMMS[form]


@pytest.mark.parametrize(("side", "window", "stride"), [(16, 3, 2), (1, 4, 1)])
def test_no_float_taps_are_made_up_and_little_work_is_added(side, window, stride):
    g = Graph()
    x = g.input(g.random((1, side, side, 8)))
    y = blocks.transposed_convolution(g, x, 8, window, stride, "VALID")
    assert kernels(checked(g.build(y), g.feeds)) == ["TRANSPOSE_CONV"]


def volume_options(strides, dilations, padding):
    options = {f"stride_{axis}": step for axis, step in zip("dhw", strides, strict=True)}
    options |= {f"dilation_{axis}_factor": d for axis, d in zip("dhw", dilations, strict=True)}
    return options | {"padding": padding, "fused_activation_function": "RELU"}


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(
    ("window", "strides", "dilations"),
    [
        ((3, 3, 3), (1, 1, 1), (1, 1, 1)),
        ((2, 3, 2), (2, 1, 2), (1, 1, 1)),
        ((3, 2, 3), (1, 1, 1), (2, 2, 1)),
        ((1, 3, 3), (2, 2, 2), (1, 1, 1)),
        ((3, 1, 1), (2, 1, 1), (1, 1, 1)),
        ((1, 1, 1), (1, 1, 1), (1, 1, 1)),
    ],
)
def test_volumes_become_images(batch, window, strides, dilations, padding):
    g = Graph()
    operands = [g.input(g.random((batch, 7, 6, 9, 5))), g.const(g.random((*window, 5, 11)))]
    operands.append(g.const(g.random((11,))))
    y = g.op("CONV_3D", operands, **volume_options(strides, dilations, padding))
    on, off = on_and_off(g.build(y), g.feeds, "volume-convolutions")
    assert "f32 widened GEMM" not in kernels(on)
    assert kernels(off) == ["f32 widened GEMM"]


@pytest.mark.parametrize(("window", "strides"), [((2, 2, 2), (2, 2, 2)), ((4, 3, 4), (2, 1, 2))])
def test_transposed_volumes_become_images(window, strides):
    g = Graph()
    x = g.input(g.random((2, 7, 5, 8, 6)))
    size = g.ints(2, *np.multiply(x.shape[1:4], strides).tolist(), 5)
    operands = [size, g.const(g.random((*window, 5, 6))), x, g.const(g.random((5,)))]
    options = volume_options(strides, (1, 1, 1), "SAME")
    y = g.op("CONV_3D_TRANSPOSE", operands, dtype="float32", **options)
    on, off = on_and_off(g.build(y), g.feeds, "subpixel-convolutions")
    assert "f32 widened GEMM" not in kernels(on)
    assert kernels(off) == ["f32 widened GEMM"]


@pytest.mark.parametrize("size", [(13, 12, 14), (12, 13, 14), (12, 12, 15), (13, 13, 15)])
def test_a_transposed_volume_may_end_in_voxels_that_no_tap_reaches(size):
    g = Graph()
    x = g.input(g.random((2, 6, 6, 7, 6)))
    operands = [g.ints(2, *size, 5), g.const(g.random((2, 2, 2, 5, 6))), x, g.const(g.random((5,)))]
    options = volume_options((2, 2, 2), (1, 1, 1), "VALID")
    y = g.op("CONV_3D_TRANSPOSE", operands, dtype="float32", **options)
    on, _ = on_and_off(g.build(y), g.feeds, "volume-convolutions")
    assert "f32 widened GEMM" not in kernels(on)


@pytest.mark.parametrize(
    ("channels", "expected"), [(1, ["f32 convolution"]), (5, ["TILE", "f32 depthwise"])]
)
def test_depth_multipliers(channels, expected):
    g = Graph()
    x = g.input(g.random((2, 13, 12, channels)))
    y = blocks.depthwise(g, x, (3, 4), 2, multiplier=6, activation="RELU6")
    on, off = on_and_off(g.build(y), g.feeds, "regrouping")
    assert (kernels(on), kernels(off)) == (expected, ["DEPTHWISE_CONV_2D"])


@pytest.mark.parametrize("form", GEMMS)
@pytest.mark.parametrize(("groups", "outputs"), [(8, 32), (6, 30), (16, 16)])
def test_narrow_groups_of_integers_are_merged(form, groups, outputs):
    g = Graph()
    y = blocks.convolution(g, g.input(g.random((1, 9, 8, 3 * groups))), outputs, 3, groups=groups)
    g = in_form(g, y, form)
    plain_and_switched_off(g, form, "regrouping")
    (step,) = profiled(g.build(), g.feeds)[1].steps
    assert step.kernel == GEMMS[form]
    assert step.inputs[1].shape[3] > 3


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("layer", [blocks.convolution, blocks.depthwise])
def test_a_padded_and_dilated_sequence_takes_one_step(axis, layer):
    def as_image(x, length):
        shape = [x.shape[0], 1, 1, 8]
        shape[axis] = length
        return g.op("RESHAPE", [x, g.ints(*shape)], shape)

    g = Graph()
    x = g.op("PAD", [g.input(g.random((2, 19, 8))), g.const([[0, 0], [6, 0], [0, 0]])])
    x = g.op("SPACE_TO_BATCH_ND", [x, g.ints(3), g.const([[0, 2]])], (6, 9, 8))
    window = (3, 1) if axis == 1 else (1, 3)
    arguments = (8, window) if layer is blocks.convolution else (window,)
    y = g.op("RESHAPE", [layer(g, as_image(x, 9), *arguments, padding="VALID"), g.ints(6, 7, 8)])
    y = g.op("BATCH_TO_SPACE_ND", [y, g.ints(3), g.const([[0, 2]])])
    on, off = on_and_off(g.build(y), g.feeds, "dilation-fusion")
    assert (len(on.steps), len(off.steps)) == (1, 4)
    assert len(on_and_off(g.build(y), g.feeds, "padding-fusion")[1].steps) == 2
