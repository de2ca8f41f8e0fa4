"""Events of a set of recordings: labels, detections or candidate boxes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import EventRow
from earmark.core.limits import MAX_SECONDS, too_long
from earmark.core.ordering import row_order

_COLUMNS = ("onsets", "offsets", "labels", "confidences", "detected", "low_hz", "high_hz", "channels", "remarks")
_TYPES = {"detected": bool, "remarks": object}
_PARTIAL = ("low_hz", "high_hz", "channels", "remarks")
"""Columns that only some rows need to have."""


class Event(NamedTuple):
    """One row of an event table. Iterating over `Events` gives these.

    Examples
    --------
    >>> event = earmark.Event("yard.wav", 1.0, 2.5, "dog")
    >>> event.offset - event.onset
    1.5
    """

    filename: str
    """The recording's name."""
    onset: float
    """Its start, in seconds from the start of the recording."""
    offset: float
    """Its end."""
    event_label: str
    """Its class."""
    confidence: float | None = None
    """How sure the detector is. Labels have none."""


class Span(NamedTuple):
    """A stretch that somebody reviewed, for one class or (without a label) for all."""

    onset: float
    offset: float
    label: str | None = None


class OptionalFields(TypedDict, total=False):
    """What `Events` may hold besides times and labels."""

    confidences: ArrayLike | None
    detected: ArrayLike | None
    low_hz: ArrayLike | None
    high_hz: ArrayLike | None
    channels: ArrayLike | None
    remarks: ArrayLike | Sequence[Mapping[str, str]] | None
    durations: Floats | None
    reviewed: Mapping[str, Sequence[Span]]
    tags: Mapping[str, frozenset[str]]


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Columns with a row per event, in order of recording, onset, offset and class.

    A recording may have no rows. The constructor trusts its arrays; `from_columns` sorts them.

    Examples
    --------
    >>> events = earmark.Events.from_rows([("yard.wav", 1.0, 2.5, "dog")], recordings=["yard.wav", "quiet.wav"])
    >>> list(events)
    [Event(filename='yard.wav', onset=1.0, offset=2.5, event_label='dog', confidence=None)]
    """

    onsets: Floats
    offsets: Floats
    """Like `onsets`, in seconds from the start of the recording."""
    labels: Ints
    """Positions in `classes`."""
    bounds: Ints
    """Recording i has the rows `bounds[i]:bounds[i + 1]`."""
    recordings: tuple[str, ...]
    classes: tuple[str, ...]
    confidences: Floats | None = None
    detected: Bools | None = None
    """Present when the rows are every candidate box: whether each passed its class's threshold."""
    low_hz: Floats | None = None
    high_hz: Floats | None = None
    """Each event's frequency range, where the labels give one, and NaN for those that lack it."""
    durations: Floats | None = None
    """Seconds of audio per recording, where known."""
    reviewed: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    """For each recording that was reviewed only in part, the stretches that were. All others count in full."""
    tags: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each weakly labelled recording, the classes that sound somewhere in it. Such a recording has no rows."""
    channels: Floats | None = None
    """Each event's channel, counted from 1, where the labels name any but the first, and NaN for those that lack it."""
    remarks: NDArray[np.object_] | None = None
    """For `convert`: each event's cells in the columns that mean nothing to Earmark, by header."""

    @classmethod
    def from_columns(
        cls,
        owners: ArrayLike,
        onsets: ArrayLike,
        offsets: ArrayLike,
        labels: ArrayLike,
        *,
        recordings: Sequence[str],
        classes: Sequence[str],
        **optional: Unpack[OptionalFields],
    ) -> Self:
        """Make events from columns whose rows are in any order.

        Parameters
        ----------
        owners
            Each event's position in `recordings`.
        onsets, offsets
            Each event's start and end, in seconds.
        labels
            Each event's position in `classes`.
        recordings
            The recordings' names, including any without events.
        classes
            The class names.
        **optional
            Any of the optional fields of `Events`, such as `confidences`.

        Returns
        -------
        Events
            The events, sorted.

        Examples
        --------
        >>> earmark.Events.from_columns([0], [1.0], [2.5], [0], recordings=["yard.wav"], classes=["dog"])
        <Events: 1 in 1 recordings, classes dog>
        """
        owners = np.asarray(owners, np.int64)
        columns: dict[str, Any] = {
            "onsets": np.asarray(onsets, np.float64),
            "offsets": np.asarray(offsets, np.float64),
            "labels": np.asarray(labels, np.int64),
        }
        order = row_order(owners, columns["onsets"], columns["offsets"], columns["labels"])
        fields: dict[str, Any] = dict(optional)
        for name in _COLUMNS:
            if (column := fields.pop(name, None)) is not None:
                columns[name] = np.asarray(column, _TYPES.get(name, np.float64))
        return cls(
            bounds=bounds_of(np.bincount(owners, minlength=len(recordings))),
            recordings=tuple(recordings),
            classes=tuple(classes),
            **{name: column[order] for name, column in columns.items()},
            **fields,
        )

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[EventRow],
        *,
        recordings: Sequence[str] | None = None,
        classes: Sequence[str] | None = None,
        durations: ArrayLike | None = None,
    ) -> Self:
        """Make events from rows.

        Parameters
        ----------
        rows
            `(filename, onset, offset, label)` for each event, optionally with a confidence.
        recordings
            The recordings' names, including any without events. By default, those in the rows.
        classes
            The class names. By default those in the rows, sorted.
        durations
            Each recording's seconds.

        Returns
        -------
        Events
            The events, sorted.

        Examples
        --------
        >>> earmark.Events.from_rows([("yard.wav", 1.0, 2.5, "dog", 0.9)], durations=[10])
        <Events: 1 in 1 recordings, classes dog>
        """
        rows = list(rows)
        if odd := set(map(len, rows)) - {4, 5}:
            raise EarmarkError(f"a row has 4 cells, or 5 with a confidence, not {odd.pop()}")
        names, onsets, offsets, labels = ([row[place] for row in rows] for place in range(4))
        for name, onset, offset in zip(names, onsets, offsets, strict=True):
            if not onset <= offset:
                raise EarmarkError(f"{name}: the offset {offset} is before the onset {onset}")
            if offset >= MAX_SECONDS:
                raise EarmarkError(f"{name}: {too_long('an offset', offset)}")
        recordings = list(dict.fromkeys(names)) if recordings is None else recordings
        classes = sorted(set(labels)) if classes is None else classes
        confidences: list[Any] = [row[4] if len(row) > 4 else None for row in rows]
        return cls.from_columns(
            _positions(names, recordings, "recordings"),
            onsets,
            offsets,
            _positions(labels, classes, "classes"),
            recordings=recordings,
            classes=classes,
            confidences=confidences if rows and None not in confidences else None,
            durations=None if durations is None else np.asarray(durations, np.float64),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join several sets of events. Recordings and classes with the same name become one.

        Parameters
        ----------
        parts
            The sets.

        Returns
        -------
        Events
            All their rows.

        Examples
        --------
        >>> both = earmark.Events.join([earmark.read_events("validation.tsv"), earmark.read_events("test.tsv")])
        """
        recordings = {name: index for index, name in enumerate(_union(part.recordings for part in parts))}
        classes = _union(part.classes for part in parts)
        parts = [part.with_classes(classes) for part in parts]
        places = [np.array([recordings[name] for name in part.recordings], np.int64) for part in parts]
        durations = np.full(len(recordings), np.nan)
        for part, place in zip(parts, places, strict=True):
            if part.durations is not None:
                durations[place] = part.durations
        return cls.from_columns(
            np.concatenate([place[part.owners] for part, place in zip(parts, places, strict=True)]),
            recordings=list(recordings),
            classes=classes,
            durations=None if np.isnan(durations).any() else durations,
            reviewed=_reviewed_in_any(parts),
            tags={name: tags for part in parts for name, tags in part.tags.items()},
            **{name: _joined_column(parts, name) for name in _COLUMNS},
        )

    def __len__(self) -> int:
        return len(self.onsets)

    def __iter__(self) -> Iterator[Event]:
        return map(
            Event,
            (self.recordings[owner] for owner in self.owners),
            self.onsets.tolist(),
            self.offsets.tolist(),
            (self.classes[label] for label in self.labels),
            [None] * len(self) if self.confidences is None else self.confidences.tolist(),
        )

    def __repr__(self) -> str:
        return f"<Events: {len(self)} in {len(self.recordings)} recordings, classes {some_of(self.classes)}>"

    def _repr_png_(self) -> Any:
        """For notebooks."""
        return resolve_name("earmark.plots.spectrogram:first_recording_png")(self)

    @property
    def owners(self) -> Ints:
        """Each row's position in `recordings`."""
        return np.repeat(np.arange(len(self.recordings)), np.diff(self.bounds))

    def where(self, keep: Bools) -> Self:
        """Choose rows. Every recording stays.

        Parameters
        ----------
        keep
            True for each row to keep.

        Returns
        -------
        Events
            Those rows.

        Examples
        --------
        >>> events = earmark.read_events("boxes.tsv")
        >>> long = events.where(events.offsets - events.onsets > 0.5)
        """
        return replace(self, bounds=bounds_of(keep)[self.bounds], **self._rows(keep))

    def decided(self) -> Self:
        """Keep the candidates that passed their thresholds.

        Returns
        -------
        Events
            Those rows, without `detected`. Events that are not candidates stay as they are.

        Examples
        --------
        >>> events = earmark.boxes("scores.npz").decided()
        """
        return self if self.detected is None else replace(self.where(self.detected), detected=None)

    def take(self, recordings: ArrayLike, *, names: Sequence[str] | None = None) -> Self:
        """Choose recordings.

        Parameters
        ----------
        recordings
            Their positions. -1 adds a recording without events, which `names` must name.
        names
            New names for them.

        Returns
        -------
        Events
            Those recordings, in that order.

        Examples
        --------
        >>> earmark.read_events("truth.tsv").take([0], names=["first.wav"]).recordings
        ('first.wav',)
        """
        chosen = np.asarray(recordings, np.int64)
        old_names = [self.recordings[index] if index >= 0 else "" for index in chosen]
        renamed = list(zip(old_names, old_names if names is None else names, strict=True))
        lengths = np.append(np.diff(self.bounds), 0)[chosen]
        bounds = bounds_of(lengths)
        return replace(
            self,
            bounds=bounds,
            recordings=tuple(new for _, new in renamed),
            durations=None if self.durations is None or (chosen < 0).any() else self.durations[chosen],
            reviewed={new: self.reviewed[old] for old, new in renamed if old in self.reviewed},
            tags={new: self.tags[old] for old, new in renamed if old in self.tags},
            **self._rows(np.arange(bounds[-1]) + np.repeat(self.bounds[chosen] - bounds[:-1], lengths)),
        )

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Choose classes, or add some that have no events.

        Parameters
        ----------
        classes
            The new list of class names.

        Returns
        -------
        Events
            The rows of those classes.

        Examples
        --------
        >>> earmark.read_events("truth.tsv").with_classes(["dog", "owl"]).classes
        ('dog', 'owl')
        """
        if tuple(classes) == self.classes:
            return self
        position = {name: index for index, name in enumerate(classes)}
        labels = np.array([position.get(name, -1) for name in self.classes], np.int64)[self.labels]
        return replace(self, labels=labels, classes=tuple(classes)).where(labels >= 0)

    def _rows(self, rows: Ints | Bools) -> dict[str, Any]:
        return {name: column[rows] for name in _COLUMNS if (column := getattr(self, name)) is not None}


def in_order(events: Events) -> Events:
    """After their times or labels were changed."""
    return replace(events, **events._rows(row_order(events.owners, events.onsets, events.offsets, events.labels)))


def count_examples(labels: Events) -> Ints:
    """Each class's events and tags."""
    tagged = Counter(name for names in labels.tags.values() for name in names)
    counts: Ints = np.bincount(labels.labels, minlength=len(labels.classes))
    return counts + np.array([tagged[name] for name in labels.classes], np.int64)


def _union(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _positions(names: Sequence[str], known: Sequence[str], kind: str) -> list[int]:
    position = {name: index for index, name in enumerate(known)}
    if unknown := sorted(set(names) - position.keys()):
        raise EarmarkError(f"the listed {kind} lack {some_of(unknown)}")
    return [position[name] for name in names]


def _joined_column(parts: Sequence[Events], name: str) -> Any:
    """A column of all parts. It survives where every row has it, or any row if it is partial."""
    columns = [(getattr(part, name), len(part)) for part in parts]
    if all(column is None for column, _ in columns):
        return None
    if name not in _PARTIAL and any(column is None and rows for column, rows in columns):
        return None
    return np.concatenate([np.full(rows, np.nan) if column is None else column for column, rows in columns])


def _reviewed_in_any(parts: Sequence[Events]) -> dict[str, list[Span]]:
    in_full = {
        name for part in parts for name in part.recordings if name not in part.reviewed and name not in part.tags
    }
    spans: dict[str, list[Span]] = {}
    for part in parts:
        for name, reviewed in part.reviewed.items():
            if name not in in_full:
                spans.setdefault(name, []).extend(reviewed)
    return spans
