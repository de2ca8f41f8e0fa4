"""What every source of recorded audio provides."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError


class AudioInfo(NamedTuple):
    """A recording's rate, channels and length."""

    sample_rate: int
    channels: int
    samples: int

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate

    @property
    def block_length(self) -> int:
        """Samples to take at once: enough to be quick, and few megabytes at any rate."""
        return min(64 * self.sample_rate, (1 << 20) // self.channels)


class Decoder(Protocol):
    """An open recording."""

    info: AudioInfo

    def blocks(self, first: int, stop: int) -> Iterator[Floats]:
        """Sample × channel float32 blocks of the samples from `first` to `stop`, which lie within the recording."""


class CutShortError(EarmarkError):
    """The file does not end as it should, as when a battery died. The audio before that is good."""


def ends_early(path: Path, seconds: float, stated: float) -> CutShortError:
    return CutShortError(f"{path}: the file is cut short or damaged: {seconds:.2f} of its {stated:.2f} s can be read")
