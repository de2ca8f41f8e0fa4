"""What counts as a hit and what as a false alarm. Times are whole microseconds, and every limit is included."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_SEGMENTS, check_count
from earmark.core.tracks import HOUR, LONGEST, ORIGIN, Track, recording_origins, recordings_of, to_ticks
from earmark.metrics import matching
from earmark.metrics.candidates import Candidates, candidates_of
from earmark.metrics.sweep import ALARM, CHANGE, HIT, Changes, Sweep, filled, in_order
from earmark.metrics.truth import Truth


class Case:
    """One class's track and its truth. What several metrics need is worked out once."""

    def __init__(self, track: Track, truth: Truth, label: int) -> None:
        self.track, self.truth, self.label = track, truth, label
        self._known: dict[object, Any] = {}

    def sweep(self, criterion: "Criterion") -> Sweep:
        return self._once(criterion, lambda: criterion.sweep(self))

    def with_track(self, track: Track) -> "Case":
        return Case(track, self.truth, self.label)

    @cached_property
    def decided(self) -> "Case":
        """The case of the events that pass the decision threshold."""
        return self.with_track(self.track.decided())

    @cached_property
    def reviewed(self) -> Track:
        """The track, cut to the stretches with complete timed labels."""
        return self.truth.reviewed[self.label].cut(self.track)

    @cached_property
    def candidates(self) -> Candidates:
        return candidates_of(self.reviewed)

    def down_to(self, alarms: Floats) -> "Case":
        """This case without frames so low that any threshold reaching them gives over `alarms` false alarms per sample.

        A recording without a true event has a false alarm at every threshold below its highest score. Among many short
        recordings, that settles most frames before any is sorted.
        """
        return self if self.track.kind != "frames" else self._once(alarms.tobytes(), lambda: self._cut(alarms)) or self

    def _cut(self, alarms: Floats) -> "Case | None":
        if alarms.max() >= len(self.truth.ends):
            return None
        peaks = _highest(self.reviewed, _whole_recordings(self.truth))
        peaks[recordings_of(self.truth.events(self.label)[0])] = -np.inf
        order = np.argsort(-peaks)
        enough = (self.truth.weights[:, order].cumsum(axis=1) - alarms[:, None]).min(axis=0) > 0
        if not enough[-1] or (lowest := peaks[order[enough.argmax()]]) == -np.inf:
            return None
        return self.with_track(self.reviewed.where(np.flatnonzero(self.reviewed.values >= lowest)))

    def of_events(self, changes: Changes) -> Sweep:
        """The sweep with these sorted changes, measured against the true events."""
        return Sweep(changes, self.truth.weights, self.truth.event_counts[self.label], self.truth.hours[self.label])

    def _once[Known](self, name: object, make: Callable[[], Known]) -> Known:
        if name not in self._known:
            self._known[name] = make()
        known: Known = self._known[name]
        return known


@dataclass(frozen=True)
class Intersection:
    """A detection is relevant when true events cover `dtc` of it, and otherwise a false alarm.

    A true event is found when relevant detections cover `gtc` of it. A false alarm cross-triggers each other class
    whose events cover `cttc` of it.
    """

    dtc: float = 0.7
    gtc: float = 0.7
    cttc: float | None = None

    def __post_init__(self) -> None:
        if not all(0 < share <= 1 for share in (self.dtc, self.gtc, 1 if self.cttc is None else self.cttc)):
            raise EarmarkError("dtc, gtc and cttc must be above 0 and at most 1")

    def __str__(self) -> str:
        cross = "" if self.cttc is None else f", CTTC {self.cttc:g}"
        return f"intersection with DTC {self.dtc:g}, GTC {self.gtc:g}{cross}"

    def sweep(self, case: Case) -> Sweep:
        track, events = case.reviewed, case.truth.events(case.label)
        changes, false = self._judge(case, case.candidates, self.dtc, self.cttc)
        if track.kind == "boxes" and (track.onsets[1:] < track.offsets[:-1]).any():
            # Where relevant boxes overlap, a stretch must cover an event only once.
            hits = self._judge(case, candidates_of(flattened(track.where(~false))), 0.0, None)[0]
            changes = np.concatenate([changes[changes["kind"] >= ALARM], hits[hits["kind"] < ALARM]])
        changes = in_order(changes)
        count = matching.settle_cover(changes, *events, float(self.gtc), np.zeros(len(events[0]), np.int64))
        return case.of_events(changes[:count])

    def false_candidates(self, case: Case) -> Bools:
        return self._judge(case, case.candidates, self.dtc, None)[1]

    @staticmethod
    def _judge(case: Case, candidates: Candidates, dtc: float, cttc: float | None) -> tuple[Changes, Bools]:
        truth, label, size = case.truth, case.label, len(candidates.onsets)
        false, net = np.empty(size, bool), np.zeros((2, size + 1), np.int32)
        running = truth.running_lengths[truth.bounds[label] :]

        def fill(changes: Changes) -> int:
            count = matching.judge_intersections(
                *candidates, *truth.events(label), running, float(dtc), false, net, changes
            )
            if cttc is None:
                return count
            others = truth.onsets, truth.offsets, truth.running_lengths, truth.groups
            return matching.add_cross_triggers(*candidates, false, *others, label, float(cttc), net[0], changes, count)

        return filled(fill, size * (2 if cttc is None else 5)), false


@dataclass(frozen=True)
class Collar:
    """Detections and true events are matched one to one, as many as can be.

    Their onsets must be within `onset` seconds, and their offsets within `offset` seconds or `rate` of the true length.
    """

    onset: float = 0.2
    offset: float = 0.2
    rate: float = 0.2

    def __post_init__(self) -> None:
        if not (0 <= self.onset <= 3600 and 0 <= self.offset <= 3600 and 0 <= self.rate <= 100):
            raise EarmarkError("the collars must be from 0 to 3600 seconds, and the rate from 0 to 100")

    def __str__(self) -> str:
        return f"onsets within {self.onset:g} s, offsets within {self.offset:g} s or {self.rate:.0%} of the length"

    def sweep(self, case: Case) -> Sweep:
        candidates, (onsets, offsets) = case.candidates, case.truth.events(case.label)
        limits = np.maximum(np.rint(self.rate * (offsets - onsets)).astype(np.int64), to_ticks(self.offset))
        collar, size = int(to_ticks(self.onset)), len(candidates.onsets)
        pairs = filled(
            lambda rows: matching.find_pairs(*candidates[:2], onsets, offsets, collar, limits, rows),
            size,
            matching.PAIR,
        )
        graph = _PairGraph.of(candidates, pairs, len(onsets))
        gains, work = np.empty(len(graph.steps), np.int64), np.full((4, len(graph.bounds)), -1)
        matching.follow_matching(graph.steps, graph.bounds, graph.neighbours, len(onsets), work, gains)
        return case.of_events(graph.changes(gains))


@dataclass(frozen=True)
class Iou:
    """A detection and a true event can pair where their intersection is at least `iou` of their union.

    Pairs are one to one, and taken in order of that ratio. True events are not merged.
    """

    iou: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.iou <= 1:
            raise EarmarkError(f"iou must be above 0 and at most 1, not {self.iou}")

    def __str__(self) -> str:
        return f"one-to-one pairs with an intersection over union of {self.iou:g} or more"

    def sweep(self, case: Case) -> Sweep:
        (graph, gains, _), truth = self._match(case), case.truth
        return Sweep(graph.changes(gains), truth.weights, truth.unmerged_counts(case.label), truth.hours[case.label])

    def pairs(self, case: Case) -> tuple[Ints, Ints]:
        """The candidates and the unmerged true events that are paired at the lowest threshold."""
        graph, _, partners = self._match(case)
        events = np.flatnonzero(partners >= 0)
        return graph.paired[partners[events] - len(partners)], events

    def _match(self, case: Case) -> tuple["_PairGraph", Ints, Ints]:
        """The graph, each of its steps' gain in pairs, and each true event's last partner."""
        candidates, (onsets, offsets) = case.candidates, case.truth.unmerged[case.label]
        longest = int((offsets - onsets).max(initial=0))
        pairs = filled(
            lambda rows: matching.find_overlaps(*candidates[:2], onsets, offsets, longest, float(self.iou), rows),
            len(candidates.onsets),
            matching.PAIR,
        )
        starts = np.array([candidates.onsets[pairs["candidate"]], onsets[pairs["event"]]])
        ends = np.array([candidates.offsets[pairs["candidate"]], offsets[pairs["event"]]])
        ratios = (ends.min(axis=0) - starts.max(axis=0)) / (ends.max(axis=0) - starts.min(axis=0))
        graph = _PairGraph.of(candidates, pairs[np.lexsort((pairs["event"], starts[0], -ratios))], len(onsets))
        gains, work = np.empty(len(graph.steps), np.int64), np.full((2, len(graph.bounds)), -1)
        active = np.arange(len(graph.bounds)) < len(onsets)
        matching.follow_greedy_matching(graph.steps, graph.bounds, graph.neighbours, graph.ranks, active, work, gains)
        return graph, gains, work[0, : len(onsets)]


class _PairGraph(NamedTuple):
    """The possible pairs. Its vertices are the true events, then the `paired` candidates."""

    candidates: Candidates
    paired: Ints
    bounds: Ints
    """Vertex i has the edges `bounds[i]:bounds[i + 1]`."""
    neighbours: Ints
    ranks: Ints
    """Each edge's place among the pairs."""
    steps: Ints
    """The vertices as the threshold falls: each appears at its own level, and vanishes at its parent's."""
    places: Ints
    """The candidate that has each step's level."""

    @classmethod
    def of(cls, candidates: Candidates, pairs: NDArray[Any], events: int) -> "_PairGraph":
        paired, vertices = np.unique(pairs["candidate"], return_inverse=True)
        ends = np.column_stack([pairs["event"], vertices + events])
        edges = np.argsort(ends.ravel(), kind="stable")
        bounds = bounds_of(np.bincount(ends.ravel(), minlength=events))
        places, steps = np.append(paired, candidates.parents[paired]), np.tile(np.arange(len(paired)), 2) + events
        order = np.flatnonzero(places >= 0)
        order = order[np.argsort(-candidates.levels[places[order]], kind="stable")]
        return cls(candidates, paired, bounds, ends.ravel()[edges ^ 1], edges // 2, steps[order], places[order])

    def changes(self, gains: Ints) -> Changes:
        """The sweep's changes, where each step adds `gains` pairs."""
        size = len(self.candidates.onsets)
        fill = partial(matching.write_matches, *self.candidates, self.places, gains, np.zeros((2, size + 1), np.int32))
        return in_order(filled(fill, size + len(gains)))


@dataclass(frozen=True)
class Segment:
    """A segment of `length` seconds is positive when a true event overlaps it, and has the highest score within it."""

    length: float = 1.0

    def __post_init__(self) -> None:
        if not 0.001 <= self.length <= 86_400:
            raise EarmarkError(f"segments must be from 0.001 to 86400 seconds long, not {self.length}")

    def __str__(self) -> str:
        return f"segments of {self.length:g} s"

    def sweep(self, case: Case) -> Sweep:
        length, truth = int(to_ticks(self.length)), case.truth
        counts = -(-truth.ends // length)
        check_count(int(counts.sum()), MAX_SEGMENTS, str(self), "the recordings")
        bounds = bounds_of(counts)
        starts = (
            np.repeat(recording_origins(len(counts)) - bounds[:-1] * length, counts) + np.arange(bounds[-1]) * length
        )
        cells = starts, starts + length
        counted, positive = _touched(*truth.reviewed[case.label][:2], cells), _touched(*truth.events(case.label), cells)
        return _sweep_cells(case, recordings_of(starts), _highest(case.reviewed, cells), counted, positive, 0.0)


@dataclass(frozen=True)
class Clip:
    """A recording is positive when the class sounds in it, and has the score of its highest frame or box.

    Weakly labelled recordings count here, and nowhere else.
    """

    def __str__(self) -> str:
        return "whole recordings"

    def sweep(self, case: Case) -> Sweep:
        truth, cells = case.truth, _whole_recordings(case.truth)
        scores, positive = _highest(case.reviewed, cells), _touched(*truth.events(case.label), cells)
        if truth.weak.any():
            scores[truth.weak] = _highest(case.track, cells)[truth.weak]
            positive[truth.tagged[case.label]] = True
        counted = _touched(*truth.reviewed[case.label][:2], cells) | truth.weak
        weak_hours = np.einsum("sr,r->s", truth.weights, truth.ends * truth.weak / HOUR)
        return _sweep_cells(case, np.arange(len(scores)), scores, counted, positive, weak_hours)


Criterion = Intersection | Collar | Iou | Segment | Clip


def _whole_recordings(truth: Truth) -> tuple[Ints, Ints]:
    origins = recording_origins(len(truth.ends))
    return origins - ORIGIN, origins + LONGEST


def _highest(track: Track, cells: tuple[Ints, Ints]) -> Floats:
    highest = np.full(len(cells[0]), -np.inf)
    matching.raise_cells(track.onsets, track.offsets, track.values, *cells, highest)
    return highest


def _touched(onsets: Ints, offsets: Ints, cells: tuple[Ints, Ints]) -> Bools:
    return _highest(Track(onsets, offsets, np.ones(len(onsets))), cells) > 0


def flattened(boxes: Track) -> Track:
    """Boxes that may overlap, as stretches that do not: each has the highest confidence over it."""
    edges = np.union1d(boxes.onsets, boxes.offsets)
    return Track(edges[:-1], edges[1:], _highest(boxes, (edges[:-1], edges[1:])))


def _sweep_cells(
    case: Case, recordings: Ints, scores: Floats, counted: Bools, positive: Bools, more_hours: Floats | float
) -> Sweep:
    weights, rows = case.truth.weights, counted & (scores > -np.inf)
    changes = np.empty(np.count_nonzero(rows), CHANGE)
    changes["level"], changes["recording"] = scores[rows], recordings[rows]
    changes["kind"], changes["amount"] = np.where(positive[rows], HIT, ALARM), 1
    truths, negatives = (
        (weights @ np.bincount(recordings[counted & marked], minlength=weights.shape[1])).astype(np.float64)
        for marked in (positive, ~positive)
    )
    return Sweep(in_order(changes), weights, truths, case.truth.hours[case.label] + more_hours, negatives)
