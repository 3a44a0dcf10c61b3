"""The sweep's cases. Each is written in float32, and quantized to its other forms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from support import blocks
from support.builder import Graph, Tensor
from support.calibration import calibrate, quantized

Shape = tuple[int, ...]
Outputs: TypeAlias = Tensor | list[Tensor]
Build = Callable[..., Outputs]  # From a graph, its input and further arguments.

FLOAT = ("f32",)
BYTES = (*FLOAT, "int8")
STATIC = (*BYTES, "int16")
WEIGHTED = (*STATIC, "dynamic", "uint8")


@dataclass(frozen=True)
class Case:
    name: str
    form: str
    shape: Shape
    build: Build

    def graph(self) -> Graph:
        g = Graph()
        calibrate(g.returns(self.build(g, g.input(g.random(self.shape)))))
        if self.form == "f32":
            return g
        form, _, scales = self.form.partition("-")
        return quantized(g, form, per_channel=scales != "per-tensor")


def _word(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _cases(
    name: str, build: Build, forms: tuple[str, ...], *rows: tuple[Any, ...]
) -> Iterator[Case]:
    """A row has the input's shape and the arguments of `build`, the named ones in a last dict."""
    for shape, *arguments in rows:
        named = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
        words = [*map(_word, (shape, *arguments)), *(f"{k}={_word(v)}" for k, v in named.items())]
        bound = partial(_call, build, arguments, named)
        for form in forms:
            yield Case(f"{name}/{form}/{','.join(words)}", form, shape, bound)


def _call(
    build: Build, arguments: list[Any], named: dict[str, Any], g: Graph, x: Tensor
) -> Outputs:
    return build(g, x, *arguments, **named)


def _plain(g: Graph, x: Tensor, kind: str, *constants: object, **options: object) -> Tensor:
    return g.op(kind, [x, *(g.const(value, "int32") for value in constants)], **options)


def _binary(g: Graph, x: Tensor, kind: str, other: Shape, **options: object) -> Tensor:
    return g.op(kind, [x, g.input(g.random(other, low=0.5))], **options)


def _prelu(g: Graph, x: Tensor) -> Tensor:
    return g.op("PRELU", [x, g.const(g.random((1, 1, x.shape[-1]), low=0, high=0.5))])


def _concatenation(g: Graph, x: Tensor, parts: int, axis: int) -> Tensor:
    others = [g.input(g.random(x.shape)) for _ in range(parts - 1)]
    return g.op("CONCATENATION", [x, *others], axis=axis)


def _split(g: Graph, x: Tensor, parts: int, axis: int) -> Outputs:
    return g.op(
        "SPLIT", [g.const(axis), x], outputs=[g.like(x) for _ in range(parts)], num_splits=parts
    )


def _convolution_3d(g: Graph, x: Tensor, outputs: int, window: Shape, stride: int) -> Tensor:
    weights = g.const(g.random((*window, x.shape[-1], outputs)) / 8)
    strides = {f"stride_{axis}": stride for axis in "dhw"}
    return g.op("CONV_3D", [x, weights, g.const(g.random((outputs,)))], padding="SAME", **strides)


def _transposed_3d(g: Graph, x: Tensor, outputs: int, window: Shape, stride: int) -> Tensor:
    size = g.ints(1, *(n * stride for n in x.shape[1:4]), outputs)
    weights = g.const(g.random((*window, outputs, x.shape[-1])) / 8)
    strides = {f"stride_{axis}": stride for axis in "dhw"}
    return g.op("CONV_3D_TRANSPOSE", [size, weights, x], dtype="float32", padding="SAME", **strides)


def _top_k(g: Graph, x: Tensor, k: int) -> Outputs:
    return g.op("TOPK_V2", [x, g.const(k)], outputs=[g.like(x), g.tensor(dtype="int32")])


def _suppression(g: Graph, scores: Tensor, most: int, sigma: float) -> Outputs:
    corners = g.random((*scores.shape, 2), low=0, high=1)
    boxes = g.input(np.hstack([corners, corners + g.random(corners.shape, low=0.05, high=0.3)]))
    operands = [boxes, scores, g.const(most), g.const(0.5), g.const(0.0), g.const(float(sigma))]
    outputs = [g.tensor(dtype=dtype) for dtype in ("int32", "float32", "int32")]
    return g.op("NON_MAX_SUPPRESSION_V5", operands, outputs=outputs)


def _scatter(g: Graph, updates: Tensor, rows: int) -> Tensor:
    indices = g.input(g.random((updates.shape[0], 1), "int32", 0, rows - 1))
    return g.op("SCATTER_ND", [indices, updates, g.ints(rows, *updates.shape[1:])], dtype="float32")


def _gather(g: Graph, x: Tensor, count: int, axis: int) -> Tensor:
    return g.op(
        "GATHER", [x, g.input(g.random((count,), "int32", 0, x.shape[axis] - 1))], axis=axis
    )


def _magnitudes(g: Graph, x: Tensor) -> Tensor:
    spectrum = g.op("RFFT2D", [x, g.ints(*x.shape[-2:])], dtype="complex64")
    return g.op("COMPLEX_ABS", [spectrum], dtype="float32")


def _attention(g: Graph, x: Tensor, heads: int) -> Outputs:
    mask = g.input(np.where(np.arange(x.shape[1]) % 5 == 4, -20, 0).reshape(1, 1, 1, -1), "float32")
    key, value = (g.input(g.random(x.shape)) for _ in range(2))
    return blocks.attention(g, x, key, value, heads, mask)


_VALID = {"padding": "VALID"}
# One channel is dead, or dwarfs the others.
_ODD = [{"activation": "RELU6", "odd_channel": factor} for factor in (1e-9, 1e6)]
_IMAGE = (1, 56, 56, 32)

# fmt: off
CASES = [
    *_cases("conv", blocks.convolution, WEIGHTED,
        ((1, 28, 28, 64), 64), ((1, 80, 80, 16), 16), ((1, 33, 31, 27), 13), ((1, 64, 64, 32), 1),
        ((1, 64, 64, 8), 4), ((1, 7, 7, 320), 256), ((1, 1, 1, 512), 500),
        ((1, 28, 28, 64), 64, 1, 2),
        ((1, 28, 28, 32), 32, 3), ((1, 29, 31, 24), 40, 3, 2), ((1, 96, 96, 3), 8, 3, 2),
        ((1, 96, 96, 3), 32, 3, 2), ((1, 96, 48, 1), 32, 3), ((1, 48, 48, 16), 3, 3),
        ((1, 5, 5, 128), 128, 3), ((8, 8, 8, 16), 32, 3), ((1, 64, 64, 3), 32, 7, 2),
        ((1, 96, 96, 3), 96, 16, 16, _VALID), ((1, 25, 25, 32), 32, 3, {"dilation": 6}),
        ((1, 1, 500, 32), 32, (1, 7)), ((1, 1, 8000, 1), 32, (1, 10), (1, 5), _VALID),
        ((1, 28, 28, 64), 64, 3, {"groups": 2}), ((1, 28, 28, 64), 64, 3, {"groups": 16}),
        ((1, 28, 28, 60), 120, 1, {"groups": 3})),
    *_cases("conv", blocks.convolution, ("int8", "int8-per-tensor", "int16"),
        *(((1, 20, 20, 32), 32, 3, odd) for odd in _ODD)),
    *_cases("depthwise", blocks.depthwise, WEIGHTED,
        (_IMAGE, 3), ((1, 57, 55, 24), 3, 2), ((1, 14, 14, 240), 5), ((1, 7, 7, 512), 3),
        ((1, 14, 14, 96), 7), ((1, 64, 64, 3), 3), ((1, 33, 33, 64), 3, {"dilation": 4}),
        ((1, 48, 48, 8), 3, {"multiplier": 4}), ((1, 49, 40, 1), (10, 8), 2, {"multiplier": 8}),
        ((1, 1, 256, 80), (1, 31)), ((1, 7, 7, 512), 7, _VALID)),
    *_cases("depthwise", blocks.depthwise, ("int8", "int16"), *((_IMAGE, 3, odd) for odd in _ODD)),
    *_cases("transposed", blocks.transposed_convolution, WEIGHTED,
        ((1, 32, 32, 32), 16, 2, 2), ((1, 16, 16, 64), 32, 3, 2), ((1, 16, 16, 32), 32, 4, 2),
        ((1, 32, 32, 16), 3, 4, 2), ((1, 20, 20, 32), 32, 3, 1),
        ((1, 1, 100, 64), 32, (1, 16), (1, 8), _VALID)),
    *_cases("conv3d", _convolution_3d, FLOAT,
        ((1, 8, 14, 14, 16), 32, (3, 3, 3), 1), ((1, 8, 32, 32, 3), 24, (1, 3, 3), 2),
        ((1, 8, 14, 14, 48), 96, (1, 1, 1), 1), ((1, 8, 14, 14, 32), 32, (3, 1, 1), 1)),
    *_cases("transposed3d", _transposed_3d, FLOAT,
        ((1, 6, 8, 8, 32), 16, (2, 2, 2), 2), ((1, 6, 8, 8, 32), 16, (3, 3, 3), 2)),
    *_cases("dense", blocks.dense, WEIGHTED,
        ((1, 128), 128), ((1, 1024), 1000), ((4, 512), 512), ((64, 256), 256), ((37, 131), 77),
        ((512, 256), 2), ((1000, 8), 64)),
    *_cases("matmul", _binary, STATIC,
        ((4, 64, 64), "BATCH_MATMUL", (4, 64, 64)),
        ((4, 99, 32), "BATCH_MATMUL", (4, 99, 32), {"adj_y": True}),
        ((8, 1, 64), "BATCH_MATMUL", (8, 256, 64), {"adj_y": True}),
        ((8, 1, 256), "BATCH_MATMUL", (8, 256, 64)),
        ((2, 128, 64), "BATCH_MATMUL", (2, 128, 64), {"adj_x": True}),
        ((500, 4, 4), "BATCH_MATMUL", (500, 4, 4))),
    *_cases("pool", blocks.pool, STATIC,
        *((shape, kind, *window) for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D")
          for shape, *window in (
            (_IMAGE, 2, 2), (_IMAGE, 3, 2), ((1, 20, 20, 128), 5, 1), ((1, 96, 96, 3), 2, 2),
            ((1, 7, 7, 1024), 7, 7)))),
    *_cases("resize", _plain, STATIC,
        *((shape, kind, size, {"half_pixel_centers": True})
          for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR") for shape, size in (
            ((1, 32, 32, 32), (64, 64)), ((1, 17, 17, 21), (65, 65)), ((1, 200, 200, 3), (96, 96)),
            ((1, 64, 64, 1), (256, 256))))),
    *_cases("reduce", _plain, STATIC,
        *((shape, kind, axes) for kind in ("MEAN", "SUM", "REDUCE_MAX") for shape, axes in (
            (_IMAGE, (1, 2)), ((128, 384), (1,)), ((20000, 2), (1,))))),
    *_cases("reduce", _plain, BYTES,
        *((shape, "ARG_MAX", 1, {"dtype": "int32", "output_type": "int32"})
          for shape in ((10000, 21), (4, 30000)))),
    *_cases("softmax", _plain, STATIC,
        *((shape, "SOFTMAX", {"beta": 1.0})
          for shape in ((512, 128), (4000, 16), (2000, 21), (1, 30000), (20000, 2)))),
    *_cases("normalize", _plain, BYTES, ((128, 500), "LOG_SOFTMAX"),
        ((128, 500), "L2_NORMALIZATION")),
    *_cases("arithmetic", _binary, STATIC,
        *((_IMAGE, kind, other) for kind in ("ADD", "MUL")
          for other in (_IMAGE, (32,), (1, 56, 56, 1))),
        ((1, 128, 128, 3), "SUB", (3,)), (_IMAGE, "MAXIMUM", _IMAGE)),
    *_cases("arithmetic", _binary, BYTES, (_IMAGE, "SQUARED_DIFFERENCE", (32,)),
        (_IMAGE, "DIV", _IMAGE)),
    *_cases("activation", _plain, STATIC,
        *((_IMAGE, kind) for kind in ("LOGISTIC", "TANH", "GELU", "HARD_SWISH", "RELU", "EXP")),
        (_IMAGE, "LEAKY_RELU", {"alpha": 0.1})),
    *_cases("prelu", _prelu, BYTES, (_IMAGE,)),
    *_cases("copy", _plain, BYTES,
        (_IMAGE, "TRANSPOSE", (0, 3, 1, 2)), ((1, 3, 128, 128), "TRANSPOSE", (0, 2, 3, 1)),
        ((1, 128, 12, 64), "TRANSPOSE", (0, 2, 1, 3)),
        ((1, 28, 28, 2, 58), "TRANSPOSE", (0, 1, 2, 4, 3)),
        (_IMAGE, "PAD", ((0, 0), (1, 1), (1, 1), (0, 0))),
        ((1, 96, 96, 3), "PAD", ((0, 0), (0, 0), (0, 0), (0, 1))),
        (_IMAGE, "MIRROR_PAD", ((0, 0), (2, 2), (2, 2), (0, 0))),
        (_IMAGE, "DEPTH_TO_SPACE", {"block_size": 2}),
        ((1, 128, 128, 3), "SPACE_TO_DEPTH", {"block_size": 2}),
        ((1, 56, 1, 32), "TILE", (1, 1, 56, 1)),
        ((1, 128, 128, 3), "STRIDED_SLICE", (0, 0, 0, 0), (1, 128, 128, 3), (1, 2, 2, 1)),
        ((8400, 84), "SLICE", (0, 0), (8400, 4)), ((1, 128, 128, 3), "REVERSE_V2", (3,))),
    *_cases("concatenation", _concatenation, BYTES,
        (_IMAGE, 2, 3), ((1, 64, 64, 3), 4, 3), ((1, 128, 128, 1), 3, 3), ((1, 128, 128, 1), 8, 3)),
    *_cases("split", _split, BYTES, (_IMAGE, 2, 3), ((1, 128, 128, 3), 3, 3)),
    *_cases("gather", _gather, BYTES, ((1000, 256), 256, 0), ((784, 116), 116, 1)),
    *_cases("top_k", _top_k, BYTES, ((1, 16384), 10), ((1, 8400), 300), ((256, 64), 2)),
    *_cases("suppression", _suppression, FLOAT, ((2000,), 100, 0), ((500,), 50, 0.5)),
    *_cases("scatter", _scatter, FLOAT, ((2000, 64), 500), ((20000,), 20000)),
    *_cases("cumsum", _plain, FLOAT, ((64, 1000), "CUMSUM", 1), ((1000, 64), "CUMSUM", 0)),
    *_cases("spectrum", _magnitudes, FLOAT, ((96, 1, 512),)),
    *_cases("silu", blocks.silu, STATIC, (_IMAGE,)),
    *_cases("norm", blocks.layer_norm, STATIC,
        *(((1, 128, 384), way) for way in ("torch", "keras", "rms"))),
    *_cases("attention", _attention, STATIC, ((1, 128, 128), 4), ((1, 197, 192), 3)),
    *_cases("encoder", blocks.encoder_layer, (*STATIC, "dynamic"), ((1, 64, 128), 4)),
]
# fmt: on
