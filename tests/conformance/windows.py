"""Sliding windows in numpy, over channels-last arrays with any number of spatial axes."""

import numpy as np


def window_axis(size, taps, stride, dilation, padding):
    """The number of positions, and the padding in front."""
    extent = (taps - 1) * dilation + 1
    count = max(-(-(size if padding == "SAME" else size - extent + 1) // stride), 0)
    return count, max((count - 1) * stride + extent - size, 0) // 2


def tap_slices(sizes, window, strides, dilations, padding, counts=None):
    """Yields each tap with the positions that it reads, and the outputs that those go to."""
    axes = [window_axis(*a, padding) for a in zip(sizes, window, strides, dilations, strict=True)]
    counts = counts or [count for count, _ in axes]
    for tap in np.ndindex(*window):
        read, written = [], []
        for i, (_, before) in enumerate(axes):
            positions = np.arange(counts[i]) * strides[i] + tap[i] * dilations[i] - before
            inside = (positions >= 0) & (positions < sizes[i])
            read.append(positions[inside])
            written.append(np.flatnonzero(inside))
        yield tap, (slice(None), *np.ix_(*read)), (slice(None), *np.ix_(*written))


def output_sizes(sizes, window, strides, dilations, padding):
    axes = zip(sizes, window, strides, dilations, strict=True)
    return [window_axis(*axis, padding)[0] for axis in axes]


def convolve(x, w, strides, dilations, padding):
    """`w` is [out, window..., in / groups]."""
    geometry = (x.shape[1:-1], w.shape[1:-1], strides, dilations, padding)
    groups = x.shape[-1] // w.shape[-1]
    y = np.zeros((len(x), *output_sizes(*geometry), groups, len(w) // groups))
    grouped = x.reshape(*x.shape[:-1], groups, w.shape[-1])
    for tap, read, written in tap_slices(*geometry):
        weights = w[(slice(None), *tap)].reshape(groups, -1, w.shape[-1])
        y[written] += np.einsum("...gi,goi->...go", grouped[read], weights)
    return y.reshape(*y.shape[:-2], len(w))


def convolve_transposed(x, w, sizes, strides, dilations, padding):
    """`w` is [out, window..., in], and `sizes` the output's spatial ones."""
    y = np.zeros((len(x), *sizes, len(w)))
    taps = tap_slices(sizes, w.shape[1:-1], strides, dilations, padding, x.shape[1:-1])
    for tap, written, read in taps:
        y[written] += x[read] @ w[(slice(None), *tap)].T
    return y


def gather_windows(x, window, strides, padding):
    """A masked array [tap, batch, height, width, channel] of what each window holds."""
    geometry = (x.shape[1:-1], window, strides, (1, 1), padding)
    shape = (np.prod(window), len(x), *output_sizes(*geometry), x.shape[-1])
    taps, outside = np.zeros(shape), np.ones(shape, bool)
    for index, (_, read, written) in enumerate(tap_slices(*geometry)):
        taps[index][written], outside[index][written] = x[read], False
    return np.ma.array(taps, mask=outside)
