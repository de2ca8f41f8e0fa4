"""The truth, matched to a system's recordings and classes and cut to what was reviewed."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.names import match_recordings
from earmark.core.tracks import (
    HOUR,
    LONGEST,
    ORIGIN,
    SECOND,
    Track,
    merge_stretches,
    on_axis,
    recording_origins,
    recordings_of,
    seconds_of,
    to_ticks,
)
from earmark.metrics.outputs import SystemOutput, rows_by_class

log = logging.getLogger(__name__)


class Reviewed(NamedTuple):
    """The stretches in which a class's timed labels are complete."""

    onsets: Ints
    offsets: Ints
    hours: Floats
    """Per recording."""
    everything: bool

    def cut(self, track: Track) -> Track:
        return track if self.everything else track.within(self.onsets, self.offsets)


@dataclass(frozen=True)
class Truth:
    """True events on the system's time axis, and how often each recording counts in each of several samples."""

    names: tuple[str, ...]
    """What the truth calls each of the system's recordings, and '' for one that it does not list."""
    classes: tuple[str, ...]
    """The system's, in its order."""
    weak: Bools
    ends: Ints
    """Each recording's length."""
    onsets: Ints
    offsets: Ints
    bounds: Ints
    """Class i has the events `bounds[i]:bounds[i + 1]`, which are sorted and apart."""
    unmerged: list[tuple[Ints, Ints]]
    """Per class, its events as they were labelled, in order of onset. They may touch or overlap."""
    tagged: list[list[int]]
    """Per class, the weakly labelled recordings in which it sounds."""
    reviewed: list[Reviewed]
    weights: Ints
    """Sample × recording. A sample is the whole set, the folds to tune on, or a bootstrap draw."""

    def weighted(self, weights: Ints) -> Self:
        return replace(self, weights=np.ascontiguousarray(weights, np.int32))

    def events(self, label: int) -> tuple[Ints, Ints]:
        rows = slice(self.bounds[label], self.bounds[label + 1])
        return self.onsets[rows], self.offsets[rows]

    def unmerged_counts(self, label: int) -> Floats:
        """Per sample."""
        counts: Floats = self.weights[:, recordings_of(self.unmerged[label][0])].sum(axis=1, dtype=np.float64)
        return counts

    def tell_of_merging(self) -> None:
        if fewer := sum(len(onsets) for onsets, _ in self.unmerged) - len(self.onsets):
            log.info("Merged %d true events into others of their class that they overlap or touch.", fewer)

    def sounds(self, label: int) -> bool:
        return bool(self.bounds[label + 1] > self.bounds[label] or self.tagged[label])

    def present(self) -> list[int]:
        """The classes that sound somewhere, of which any metric but a count of false alarms needs one."""
        if labels := list(filter(self.sounds, range(len(self.classes)))):
            return labels
        raise EarmarkError("the truth has no events in the reviewed parts of these recordings")

    @cached_property
    def hours(self) -> Floats:
        """Class × sample: hours of reviewed audio."""
        distinct = {id(reviewed): reviewed.hours for reviewed in self.reviewed}
        totals = {key: np.einsum("sr,r->s", self.weights, hours) for key, hours in distinct.items()}
        return np.array([totals[id(reviewed)] for reviewed in self.reviewed])

    @cached_property
    def event_counts(self) -> Floats:
        """Class × sample."""
        return self._per_class(np.ones(len(self.onsets)))

    @cached_property
    def event_hours(self) -> Floats:
        """Class × sample."""
        return self._per_class((self.offsets - self.onsets) / HOUR)

    @cached_property
    def running_lengths(self) -> Ints:
        """The total length of the events before each."""
        return bounds_of(self.offsets - self.onsets)

    @cached_property
    def groups(self) -> Ints:
        """A row per recording and class that sounds in it, by recording: both, and the bounds of those events."""
        recordings, labels = recordings_of(self.onsets), self.labels
        first = np.flatnonzero((np.diff(recordings, prepend=-1) != 0) | (np.diff(labels, prepend=-1) != 0))
        groups = np.column_stack([recordings[first], labels[first], first, np.append(first, len(recordings))[1:]])
        return groups[np.argsort(groups[:, 0], kind="stable")]

    @property
    def labels(self) -> Ints:
        return np.repeat(np.arange(len(self.classes)), np.diff(self.bounds))

    def _per_class(self, amounts: Floats) -> Floats:
        recordings, labels = recordings_of(self.onsets), self.labels
        totals = [np.bincount(labels, amounts * sample[recordings], len(self.classes)) for sample in self.weights]
        return np.column_stack(totals).astype(np.float64)


def align(output: SystemOutput, truth: Events, *, subset: bool = False) -> Truth:
    """The truth for a system's output, which must cover its recordings unless `subset` is set."""
    found = match_recordings(truth.recordings, output.recordings)
    missing = [name for name, index in zip(truth.recordings, found, strict=True) if index < 0]
    if len(missing) == len(found):
        raise EarmarkError(
            f"the {output.kind} and the truth share no recording:"
            f" {some_of(output.recordings, 3) or 'none'} against {some_of(missing, 3) or 'none'}"
        )
    if missing and not subset:
        raise EarmarkError(
            f"there are no {output.kind} for {len(missing)} of the truth's {len(found)} recordings"
            f" ({some_of(missing, 3)}); --subset uses the others"
        )
    source = np.full(len(output.recordings), -1)
    source[found[found >= 0]] = np.flatnonzero(found >= 0)
    labelled = source >= 0
    if unlabelled := [name for name, known in zip(output.recordings, labelled, strict=True) if not known]:
        log.warning("Left out %d recordings that the truth does not list: %s", len(unlabelled), some_of(unlabelled, 3))
    durations = output.durations if truth.durations is None else truth.durations[source]
    names = tuple(truth.recordings[index] if index >= 0 else "" for index in source.tolist())
    truth = truth.take(source, names=output.recordings)

    sounding = {truth.classes[label] for label in np.unique(truth.labels)}.union(*truth.tags.values())
    if lacking := sorted(sounding - set(output.classes)):
        raise EarmarkError(
            f"the {output.kind} lack {some_of(lacking)}. They have {some_of(output.classes, 30)};"
            f" the truth has {some_of(sorted(sounding), 30)}. To match them, pass --rename or --drop"
        )
    truth = truth.with_classes(output.classes)
    ends = to_ticks(_last_offsets(output, truth) if durations is None else durations)
    weak = np.array([name in truth.tags for name in truth.recordings], bool)
    reviewed = _reviewed(truth, labelled & ~weak, ends)

    onsets = on_axis(truth.onsets, truth.bounds)
    offsets = np.maximum(on_axis(truth.offsets, truth.bounds), onsets + 1)
    as_labelled = [(onsets[rows], offsets[rows]) for rows in rows_by_class(truth)]
    merged = [merge_stretches(*events) for events in as_labelled]
    tracks, unmerged = (
        [part.cut(Track(*events, np.ones(len(events[0])))) for part, events in zip(reviewed, by_class, strict=True)]
        for by_class in (merged, as_labelled)
    )
    tagged = defaultdict(list)
    for index in np.flatnonzero(weak).tolist():
        for name in truth.tags[truth.recordings[index]]:
            tagged[name].append(index)
    return Truth(
        names=names,
        classes=output.classes,
        weak=weak,
        ends=ends,
        onsets=np.concatenate([track.onsets for track in tracks]),
        offsets=np.concatenate([track.offsets for track in tracks]),
        bounds=bounds_of([len(track) for track in tracks]),
        unmerged=[(track.onsets, track.offsets) for track in unmerged],
        tagged=[tagged[name] for name in output.classes],
        reviewed=reviewed,
        weights=np.ones((1, len(labelled)), np.int32),
    )


def _last_offsets(output: SystemOutput, truth: Events) -> Floats:
    """Stand-ins for unknown durations, which serve the metrics that count neither hours nor empty segments."""
    ends = np.full(len(truth.recordings), 1e-6)
    np.maximum.at(ends, truth.owners, truth.offsets)
    for label in range(len(output.classes)):
        offsets = output.track(label).offsets
        np.maximum.at(ends, recordings_of(offsets), seconds_of(offsets))
    return ends


def _reviewed(truth: Events, timed: Bools, ends: Ints) -> list[Reviewed]:
    """Per class. Classes without spans of their own share one object."""
    origins, in_full = recording_origins(len(ends)), timed.copy()
    spans = defaultdict(list)
    for index, name in enumerate(truth.recordings):
        if timed[index] and name in truth.reviewed:
            in_full[index] = False
            for span in truth.reviewed[name]:
                spans[span.label].append((index, span.onset, span.offset))

    def merged(rows: list[tuple[int, float, float]]) -> Reviewed:
        table = np.array(rows, np.float64).reshape(-1, 3)
        times = origins[table[:, :1].astype(np.int64)] + to_ticks(table[:, 1:].clip(0, LONGEST / SECOND))
        # A recording that was reviewed in full keeps its events past the end.
        times = np.concatenate([times, origins[in_full, None] + [-ORIGIN // 2, LONGEST]])
        times = times[times[:, 0] < times[:, 1]]
        onsets, offsets = merge_stretches(*np.ascontiguousarray(times[np.argsort(times[:, 0])].T))
        recordings = recordings_of(onsets)
        lengths = (offsets - origins[recordings]).clip(0, ends[recordings]) - (onsets - origins[recordings]).clip(
            0, ends[recordings]
        )
        return Reviewed(onsets, offsets, np.bincount(recordings, lengths, len(ends)) / HOUR, bool(in_full.all()))

    shared = merged(spans[None])
    return [merged(spans[None] + spans[name]) if name in spans else shared for name in truth.classes]
