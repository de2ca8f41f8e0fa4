"""The recordings that a caller means: files, folders or samples in memory, each with its name."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from earmark.audio.decoder import Decoder
from earmark.audio.files import find_audio
from earmark.audio.reading import open_audio
from earmark.audio.samples import ArrayDecoder
from earmark.core.errors import EarmarkError
from earmark.core.inputs import Audio

Source = Path | ArrayDecoder

ARRAY_NAME = "audio"


def sources_of(audio: Audio, sample_rate: int | None) -> Mapping[str, Source]:
    """`sample_rate` is that of any samples in memory. Files state their own."""
    given: Any = {ARRAY_NAME: audio} if _is_samples(audio) else audio
    if isinstance(given, Mapping) and given:
        return {str(name): _source(str(name), recording, sample_rate) for name, recording in given.items()}
    paths = list(given) if isinstance(given, Iterable) and not _is_path(given) else [given]
    if not all(map(_is_path, paths)):
        raise EarmarkError("audio is files or folders, one array or tensor, or a dictionary of name to samples")
    return find_audio(paths)


def opened(source: Source) -> AbstractContextManager[Decoder]:
    return open_audio(source, salvage=True) if isinstance(source, Path) else nullcontext(source)


def _is_samples(audio: Any) -> bool:
    """An array may also be a column of file names."""
    return hasattr(audio, "shape") and not (audio.shape and _is_path(next(iter(audio), None)))


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _source(name: str, audio: Any, sample_rate: int | None) -> Source:
    if _is_path(audio):
        return Path(audio)
    if sample_rate is None:
        raise EarmarkError("samples in memory need their rate: give sample_rate")
    return ArrayDecoder(audio, sample_rate, name)
