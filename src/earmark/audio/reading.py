"""Decoding audio as mono float32 at a wanted rate, in blocks so that length does not matter."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike

BLOCK_SAMPLES = 1 << 18


class AudioInfo(NamedTuple):
    """What a file's header says."""

    sample_rate: int
    channels: int
    samples: int

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate


def to_samples(seconds: float, sample_rate: int) -> int:
    """The one rule for seconds to samples: the nearest."""
    return round(seconds * sample_rate)


def audio_info(path: PathLike) -> AudioInfo:
    """A file's rate, channels and length, without decoding it."""
    with _opened(path) as file:
        return AudioInfo(file.samplerate, file.channels, file.frames)


def read_blocks(
    path: PathLike,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    start: float = 0.0,
    stop: float | None = None,
) -> Iterator[Floats]:
    """Consecutive blocks from `start` to `stop` seconds. Channels are averaged unless one is chosen, from 1."""
    with _opened(path) as file:
        if channel is not None and not 1 <= channel <= file.channels:
            raise EarmarkError(f"{path}: there is no channel {channel}, as the file has {file.channels}")
        first = min(to_samples(start, file.samplerate), file.frames)
        left = (file.frames if stop is None else min(to_samples(stop, file.samplerate), file.frames)) - first
        if first:
            file.seek(first)
        resampler = None
        if sample_rate not in (None, file.samplerate):
            resampler = soxr.ResampleStream(file.samplerate, sample_rate, 1)
        while left > 0:
            block = file.read(min(left, BLOCK_SAMPLES), dtype="float32", always_2d=True)
            left = left - len(block) if len(block) else 0
            mono = block.mean(axis=1) if channel is None and file.channels > 1 else block[:, (channel or 1) - 1]
            if not np.isfinite(mono).all():
                raise EarmarkError(f"{path}: the audio holds samples that are not numbers")
            yield resampler.resample_chunk(mono, last=left <= 0) if resampler else mono


def read_audio(
    path: PathLike,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    start: float = 0.0,
    stop: float | None = None,
) -> Floats:
    """The blocks of `read_blocks` as one array."""
    blocks = read_blocks(path, sample_rate=sample_rate, channel=channel, start=start, stop=stop)
    return np.concatenate([np.empty(0, np.float32), *blocks])


@contextmanager
def _opened(path: PathLike) -> Iterator[soundfile.SoundFile]:
    if not Path(path).is_file():
        raise EarmarkError(f"{path}: no such file")
    if not Path(path).stat().st_size:
        raise EarmarkError(f"{path}: the file is empty")
    try:
        with soundfile.SoundFile(path) as file:
            if not file.frames:
                raise EarmarkError(f"{path}: the file holds no audio")
            yield file
    except soundfile.LibsndfileError as error:
        raise EarmarkError(f"{path}: cannot be read as audio ({error.error_string.rstrip('.')})") from error
