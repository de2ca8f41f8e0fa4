"""Events as a stream of table rows, which is all that a format's writer sees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from math import isfinite
from operator import itemgetter
from typing import Any, NamedTuple, TextIO

import numpy as np

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span
from earmark.formats.tables.table import join_tags

ExtraColumns = Callable[[Events], Mapping[str, Sequence[str]]]
# Nanoseconds: far finer than a sample, yet 3 × 0.064 is written as 0.192.
TIME_DECIMALS = 9
_BATCH = 500


class Row(NamedTuple):
    """An event, a reviewed span, a recording's tags, or only a recording's name."""

    filename: str
    duration: float | None
    """Of the recording, where known. Tables have no such column."""
    onset: float | None = None
    offset: float | None = None
    event_label: str | None = None
    confidence: float | None = None
    detected: bool | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int | None = None
    extra: tuple[str, ...] = ()
    event_labels: str | None = None
    reviewed_onset: float | None = None
    reviewed_offset: float | None = None
    reviewed_label: str | None = None


@dataclass(frozen=True)
class Sheet:
    """Rows that can be read once, and the fields of `Row` that they use."""

    columns: tuple[str, ...]
    extra_columns: tuple[str, ...]
    rows: Iterator[Row]

    @property
    def header(self) -> tuple[str, ...]:
        return self.columns + self.extra_columns

    def cells(self) -> Iterator[tuple[Any, ...]]:
        """Each row's cells under `header`."""
        pick = itemgetter(*map(Row._fields.index, self.columns))
        blank = (None,) * len(self.extra_columns)
        return (pick(row) + (row.extra or blank) for row in self.rows) if blank else map(pick, self.rows)


def as_text(
    rows: Iterator[tuple[Any, ...]], spell: Callable[[Any], str], file: TextIO
) -> Iterator[Iterator[tuple[str, ...]]]:
    """Rows in batches for a file, with finite floats in their shortest digits and other cells as `spell` gives them.

    Names, labels and frame times repeat, so each is spelled once for a batch.
    """

    def spelled(column: tuple[Any, ...]) -> Iterator[str]:
        texts = {cell: repr(cell) if type(cell) is float and isfinite(cell) else spell(cell) for cell in set(column)}
        return map(texts.__getitem__, column)

    while batch := list(islice(rows, 1 if file.isatty() else _BATCH)):
        yield zip(*map(spelled, zip(*batch, strict=True)), strict=True)


def sheet_of(pieces: Iterable[Events], extra: ExtraColumns | None = None) -> Sheet:
    """The rows of consecutive sets of events. The first set that has events decides the columns."""
    pieces, ahead = iter(pieces), []
    for piece in pieces:
        ahead.append(piece)
        if len(piece):
            break
    used = {"filename"}.union(*map(_columns_of, ahead))
    if "event_labels" not in used:
        used |= {"onset", "offset", "event_label"}
    extra_columns = tuple(extra(ahead[-1])) if extra and ahead else ()
    columns = tuple(name for name in Row._fields if name in used)
    return Sheet(columns, extra_columns, _rows(chain(ahead, pieces), used, extra))


def _columns_of(events: Events) -> set[str]:
    weak_only = events.tags and not len(events) and len(events.tags) == len(events.recordings)
    present = {
        "onset offset event_label": not weak_only,
        "confidence": events.confidences is not None,
        "detected": events.detected is not None,
        "low_hz high_hz": events.low_hz is not None or events.high_hz is not None,
        "channel": events.channels is not None,
        "event_labels": events.tags,
        "reviewed_onset reviewed_offset reviewed_label": events.reviewed,
    }
    return {name for names, used in present.items() if used for name in names.split()}


def _rows(pieces: Iterable[Events], columns: set[str], extra: ExtraColumns | None) -> Iterator[Row]:
    current: Row | None = None
    empty = False  # whether the current recording has had no row yet
    for events in pieces:
        if unexpected := _columns_of(events) - columns:
            raise EarmarkError(f"later events have columns that the first ones lack: {some_of(sorted(unexpected))}")
        rows, bounds = _event_rows(events, extra), events.bounds.tolist()
        durations = repeat(None) if events.durations is None else events.durations.tolist()
        for name, duration, first, last in zip(events.recordings, durations, bounds, bounds[1:], strict=False):
            if current is None or name != current.filename:
                if current and empty:
                    yield current
                empty = True
            current = Row(name, duration)
            labels = _label_rows(events, current)
            empty = empty and first == last and not labels
            yield from chain(islice(rows, last - first), labels)
    if current and empty:
        yield current


def event_columns(events: Events) -> dict[str, Any]:
    """The columns that hold no text, in the order of `Row`. An absent one is None."""
    onsets, offsets = (np.round(times.astype(np.float64), TIME_DECIMALS) for times in (events.onsets, events.offsets))
    channels = None if events.channels is None else np.nan_to_num(events.channels, nan=1).astype(np.int64)
    band = {"low_hz": events.low_hz, "high_hz": events.high_hz, "channel": channels}
    return {"onset": onsets, "offset": offsets, "confidence": events.confidences, "detected": events.detected, **band}


def _event_rows(events: Events, extra: ExtraColumns | None) -> Iterator[Row]:
    """Cells become Python's objects only a batch at a time."""

    def cells(column: Any) -> Iterator[Any]:
        if column is None:
            return repeat(None)
        if column.dtype.kind == "f" and np.isnan(column).any():
            column = np.where(np.isnan(column), None, column)
        return chain.from_iterable(column[first : first + _BATCH].tolist() for first in range(0, len(column), _BATCH))

    owners, texts = events.owners, list(extra(events).values()) if extra else []
    onsets, offsets, *others = event_columns(events).values()
    columns = (
        np.array(events.recordings, object)[owners],
        None if events.durations is None else events.durations[owners],
        onsets,
        offsets,
        np.array(events.classes, object)[events.labels],
        *others,
    )
    extras = zip(*texts, strict=True) if texts else repeat(())
    return map(Row._make, zip(*map(cells, columns), extras, *[repeat(None)] * 4, strict=False))


def _label_rows(events: Events, named: Row) -> list[Row]:
    """A recording's tags and reviewed spans. Their event cells are empty, so no other tool takes them for events."""
    rows = []
    if tags := events.tags.get(named.filename):
        rows.append(named._replace(event_labels=join_tags(sorted(tags))))
    if named.filename in events.reviewed:
        # A span of no length says that nothing was reviewed, where no span would say that everything was.
        for onset, offset, label in events.reviewed[named.filename] or [Span(0.0, 0.0)]:
            onset, offset = round(float(onset), TIME_DECIMALS), round(float(offset), TIME_DECIMALS)
            rows.append(named._replace(reviewed_onset=onset, reviewed_offset=offset, reviewed_label=label))
    return rows
