"""Decoding audio as mono float32 at a wanted rate, in blocks so that length does not matter."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np

from earmark.audio.decoder import AudioInfo, Decoder
from earmark.audio.samples import Downmix, Resampler, check_channels, checked_sample_rate
from earmark.audio.sound_file import SoundFile, open_sound_file
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike
from earmark.core.limits import MAX_SECONDS, too_long
from earmark.core.names import CONTAINER_SUFFIXES, UNDECODABLE_SUFFIXES


def to_samples(seconds: float, sample_rate: int) -> int:
    """The one rule for seconds to samples: the nearest."""
    return round(seconds * sample_rate)


@contextmanager
def open_audio(path: PathLike, *, salvage: bool = False) -> Iterator[Decoder]:
    """A file's decoder. Whatever is wrong with the file, now or while it is read, is an error that names it.

    With `salvage`, a file that is cut short opens all the same, and the error comes after its last block.
    """
    try:
        with _decoder_of(Path(path), salvage) as decoder:
            checked_sample_rate(decoder.info.sample_rate, path)
            check_channels(decoder.info.channels, path)
            if decoder.info.samples <= 0:
                raise EarmarkError(f"{path}: the file holds no audio")
            if decoder.info.duration >= MAX_SECONDS:
                raise EarmarkError(f"{path}: {too_long('the length that it states', decoder.info.duration)}")
            yield decoder
    except OSError as error:
        raise EarmarkError(f"{path}: {error.strerror}") from error


def _decoder_of(path: Path, salvage: bool) -> AbstractContextManager[Decoder]:
    if path.is_dir():  # `find_audio` lists one that it could not look into
        next(path.iterdir(), None)
    if path.is_symlink() and not path.exists():
        raise EarmarkError(f"{path}: this links to {path.readlink()}, which is not there. Is its drive mounted?")
    if not path.is_file():
        raise EarmarkError(f"{path}: {'this is not a regular file' if path.exists() else 'no such file'}")
    if not path.stat().st_size:
        raise EarmarkError(f"{path}: the file is empty")
    if maker := UNDECODABLE_SUFFIXES.get(path.suffix.lower()):
        raise EarmarkError(f"{path}: this format cannot be decoded: convert it to WAV with {maker}")
    if path.suffix.lower() not in CONTAINER_SUFFIXES:
        return open_sound_file(path, salvage=salvage)
    require_extra("video", "av", f"{path}: reading it")
    from earmark.audio.container import open_container

    return open_container(path, salvage=salvage)


def audio_info(path: PathLike) -> AudioInfo:
    """A file's rate, channels and length, without decoding it."""
    with open_audio(path) as decoder:
        if isinstance(decoder, SoundFile):
            decoder.check_end()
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
        own_rate, _, samples = decoder.info
        resampler, first = Resampler(own_rate, sample_rate or own_rate), to_samples(start, own_rate)
        last = samples if stop is None else min(to_samples(stop, own_rate), samples)
        blocks = decoder.blocks(first, last) if first < last else ()
        yield from map(resampler.push, map(Downmix(channel, path), blocks))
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
