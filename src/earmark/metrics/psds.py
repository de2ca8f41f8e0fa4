"""The polyphonic sound detection score (Bilen et al. 2020), exact over all thresholds (Ebbers et al. 2022).

A class's effective false positive rate (eFPR) is its false alarms per hour of audio, plus `alpha_ct` times the mean,
over the other classes, of its cross-triggers per hour of that class's events. Its curve is a staircase of recall over
eFPR. The overall curve is max(0, mean − `alpha_st` · standard deviation), and PSDS is its mean up to `max_efpr`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.median_filter import median_filter
from earmark.core.tracks import recordings_of, to_ticks
from earmark.metrics.criteria import Case, Intersection
from earmark.metrics.measures import ClassResult, ratio
from earmark.metrics.sweep import ALARM, CROSS, Sweep


class Curve(NamedTuple):
    """A staircase: from each eFPR on, the recall beside it holds. The last eFPR is the limit."""

    efpr: Floats
    recall: Floats


@dataclass(frozen=True)
class Psds:
    """PSDS1 by default."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    criterion: Intersection = field(default_factory=Intersection)
    alpha_ct: float = 0.0
    alpha_st: float = 1.0
    max_efpr: float = 100.0
    oracle: bool = True
    """Whether a curve has the best recall at or below each eFPR, or the recall that thresholds really give there."""
    thresholds: int | None = None
    """Uses only this many evenly spaced thresholds: 50 means 0.01, 0.03, …, 0.99."""
    median_lengths: tuple[float, ...] = ()
    """Takes each class's upper envelope over median filters of these lengths in seconds."""

    def __post_init__(self) -> None:
        if not (self.max_efpr > 0 and min(self.alpha_ct, self.alpha_st, *self.median_lengths) >= 0):
            raise EarmarkError("max_efpr must be above 0, and alpha_ct, alpha_st and median_lengths not below it")
        if self.thresholds is not None and self.thresholds < 1:
            raise EarmarkError("there must be at least one threshold")
        if self.alpha_ct and self.criterion.cttc is None:
            raise EarmarkError("alpha_ct weighs cross-triggers, so it needs a cttc")
        if self.median_lengths and not self.oracle:
            raise EarmarkError("an envelope over median filters is an oracle's choice, so it cannot be non-oracle")

    def __str__(self) -> str:
        notes = [
            f"{'PSDS' if self.oracle else 'Non-oracle PSDS'} up to {self.max_efpr:g} false alarms an hour",
            f"alpha_ct {self.alpha_ct:g}, alpha_st {self.alpha_st:g}",
            f"{self.thresholds or 'all'} thresholds",
        ]
        if self.median_lengths:
            notes.append(f"the best of median filters of {'/'.join(f'{length:g}' for length in self.median_lengths)} s")
        return f"{', '.join(notes)}; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        truths = case.truth.event_counts[case.label]
        efpr, hits = self._best_recall(case) if self.oracle else self._real_recall(case)
        efpr = efpr.clip(0, self.max_efpr)
        recall = hits / np.where(truths > 0, truths, np.nan)[:, None]
        area = (recall[:, :-1] * (efpr[:, 1:] - efpr[:, :-1])).sum(axis=1) + recall[:, -1] * (
            self.max_efpr - efpr[:, -1]
        )
        return ClassResult(area / self.max_efpr, Curve(efpr, recall))

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        curves = (self.overall(results, sample) for sample in range(len(results[0].values)))
        areas = [(recall[:-1] * np.diff(efpr)).sum() for efpr, recall in curves]
        return np.array(areas) / self.max_efpr, None

    def curve(self, result: ClassResult, sample: int = 0) -> Curve:
        """One class's curve."""
        efpr, recall = result.detail.efpr[sample], result.detail.recall[sample]
        count = efpr.searchsorted(self.max_efpr)
        steps = np.empty((2, count + 1))
        steps[0, :count], steps[1, :count], steps[:, count] = (
            efpr[:count],
            recall[:count],
            (self.max_efpr, recall[count - 1]),
        )
        return Curve(*steps)

    def overall(self, results: Sequence[ClassResult], sample: int = 0) -> Curve:
        """The curve over all classes, from running sums of their steps."""
        curves = [self.curve(result, sample) for result in results if np.isfinite(result.values[sample])]
        if not curves:
            return Curve(np.array([0, self.max_efpr]), np.full(2, np.nan))
        efpr, recall = np.concatenate(curves, axis=1)
        before = np.concatenate([piece for curve in curves for piece in ([0.0], curve.recall[:-1])])
        order = np.argsort(efpr, kind="stable")
        mean, square = (np.cumsum(steps[order]) / len(curves) for steps in (recall - before, recall**2 - before**2))
        variance = square - mean**2
        spread = np.sqrt(np.where(variance > 1e-14, variance, 0))  # the root would magnify rounding
        whole = np.diff(efpr[order], append=np.inf) > 0
        return Curve(efpr[order][whole], np.maximum(mean - self.alpha_st * spread, 0)[whole])

    def _best_recall(self, case: Case) -> tuple[Floats, Floats]:
        """Sample × hits: the lowest eFPR with at least that many hits."""
        costs = self._costs(case)
        if not self.median_lengths:
            efpr = self._sweep(case).fewest_alarms(costs)
        else:
            bounds = np.searchsorted(recordings_of(case.track.onsets), np.arange(len(case.truth.ends) + 1))
            halves = (np.full(len(bounds) - 1, to_ticks(length / 2)) for length in self.median_lengths)
            filtered = (case.with_track(median_filter(case.track, bounds, half)[0]) for half in halves)
            efpr = np.stack([self._sweep(other).fewest_alarms(costs) for other in filtered]).min(axis=0)
        return efpr / self._hours(case)[:, None], np.arange(float(efpr.shape[1]))

    def _real_recall(self, case: Case) -> tuple[Floats, Floats]:
        """Sample × point: each eFPR that a threshold gives, and the most hits with exactly that."""
        trusted = case.track.trusted
        sweep = self._sweep(case if trusted is None else case.with_track(case.track.where(trusted)))
        curves = []
        for sample, (costs, hours) in enumerate(zip(self._costs(case), self._hours(case), strict=True)):
            _, hits, alarms = sweep.counts(sample, costs)
            inside = alarms < self.max_efpr * hours
            distinct, place = np.unique(alarms[inside].round(7), return_inverse=True)
            most = np.zeros(len(distinct))
            np.maximum.at(most, place, hits[inside])
            curves.append((distinct / hours, most))
        efpr, most_hits = np.full((2, len(curves), max(len(rates) for rates, _ in curves)), self.max_efpr)
        for sample, (rates, most) in enumerate(curves):
            efpr[sample, : len(rates)], most_hits[sample, : len(rates)] = rates, most
        return efpr, most_hits

    def _sweep(self, case: Case) -> Sweep:
        sweep = case.down_to(self.max_efpr * self._hours(case)).sweep(self.criterion)
        if self.thresholds is None:
            return sweep
        return sweep.only_at((np.arange(self.thresholds) + 0.5) / self.thresholds)

    def _costs(self, case: Case) -> Floats:
        """Sample × kind of change: its weight in false alarms."""
        truth = case.truth
        costs = np.zeros((len(truth.weights), CROSS + len(truth.classes)))
        costs[:, ALARM] = 1
        if self.alpha_ct:
            others = truth.event_hours.copy()
            others[case.label] = 0
            costs[:, CROSS:] = ratio(self.alpha_ct * self._hours(case), others * np.count_nonzero(others, axis=0)).T
        return costs

    @staticmethod
    def _hours(case: Case) -> Floats:
        hours: Floats = np.maximum(case.truth.hours[case.label], 1e-12)
        return hours
