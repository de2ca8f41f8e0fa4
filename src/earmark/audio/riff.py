"""The chunks of a WAV or AIFF file, for what libsndfile does not tell."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_CHUNK_HEADERS = {b"RIFF": "<4sI", b"RIFX": ">4sI", b"FORM": ">4sI"}
_LONGEST_NOTE = 1 << 16


class Chunk(NamedTuple):
    name: bytes
    start: int
    """Of its content."""
    size: int
    """As stated."""

    @property
    def is_real(self) -> bool:
        """Whether its name is text, as that of any real chunk is."""
        return re.fullmatch(b"[ -~]{4}", self.name) is not None


def chunks_of(path: Path) -> Iterator[Chunk]:
    """Up to and including the first that is not real. Other formats have none."""
    position, end = 12, path.stat().st_size
    with path.open("rb") as file:
        layout = _CHUNK_HEADERS.get(file.read(4))
        while layout and position + 8 <= end:
            file.seek(position)
            name, size = struct.unpack(layout, file.read(8))
            yield (chunk := Chunk(name, position + 8, size))
            position = chunk.start + size + size % 2 if chunk.is_real else end


def note_in(path: Path, name: bytes) -> str:
    """The text in the chunks of this name."""
    with path.open("rb") as file:
        notes = []
        for chunk in chunks_of(path):
            if chunk.name == name:
                file.seek(chunk.start)
                notes.append(file.read(min(chunk.size, _LONGEST_NOTE)).decode(errors="replace"))
    return "\n".join(notes)


class OpenEnded(io.FileIO):
    """A WAV file as if it stated no length, so that all its audio is read."""

    def __init__(self, path: Path) -> None:
        self._sizes = [4, *(chunk.start - 4 for chunk in chunks_of(path) if chunk.name == b"data")]
        super().__init__(path)

    def readinto(self, buffer: Any) -> int:
        first = self.tell()
        count = super().readinto(buffer) or 0
        for place in (size + byte - first for size in self._sizes for byte in range(4)):
            if 0 <= place < count:
                memoryview(buffer)[place] = 0xFF
        return count
