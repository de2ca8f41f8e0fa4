"""Winograd's F(2, 3) over time: a pair of outputs of a three-tap filter from four products, not six.

Inputs and kernels are each spread to four points, multiplied point by point, and gathered. With a dilation of `reach`,
frame t pairs with frame t + reach, so pairs come in runs of `reach`. A run is moved four lanes at a time, and the next
run overwrites the surplus.
"""

import numpy as np

from earmark.core.arrays import Floats
from earmark.nn.cpu.vectors import (
    FOUR,
    LANES,
    WIDE,
    Vector,
    Width,
    alternating,
    copy_row,
    inlined,
    load,
    load_every_other,
    padded,
    store,
)

POINTS = 4


@inlined
def columns_for(frames: int, reach: int) -> int:
    """The length of a row of pairs."""
    return padded(_runs(frames, reach) * reach + (-reach % 4 if reach > 1 else 0))


@inlined
def line_length(frames: int, reach: int) -> int:
    """Room for a row of frames, with the zeros around it that its pairs reach."""
    return 2 * columns_for(frames, reach) + 4 * reach + LANES


@inlined
def spread_inputs(x: Floats, reach: int, lines: Floats, points: Floats) -> None:
    """From channel × frame to point × channel × pair. `lines` has a row of zeros per channel."""
    (channels, frames), columns, runs = x.shape, points.shape[2], _runs(x.shape[1], reach)
    for channel in range(channels):
        copy_row(x[channel], lines[channel, reach:])
    for channel in range(channels):
        line, row = lines[channel], channel * columns
        if reach == 1:
            for t in range(0, frames, 2 * LANES):
                a, b = load_every_other(line, t, WIDE), load_every_other(line, t + 1, WIDE)
                c, d = load_every_other(line, t + 2, WIDE), load_every_other(line, t + 3, WIDE)
                _spread_input(a, b, c, d, points, row + t // 2)
            continue
        for run in range(runs):
            for lane in range(0, reach, 4):
                t = 2 * reach * run + lane
                a, b = load(line, t, FOUR), load(line, t + reach, FOUR)
                c, d = load(line, t + 2 * reach, FOUR), load(line, t + 3 * reach, FOUR)
                _spread_input(a, b, c, d, points, row + reach * run + lane)


@inlined
def _spread_input(a: Vector, b: Vector, c: Vector, d: Vector, points: Floats, at: int) -> None:
    _store_points(points, at, a - c, b + c, c - b, b - d)


@inlined
def spread_kernel(a: Vector, b: Vector, c: Vector, points: Floats, at: int) -> None:
    """From the three taps of some channels to their place at each point."""
    half = np.float32(0.5)
    _store_points(points, at, a, (a + c + b) * half, (a + c - b) * half, c)


@inlined
def gather(points: Floats, row: int, reach: int, frames: int, line: Floats) -> None:
    """From one row of point × row × pair products to frames."""
    first = row * points.shape[2]
    if reach == 1:
        for t in range(0, frames, 2 * LANES):
            earlier, later = _gathered(points, first + t // 2, WIDE)
            store(line, t, alternating(earlier, later))
        return
    for run in range(_runs(frames, reach)):
        for half in range(2):
            for lane in range(0, reach, 4):
                store(line, (2 * run + half) * reach + lane, _gathered(points, first + reach * run + lane, FOUR)[half])


@inlined
def _gathered(points: Floats, at: int, width: Width) -> tuple[Vector, Vector]:
    plane = points[0].size
    a, b = load(points, at, width), load(points, at + plane, width)
    c, d = load(points, at + 2 * plane, width), load(points, at + 3 * plane, width)
    return a + b + c, b - c - d


@inlined
def _store_points(points: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    plane = points[0].size
    store(points, at, a)
    store(points, at + plane, b)
    store(points, at + 2 * plane, c)
    store(points, at + 3 * plane, d)


@inlined
def _runs(frames: int, reach: int) -> int:
    return -(-frames // (2 * reach))
