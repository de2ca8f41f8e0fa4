"""Kernel attention for inference. In training its batch norm couples the clips, so torch computes it there."""

from typing import NamedTuple

import numpy as np

from earmark.config.architecture import KERNELS
from earmark.core.arrays import Floats
from earmark.nn.cpu.vectors import inlined, vectorised


class Attention(NamedTuple):
    """With the batch norm folded into the hidden layer, and the temperature into the logits."""

    hidden_weight: Floats
    """Unit × (tap, channel)."""
    hidden_bias: Floats
    logit_weight: Floats
    """(Branch, kernel) × the branch's own units."""
    logit_bias: Floats


@vectorised
def attend(x: Floats, attention: Attention, repeated: int, repeats: int) -> Floats:
    """Each bin's gains: 1 for the static channels, then each branch's weight for each of its kernels.

    The frame `repeated` stands for `repeats` more that were left out.
    """
    bins, channels, frames = x.shape
    means = np.zeros((bins + 2) * channels, np.float32)
    for bin_ in range(bins if len(attention.hidden_bias) else 0):
        for channel in range(channels):
            total = np.float32(repeats) * x[bin_, channel, repeated]
            for t in range(frames):
                total += x[bin_, channel, t]
            means[(bin_ + 1) * channels + channel] = total / (frames + repeats)
    hidden = np.empty((bins, len(attention.hidden_bias)), np.float32)
    for unit in range(len(attention.hidden_bias)):
        weights = attention.hidden_weight[unit]
        for bin_ in range(bins):
            hidden[bin_, unit] = max(_dot(weights, means[bin_ * channels :]) + attention.hidden_bias[unit], 0)
    gains, units = np.ones((bins, 1 + len(attention.logit_bias)), np.float32), attention.logit_weight.shape[1]
    for bin_ in range(bins):
        for first in range(0, len(attention.logit_bias), KERNELS):
            shares, peak, total = gains[bin_, 1 + first :], np.float32(-np.inf), np.float32(0)
            for kernel in range(KERNELS):
                logit = _dot(attention.logit_weight[first + kernel], hidden[bin_, first // KERNELS * units :])
                shares[kernel] = logit + attention.logit_bias[first + kernel]
                peak = max(peak, shares[kernel])
            for kernel in range(KERNELS):
                shares[kernel] = np.exp(shares[kernel] - peak)
                total += shares[kernel]
            for kernel in range(KERNELS):
                shares[kernel] /= total
    return gains


@inlined
def _dot(weights: Floats, values: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(weights)):
        total += weights[i] * values[i]
    return total
