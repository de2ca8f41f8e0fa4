"""Reading stretches of one recording, in any order."""

from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import numpy as np

from earmark.audio.decoder import CutShortError
from earmark.audio.reading import open_audio, to_samples
from earmark.audio.samples import Downmix
from earmark.core.arrays import Floats

# A decoder does not rewind to its first seconds, and a new one reaches them at once.
_NEAR_THE_START = 30.0


class StretchReader(ExitStack):
    """Keeps the file open until it is closed, as a new decoder would search a long MP3 from its beginning each time.

    With `salvage`, a file that is cut short gives the audio that it holds.
    """

    def __init__(self, path: Path, *, salvage: bool = False) -> None:
        super().__init__()
        self._path, self._salvage = path, salvage
        self._decoder = self.enter_context(open_audio(path, salvage=salvage))
        self.info = self._decoder.info

    def read(self, start: float, stop: float) -> Floats:
        """The mono samples between these seconds, at the recording's own rate."""
        rate, _, samples = self.info
        first, last = to_samples(start, rate), min(to_samples(stop, rate), samples)
        mono: list[Floats] = [np.empty(0, np.float32)]
        source = open_audio(self._path, salvage=self._salvage) if start < _NEAR_THE_START else None
        with source or nullcontext(self._decoder) as decoder, suppress(*[CutShortError] * self._salvage):
            mono.extend(map(Downmix(None, self._path), decoder.blocks(first, last) if first < last else ()))
        return np.concatenate(mono)
