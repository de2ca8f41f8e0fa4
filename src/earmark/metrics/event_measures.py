"""Figures of the decided events that birdsong and field studies report: their order, edges and rate of false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free
from earmark.core.tracks import SECOND, recordings_of
from earmark.metrics.criteria import Case, Iou
from earmark.metrics.measures import ClassResult, macro_average, ratio


@dataclass(frozen=True)
class FalseAlarmRate:
    """Detections that pair with no true event, in an hour of reviewed audio. The classes' rates add up."""

    criterion: Iou = field(default_factory=Iou)

    def __str__(self) -> str:
        return f"False alarms an hour of all classes, at the decision threshold; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        sweep = case.decided.sweep(self.criterion)
        return ClassResult(ratio(sweep.totals()[1], sweep.hours, np.nan))

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        return macro_average(results) * np.isfinite([result.values for result in results]).sum(axis=0), None


@dataclass(frozen=True)
class EdgeError:
    """The median distance in seconds between the edges of paired events: their onsets, their offsets, or both."""

    criterion: Iou = field(default_factory=Iou)
    figure: Literal["edge", "onset", "offset"] = "edge"

    def __str__(self) -> str:
        return f"Median {self.figure} error in seconds, at the decision threshold; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        detections, true_edges = case.decided.candidates, case.truth.unmerged[case.label]
        found, events = self.criterion.pairs(case.decided)
        sides = {"edge": (0, 1), "onset": (0,), "offset": (1,)}[self.figure]
        errors = np.concatenate([np.abs(detections[side][found] - true_edges[side][events]) for side in sides])
        detail = errors / SECOND, np.tile(recordings_of(true_edges[0][events]), len(sides)), case.truth.weights
        return ClassResult(_medians(*detail), detail)

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        errors, recordings, weights = zip(*(result.detail for result in results), strict=True)
        return macro_average(results), _medians(np.concatenate(errors), np.concatenate(recordings), weights[0])


@dataclass(frozen=True)
class SequenceErrorRate:
    """The edit distance between each recording's detected and true labels in order of onset, over the true count."""

    criterion: Iou = field(default_factory=Iou)
    """Nothing is paired. As under this criterion, true events stay apart and every class counts."""

    def __str__(self) -> str:
        return "Edit distance of the labels in order of onset, over the number of true events"

    def for_class(self, case: Case) -> ClassResult:
        weights = case.truth.weights
        detail = case.decided.reviewed.onsets, case.truth.unmerged[case.label][0], weights
        return ClassResult(np.full(len(weights), np.nan), detail)

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        found, true, (weights, *_) = zip(*(result.detail for result in results), strict=True)
        sequences = [_in_order(onsets, weights.shape[1]) for onsets in (found, true)]
        counts, distances = np.diff(sequences[1][1]), np.empty(weights.shape[1], np.int64)
        _edit_distances(*sequences[0], *sequences[1], np.empty(counts.max() + 1, np.int64), distances)
        return ratio(weights @ distances, weights @ counts, np.nan), None


def _medians(values: Floats, recordings: Ints, weights: Ints) -> Floats:
    """Per sample, with each value counted as often as its recording."""
    counted = (values.repeat(sample[recordings]) for sample in weights)
    return np.array([np.median(drawn) if len(drawn) else np.nan for drawn in counted])


def _in_order(onsets_by_class: Sequence[Ints], recordings: int) -> tuple[Ints, Ints]:
    """All events' classes in order of onset, and the bounds of each recording among them."""
    onsets = np.concatenate(onsets_by_class)
    labels = np.repeat(np.arange(len(onsets_by_class)), list(map(len, onsets_by_class)))
    order = np.argsort(onsets, kind="stable")
    return labels[order], np.searchsorted(recordings_of(onsets[order]), np.arange(recordings + 1))


@allocation_free
def _edit_distances(found: Ints, found_bounds: Ints, true: Ints, true_bounds: Ints, row: Ints, distances: Ints) -> None:
    """Levenshtein's table, one row at a time."""
    for recording in range(len(distances)):
        wanted = true[true_bounds[recording] : true_bounds[recording + 1]]
        for column in range(len(wanted) + 1):
            row[column] = column
        for label in found[found_bounds[recording] : found_bounds[recording + 1]]:
            diagonal, row[0] = row[0], row[0] + 1
            for column in range(len(wanted)):
                substituted, diagonal = diagonal + (label != wanted[column]), row[column + 1]
                row[column + 1] = min(substituted, diagonal + 1, row[column] + 1)
        distances[recording] = row[len(wanted)]
