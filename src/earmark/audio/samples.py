"""Samples in memory: from any layout and rate to the mono float32 that everything else takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import soxr

from earmark.audio.decoder import AudioInfo
from earmark.core.arrays import Floats, as_array
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_ARRAY_CHANNELS, MAX_CHANNELS, SAMPLE_RATES

_LOUDEST = 1e20
"""Only damage gives floats beyond this, which would overflow in a filter."""
_OPPOSED = -0.5
"""A channel with a lower correlation to those before it is wired the other way round."""
_POLARITY_STRIDE, _POLARITY_EVIDENCE = 13, 128
"""That is judged by one sample in so many, once there are so many of them."""


def checked_sample_rate(sample_rate: float, name: object) -> int:
    low, high = SAMPLE_RATES
    if not low <= sample_rate <= high:
        raise EarmarkError(f"{name}: the sample rate must be {low} to {high:,} Hz, not {sample_rate}")
    if sample_rate % 1:
        raise EarmarkError(f"{name}: the sample rate must be a whole number, not {sample_rate}")
    return int(sample_rate)


def check_channels(channels: int, name: object) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise EarmarkError(f"{name}: there must be 1 to {MAX_CHANNELS} channels, not {channels}")


def as_float(values: Any, name: object) -> Floats:
    """An array or tensor as float32, with integers scaled to ±1 as PCM is."""
    samples = as_array(values)
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise EarmarkError(f"{name}: samples must be numbers in 1 or 2 dimensions, not {samples.dtype} {samples.shape}")
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    if samples.itemsize == 8:  # no audio has 64 bits: numpy made these of a list
        if np.abs(samples).max(initial=0) > 1 << 15:
            raise EarmarkError(f"{name}: these {samples.dtype} samples exceed 16 bits: give floats from -1 to 1")
        return samples.astype(np.float32) / np.float32(1 << 15)
    full_scale = np.float32(2.0 ** (8 * samples.itemsize - 1))
    scaled: Floats = samples.astype(np.float32) / full_scale
    return scaled - 1 if samples.dtype.kind == "u" else scaled


class ArrayDecoder:
    """A whole recording in memory, read like a file. The shorter of two axes is taken for the channels."""

    def __init__(self, values: Any, sample_rate: int, name: object) -> None:
        sample_rate = checked_sample_rate(sample_rate, name)
        samples = as_float(values, name)
        if not samples.size:
            raise EarmarkError(f"{name}: there are no samples")
        samples = samples.reshape(len(samples), -1)
        if min(samples.shape) > MAX_ARRAY_CHANNELS:
            raise EarmarkError(
                f"{name}: {samples.shape} has more than {MAX_ARRAY_CHANNELS} channels."
                " Give several clips as a dictionary of name to samples"
            )
        self._samples = samples if len(samples) >= samples.shape[1] else samples.T
        self.info = AudioInfo(sample_rate, self._samples.shape[1], len(self._samples))

    def blocks(self, first: int, stop: int) -> Iterator[Floats]:
        wanted, length = self._samples[first:stop], self.info.block_length
        return (wanted[start : start + length] for start in range(0, len(wanted), length))


class Downmix:
    """Consecutive sample × channel blocks as mono: the chosen channel, counted from 1, or else the mean of all.

    A channel of opposite polarity is turned over first, or it would cancel the others.
    """

    def __init__(self, channel: int | None, name: object) -> None:
        self._channel, self._name = channel, name
        self._products: Any = 0.0
        self._seen = 0

    def __call__(self, block: Floats) -> Floats:
        channels, channel = block.shape[1], self._channel
        if channel is not None and not 1 <= channel <= channels:
            raise EarmarkError(f"{self._name}: there is no channel {channel}, as the audio has {channels}")
        mono = block[:, (channel or 1) - 1]
        if channel is None and channels > 1:
            with np.errstate(over="ignore", invalid="ignore"):
                # Many times faster than a mean along so short an axis.
                for samples, sign in zip(block.T[1:], self._signs(block)[1:], strict=True):
                    mono = mono + samples if sign > 0 else mono - samples
                mono /= channels
        if not np.abs(mono).max(initial=0) < _LOUDEST:
            raise EarmarkError(f"{self._name}: the audio holds samples that are not numbers, or absurdly large")
        return mono

    def _signs(self, block: Floats) -> Floats:
        changes = np.diff(block[::_POLARITY_STRIDE].astype(np.float64), axis=0)  # a constant offset says nothing
        self._products, self._seen = self._products + changes.T @ changes, self._seen + len(changes)
        products, signs = self._products, np.ones(block.shape[1])
        power = products[0, 0]  # of the sum of the channels so far
        for channel in range(1, len(signs)) if self._seen >= _POLARITY_EVIDENCE else ():
            shared = signs[:channel] @ products[channel, :channel]
            signs[channel] = -1 if shared < _OPPOSED * np.sqrt(power * products[channel, channel]) else 1
            power += 2 * signs[channel] * shared + products[channel, channel]
        return signs


class Resampler:
    """Changes the rate of consecutive mono blocks. The result does not depend on where they are cut."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._stream = None if source_rate == target_rate else soxr.ResampleStream(source_rate, target_rate, 1)

    def push(self, block: Floats) -> Floats:
        return self._stream.resample_chunk(np.ascontiguousarray(block)) if self._stream else block

    def finish(self) -> Floats:
        """What the filter still holds."""
        nothing = np.empty(0, np.float32)
        return self._stream.resample_chunk(nothing, last=True) if self._stream else nothing
