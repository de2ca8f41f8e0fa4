"""Telling how far a long run has got, in hours of audio."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from time import monotonic

from earmark.core.errors import EarmarkError
from earmark.detection.sources import Source, opened

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 4.0, 60.0
"""Seconds between lines. They come less often as a run goes on, and a short run has none."""
OPENED = 500


class Progress:
    def __init__(self, sources: Collection[Source]) -> None:
        self._sources, self._done = sources, 0.0
        self._started = self._last_line = monotonic()
        self._wait = FIRST_WAIT

    def advance(self, seconds: float) -> None:
        self._done += seconds
        if (now := monotonic()) - self._last_line < self._wait or not self._done:
            return
        speed, total = self._done / (now - self._started), max(self._total, self._done)
        left = timedelta(seconds=round((total - self._done) / speed))
        hours = f"{self._done / 3600:,.2f} of {total / 3600:,.2f} hours of audio"
        log.info(f"{hours}, {speed:,.0f}× real time, {left} left")
        self._last_line, self._wait = monotonic(), min(2 * self._wait, LONGEST_WAIT)

    @cached_property
    def _total(self) -> float:
        """Opening every file of a large archive would hold the run up, so a sample stands for them, byte for byte."""
        sample, seconds = list(self._sources)[:: -(-len(self._sources) // OPENED)], 0.0
        for source in sample:
            with suppress(EarmarkError), opened(source) as decoder:
                seconds += decoder.info.duration
        return seconds * sum(map(_size, self._sources)) / max(sum(map(_size, sample)), 1)


def _size(source: Source) -> int:
    with suppress(OSError):
        return source.stat().st_size if isinstance(source, Path) else source.info.samples
    return 0
