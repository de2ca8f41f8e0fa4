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


def check_sample_rate(sample_rate: float, name: object) -> None:
    low, high = SAMPLE_RATES
    if not low <= sample_rate <= high:
        raise EarmarkError(f"{name}: the sample rate must be {low} to {high:,} Hz, not {sample_rate}")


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
    full_scale = np.float32(2.0 ** (8 * samples.itemsize - 1))
    scaled: Floats = samples.astype(np.float32) / full_scale
    return scaled - 1 if samples.dtype.kind == "u" else scaled


class ArrayDecoder:
    """A whole recording in memory, read like a file. The shorter of two axes is taken for the channels."""

    def __init__(self, values: Any, sample_rate: int, name: object) -> None:
        check_sample_rate(sample_rate, name)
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


def to_mono(block: Floats, channel: int | None, name: object) -> Floats:
    """The mean of a sample × channel block, or the chosen channel, counted from 1."""
    channels = block.shape[1]
    if channel is not None and not 1 <= channel <= channels:
        raise EarmarkError(f"{name}: there is no channel {channel}, as the audio has {channels}")
    mono = block[:, (channel or 1) - 1]
    if channel is None and channels > 1:
        with np.errstate(over="ignore", invalid="ignore"):
            mono = sum(block.T[1:], mono) / channels  # many times faster than a mean along so short an axis
    if not np.abs(mono).max(initial=0) < _LOUDEST:
        raise EarmarkError(f"{name}: the audio holds samples that are not numbers, or absurdly large")
    return mono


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
