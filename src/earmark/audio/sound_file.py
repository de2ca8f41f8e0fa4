"""WAV, FLAC, Ogg, MP3 and the other formats of libsndfile, which by itself passes over most damage in silence."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio import mp3
from earmark.audio.decoder import AudioInfo, CutShortError, ends_early
from earmark.audio.riff import OpenEnded, chunks_of
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError

# What libsndfile notes in its log, and reports in no other way.
_STATED_SIZE = re.compile(r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_NOT_A_CHUNK = re.compile(r"(?:Unknown chunk marker \(\w+\)|Have 0 marker) at position (\d+)")
_UNFINISHED_OGG = ("lacks an end-of-stream bit", "Junk after the last page")
_FULL_LOG = 2000
"""The log ends at 2,048 bytes, which a file's comments can fill before anything is noted of its audio."""

_OGG_SERIAL, _OGG_HEADER_BYTES, _OGG_PAGE_BYTES = slice(14, 18), 27, 1 << 16
_OGG_FLAGS, _END_OF_STREAM = 5, 4
_UNKNOWN_SAMPLES = 1 << 62
_HARMLESS_BYTES = 64
"""Some writers count the header as audio, or pad the end."""


class _UnderstatedError(CutShortError):
    """The recorder never got to write the length."""


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which makes an MP3 decoder lose the bits that frames share."""
        return False

    @property
    def can_seek(self) -> bool:
        """GSM and G.72x, as voice recorders write them, can only be read from the start."""
        return bool(super().seekable())


class SoundFile:
    def __init__(self, path: Path, file: _Sequential, damage: CutShortError | None) -> None:
        self._path, self._file, self._damage = path, file, damage
        samples = file.frames if file.frames < _UNKNOWN_SAMPLES else _counted_samples(path)
        self.info = AudioInfo(file.samplerate, file.channels, samples)
        self._position = 0
        # An MP3's frames borrow bits from earlier ones, so the first few after a seek come out wrong.
        self._lead_in = file.samplerate if file.format == "MP3" else 0

    def blocks(self, first: int, stop: int) -> Iterator[Floats]:
        if first < self._position and not self._file.can_seek:
            with open_sound_file(self._path) as again:
                yield from again.blocks(first, stop)
            return
        if first != self._position:
            if self._file.can_seek:
                self._position = self._file.seek(max(first - self._lead_in, 0))
            for _ in self._blocks_until(first):
                pass
        yield from self._blocks_until(stop)
        if self._damage:
            raise self._damage

    def check_end(self) -> None:
        """Opening a FLAC file takes its stated length on trust."""
        if self._file.format == "FLAC" and self._file.frames < _UNKNOWN_SAMPLES:
            try:
                self._position = self._file.seek(self.info.samples - 1)
            except soundfile.LibsndfileError:
                stated = f"the {self.info.duration:.2f} s that it states"
                raise EarmarkError(f"{self._path}: the file is cut short or damaged before {stated}") from None

    def _blocks_until(self, stop: int) -> Iterator[Floats]:
        while (first := self._position) < stop:
            block = np.empty((min(self.info.block_length, stop - first), self.info.channels), np.float32)
            if self._file.format == "FLAC":
                block[:] = np.nan  # its decoder raises at damage, and does not say how far it got
            try:
                block, is_damaged = self._file.read(out=block), False
            except soundfile.LibsndfileError:
                if self._file.format != "FLAC":
                    raise
                block, is_damaged = block[: np.count_nonzero(~np.isnan(block[:, -1]))], True
            self._position += len(block)
            if len(block):
                yield block
            if is_damaged or not len(block):
                raise ends_early(self._path, self._position / self.info.sample_rate, self.info.duration)


@contextmanager
def open_sound_file(path: Path, *, salvage: bool = False) -> Iterator[SoundFile]:
    if path.suffix.lower() == ".raw":  # soundfile would ask for its layout
        raise _no_header(path)
    try:
        stand_in = mp3.corrected(path) if _is_mp3(path) else None
        with stand_in or nullcontext(system_name(path)) as source, _Sequential(source) as file:
            if file.format == "RAW":  # libsndfile's guess for any bytes that are named .au, .snd, .gsm or .vox
                raise _no_header(path)
            if (damage := _damage_of(path, file)) and not salvage:
                raise damage
            if isinstance(damage, _UnderstatedError) and file.format in ("WAV", "WAVEX"):
                with OpenEnded(path) as whole, _Sequential(whole) as longer:
                    yield SoundFile(path, longer, damage)
            else:
                yield SoundFile(path, file, damage)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise EarmarkError(f"{path}: cannot be read as audio ({cause})") from error


def _no_header(path: Path) -> EarmarkError:
    return EarmarkError(f"{path}: cannot be read as audio (no header states its rate and encoding)")


def system_name(path: Path) -> Path | bytes:
    """soundfile cannot encode a name that is not UTF-8, and on Windows needs text."""
    return path if os.name == "nt" else os.fsencode(path)


def _is_mp3(path: Path) -> bool:
    """By its first bytes, as libsndfile decides, since names can be wrong."""
    with path.open("rb") as file:
        start = file.read(4)
    return start.startswith((b"ID3", b"\xff")) or (path.suffix.lower() == ".mp3" and not start[:3].isalpha())


def _damage_of(path: Path, file: _Sequential) -> CutShortError | None:
    log = file.extra_info
    sizes = [(int(stated), int(held)) for stated, held in _STATED_SIZE.findall(log)]
    stray = int(match[1]) if (match := _NOT_A_CHUNK.search(log)) else None
    if not sizes and stray is None and len(log.encode()) > _FULL_LOG:
        sizes, stray = _walk_chunks(path)
    for stated, held in sizes:
        if lack := lack_of_bytes(path, stated, held):
            return lack
    if all(note in log for note in _UNFINISHED_OGG) or (file.format == "OGG" and _last_ogg_page_is_cut(path)):
        return CutShortError(f"{path}: the file is cut short")
    if stray is not None and _holds_audio_after(path, stray):
        return _UnderstatedError(
            f"{path}: the header states less audio than the file holds, as when a recorder loses power"
            " (`sox --ignore-length` can repair it)"
        )
    return None


def lack_of_bytes(path: Path, stated: int, held: int) -> CutShortError | None:
    if stated - held > _HARMLESS_BYTES and not states_no_length(stated):
        return CutShortError(f"{path}: the file is cut short: it holds {held:,} of the {stated:,} bytes it states")
    return None


def _walk_chunks(path: Path) -> tuple[list[tuple[int, int]], int | None]:
    """What the log would note of a WAV or AIFF: the audio's stated and held bytes, and where no chunk follows it."""
    chunks, end = list(chunks_of(path)), path.stat().st_size
    sizes = [(chunk.size, end - chunk.start) for chunk in chunks if chunk.name in (b"data", b"SSND")]
    stray = chunks[-1].start - 8 if sizes and not chunks[-1].is_real else end
    return sizes, stray if end - stray > _HARMLESS_BYTES else None


def states_no_length(size: int) -> bool:
    """A program that writes to a pipe cannot know the length, and states about 2 or 4 GiB."""
    return 0x7FFF0000 <= size <= 0x80000000 or 0xFFFF0000 <= size <= 0xFFFFFFFF


def _holds_audio_after(path: Path, position: int) -> bool:
    """Anything but a tag or padding."""
    with path.open("rb") as file:
        file.seek(max(position - 8, 0))
        if b"ID3" in file.read(_HARMLESS_BYTES):
            return False
        return any(piece.count(0) < len(piece) for piece in iter(lambda: file.read(1 << 20), b""))


def _last_ogg_page_is_cut(path: Path) -> bool:
    """libsndfile reads only one of several streams, and before 1.2.2 notes nothing of a page that is cut short."""
    with path.open("rb") as file:
        first_page = file.read(_OGG_SERIAL.stop)
        file.seek(max(path.stat().st_size - _OGG_PAGE_BYTES, 0))
        _, found, rest = file.read().rpartition(b"OggS\0")
    if not found:
        return False
    page = found + rest
    segments = int.from_bytes(page[_OGG_HEADER_BYTES - 1 : _OGG_HEADER_BYTES])  # a byte for the length of each follows
    length = _OGG_HEADER_BYTES + segments + sum(page[_OGG_HEADER_BYTES:][:segments])
    if len(page) < length or (len(page) > length and not page[_OGG_FLAGS] & _END_OF_STREAM):
        return True
    if page[_OGG_SERIAL] != first_page[_OGG_SERIAL]:
        raise EarmarkError(f"{path}: this is several Ogg streams in a row: split it, or convert it with ffmpeg")
    return False


def _counted_samples(path: Path) -> int:
    """For FLAC and Ogg that were written as a stream."""
    with _Sequential(system_name(path)) as file:
        return sum(iter(lambda: len(file.read(1 << 16, dtype="int16")), 0))
