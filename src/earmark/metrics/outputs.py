"""What a system put out, in the one form that the metrics take: a track per class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

import numpy as np

from earmark.core.arrays import Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.inputs import Threshold
from earmark.core.scores import Scores
from earmark.core.tracks import BYTES_PER_FRAME, FrameTracks, Track, merge_stretches, on_axis


def class_thresholds(
    threshold: Threshold, classes: Sequence[str], stored: Sequence[float] | float = 0.5, among: Floats | None = None
) -> Floats:
    """Each class's threshold: the given one, and otherwise the stored one. `among` are scores that it is meant for."""
    thresholds = np.full(len(classes), stored, np.float64)
    if isinstance(threshold, Mapping):
        if unknown := [name for name in threshold if name not in classes]:
            raise EarmarkError(
                f"there is a threshold for {some_of(unknown)}, but the classes are {some_of(classes, 20)}"
            )
        thresholds[[classes.index(name) for name in threshold]] = list(threshold.values())
    elif threshold is not None:
        thresholds[:] = threshold
    if np.isnan(thresholds).any():
        raise EarmarkError("a threshold must be a number")
    given = list(threshold.values()) if isinstance(threshold, Mapping) else [threshold or 0]
    if 1 < (highest := max(given, default=0)) < np.inf and (among is None or _are_probabilities(among)):
        raise EarmarkError(f"a threshold is a confidence from 0 to 1, not {highest:g}")
    return thresholds


def _are_probabilities(values: Floats) -> bool:
    """−∞ may stand for "nothing", and rounding may pass 1."""
    lowest = values.min(initial=0)
    lowest = values.min(initial=0, where=values > -np.inf) if lowest == -np.inf else lowest
    return bool(lowest > -0.001 and values.max(initial=0) < 1.001)


@dataclass(frozen=True)
class SystemOutput:
    """Tracks are made on demand, so that only one class per thread is in memory."""

    kind: Literal["scores", "candidates", "events", "operating points"]
    recordings: tuple[str, ...]
    classes: tuple[str, ...]
    durations: Floats | None
    track: Callable[[int], Track]
    memory_each: int
    is_decided: Callable[[], bool] = lambda: True
    """False for logits that nobody gave a threshold for, as 0.5 is one for probabilities."""

    @classmethod
    def of_scores(cls, scores: Scores, *, threshold: Threshold = None) -> Self:
        """Frame scores as they are."""
        frames, thresholds = FrameTracks(scores), class_thresholds(threshold, scores.classes, among=scores.values)
        return cls(
            "scores",
            scores.recordings,
            scores.classes,
            scores.ends,
            lambda label: frames[label].at(thresholds[label]),
            frames.memory_each,
            cache(lambda: threshold is not None or _are_probabilities(scores.values)),
        )

    @classmethod
    def of_events(cls, events: Events, *, threshold: Threshold = None, candidates: bool = False) -> Self:
        """Candidates, if they have `detected` or are said to be complete, and otherwise decided events."""
        if events.confidences is None and len(events) and (candidates or threshold is not None):
            raise EarmarkError("the events have no confidences, so they are no candidates and take no threshold")
        complete = candidates or (events.detected is not None and events.confidences is not None)
        values = np.ones(len(events)) if events.confidences is None else events.confidences.astype(np.float64)
        if np.isnan(values).any():
            raise EarmarkError(
                f"{events.recordings[events.owners[np.isnan(values).argmax()]]}: a confidence is missing"
            )
        detected = (values > 0.5) | (not candidates) if events.detected is None else events.detected
        given = class_thresholds(threshold, events.classes, np.inf, among=values)[events.labels]
        detected = np.where(given < np.inf, values > given, detected)
        rows, boxes = rows_by_class(events), replace(_boxes(events, values), detected=detected)
        return cls(
            "candidates" if complete else "events",
            events.recordings,
            events.classes,
            events.durations,
            lambda label: boxes.where(rows[label]),
            len(events) * BYTES_PER_FRAME // max(len(events.classes), 1),
        )

    @classmethod
    def of_operating_points(cls, points: Sequence[Events]) -> Self:
        """The decided events at several thresholds, all over the same recordings and classes."""
        parts = [(_boxes(point, np.ones(len(point))), rows_by_class(point)) for point in points]

        def track(label: int) -> Track:
            tracks = []
            for number, (boxes, rows) in enumerate(parts, 1):
                onsets, offsets = merge_stretches(boxes.onsets[rows[label]], boxes.offsets[rows[label]])
                tracks.append(Track(onsets, offsets, np.full(len(onsets), float(number)), "points"))
            return Track.join(tracks)

        first, size = points[0], sum(map(len, points)) * BYTES_PER_FRAME // max(len(points[0].classes), 1)
        return cls("operating points", first.recordings, first.classes, first.durations, track, size)


def rows_by_class(events: Events) -> list[Ints]:
    """Each class's rows, in order."""
    bounds = bounds_of(np.bincount(events.labels, minlength=len(events.classes)))
    return np.split(np.argsort(events.labels, kind="stable"), bounds[1:-1])


def _boxes(events: Events, values: Floats) -> Track:
    onsets = on_axis(events.onsets, events.bounds)
    return Track(onsets, np.maximum(on_axis(events.offsets, events.bounds), onsets + 1), values)
