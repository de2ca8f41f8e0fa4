"""Decoding audio as mono float32 at a wanted rate, in blocks so that length does not matter."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from earmark.audio.decoder import AudioInfo, Decoder
from earmark.audio.samples import Resampler, check_sample_rate, to_mono
from earmark.audio.sound_file import open_sound_file
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike


def to_samples(seconds: float, sample_rate: int) -> int:
    """The one rule for seconds to samples: the nearest."""
    return round(seconds * sample_rate)


@contextmanager
def open_audio(path: PathLike) -> Iterator[Decoder]:
    """A file's decoder. Whatever is wrong with the file, now or while it is read, is an error that names it."""
    file = Path(path)
    if not file.is_file():
        raise EarmarkError(f"{path}: no such file")
    if not file.stat().st_size:
        raise EarmarkError(f"{path}: the file is empty")
    with open_sound_file(file) as decoder:
        check_sample_rate(decoder.info.sample_rate, path)
        if not decoder.info.samples:
            raise EarmarkError(f"{path}: the file holds no audio")
        yield decoder


def audio_info(path: PathLike) -> AudioInfo:
    """A file's rate, channels and length, without decoding it."""
    with open_audio(path) as decoder:
        return decoder.info


def read_blocks(
    path: PathLike,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    start: float = 0.0,
    stop: float | None = None,
) -> Iterator[Floats]:
    """Consecutive blocks from `start` to `stop` seconds. Channels are averaged unless one is chosen, from 1."""
    with open_audio(path) as decoder:
        own_rate = decoder.info.sample_rate
        resampler, first = Resampler(own_rate, sample_rate or own_rate), to_samples(start, own_rate)
        for block in decoder.blocks(first, None if stop is None else max(to_samples(stop, own_rate) - first, 0)):
            yield resampler.push(to_mono(block, channel, path))
        if len(rest := resampler.finish()):
            yield rest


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
