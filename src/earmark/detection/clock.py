"""Clock times from the names that field recorders give their files."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events

log = logging.getLogger(__name__)

# The guard against a final T leaves out AudioMoth's triggered files, from which the quiet stretches were cut.
_DATE_AND_TIME = re.compile(r"(?<!\d)(\d{8})[_$T-](\d{6})(?![\dT])(?:_(\d{3})\.)?")
_UNIX_TIME = re.compile(r"([5-7][0-9A-F]{7})\.(?:WAV|wav)")


def start_time(recording: str) -> datetime | None:
    """When a recording began by its recorder's clock, whose time zone the name does not tell.

    >>> str(start_time("north/SMA01_20240501_053000.wav")), str(start_time("5E90A4D4.WAV"))
    ('2024-05-01 05:30:00', '2020-04-10 16:54:44')
    """
    name = recording.rpartition("/")[2]
    if match := _UNIX_TIME.fullmatch(name):
        return datetime(1970, 1, 1) + timedelta(seconds=int(match[1], 16))
    if match := _DATE_AND_TIME.search(name):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{match[1]}T{match[2]}.{match[3] or 0}")
    return None


def check_start_times(recordings: Collection[str]) -> None:
    undated = [name for name in recordings if start_time(name) is None]
    if len(undated) == len(recordings):
        raise EarmarkError(f"clock times need names with a time such as 20240501_053000, unlike {some_of(undated, 3)}")
    if undated:
        log.warning(
            "%d files have no start time in their names, and get no clock times: %s", len(undated), some_of(undated)
        )


def clock_columns(events: Events) -> dict[str, list[str]]:
    """Each event's start and end in ISO 8601, or blanks where its recording's name holds no time."""
    starts = [start_time(name) for name in events.recordings]
    owners = [starts[owner] for owner in events.owners]
    return {
        column: [
            (start + timedelta(seconds=round(time, 3))).isoformat(timespec="milliseconds") if start else ""
            for start, time in zip(owners, times.tolist(), strict=True)
        ]
        for column, times in (("clock_onset", events.onsets), ("clock_offset", events.offsets))
    }
