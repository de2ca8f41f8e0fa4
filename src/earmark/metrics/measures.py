"""Figures from a sweep's counts: those at one threshold, and the areas under curves.

A measure works out a `ClassResult` for each class, then combines those. Every value is an array over the truth's
samples. A class without true events in a sample has NaN there, and is left out of that sample's averages.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.metrics.criteria import Case, Collar, Criterion, Intersection, Iou
from earmark.metrics.sweep import Counts, Sweep, in_order


class ClassResult(NamedTuple):
    """One class's share of a measure."""

    values: Floats
    detail: Any = None
    """What `combine` needs besides."""
    thresholds: Floats | None = None
    """Where the measure chose them."""


class Measure(Protocol):
    @property
    def criterion(self) -> Criterion: ...

    def for_class(self, case: Case) -> ClassResult: ...

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        """The overall figure, and the micro average where there is one."""


def pools_every_class(measure: Measure) -> bool:
    """Whether `combine` takes the classes without true events too, whose detections are all false alarms."""
    return isinstance(measure.criterion, Iou)


def ratio(numerator: Any, denominator: Any, otherwise: float = 0.0) -> Floats:
    """The quotient, and `otherwise` where the denominator is 0."""
    result: Floats = np.full(np.broadcast(numerator, denominator).shape, otherwise)
    np.divide(numerator, denominator, out=result, where=denominator != 0)
    return result


def macro_average(results: Sequence[ClassResult]) -> Floats:
    values = np.array([result.values for result in results])
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0), np.nan)


Figure = Literal["f1", "precision", "recall", "error_rate"]
_BEST_F1 = "the best F1"
_ROUNDING = 1e-9


def figure_of(figure: Figure, hits: Any, alarms: Any, truths: Any) -> Floats:
    match figure:
        case "f1":
            return ratio(2 * hits, hits + alarms + truths)
        case "precision":
            return ratio(hits, hits + alarms)
        case "recall":
            return ratio(hits, truths)
        case "error_rate":
            return ratio(alarms + truths - hits, truths)


@dataclass(frozen=True)
class Decision:
    """F1, precision, recall or error rate: at the decision threshold, or at the one that meets a goal per class.

    Of equally good thresholds the highest is taken.
    """

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    criterion: Criterion
    figure: Figure = "f1"
    best: bool = False
    """The goal is the best F1, or for the error rate its lowest value."""
    precision: float | None = None
    """The goal is the most recall at this precision or more."""
    recall: float | None = None
    """The goal is the fewest false alarms at this recall or more."""
    false_alarms: float | None = None
    """The goal is the most recall with at most this many false alarms an hour."""

    def __post_init__(self) -> None:
        if sum(goal is not None for goal in (self.precision, self.recall, self.false_alarms)) > 1:
            raise EarmarkError("a threshold can serve only one of precision, recall and false alarms")
        if not all(goal is None or 0 < goal <= 1 for goal in (self.precision, self.recall)):
            raise EarmarkError("a wanted precision or recall must be above 0 and at most 1")
        if self.false_alarms is not None and not self.false_alarms >= 0:
            raise EarmarkError("the false alarms an hour must be 0 or more")

    @property
    def goal(self) -> str | None:
        """In words, or None at the decision threshold."""
        if self.false_alarms is not None:
            return f"at most {self.false_alarms:g} false alarms an hour"
        if self.precision or self.recall:
            return f"a precision of {self.precision:g}" if self.precision else f"a recall of {self.recall:g}"
        return ("the lowest error rate" if self.figure == "error_rate" else _BEST_F1) if self.best else None

    def __str__(self) -> str:
        where = "the decision threshold" if self.goal is None else f"each class's threshold for {self.goal}"
        return f"{self.figure.replace('_', ' ').capitalize()} at {where}; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        if self.goal is None:
            sweep = case.decided.sweep(self.criterion)
            return self._result(sweep.totals(), sweep.truths)
        if self.goal == _BEST_F1 and isinstance(self.criterion, Collar | Intersection):
            # An F1 above all that many false alarms could allow makes the thresholds that give them moot.
            truths = case.truth.event_counts[case.label]
            many = np.maximum(20 * truths, len(case.truth.ends) // 2)
            top = case.down_to(many)
            result = self._read(top.sweep(self.criterion))
            if top is case or (figure_of("f1", *result.detail) > figure_of("f1", truths, many, truths)).all():
                return result
        return self._read(case.sweep(self.criterion))

    def _read(self, sweep: Sweep) -> ClassResult:
        totals, thresholds = np.empty((2, len(sweep.truths))), np.empty(len(sweep.truths))
        for sample, truths in enumerate(sweep.truths):
            counts = sweep.counts(sample)
            point = self._choose(counts, truths, sweep.hours[sample])
            totals[:, sample], thresholds[sample] = (counts.hits[point], counts.alarms[point]), counts.threshold(point)
        return self._result(totals, sweep.truths, thresholds)

    def _result(self, hits_and_alarms: Floats, truths: Floats, thresholds: Floats | None = None) -> ClassResult:
        counted = (truths > 0) | pools_every_class(self)
        totals = np.array([hits_and_alarms[0], hits_and_alarms[1] * counted, truths])
        return ClassResult(np.where(truths > 0, figure_of(self.figure, *totals), np.nan), totals, thresholds)

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        hits, alarms, truths = np.sum([result.detail for result in results], axis=0)
        return macro_average(results), np.where(truths > 0, figure_of(self.figure, hits, alarms, truths), np.nan)

    def falls_short(self, result: ClassResult) -> bool:
        """Whether no threshold met the goal in the first sample."""
        hits, _, truths = result.detail[:, 0]
        if self.recall is not None:
            return bool(hits < self.recall * truths - _ROUNDING)
        return bool(truths and not hits) and (self.precision, self.false_alarms) != (None, None)

    def _choose(self, counts: Counts, truths: float, hours: float) -> int:
        hits, alarms = counts.hits, counts.alarms
        if self.precision is not None:
            merit = np.where(hits >= self.precision * (hits + alarms) - _ROUNDING, hits, -1)
        elif self.false_alarms is not None:
            merit = np.where(alarms <= self.false_alarms * hours + _ROUNDING, hits, -1)
        elif self.recall is not None:
            merit = np.where(hits >= min(self.recall * truths - _ROUNDING, float(hits.max())), -alarms, -np.inf)
        elif self.figure == "error_rate":
            merit = hits - alarms
        else:
            merit = hits / (hits + alarms + max(truths, 1))
        return int(merit.argmax())


@dataclass(frozen=True)
class AveragePrecision:
    """Σ Δrecall · precision over all thresholds, without interpolation."""

    criterion: Criterion

    def __str__(self) -> str:
        return f"Average precision, not interpolated; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        sweep = case.sweep(self.criterion)
        return ClassResult(self._area(sweep), sweep if pools_every_class(self) else None)

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        pooled = self._area(pool([result.detail for result in results])) if pools_every_class(self) else None
        return macro_average(results), pooled

    @staticmethod
    def _area(sweep: Sweep) -> Floats:
        return ratio(sweep.areas()[0], sweep.truths, np.nan)


def pool(sweeps: Sequence[Sweep]) -> Sweep:
    """Several classes under one threshold."""
    changes = in_order(np.concatenate([sweep.changes for sweep in sweeps]))
    return replace(sweeps[0], changes=changes, truths=np.sum([sweep.truths for sweep in sweeps], axis=0))


@dataclass(frozen=True)
class Auroc:
    """The trapezoidal area under the ROC curve up to a false positive rate, divided by that rate."""

    criterion: Criterion
    max_fpr: float = 1.0
    mcclish: bool = False
    """Rescales a partial area so that chance is 0.5."""

    def __post_init__(self) -> None:
        if not 0 < self.max_fpr <= 1:
            raise EarmarkError(f"max_fpr must be above 0 and at most 1, not {self.max_fpr}")

    def __str__(self) -> str:
        limit = f" up to a false positive rate of {self.max_fpr:g}" if self.max_fpr < 1 else ""
        return f"AUROC{limit}{', with McClish correction' if self.mcclish else ''}; {self.criterion}"

    def for_class(self, case: Case) -> ClassResult:
        limit = self.max_fpr
        areas = case.sweep(self.criterion).areas(limit)[1]
        chance = limit**2 / 2
        return ClassResult((1 + (areas - chance) / (limit - chance)) / 2 if self.mcclish else areas / limit)

    def combine(self, results: Sequence[ClassResult]) -> tuple[Floats, Floats | None]:
        return macro_average(results), None
