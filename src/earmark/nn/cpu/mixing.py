"""Mixing a branch's basis kernels for one frequency bin.

A branch is linear in its kernels, so those of one dilation can be mixed first, and only the mix convolved.
"""

from typing import NamedTuple

import numpy as np

from earmark.config.architecture import KERNELS
from earmark.core.arrays import Floats, Ints
from earmark.nn.cpu.vectors import LANES, ONE, WIDE, Vector, Width, inlined, load, store, vectorised
from earmark.nn.cpu.winograd import spread_kernel


class BasisRow(NamedTuple):
    """What one row of a convolution's weight does."""

    dilation: tuple[int, int]
    """Over time and frequency."""
    channel: int
    gain: int
    """Which of a bin's gains weights it."""


class Plan(NamedTuple):
    """Tables for the kernels. A mixed row is the sum of the basis rows that share a dilation and a channel."""

    groups: Ints
    """For each dilation: its first mixed row, the row after its last, and its reach over time and frequency."""
    channels: Ints
    sources: Ints
    """Mixed row × `KERNELS` basis rows. Spare places repeat the first."""
    gains: Ints
    """Which gain weights each source, or -1 in a spare place."""

    @classmethod
    def of(cls, rows: list[BasisRow]) -> "Plan":
        mixes: dict[tuple[int, int], dict[int, list[int]]] = {}
        for index, row in enumerate(rows):
            mixes.setdefault(row.dilation, {}).setdefault(row.channel, []).append(index)
        groups, channels, sources, gains = [], list[int](), [], []
        for dilation, group in mixes.items():
            groups.append((len(channels), len(channels) + len(group), *dilation))
            for channel, members in group.items():
                spare = KERNELS - len(members)
                channels.append(channel)
                sources.append(members + members[:1] * spare)
                gains.append([rows[member].gain for member in members] + [-1] * spare)
        return cls(*(np.array(table, np.intp) for table in (groups, channels, sources, gains)))


class _Blend(NamedTuple):
    """One frequency tap of a mixed row: where its sources start in the weight, and their gains."""

    starts: tuple[int, int, int, int]
    gains: tuple[np.float32, np.float32, np.float32, np.float32]


@inlined
def mix(weight: Floats, side: int, gains: Floats, plan: Plan, start: int, mixed: Floats) -> None:
    """Fill `mixed` with one frequency tap of the mixed rows from `start` on."""
    whole = mixed.shape[1] // LANES * LANES
    for row in range(len(mixed)):
        blend = _blend(weight, side, gains, plan, start + row)
        for i in range(0, whole, LANES):
            store(mixed[row], i, _mixed(weight, blend, i, WIDE))
        for i in range(whole, mixed.shape[1]):
            store(mixed[row], i, _mixed(weight, blend, i, ONE))


@inlined
def mix_and_spread(weight: Floats, side: int, gains: Floats, plan: Plan, start: int, rows: int, points: Floats) -> None:
    """`mix`, straight into one side of Winograd's point × row × side × channel."""
    channels = points.shape[3]
    for row in range(rows):
        blend, at = _blend(weight, side, gains, plan, start + row), (3 * row + side) * channels
        if channels >= LANES:
            _spread_row(weight, blend, points, at, WIDE)
        else:
            _spread_row(weight, blend, points, at, ONE)


@inlined
def _spread_row(weight: Floats, blend: _Blend, points: Floats, at: int, width: Width) -> None:
    channels = points.shape[3]
    for first in range(0, channels, len(width)):
        i = min(first, channels - len(width))  # the last vector overlaps the one before
        a, b = _mixed(weight, blend, i, width), _mixed(weight, blend, i + channels, width)
        spread_kernel(a, b, _mixed(weight, blend, i + 2 * channels, width), points, at + i)


@inlined
def _blend(weight: Floats, side: int, gains: Floats, plan: Plan, row: int) -> _Blend:
    sources, which, step, at = plan.sources[row], plan.gains[row], weight[0].size, side * weight.shape[2]
    return _Blend(
        (sources[0] * step + at, sources[1] * step + at, sources[2] * step + at, sources[3] * step + at),
        (_gain(gains, which[0]), _gain(gains, which[1]), _gain(gains, which[2]), _gain(gains, which[3])),
    )


@inlined
def _mixed(weight: Floats, blend: _Blend, i: int, width: Width) -> Vector:
    (a, b, c, d), gains = blend
    half = load(weight, a + i, width) * gains[0] + load(weight, b + i, width) * gains[1]
    return half + load(weight, c + i, width) * gains[2] + load(weight, d + i, width) * gains[3]


@vectorised
def unmix(
    weight: Floats, side: int, gains: Floats, plan: Plan, start: int, d_mixed: Floats, d_weight: Floats, d_gains: Floats
) -> None:
    """Add the gradient of `mix` to `d_weight` and `d_gains`."""
    for row in range(len(d_mixed)):
        for place in range(KERNELS):
            source, which = plan.sources[start + row, place], plan.gains[start + row, place]
            if which < 0:
                break
            kernel, d_kernel, d_row = weight[source, side], d_weight[source, side], d_mixed[row]
            gain, d_gain = gains[which], np.float32(0)
            for i in range(len(kernel)):
                d_gain += d_row[i] * kernel[i]
                d_kernel[i] += d_row[i] * gain
            d_gains[which] += d_gain


@inlined
def _gain(gains: Floats, which: int) -> np.float32:
    return np.float32(gains[which] if which >= 0 else 0)
