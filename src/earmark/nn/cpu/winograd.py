"""Winograd's F(2, 3) over time: a pair of outputs of a three-tap filter from four products, not six.

Inputs and kernels are each spread to four points, multiplied point by point, and gathered. With a dilation of
`reach`, frame t pairs with frame t + reach. Positions are unsigned, since numba's test for negative ones rules out
SIMD, and the undilated case is a call of its own, so that its constant strides vectorise.
"""

import numpy as np

from earmark.core.arrays import Floats
from earmark.nn.cpu.products import vectorised

POINTS = 4


@vectorised
def pair_count(frames: int, reach: int) -> int:
    return -(-frames // (2 * reach)) * reach


@vectorised
def spread_inputs(x: Floats, reach: int, line: Floats, points: Floats) -> None:
    """From channel × frame to point × channel × pair. `line` is room for a row and four times the reach."""
    channels, frames = x.shape
    line[:] = 0
    inside = line[reach:]
    for channel in range(channels):
        for t in range(frames):
            inside[t] = x[channel, t]
        if reach == 1:
            _spread_line(line, 1, pair_count(frames, 1), points, channel)
        else:
            _spread_line(line, reach, pair_count(frames, reach), points, channel)


@vectorised
def _spread_line(line: Floats, reach: int, pairs: int, points: Floats, channel: int) -> None:
    p0, p1, p2, p3 = points[0, channel], points[1, channel], points[2, channel], points[3, channel]
    step = np.uint64(reach)
    for phase in range(reach):
        for block in range(pairs // reach):
            pair, t = np.uint64(block * reach + phase), np.uint64(2 * block * reach + phase)
            a, b, c, d = line[t], line[t + step], line[t + step + step], line[t + step + step + step]
            p0[pair], p1[pair], p2[pair], p3[pair] = a - c, b + c, c - b, b - d


@vectorised
def spread_kernels(kernels: Floats, side: int, points: Floats) -> None:
    """From rows of three taps × channel to one side of point × row × side × channel."""
    channels, half = points.shape[3], np.float32(0.5)
    for row in range(len(kernels)):
        a, b, c = kernels[row], kernels[row, channels:], kernels[row, 2 * channels :]
        p0, p1, p2, p3 = points[0, row, side], points[1, row, side], points[2, row, side], points[3, row, side]
        for i in range(channels):
            p0[i], p1[i], p2[i], p3[i] = a[i], (a[i] + c[i] + b[i]) * half, (a[i] + c[i] - b[i]) * half, c[i]


@vectorised
def add_gathered(points: Floats, row: int, reach: int, line: Floats, out: Floats) -> None:
    """Add one row of point × row × pair products to the frames in `out`."""
    if reach == 1:
        _gather_line(points, row, 1, pair_count(len(out), 1), line)
    else:
        _gather_line(points, row, reach, pair_count(len(out), reach), line)
    for t in range(len(out)):
        out[t] += line[t]


@vectorised
def _gather_line(points: Floats, row: int, reach: int, pairs: int, line: Floats) -> None:
    p0, p1, p2, p3 = points[0, row], points[1, row], points[2, row], points[3, row]
    for phase in range(reach):
        for block in range(pairs // reach):
            pair, t = np.uint64(block * reach + phase), np.uint64(2 * block * reach + phase)
            line[t], line[t + np.uint64(reach)] = p0[pair] + p1[pair] + p2[pair], p1[pair] - p2[pair] - p3[pair]
