"""What a library that reads audio files provides."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from earmark.core.arrays import Floats


class AudioInfo(NamedTuple):
    """What a file's header says."""

    sample_rate: int
    channels: int
    samples: int

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate


class Decoder(Protocol):
    """An open file."""

    info: AudioInfo

    def blocks(self, first: int = 0, count: int | None = None) -> Iterator[Floats]:
        """Sample × channel float32 blocks from sample `first`, to the end or for `count` samples."""
