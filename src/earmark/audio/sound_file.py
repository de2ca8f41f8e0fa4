"""WAV, FLAC, Ogg, MP3 and the other formats of libsndfile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from earmark.audio.decoder import AudioInfo
from earmark.audio.samples import block_length
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError


class SoundFile:
    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file = file
        self.info = AudioInfo(file.samplerate, file.channels, file.frames)

    def blocks(self, first: int = 0, count: int | None = None) -> Iterator[Floats]:
        if first:
            self._file.seek(min(first, self.info.samples))
        length = block_length(self.info.sample_rate, self.info.channels)
        left = self.info.samples if count is None else count
        while len(block := self._file.read(min(length, left), dtype="float32", always_2d=True)):
            left -= len(block)
            yield block


@contextmanager
def open_sound_file(path: Path) -> Iterator[SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield SoundFile(file)
    except soundfile.LibsndfileError as error:
        raise EarmarkError(f"{path}: cannot be read as audio ({error.error_string.rstrip('.')})") from error
