"""Effort: which audio was searched, for how long and when. A count means nothing without it."""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from earmark.audio.reading import open_audio
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, first_line, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic, hidden_beside
from earmark.core.options import from_options
from earmark.detection.clock import Clock, known_clocks

log = logging.getLogger(__name__)

_FILE = ".earmark-effort"
_EPOCH = datetime(1970, 1, 1)


class Recorded(NamedTuple):
    duration: float
    """In the file's own seconds."""
    start: float | None = None
    """In seconds since 1970 by the recorder's clock, whatever its time zone."""
    expansion: float = 1.0

    @classmethod
    def of(cls, duration: float, clock: Clock | None) -> Self:
        return cls(duration, (clock.start - _EPOCH).total_seconds(), clock.expansion) if clock else cls(duration)


@dataclass(frozen=True)
class Effort:
    recordings: dict[str, Recorded]
    classes: tuple[str, ...] = ()
    """Those that were looked for, found or not."""
    version: Literal[1] = 1

    @classmethod
    def of_audio(cls, files: Mapping[str, Path]) -> Self:
        """From the files' names and headers. Those that cannot be read are left out, with a message."""
        clocks, recordings, faults = known_clocks(files), {}, []
        for name, path in files.items():
            try:
                with open_audio(path, salvage=True) as decoder:
                    recordings[name] = Recorded.of(decoder.info.duration, clocks.get(name))
            except EarmarkError as error:
                faults.append(error)
        if faults:
            log.warning("Left out %d files that cannot be read: %s", len(faults), some_of(faults, 3))
        return cls(recordings)

    @classmethod
    def of_events(cls, events: Events) -> Self:
        """Of events in memory, which have durations if a detector gave them. Only their names can tell the time."""
        if events.durations is None:
            raise EarmarkError("rates need the effort, which is kept only with what detect wrote: give --audio")
        clocks = known_clocks(dict.fromkeys(events.recordings))
        durations = zip(events.recordings, events.durations.tolist(), strict=True)
        return cls({name: Recorded.of(duration, clocks.get(name)) for name, duration in durations})

    def columns(self) -> tuple[Floats, Floats, Floats]:
        """The durations, the starts (NaN where unknown) and the expansions."""
        durations, starts, expansions = np.array(list(self.recordings.values()), np.float64).reshape(-1, 3).T
        return durations, starts, expansions


def keep_effort(effort: Effort, events: PathLike) -> None:
    """Beside a file of events. A folder holds the events of earlier runs too, so it keeps their effort."""
    if Path(events).is_dir() and (earlier := kept_effort(events)):
        effort = Effort(earlier.recordings | effort.recordings, tuple(dict.fromkeys(earlier.classes + effort.classes)))
    with atomic(_place_for(events)) as draft:
        draft.write_text(json.dumps(vars(effort)))


def kept_effort(events: object) -> Effort | None:
    """What `detect` kept with these events, if they are a file or a folder of its writing."""
    if not isinstance(events, str | os.PathLike) or not (path := _place_for(events)).is_file():
        return None
    try:
        return from_options(Effort, json.loads(path.read_bytes()), str(path))
    except (ValueError, TypeError) as error:
        log.warning("Passed over %s, which is damaged or from a newer Earmark (%s)", path, first_line(error))
        return None


def _place_for(events: PathLike) -> Path:
    return Path(events, _FILE) if Path(events).is_dir() else hidden_beside(events, _FILE)
