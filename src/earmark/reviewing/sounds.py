"""Samples from the recordings, for a page that asks for them."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock

from earmark.audio.stretches import StretchReader
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError

MOST_SAMPLES = 1 << 25
"""In one stretch: two minutes at 256 kHz."""
_LARGE_BYTES = 4 << 20
"""A smaller file is opened for each stretch, so that thousands of clips do not push out a night's recording."""
_MOST_OPEN = 64
_LONG_SECONDS = 1200


class Sounds:
    """Any thread may read. A reader serves one at a time, and waits among the idle ones in between."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._turns = paths, [Lock() for _ in paths]
        self._idle: dict[int, StretchReader] = {}
        self._idle_lock, self._is_closed = Lock(), False

    def read(self, recording: int, start: float, stop: float) -> tuple[Floats, int]:
        """Mono samples and their rate."""
        path = self._paths[recording]
        with self._turns[recording], ExitStack() as stack:
            with self._idle_lock:
                idle = self._idle.pop(recording, None)
            reader = stack.enter_context(idle or StretchReader(path, salvage=True))
            rate = reader.info.sample_rate
            samples = reader.read(start, min(stop, start + MOST_SAMPLES / rate))
            if path.stat().st_size > _LARGE_BYTES:
                stack.pop_all()
                self._keep(recording, reader)
        return samples, rate

    def index_long_mp3s(self, durations: Sequence[float]) -> None:
        """The first seek in an MP3 reads all that lies before, which is better done before anybody waits for it."""
        mp3s = [index for index, path in enumerate(self._paths) if path.suffix.lower() == ".mp3"]
        for recording in [index for index in mp3s if durations[index] > _LONG_SECONDS][: _MOST_OPEN // 2]:
            if not self._is_closed:
                with suppress(EarmarkError, OSError):  # the page says so when it gets there
                    self.read(recording, durations[recording] - 1, durations[recording])

    def close(self) -> None:
        with self._idle_lock:
            self._is_closed = True
            self._close_all_but(0)

    def _keep(self, recording: int, reader: StretchReader) -> None:
        with self._idle_lock:
            self._idle[recording] = reader
            self._close_all_but(0 if self._is_closed else _MOST_OPEN)

    def _close_all_but(self, count: int) -> None:
        while len(self._idle) > count:
            self._idle.pop(next(iter(self._idle))).close()
