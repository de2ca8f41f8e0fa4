"""What an evaluation found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import JsonObject
from earmark.metrics.measures import ClassResult, Measure, pools_every_class
from earmark.metrics.psds import Curve, Psds
from earmark.metrics.truth import Truth

LEVEL = 0.9
"""The share of bootstrap draws that an interval holds."""


class Difference(NamedTuple):
    """One system's figure less another's, from a paired bootstrap."""

    difference: float
    low: float
    high: float
    p_value: float
    """Two-sided: twice the share of draws on the rarer side of zero."""


class Confusion(NamedTuple):
    """Counts of decided events. `matrix[d][t]` has the true events of class t found, where d is t, and otherwise the
    false alarms of class d that lie on events of class t."""

    classes: list[str]
    matrix: list[list[int]]
    false_alarms: list[int]
    missed: list[int]


@dataclass(repr=False, eq=False)
class Evaluation(Mapping[str, float]):
    """A mapping from each metric's name to its overall figure: the macro average, or PSDS with its penalty.

    Examples
    --------
    >>> result = earmark.evaluate("scores/", "truth.tsv")
    >>> result["psds1"], result.per_class["dog"]["collar_f1"], result.micro["collar_f1"]
    """

    recordings: frozenset[str]
    """The true recordings that were measured."""
    left_out: list[str]
    """Classes without a true event, which no average includes."""
    figures: dict[str, float] = field(default_factory=dict)
    micro: dict[str, float] = field(default_factory=dict)
    per_class: dict[str, dict[str, float]] = field(default_factory=dict)
    """By class, then metric."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    """By class, then metric, for the metrics that choose one."""
    definitions: dict[str, str] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    """The overall curve of each PSDS."""
    class_curves: dict[str, dict[str, Curve]] = field(default_factory=dict)
    """By class, then PSDS."""
    draws: dict[str, Floats] = field(default_factory=dict)
    """Each figure in each bootstrap draw."""
    micro_draws: dict[str, Floats] = field(default_factory=dict)
    """Each micro average in each bootstrap draw."""
    differences: dict[str, Difference] = field(default_factory=dict)
    confusion: Confusion | None = None

    def __getitem__(self, metric: str) -> float:
        return self.figures[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def __repr__(self) -> str:
        return f"<Evaluation: {', '.join(f'{name} {value:.4f}' for name, value in self.items())}>"

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each figure's 90% bootstrap interval."""
        return {name: _interval(draws) for name, draws in self.draws.items()}

    @property
    def micro_intervals(self) -> dict[str, tuple[float, float]]:
        """Each micro average's 90% bootstrap interval."""
        return {name: _interval(draws) for name, draws in self.micro_draws.items()}

    def less(self, other: "Evaluation") -> dict[str, Difference]:
        """Subtract another system's figures, as `evaluate` does with `against`.

        Parameters
        ----------
        other
            Its evaluation on the same recordings and bootstrap draws.

        Returns
        -------
        dict[str, Difference]
            For each metric the difference, its 90% interval and its p-value.

        Examples
        --------
        >>> options = {"metrics": "collar_f1", "bootstrap": 100}
        >>> new, old = (earmark.evaluate(run, "truth.tsv", **options) for run in ("new/", "old/"))
        >>> new.less(old)["collar_f1"].p_value
        """
        if unshared := sorted(self.recordings ^ other.recordings):
            raise EarmarkError(
                f"a paired comparison needs the same recordings, and one system lacks {some_of(unshared)}"
            )
        differences = {}
        for name in (name for name in self.draws if name in other.draws):
            gains = self.draws[name] - other.draws[name]
            gains = gains[np.isfinite(gains)]
            rarer = min(np.count_nonzero(gains <= 0), np.count_nonzero(gains >= 0))
            p_value = min(2 * (int(rarer) + 1) / (len(gains) + 1), 1.0)
            differences[name] = Difference(self[name] - other[name], *_interval(gains), p_value)
        return differences

    def to_dict(self) -> JsonObject:
        """Give the figures as plain JSON.

        Returns
        -------
        JsonObject
            What `earmark evaluate --json` prints. An undefined figure is absent.

        Examples
        --------
        >>> earmark.evaluate("scores/", "truth.tsv", metrics="psds1").to_dict()["recordings"]
        6
        """
        optional = {
            "thresholds": self.thresholds,
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "micro_intervals": {name: list(ends) for name, ends in self.micro_intervals.items()},
            "differences": {name: difference._asdict() for name, difference in self.differences.items()},
            "confusion": self.confusion and self.confusion._asdict(),
        }
        return {
            **self.figures,
            "micro": self.micro,
            "per_class": self.per_class,
            **{key: value for key, value in optional.items() if value},
            "left_out": self.left_out,
            "recordings": len(self.recordings),
            "definitions": self.definitions,
        }


def summarise(
    measures: Mapping[str, Measure], class_results: Mapping[int, Sequence[ClassResult]], truth: Truth
) -> Evaluation:
    """The evaluation from each class's result for each measure. Samples after the first are bootstrap draws."""
    left_out = [name for label, name in enumerate(truth.classes) if not truth.sounds(label)]
    result = Evaluation(frozenset(filter(None, truth.names)), left_out)
    for position, (name, measure) in enumerate(measures.items()):
        every_class = {truth.classes[label]: row[position] for label, row in class_results.items()}
        by_class = {label: share for label, share in every_class.items() if np.isfinite(share.values[0])}
        if not (combined := every_class if pools_every_class(measure) else by_class):
            continue
        overall, micro = measure.combine(list(combined.values()))
        if np.isnan(overall[0]):
            continue
        result.figures[name], result.definitions[name] = float(overall[0]), str(measure)
        if micro is not None:
            result.micro[name] = float(micro[0])
            if len(micro) > 1:
                result.micro_draws[name] = micro[1:]
        if np.isfinite(overall[1:]).any():
            result.draws[name] = overall[1:]
        if isinstance(measure, Psds):
            result.curves[name] = measure.overall(list(by_class.values()))
        for label, class_result in by_class.items():
            result.per_class.setdefault(label, {})[name] = float(class_result.values[0])
            if class_result.thresholds is not None:
                result.thresholds.setdefault(label, {})[name] = float(class_result.thresholds[0])
            if isinstance(measure, Psds):
                result.class_curves.setdefault(label, {})[name] = measure.curve(class_result)
    return result


def _interval(draws: Floats) -> tuple[float, float]:
    low, high = np.nanquantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)
