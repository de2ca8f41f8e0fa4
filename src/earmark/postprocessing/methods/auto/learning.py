"""Fitting the models of `auto`, for the whole set and for each fold's training part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.compiled import THREAD_MEMORY, in_threads
from earmark.core.tracks import FrameTracks, Track, to_ticks
from earmark.metrics.criteria import Collar, Criterion, Intersection, Iou
from earmark.metrics.truth import Truth
from earmark.postprocessing.methods.auto.boxer import Learned, Sustained, apart, corrected, predict, sigmoid
from earmark.postprocessing.methods.auto.features import FEATURES
from earmark.postprocessing.methods.auto.overlaps import KEPT, suppress
from earmark.postprocessing.methods.auto.proposals import LONGEST, Proposals, Proposer, time_scale
from earmark.postprocessing.methods.auto.regression import Examples, Prior, fit, logistic, robust
from earmark.postprocessing.methods.base import same_setting


def _guess(weights: dict[str, float]) -> Floats:
    return np.array([weights.get(name.rpartition(": ")[2], 0.0) for name in FEATURES])


_HIGH_AND_CLEAR = _guess({"constant": -1, "mean": 0.5, "outside": -0.2, "spread": -0.5})
_QUALITY = Prior(_HIGH_AND_CLEAR, to_guess=3, to_shared=30, constant_to_shared=1)
_EDGE = Prior(_guess({}), to_guess=50, to_shared=100, constant_to_shared=20)
_CALIBRATION = Prior(np.array([0.0, 1.0]), to_guess=1, to_shared=10, constant_to_shared=3)

_SHARPNESS = 4
"""The choice aims at this power of the intersection over union, so that only close fits count."""
_SAME_EVENT = 0.4
"""The intersection over union from which a box's edges are taken to be those of the event."""
_EDGE_ERROR = 0.4
"""In time scales. Edges that are much further off were missed, and no small move mends them."""
_EDGE_ROUNDS = 5
_HOPELESS = -4.0
"""Log-odds of a hit. Most boxes are below this, and would bend the calibration of those that matter."""
_FLATTEST = 0.1
"""Calibration must keep the order of the boxes."""
_LEAST_PROPOSED = 0.5
"""A class keeps plain cSEBBs unless this share of its events are short enough for a proposal, and touched by one."""
_LEAST_GROUP = 8


class Fit(NamedTuple):
    """What one sample taught about a class, and the boxes that this gives in every recording."""

    learned: Learned
    boxes: Track


class _Match(NamedTuple):
    """Boxes beside the true events that they fit best."""

    boxes: tuple[Ints, Ints]
    events: tuple[Ints, Ints]
    overlaps: Ints
    covered: Ints
    """How much of each box any event covers."""

    @classmethod
    def of(cls, boxes: tuple[Ints, Ints], events: tuple[Ints, Ints]) -> "_Match":
        (onsets, offsets), (starts, stops) = boxes, events
        following = np.searchsorted(starts, (onsets + offsets) // 2)
        near = np.stack([following - 1, following]).clip(0, len(starts) - 1)
        overlaps = (np.minimum(stops[near], offsets) - np.maximum(starts[near], onsets)).clip(0)
        best = np.where(overlaps[1] > overlaps[0], near[1], near[0])
        return cls(boxes, (starts[best], stops[best]), overlaps.max(axis=0), _covered(boxes, events))

    @property
    def agreement(self) -> Floats:
        """Intersection over union."""
        return self.overlaps / (_lengths(self.boxes) + _lengths(self.events) - self.overlaps)

    def right(self, criterion: Criterion) -> Bools:
        """Which boxes are no false alarms by intersection."""
        dtc = criterion.dtc if isinstance(criterion, Intersection) else Intersection.dtc
        return self.covered >= dtc * _lengths(self.boxes)

    def hits(self, criterion: Criterion) -> Floats | Bools:
        """Which boxes would find an event on their own. For segments, the share of a box that does."""
        if isinstance(criterion, Intersection):
            return self.right(criterion) & (self.overlaps >= criterion.gtc * _lengths(self.events))
        if isinstance(criterion, Iou):
            return self.agreement >= criterion.iou
        if isinstance(criterion, Collar):
            early, late = np.abs(np.subtract(self.boxes, self.events))
            limits = np.maximum(to_ticks(criterion.offset), criterion.rate * _lengths(self.events))
            matched: Bools = (early <= to_ticks(criterion.onset)) & (late <= limits)
            return matched
        return self.covered / _lengths(self.boxes)


class _ClassProposals(NamedTuple):
    """What the fits of all samples share."""

    proposals: Proposals
    scales: Ints
    sustained: Track
    events: tuple[Ints, Ints]
    match: _Match
    counted: Bools
    """Sample × proposal: whether it is reviewed, and in that sample."""
    learnable: Bools
    """Per sample."""


def in_groups(labels: Sequence[int], frames: FrameTracks) -> list[Sequence[int]]:
    """The classes that are fitted together: all, unless their proposals would not fit in memory."""
    count = -(-len(labels) // max(THREAD_MEMORY // frames.memory_each, _LEAST_GROUP))
    return [labels[first::count] for first in range(count)]


def learn(
    frames: FrameTracks, samples: Truth, labels: Sequence[int], steps: Sequence[float], criterion: Criterion
) -> list[list[Fit | None]]:
    """Class × sample: what that sample's labels alone teach, or None where they are too few."""
    classes = in_threads(lambda label: _propose(frames, samples, label, steps), labels, memory_each=frames.memory_each)

    def for_sample(sample: int) -> list[Fit | None]:
        usable = [proposed for proposed in classes if proposed is not None and proposed.learnable[sample]]
        fits = iter(_fit(usable, sample, steps, criterion) if usable else ())
        return [next(fits) if proposed is not None and proposed.learnable[sample] else None for proposed in classes]

    by_sample = in_threads(for_sample, range(len(samples.weights)), memory_each=frames.memory_each)
    return [list(fits) for fits in zip(*by_sample, strict=True)]


def _propose(frames: FrameTracks, samples: Truth, label: int, steps: Sequence[float]) -> _ClassProposals | None:
    track, bounds, events = frames[label], frames.scores.bounds, samples.events(label)
    if not len(events[0]):
        return None
    choice = same_setting(bounds)
    proposer = Proposer([steps], choice)
    proposals = proposer.feed(track, bounds, True)
    boxes = proposals.onsets, proposals.offsets
    reviewed = _covered(boxes, samples.reviewed[label][:2]) == _lengths(boxes)
    counted, match = reviewed & (samples.weights[:, proposals.sequences] > 0), _Match.of(boxes, events)
    on_event = (match.overlaps > 0) & (_lengths(match.events) <= LONGEST * proposer.scales[0])
    touched = np.array([len(np.unique(match.events[0][rows & on_event])) for rows in counted])
    learnable = touched > _LEAST_PROPOSED * samples.event_counts[label]
    sustained = Sustained([steps], choice).feed(track, bounds, True)
    return _ClassProposals(proposals, proposer.scales, sustained, events, match, counted, learnable)


def _fit(classes: Sequence[_ClassProposals], sample: int, steps: Sequence[float], criterion: Criterion) -> list[Fit]:
    """Each model learns from what the ones before it leave."""
    overlaps = [
        _examples(proposed.proposals, proposed.match.agreement**_SHARPNESS, proposed.counted[sample])
        for proposed in classes
    ]
    choices = _stored(fit(overlaps, logistic, _QUALITY))
    rows = [_winning(proposed.proposals, choice) for proposed, choice in zip(classes, choices, strict=True)]
    winners = [proposed.proposals.where(won) for proposed, won in zip(classes, rows, strict=True)]
    counted = [proposed.counted[sample, won] for proposed, won in zip(classes, rows, strict=True)]

    scale, edges = to_ticks(time_scale(steps)), []
    for side in range(2):
        errors = []
        for proposed, won, boxes, known in zip(classes, rows, winners, counted, strict=True):
            moves = (proposed.match.events[side][won] - proposed.match.boxes[side][won]) / scale
            errors.append(_examples(boxes, moves, known & (proposed.match.agreement[won] > _SAME_EVENT)))
        edges.append(_stored(fit(errors, robust(_EDGE_ERROR), _EDGE, rounds=_EDGE_ROUNDS)))
    matches = [
        _Match.of(corrected(boxes, onset, offset, proposed.scales), proposed.events)
        for proposed, boxes, onset, offset in zip(classes, winners, edges[0], edges[1], strict=True)
    ]
    confidences = _fit_confidence(winners, matches, counted, criterion)

    fits = []
    for proposed, boxes, match, *models in zip(classes, winners, matches, choices, *edges, confidences, strict=True):
        track, left = apart(
            Track(match.boxes[0], match.boxes[1], sigmoid(predict(boxes.features, models[-1]))), proposed.sustained
        )
        learned = Learned(tuple(steps), *(tuple(weights.tolist()) for weights in models))
        fits.append(Fit(learned, Track.join([proposed.sustained, track.where(left)])))
    return fits


def _fit_confidence(
    winners: Sequence[Proposals], matches: Sequence[_Match], counted: Sequence[Bools], criterion: Criterion
) -> Floats:
    """Orders the boxes by their chance of a hit, then scales that to their chance of being right.

    Ordering by the latter would put first the fragments of events, which are right but find nothing.
    """
    parts = list(zip(winners, matches, counted, strict=True))
    hits = [_examples(boxes, match.hits(criterion), known) for boxes, match, known in parts]
    ranks = fit(hits, logistic, _QUALITY)
    verdicts = []
    for (features, _), rank, (_, match, known) in zip(hits, ranks, parts, strict=True):
        odds = np.column_stack([features[:, 0], predict(features, rank)])
        likely = odds[:, 1] > _HOPELESS
        verdicts.append(Examples(odds[likely], match.right(criterion)[known][likely].astype(np.float32)))
    shifts, slopes = fit(verdicts, logistic, _CALIBRATION).T
    weights = ranks * slopes.clip(_FLATTEST)[:, None]
    weights[:, 0] += shifts
    return _stored(weights)


def _winning(proposals: Proposals, choice: Floats) -> Ints:
    merits = predict(proposals.features, choice)
    return np.flatnonzero(suppress(proposals.onsets, proposals.offsets, merits, np.ones(len(merits), bool)) == KEPT)


def _examples(proposals: Proposals, targets: Floats | Bools, rows: Bools) -> Examples:
    return Examples(proposals.features[rows], targets[rows].astype(np.float32))


def _stored(weights: Floats) -> Floats:
    """As a settings file has them, so that it gives the very boxes that were judged."""
    return weights.round(4)


def _lengths(stretches: tuple[Ints, Ints]) -> Ints:
    return stretches[1] - stretches[0]


def _covered(boxes: tuple[Ints, Ints], stretches: tuple[Ints, Ints]) -> Ints:
    """How much of each box lies in the stretches, which are sorted, apart and at least one."""
    times, (starts, stops) = np.stack(boxes), stretches
    begun = np.searchsorted(starts, times)
    before = bounds_of(stops - starts)[begun] - np.where(begun > 0, (stops[begun - 1] - times).clip(0), 0)
    covered: Ints = before[1] - before[0]
    return covered
