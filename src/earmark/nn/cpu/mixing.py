"""Mixing a branch's basis kernels for one frequency bin.

A branch is linear in its kernels, so those of one dilation can be mixed first, and only the mix convolved.
"""

from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.formats.architecture import KERNELS
from earmark.nn.cpu.products import vectorised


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


@vectorised
def mix(weight: Floats, side: int, gains: Floats, plan: Plan, start: int, mixed: Floats) -> None:
    """Fill `mixed` with one frequency tap of the mixed rows from `start` on."""
    for row in range(len(mixed)):
        sources, which, out = plan.sources[start + row], plan.gains[start + row], mixed[row]
        k0, k1 = weight[sources[0], side], weight[sources[1], side]
        k2, k3 = weight[sources[2], side], weight[sources[3], side]
        g0, g1, g2, g3 = _gain(gains, which[0]), _gain(gains, which[1]), _gain(gains, which[2]), _gain(gains, which[3])
        for i in range(len(out)):
            out[i] = g0 * k0[i] + g1 * k1[i] + g2 * k2[i] + g3 * k3[i]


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


@vectorised
def _gain(gains: Floats, which: int) -> np.float32:
    return np.float32(gains[which] if which >= 0 else 0)
