"""What XNNPACK is given, and the traps of its pinned revision that lowering must avoid."""

import ml_dtypes
import numpy as np
import pytest

import keel
from support import graphs
from support.builder import Graph, Quant
from support.cpu import MACHINE, has_level, xnnpack_keeps_nan
from support.quantized_layers import encoding, image
from support.running import backends, checked, profiled, runner_for
from support.tolerance import EXACT, Tolerance, assert_close

XNNPACK = {"kernels": "xnnpack"}
HYBRID = Tolerance(
    of_largest=0.02
)  # XNNPACK quantizes the activations, and the reference does not.
INFINITY, NAN = np.inf, np.nan


def on_xnnpack(content, inputs, *tolerance, **options):
    profile = checked(content, inputs, *tolerance, **XNNPACK, **options)
    assert set(backends(profile)) == {"xnnpack"}
    return profile


def declined(content, inputs, reason, **options):
    off = ["elementwise-fusion"]  # A fused step gives no reason but that it is fused.
    profile = checked(content, inputs, disabled_optimizations=off, **XNNPACK, **options)
    assert "xnnpack" not in backends(profile)
    assert reason in profile.steps[0].reason


def window(size, stride, padding="SAME"):
    return {"filter_height": size, "filter_width": size, **strided(stride, padding)}


def strided(stride, padding="SAME"):
    return {"stride_h": stride, "stride_w": stride, "padding": padding}


@pytest.mark.parametrize("kind", ["FULLY_CONNECTED", "CONV_2D"])
def test_nodes_that_share_dynamic_range_weights_keep_their_own_bias(kind):
    g = Graph()
    is_conv = kind == "CONV_2D"
    x = g.input(g.random((1, 2, 2, 16)))
    shape = (8, 1, 1, 16) if is_conv else (8, 16)
    weights = g.const(g.random(shape, "int8", -127), quant=Quant([0.01] * 8))
    options = strided(1) if is_conv else {}
    biases = [g.const(np.full(8, bias, "float32")) for bias in (0, 50)]
    on_xnnpack(g.build([g.op(kind, [x, weights, b], **options) for b in biases]), g.feeds, HYBRID)


def test_nodes_that_share_quantized_weights_keep_their_own_zero_points_and_scales():
    g = Graph()
    weights = g.const(g.random((8, 16), "int8", -127), quant=Quant(0.01))
    outputs = [
        g.op(
            "FULLY_CONNECTED",
            [g.input(g.random((2, 16), "int8"), quant=given), weights],
            quant=made,
        )
        for given in (Quant(0.1, 0), Quant(0.1, 40))
        for made in (Quant(0.5), Quant(1.0))
    ]
    on_xnnpack(g.build(outputs), g.feeds, quantized=True)


def test_one_buffer_read_in_two_shapes_is_packed_twice():
    g = Graph()
    weights = g.const(g.random((32, 64)))
    swapped = g.tensor((64, 32))
    swapped.table.buffer = weights.table.buffer
    products = [
        g.op("FULLY_CONNECTED", [g.input(g.random((1, depth))), matrix])
        for depth, matrix in ((64, weights), (32, swapped))
    ]
    on_xnnpack(g.build(products), g.feeds)


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_weights_are_packed_once_for_all_nodes_plans_and_runners(kind, choice):
    shape = {
        "CONV_2D": (64, 3, 3, 64),
        "DEPTHWISE_CONV_2D": (1, 3, 3, 64),
        "FULLY_CONNECTED": (64, 64),
    }[kind]

    def model(uses):
        g = Graph()
        weights, y = g.const(g.random(shape) / 64), g.input(g.random((1, 4, 4, 64)))
        for _ in range(uses):
            y = g.op(kind, [y, weights], **({} if len(shape) == 2 else strided(1)))
        return keel.Model(g.build([y]))

    def weight_bytes(loaded, batch=1):
        runner = keel.Runner(loaded, kernels=choice, threads=1)
        runner.run(np.ones((batch, 4, 4, 64), "float32"))
        return runner.memory().weight_bytes

    once, shared = weight_bytes(model(1)), model(5)
    assert once >= 4 * np.prod(shape)
    assert [weight_bytes(shared) for _ in range(8)] == [once] * 8
    if choice == "xnnpack":  # Keel's own kernels may choose another layout for another shape.
        assert weight_bytes(shared, batch=2) == once


@pytest.mark.parametrize("clamp", ["RELU6", "RELU_N1_TO_1"])
def test_a_clamp_after_a_padded_convolution_leaves_its_padding_alone(clamp):
    g = Graph()
    y = g.op(
        "CONV_2D", [g.input(g.random((1, 5, 5, 2))), g.const(g.random((3, 3, 3, 2)))], **strided(1)
    )
    on_xnnpack(g.build([g.op(clamp, [y])]), g.feeds, disabled_optimizations=["activation-fusion"])


def test_an_operand_that_starts_to_broadcast_after_a_resize():
    g = Graph()
    a, b = g.input(g.random((4, 8))), g.input(g.random((4, 8)))
    content = g.build([g.op("NEG", [g.op("ADD", [g.op("ABS", [a]), g.op("ABS", [b])])])])
    runner = runner_for(content, **XNNPACK)
    runner.run(g.feeds)
    assert_close(runner.run([a.data[:1], b.data]), [-(abs(a.data[:1]) + abs(b.data))])


def test_same_padding_with_a_stride_larger_than_the_window():
    g = Graph()
    x = g.input(g.random((1, 8, 8, 2)))
    on_xnnpack(
        g.build([g.op("CONV_2D", [x, g.const(g.random((3, 2, 2, 2)))], **strided(4))]), g.feeds
    )
    g = Graph()
    x = g.input(g.random((1, 8, 8, 2), "int8"), quant=Quant(0.1))
    declined(g.build([g.op("MAX_POOL_2D", [x], **window(2, 4))]), g.feeds, "window")


@pytest.mark.parametrize("pool", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_float_pools_keep_nan(pool):
    g = Graph()
    x = g.input(np.float32([1, NAN, 2, 3, 4, 5, 6, 7]).reshape(1, 2, 4, 1))
    declined(g.build([g.op(pool, [x], **window(2, 2))]), g.feeds, "NaN")


def skip_without_a_mean_of(dtype):
    if dtype == "int8" and MACHINE == "x86_64" and not has_level("avx"):
        pytest.skip("XNNPACK is not given it on this CPU")


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("options", [window(7, 1, "VALID"), window(9, 9)])
def test_a_pool_over_the_whole_image_is_a_mean(dtype, options):
    skip_without_a_mean_of(dtype)
    g = Graph()
    x = image(g, (2, 7, 7, 19), dtype)
    if dtype == "float32":
        x.data[0, 3, 3, 5] = NAN
    content = g.build([g.op("AVERAGE_POOL_2D", [x], **options)])
    on_xnnpack(content, g.feeds, quantized=dtype != "float32")


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("kind", ["HARD_SWISH", "LOGISTIC", "TANH", "MEAN"])
def test_8_bit_functions_and_means(kind, dtype):
    if kind == "MEAN":
        skip_without_a_mean_of(dtype)
    g = Graph()
    x = g.input(np.arange(256).astype(dtype).reshape(1, 4, 2, 32), quant=encoding(g, dtype, 0.05))
    inputs = [x, g.ints(1, 2)] if kind == "MEAN" else [x]
    y = g.op(kind, inputs, quant=Quant(0.013, 100))
    on_xnnpack(g.build([y]), g.feeds, quantized=True)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 11, 25])
def test_a_concatenation_of_any_count(count, dtype):
    g = Graph()
    quant = encoding(g, dtype, 0.1)
    parts = [g.input(g.random((3, 1 + i % 4, 2), dtype), quant=quant) for i in range(count)]
    on_xnnpack(g.build([g.op("CONCATENATION", parts, axis=-2)]), g.feeds, EXACT)


@pytest.mark.parametrize("rows", [1, 21])
@pytest.mark.parametrize("block", [None, 32, 64])
def test_int4_weights_by_channel_and_by_block(block, rows):
    g = Graph()
    scales = g.random((37, 128 // block) if block else (37,), low=0.1)
    scales = scales.astype(ml_dtypes.bfloat16).astype("float32")  # As XNNPACK keeps a block's.
    scales[5] = 0
    quant = Quant(scales, block_size=block) if block else Quant(scales)
    inputs = [image(g, (rows, 128), "float32"), g.const(g.random((37, 128), "int4"), quant=quant)]
    content = g.build([g.op("FULLY_CONNECTED", [*inputs, g.const(g.random((37,)))])])
    if block and MACHINE == "x86_64" and not has_level("avx2"):
        declined(content, g.feeds, "without AVX2")
    else:
        on_xnnpack(content, g.feeds)


@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("form", ["constant", "dynamic range", "int8"])
def test_quantized_batched_products(form, adj_y):
    g = Graph()
    a = image(g, (3, 5, 16), "int8" if form == "int8" else "float32")
    shape = (3, 9, 16) if adj_y else (3, 16, 9)
    if form == "constant":
        quant = Quant(g.random((9,), low=0.1) / 100, axis=1 if adj_y else 2)
        b = g.const(g.random(shape, "int8", -127), quant=quant)
    else:
        b = g.input(g.random(shape, "int8"), quant=Quant(0.01, 3 if form == "int8" else 0))
    y = g.op("BATCH_MATMUL", [a, b], adj_y=adj_y, quant=encoding(g, a.dtype.name, 0.2))
    on_xnnpack(g.build([y]), g.feeds, quantized=form == "int8")


def test_channels_whose_scale_is_too_small_to_matter():
    g = Graph()
    x = image(g, (1, 3, 3, 8), "int8")
    weights = g.const(g.random((4, 1, 1, 8), "int8"), quant=Quant([0.01, 1e-12, 1e-30, 0.01]))
    bias = g.const([5, 2**30, -(2**30), 7], "int32", quant=Quant([2e-4, 2e-14, 2e-32, 2e-4]))
    y = g.op("CONV_2D", [x, weights, bias], quant=Quant(0.05, 9), **strided(1))
    on_xnnpack(g.build([y]), g.feeds, quantized=True)


def test_a_kernel_larger_than_its_input():
    g = Graph()
    x, weights = g.input(g.random((1, 2, 2, 3))), g.const(g.random((4, 5, 5, 3)))
    on_xnnpack(g.build([g.op("CONV_2D", [x, weights], **strided(1))]), g.feeds)


def test_a_transposed_convolution_with_an_output_smaller_than_its_stride():
    g = Graph()
    x, weights = g.input(g.random((1, 1, 1, 3))), g.const(g.random((2, 4, 4, 3)))
    y = g.op("TRANSPOSE_CONV", [g.ints(1, 2, 2, 2), weights, x], dtype="float32", **strided(4))
    declined(g.build([y]), g.feeds, "window")


def test_a_split_whose_first_output_is_unused():
    g = Graph()
    x = g.input(g.random((3, 4)))
    halves = g.op("SPLIT", [g.const(1, "int32"), x], outputs=[g.like(x), g.like(x)], num_splits=2)
    outputs, _ = profiled(g.build([g.op("NEG", [halves[1]])]), g.feeds, **XNNPACK)
    assert_close(outputs, [-x.data[:, 2:]])


def test_a_larger_batch_of_smaller_images_with_dynamic_range_weights():
    g = Graph()
    weights = g.const(g.random((4, 1, 1, 3), "int8", -127), quant=Quant([0.01] * 4))
    content = g.build([g.op("CONV_2D", [g.input(g.random((1, 16, 16, 3))), weights], **strided(1))])
    runner, batch = runner_for(content, **XNNPACK), g.random((64, 1, 1, 3))
    runner.run(g.feeds)
    assert_close(runner.run(batch), runner_for(content, kernels="reference").run(batch), HYBRID)


def test_signed_weights_with_a_zero_point():
    g = Graph()
    x = g.input(g.random((2, 8), "int8"), quant=Quant(0.1))
    weights = g.const(g.random((4, 8), "int8"), quant=Quant(0.01, 20))
    declined(
        g.build([g.op("FULLY_CONNECTED", [x, weights], quant=Quant(0.5))]), g.feeds, "zero point"
    )


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_requantization_scales_that_xnnpack_refuses(choice):
    g = Graph()
    x = g.input(np.array([1, 0, -1, 2], "int8").reshape(1, 2, 2, 1), quant=Quant(1.0))
    weights = g.const(np.ones((3, 1, 1, 1), "int8"), quant=Quant([300.0, 1e-10, 1.0]))
    content = g.build([g.op("CONV_2D", [x, weights], quant=Quant(1.0), **strided(1))])
    expected = np.array([[127, 0, 1], [0, 0, 0], [-128, 0, -1], [127, 0, 2]], "int8")
    assert_close(runner_for(content, kernels=choice).run(g.feeds), [expected.reshape(1, 2, 2, 3)])


@pytest.mark.parametrize(("kind", "scale"), [("ADD", 1e-4), ("ADD", 2000.0), ("MUL", 1e-6)])
def test_scale_ratios_that_xnnpack_only_asserts(kind, scale):
    g = Graph()
    a, b = (g.input(g.random((16,), "int8"), quant=Quant(0.1)) for _ in range(2))
    declined(g.build([g.op(kind, [a, b], quant=Quant(scale))]), g.feeds, "scales")


def test_a_requantizing_ratio_is_not_rounded_to_a_256th():
    g = Graph()
    x = g.input(np.array([127, -128], "int8"), quant=Quant(0.0137))
    outputs, _ = profiled(g.build([g.op("QUANTIZE", [x], quant=Quant(0.1))]), g.feeds, **XNNPACK)
    assert outputs[0].tolist() == [17, -18]


def test_a_transposed_first_operand():
    g = Graph()
    a, b = g.input(g.random((2, 4, 4))), g.input(g.random((2, 4, 4)))
    declined(g.build([g.op("BATCH_MATMUL", [a, b], adj_x=True)]), g.feeds, "transposed")


def test_more_than_six_dimensions():
    g = Graph()
    x = g.input(g.random((2,) * 7))
    declined(g.build([g.op("ADD", [x, x])]), g.feeds, "6 dimensions")


def test_a_sum_over_an_empty_axis_is_zero():
    g = Graph()
    content = g.build([g.op("SUM", [g.input(np.zeros((3, 0), "float32")), g.ints(1)])])
    assert profiled(content, g.feeds, **XNNPACK)[0][0].tolist() == [0, 0, 0]


def test_int32_is_moved_clamped_and_divided_as_the_format_says():
    g = Graph()
    x = g.input(np.array([[-7, 7], [9, -9]], "int32"))
    outputs = [
        g.op("TRANSPOSE", [x, g.ints(1, 0)]),
        g.op("CONCATENATION", [x, x], axis=1),
        g.op("ADD", [x, x], fused_activation_function="RELU6"),
        g.op("DIV", [x, g.ints(-2)]),
        g.op("FLOOR_MOD", [x, g.ints(-2)]),
    ]
    got = [each.tolist() for each in runner_for(g.build(outputs), **XNNPACK).run(g.feeds)]
    assert got == [
        [[-7, 9], [7, -9]],
        [[-7, 7, -7, 7], [9, -9, 9, -9]],
        [[0, 6], [6, 0]],
        [[3, -3], [-4, 4]],
        [[-1, -1], [-1, -1]],
    ]


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("RSQRT", [0, INFINITY], [INFINITY, 0]),
        ("SQRT", [INFINITY, 3e38], [INFINITY, 3e38**0.5]),
        ("LOG", [INFINITY, NAN, 0], [INFINITY, NAN, -INFINITY]),
        ("LOGISTIC", [3e38, -3e38, INFINITY, NAN], [1, 0, 1, NAN]),
        ("TANH", [3e38, -INFINITY, NAN], [1, -1, NAN]),
        ("RELU6", [NAN, INFINITY], [NAN, 6]),
        ("HARD_SWISH", [INFINITY, NAN], [INFINITY, NAN]),
        ("GELU", [INFINITY, NAN], [INFINITY, NAN]),
    ],
)
def test_special_values_in_the_vector_body_and_the_tail(kind, given, expected, choice, request):
    if (kind, choice) == ("RELU6", "xnnpack"):
        request.applymarker(xnnpack_keeps_nan)
    g = Graph()
    content = g.build([g.op(kind, [g.input(np.resize(np.float32(given), 67))])])
    outputs = runner_for(content, kernels=choice).run(g.feeds)
    assert_close(outputs, [np.resize(np.float32(expected), 67)], Tolerance(relative=1e-6))


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
@pytest.mark.parametrize("outputs", [2, 10, 40])
def test_nan_times_zero_is_nan_in_a_product(outputs, choice, request):
    if outputs > 2 and choice == "xnnpack":
        request.applymarker(xnnpack_keeps_nan)
    g = Graph()
    x = g.input(np.array([[1, NAN, 1]], "float32"))
    content = g.build([g.op("FULLY_CONNECTED", [x, g.const(np.zeros((outputs, 3), "float32"))])])
    assert np.isnan(runner_for(content, kernels=choice).run(g.feeds)[0]).all()


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_a_mask_of_minus_infinity_gives_exact_zeros(choice):
    g = Graph()
    content = g.build([g.op("SOFTMAX", [g.input(np.float32([[1, -INFINITY, 1]]))], beta=1.0)])
    assert runner_for(content, kernels=choice).run(g.feeds)[0].tolist() == [[0.5, 0, 0.5]]


def test_scratch_memory_survives_growth_and_trimming_by_another_runner():
    def model(size):
        g = Graph()
        x = g.input(g.random((size, 64)))
        weights = g.const(g.random((8, 64), "int8", -127), quant=Quant(0.01))
        return g.build([g.op("FULLY_CONNECTED", [x, weights])]), g.feeds

    workspace = keel.Workspace()
    (small, small_inputs), (large, large_inputs) = model(2), model(4096)
    first = runner_for(small, workspace=workspace, **XNNPACK)
    expected = first.run(small_inputs)
    runner_for(large, workspace=workspace, **XNNPACK).run(large_inputs)
    assert workspace.bytes >= 4096 * 64
    assert_close(first.run(), expected)
    workspace.trim()
    assert workspace.bytes == 0
    assert_close(first.run(), expected)


def test_switching_xnnpack_off():
    content, inputs = graphs.make("gpu_refused")
    assert "xnnpack" in backends(checked(content, inputs, **XNNPACK))
    off = checked(content, inputs, disabled_optimizations=["xnnpack"], **XNNPACK)
    assert "xnnpack" not in backends(off)
