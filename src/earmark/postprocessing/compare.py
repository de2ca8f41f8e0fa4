"""All methods side by side under cross-validation, as in Figures 4 and 5 of the bounding-box paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.scores import Scores
from earmark.metrics.psds import Curve
from earmark.metrics.resampling import Groups
from earmark.postprocessing.methods import METHODS
from earmark.postprocessing.tuning import tune_params

AS_GIVEN = "none"
"""Frame thresholds on the scores as they are."""


class Spread(NamedTuple):
    """A figure over several runs."""

    mean: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Comparison:
    figures: dict[str, dict[str, Spread]]
    """By method, then metric. The settings behind each PSDS1 are tuned for PSDS1, and those behind F1 for F1."""
    curves: dict[str, dict[str, Curve]]
    """By method, then PSDS, for the first run."""
    runs: int
    folds: int

    def to_dict(self) -> dict[str, Any]:
        methods = {
            method: {metric: spread._asdict() for metric, spread in figures.items()}
            for method, figures in self.figures.items()
        }
        return {"runs": self.runs, "folds": self.folds, "methods": methods}


def compare_methods(
    runs: Sequence[Scores],
    truth: Events,
    *,
    folds: int = 5,
    groups: Groups = None,
    grid: Mapping[str, Any] | None = None,
    clip_mask: bool = False,
    subset: bool = False,
) -> Comparison:
    """Cross-validates each method on each run's scores. A method takes from `grid` the settings that it has."""
    grid = grid or {}
    if unknown := [key for key in grid if not any(key in kind.grid for kind in METHODS.values())]:
        raise EarmarkError(f"no method has a grid for {some_of(unknown)}")
    contestants: dict[str, tuple[str, Mapping[str, Any]]] = {AS_GIVEN: ("median", {"length": 0})}
    for method, kind in METHODS.items():
        contestants[method] = method, {key: values for key, values in grid.items() if key in kind.grid}

    figures: dict[str, dict[str, list[float]]] = {name: {} for name in contestants}
    curves: dict[str, dict[str, Curve]] = {}
    for scores in runs:
        for name, (method, method_grid) in contestants.items():
            for metric, *also in (("psds1", "psds1_non_oracle"), ("collar_f1",)):
                tuned = tune_params(
                    scores,
                    truth,
                    method=method,
                    metric=metric,
                    folds=folds,
                    groups=groups,
                    grid=method_grid,
                    clip_mask=clip_mask,
                    subset=subset,
                    also=also,
                )
                if tuned.held_out is None:
                    raise EarmarkError("methods are compared by cross-validation, which needs at least two folds")
                for key in (metric, *also):
                    figures[name].setdefault(key, []).append(tuned.held_out[key])
                curves.setdefault(name, tuned.held_out.curves)
                folds = tuned.folds
    spreads = {
        name: {
            metric: Spread(sum(values) / len(values), min(values), max(values)) for metric, values in by_metric.items()
        }
        for name, by_metric in figures.items()
    }
    return Comparison(spreads, curves, len(runs), folds)
