"""Each class's events, seconds and rate in each group of recorded time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from earmark.core.arrays import Floats, Ints, bounds_of
from earmark.core.events import Events
from earmark.detection.effort import Effort

_HOUR = 3600


def count(events: Events, effort: Effort, by: Sequence[str]) -> pl.DataFrame:
    """A row for every class in every group that has any recorded time. `events` has the recordings of `effort`."""
    durations, starts, expansions = effort.columns()
    starts = starts if {"date", "hour"} & set(by) else np.full(len(starts), np.nan)
    names = list(effort.recordings)
    places = pl.DataFrame({"recording": names, "folder": [name.rpartition("/")[0] or "." for name in names]})

    def pieces(owners: Ints, onsets: Floats, offsets: Floats) -> tuple[Ints, pl.DataFrame]:
        rows, table = _cut_at_hours(starts[owners], onsets / expansions[owners], offsets / expansions[owners])
        columns = [places[key].gather(owners[rows]) for key in by if key in places.columns]
        return rows, table.with_columns(*columns, everything=0)

    keys = ["everything", *by]
    _, recorded = pieces(np.arange(len(names)), np.zeros(len(names)), durations)
    recorded = recorded.group_by(keys).agg(recorded_hours=pl.col("seconds").sum() / _HOUR)

    # Some tools round an event's end past its recording's, and so into an hour that has no effort.
    owners = events.owners
    ends = durations[owners]
    rows, heard = pieces(owners, np.minimum(events.onsets, ends - 1e-3).clip(0), np.minimum(events.offsets, ends))
    heard = heard.with_columns(label=events.labels[rows]).group_by(*keys, "label").agg(pl.sum("count", "seconds"))

    classes = pl.DataFrame({"event_label": pl.Series(events.classes, dtype=pl.String)})
    classes = classes.with_columns(label=np.arange(len(classes)))
    nothing = recorded.join(classes, how="cross").with_columns(count=pl.lit(0, pl.Int64), seconds=0.0)
    return (
        pl.concat([nothing, heard], how="diagonal")
        .group_by(*keys, "label")
        .agg(pl.max("event_label", "recorded_hours"), pl.sum("count", "seconds"))
        .with_columns(pl.col("seconds").round(6), per_hour=pl.col("count") / pl.col("recorded_hours"))
        .select(*by, "event_label", "count", "seconds", "recorded_hours", "per_hour")
        .sort(*by, "event_label", nulls_last=True)
    )


def _cut_at_hours(starts: Floats, onsets: Floats, offsets: Floats) -> tuple[Ints, pl.DataFrame]:
    """Each piece's stretch, and its date, hour and seconds. A stretch counts in its first piece alone.

    `starts` has the clock time from which a stretch's seconds run. Where it is NaN, the stretch stays whole.
    """
    base, into_hour = np.divmod(starts, _HOUR)
    first = np.floor(np.round(into_hour + onsets, 6) / _HOUR)
    last = np.ceil(np.round(into_hour + offsets, 6) / _HOUR)
    lengths = np.nan_to_num(last - first).clip(1).astype(np.int64)
    rows = np.repeat(np.arange(len(starts)), lengths)
    numbers = np.arange(len(rows)) - bounds_of(lengths)[rows]
    hours = first[rows] + numbers
    begins = hours * _HOUR - into_hour[rows]
    seconds = np.fmin(offsets[rows], begins + _HOUR) - np.fmax(onsets[rows], begins)
    since_1970 = pl.Series(base[rows] + hours, nan_to_null=True).cast(pl.Int64)
    table = {"date": (since_1970 // 24).cast(pl.Date), "hour": since_1970 % 24}
    return rows, pl.DataFrame(table | {"count": (numbers == 0).astype(np.int64), "seconds": seconds})
