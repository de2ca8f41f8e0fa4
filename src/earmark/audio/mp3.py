"""The true length of an MP3.

libsndfile reads no further than the length that it takes a file to have. Without a Xing header it guesses that from
the first frame's bit rate, and in files that were joined it believes the first part's header, so it would silently
drop audio. Such a file has its frames counted here, and is shown to libsndfile behind a header with that count.

PyAV would not spare the counting: it reads a file that is cut short in silence, does not say whether a length is stated
or guessed, and loses a frame wherever a tag lies between joined parts.
"""

import io
import mmap
import os
import re
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from earmark.core.errors import EarmarkError

_MPEG1, _MPEG2, _MPEG2_5 = 3, 2, 0
_RATES = {_MPEG1: (44_100, 48_000, 32_000), _MPEG2: (22_050, 24_000, 16_000), _MPEG2_5: (11_025, 12_000, 8000)}
_MPEG1_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_STATES_FRAMES, _STATES_BYTES = 1, 2
_ID3V1_BYTES = 128
_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")


def _frame_sizes() -> dict[bytes, int]:
    """A Layer III frame's bytes, by the first three of them."""
    sizes = {}
    for version, crc, bit_rate, rate, padding, private in product(_RATES, (0, 1), range(14), range(3), (0, 1), (0, 1)):
        header = bytes([0xFF, 0xE2 | version << 3 | crc, bit_rate + 1 << 4 | rate << 2 | padding << 1 | private])
        scale, kilobits = (144_000, _MPEG1_KILOBITS) if version == _MPEG1 else (72_000, _MPEG2_KILOBITS)
        sizes[header] = scale * kilobits[bit_rate] // _RATES[version][rate] + padding
    return sizes


_SIZES = _frame_sizes()
_SMALLEST, _LARGEST = min(_SIZES.values()), max(_SIZES.values())


class Correction(NamedTuple):
    header: bytes
    """A frame that states the true length."""
    start: int
    stop: int
    """Where the frames of audio lie in the file."""


def corrected(path: Path) -> io.BufferedReader | None:
    """The file as libsndfile should see it, or None where it can read the file as it is."""
    stat = path.stat()
    correction = _correction(path, stat.st_size, stat.st_mtime_ns)
    if correction is not None:
        return io.BufferedReader(_Corrected(path, correction), 1 << 16)
    # Given the name of an MP3 beside which macOS left its attributes, libsndfile reads those as Sound Designer II.
    has_attributes = any(
        map(os.path.lexists, (path.with_name("._" + path.name), path.parent / ".AppleDouble" / path.name))
    )
    return path.open("rb") if has_attributes else None


@lru_cache(64)
def _correction(path: Path, size: int, _modified: int) -> Correction | None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = _next_frames(data, _after_tags(data, 0))
        if start is None:
            return None
        first = data[start : start + _SIZES[data[start : start + 3]]]
        tag = _tag_position(first)
        flags, stated_frames, stated_bytes = (int.from_bytes(first[tag + at : tag + at + 4]) for at in (4, 8, 12))
        has_header = first[tag : tag + 4] in (b"Xing", b"Info") and flags & _STATES_FRAMES
        if has_header and flags & _STATES_BYTES and size - start - stated_bytes in (0, _ID3V1_BYTES):
            if not stated_frames * _SMALLEST <= stated_bytes <= (stated_frames + 1) * _LARGEST:
                raise EarmarkError(
                    f"{path}: the header is damaged: it states {stated_frames:,} frames in {size:,} bytes"
                )
            return None
        start += len(first) if has_header else 0
        frames, stop = _count_frames(path, data, start)
    if has_header and frames < stated_frames - 1:  # some encoders count the header's own frame
        raise EarmarkError(f"{path}: the file is cut short: it holds {frames / stated_frames:.0%} of its audio")
    header = bytearray(first if has_header else _blank_frame(first))
    flags = flags if has_header else _STATES_FRAMES
    header[tag : tag + 12] = b"Xing" + flags.to_bytes(4) + frames.to_bytes(4)
    if flags & _STATES_BYTES:
        header[tag + 12 : tag + 16] = min(len(header) + stop - start, 0xFFFFFFFF).to_bytes(4)
    return Correction(bytes(header), start, stop)


def _count_frames(path: Path, data: mmap.mmap, position: int) -> tuple[int, int]:
    """The whole frames from here on, and where the last ends. Tags may lie between them, and anything after them."""
    frames, size = 0, len(data)
    # Read, and not through the map, whose pages would all count as this process's memory.
    with path.open("rb") as file:
        while True:
            file.seek(position)
            piece, used = file.read(1 << 20), 0
            while (length := _SIZES.get(piece[used : used + 3])) and position + used + length <= size:
                frames, used = frames + 1, used + length
            position += used
            if not used:
                following = _next_frames(data, expected := _after_tags(data, position))
                if following is None:
                    return frames, position
                if following != expected:
                    raise EarmarkError(f"{path}: the file is damaged {position / size:.0%} of the way through")
                position = following


def _next_frames(data: mmap.mmap, position: int) -> int | None:
    """Where three frames follow each other, which other bytes hardly ever imitate."""
    for start in map(re.Match.start, _SYNC.finditer(data, position)):
        end = start
        for _ in range(3):
            end += _SIZES.get(data[end : end + 3], len(data) + 1)
        if end <= len(data):
            return start
    return None


def _after_tags(data: mmap.mmap, position: int) -> int:
    while len(start := data[position : position + 10]) == 10:
        if start.startswith(b"ID3"):
            position += 10 + sum(byte << 7 * place for place, byte in enumerate(start[:5:-1]))
        elif start.startswith(b"TAG"):
            position += _ID3V1_BYTES
        else:
            break
    return position


def _tag_position(frame: bytes) -> int:
    """A Xing header follows the frame's side information."""
    mono = frame[3] >> 6 == 3
    return 4 + ((17 if mono else 32) if frame[1] >> 3 & 3 == _MPEG1 else (9 if mono else 17))


def _blank_frame(like: bytes) -> bytes:
    """Without a checksum, and at a bit rate that leaves room for a header."""
    start = bytes([0xFF, like[1] | 1, 0x90 | like[2] & 0x0C])
    return (start + like[3:4]).ljust(_SIZES[start], b"\0")


class _Corrected(io.RawIOBase):
    """A correction's header, then the file's frames."""

    def __init__(self, path: Path, correction: Correction) -> None:
        self._file, self._header = path.open("rb", buffering=0), correction.header
        self._shift = correction.start - len(correction.header)
        self._size, self._position = correction.stop - self._shift, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = max(min(len(buffer), self._size - self._position), 0)
        data = self._header[self._position :][:wanted]
        if wanted and not data:
            self._file.seek(self._position + self._shift)
            data = self._file.read(wanted)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
