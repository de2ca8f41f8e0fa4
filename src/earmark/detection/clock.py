"""Clock times, from what field recorders write in their files' names and headers."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from math import inf
from pathlib import Path
from typing import NamedTuple

from earmark.audio.riff import note_in
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events

log = logging.getLogger(__name__)

_DATE_AND_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_$T ]{0,3}(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?!\d)(?:_(\d{3})\.)?"
)
_SOUNDTRAP = re.compile(r"\d+\.(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\.\w+")
_UNIX_TIME = re.compile(r"([5-7][0-9A-F]{7})\.(?:WAV|wav)")
_TRIGGERED = re.compile(r"\d{8}_\d{6}T\.")
"""AudioMoth's name for a file from which it cut the quiet stretches, so that its seconds are not the clock's."""
_AUDIOMOTH_COMMENT = re.compile(r"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}).* by AudioMoth")


class Clock(NamedTuple):
    start: datetime
    """By the recorder's clock, whatever its time zone."""
    expansion: float = 1
    """How many times slower than life the file plays, as those of bat detectors may."""

    def at(self, seconds: float) -> str:
        return (self.start + timedelta(seconds=round(seconds / self.expansion, 3))).isoformat(timespec="milliseconds")


def time_in_name(name: str) -> datetime | None:
    """
    >>> str(time_in_name("SMA01_20240501_053000.wav")), str(time_in_name("5678.230411221029.wav"))
    ('2024-05-01 05:30:00', '2023-04-11 22:10:29')
    """
    with suppress(ValueError):
        if match := _SOUNDTRAP.fullmatch(name):
            return datetime.strptime(" ".join(match.groups()), "%y %m %d %H %M %S")
        if match := _DATE_AND_TIME.search(name):
            return datetime.strptime(" ".join(match.groups("0")), "%Y %m %d %H %M %S %f")
    return None


def known_clocks(sources: Mapping[str, object]) -> dict[str, Clock]:
    """For the recordings that tell their time."""
    # A name of digits alone may be a serial number, but one with the letters A to F is an early AudioMoth's.
    places = {name: name.rpartition("/")[::2] for name in sources}
    of_audiomoths = {
        folder for folder, file in places.values() if _UNIX_TIME.fullmatch(file) and not file[:8].isdigit()
    }
    return {
        name: clock
        for name, (folder, file) in places.items()
        if (clock := _clock_of(file, sources[name], beside_audiomoths=folder in of_audiomoths))
    }


def clocks_of(sources: Mapping[str, object]) -> dict[str, Clock]:
    """`known_clocks`, where they were asked for, so that there must be some."""
    clocks = known_clocks(sources)
    undated = [name for name in sources if name not in clocks]
    if not clocks:
        raise EarmarkError(
            f"clock times need GUANO, or names with a time such as 20240501_053000, unlike {some_of(undated, 3)}"
        )
    if undated:
        log.warning("%d files tell no start time, and get no clock times: %s", len(undated), some_of(undated))
    return clocks


def clock_columns(clocks: Mapping[str, Clock], events: Events) -> dict[str, list[str]]:
    """Each event's start and end in ISO 8601, or blanks where its recording tells no time."""
    owners = [clocks.get(events.recordings[owner]) for owner in events.owners]
    return {
        column: [clock.at(time) if clock else "" for clock, time in zip(owners, times.tolist(), strict=True)]
        for column, times in (("clock_onset", events.onsets), ("clock_offset", events.offsets))
    }


def _clock_of(name: str, source: object, *, beside_audiomoths: bool) -> Clock | None:
    if _TRIGGERED.search(name):
        return None
    guano, comment, start, expansion = {}, "", time_in_name(name), 1.0
    if isinstance(source, Path) and source.is_file():
        with suppress(OSError):  # reading its audio will say what is wrong
            fields = (line.partition(":") for line in note_in(source, b"guan").splitlines())
            guano = {key.strip(): value.strip("\0 ") for key, _, value in fields}
            comment = "" if start else note_in(source, b"LIST")
    with suppress(ValueError):
        expansion = float(guano.get("TE") or 1)
    # Programs that split a recording give each part a name of its own, but may copy the header.
    with suppress(ValueError):
        if not start and "Timestamp" in guano:
            start = datetime.fromisoformat(guano["Timestamp"]).replace(tzinfo=None)
        if not start and (match := _AUDIOMOTH_COMMENT.search(comment)):
            start = datetime.strptime(match[1], "%H:%M:%S %d/%m/%Y")
    if not start and (match := _UNIX_TIME.fullmatch(name)) and (beside_audiomoths or "AudioMoth" in comment):
        start = datetime(1970, 1, 1) + timedelta(seconds=int(match[1], 16))
    return Clock(start, expansion if 0 < expansion < inf else 1) if start else None
