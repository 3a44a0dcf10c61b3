"""Random quantized layers, and a check of the tuned kernels against the reference kernels."""

import numpy as np

import keel
from support.builder import Quant

RANGES = {
    "int2": (-2, 1),
    "int4": (-8, 7),
    "uint4": (0, 15),
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int16": (-32768, 32767),
}


def encoding(g, dtype, scale):
    if dtype == "float32":
        return None
    return Quant(scale, 0 if dtype == "int16" else int(g.random((), dtype)))


def on_256_steps(values):
    """The nearest rows that quantizing to 8 bits leaves as they are."""
    low, high = (f(values, -1, keepdims=True, initial=0).astype(float) for f in (np.min, np.max))
    step = (high - low) / 255
    steps = np.round(values / step)
    first = steps.min(-1, keepdims=True, initial=0)
    steps = np.where(values == high, first + 255, np.minimum(steps, first + 255))
    return (steps * step).astype(values.dtype)


def image(g, shape, dtype):
    """An input. Floats lie on 256 steps from bound to bound, so that quantizing loses nothing."""
    if dtype != "float32":
        return g.input(g.random(shape, dtype), quant=encoding(g, dtype, 0.02))
    steps = g.random(shape, "uint8")
    if shape[-1] > 1:
        steps[..., 0], steps[..., -1] = 0, 255
    steps = steps.reshape(shape[0], -1)
    steps[:, 0], steps[:, -1] = 0, 255
    zero_points, scales = g.random((shape[0], 1), "uint8"), g.random((shape[0], 1), low=1) / 100
    return g.input(((steps.astype(dtype) - zero_points) * scales).reshape(shape))


def layer(g, kind, x, filter_shape, *, weights=None, bias=True, output_scale=0.02, **options):
    """A weighted sum of `x` whose output mostly stays within its range."""
    dtype = x.dtype.name
    weights = weights or ("uint8" if dtype == "uint8" else "int8")
    axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
    channels = filter_shape[axis]
    depth = np.prod(filter_shape) // channels
    step = 1 / np.sqrt(depth) / np.ptp(RANGES[weights])
    if weights == "uint8":
        quant = Quant(step, int(g.rng.integers(118, 138)))
    else:
        quant = Quant(step * g.rng.uniform(0.5, 1, channels), axis=axis)
    inputs = [x, g.const(g.random(filter_shape, weights), quant=quant)]
    if bias and dtype == "float32":
        inputs.append(g.const(g.random((channels,))))
    elif bias:
        values = g.random((channels,), "int64" if dtype == "int16" else "int32", -999, 999)
        inputs.append(g.const(values, quant=Quant(x.quant.scale * np.asarray(quant.scale))))
    if kind != "FULLY_CONNECTED":
        options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} | options
    return g.op(kind, inputs, quant=encoding(g, dtype, output_scale), **options)


def run(content, feeds, **options):
    """The first output, and the kernels that made it."""
    runner = keel.Runner(keel.Model(content), **options)
    output = runner.run(feeds)[0]
    return output, [step.kernel for step in runner.plan().steps]


def check(g, y, kernel):
    """`kernel` gives the reference result, with one thread or two. Returns all kernels that ran."""
    content = g.build(y)
    expected, _ = run(content, g.feeds, kernels="reference", threads=1)
    allowed = 1e-5 * np.abs(expected).max() if y.dtype == np.float32 else 0
    outputs = []
    for threads in (1, 2):
        output, kernels = run(content, g.feeds, threads=threads)
        assert kernel in kernels
        np.testing.assert_allclose(output, expected, rtol=0, atol=allowed)
        outputs.append(output)
    np.testing.assert_array_equal(*outputs)
    return kernels


def check_switch(g, y, name, kernel):
    """`kernel` runs unless `name` is off, which changes one step at most. Returns both outputs."""
    content = g.build(y)
    tuned, kernels = run(content, g.feeds, threads=1)
    assert kernel in kernels
    plain, kernels = run(content, g.feeds, threads=1, disabled_optimizations=name)
    assert kernel not in kernels
    np.testing.assert_allclose(tuned.astype(int), plain, rtol=0, atol=1)
    return tuned, plain
