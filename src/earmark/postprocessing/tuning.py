"""Tuning with cross-validation, the same for every method: search, choose thresholds, and score the held-out folds."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.options import from_options
from earmark.core.scores import Scores
from earmark.core.tracks import FrameTracks, Track, recordings_of
from earmark.metrics.criteria import Case, Collar
from earmark.metrics.measures import ClassResult, Decision, Measure
from earmark.metrics.names import measure_named
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.psds import Psds
from earmark.metrics.resampling import Groups, units_of
from earmark.metrics.results import Evaluation, summarise
from earmark.metrics.truth import Truth, align
from earmark.postprocessing import DEFAULT_METHOD
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.methods.base import Grid, GridSearch, Setting, Trial
from earmark.postprocessing.params import Params

log = logging.getLogger(__name__)

_ALTERNATIVES = (("length", "frames"), ("merge_abs", "merge_rel"))
"""Fields of which a grid needs values for only one."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Tuned(Params):
    """Settings tuned on all recordings, with how well such settings do."""

    metric: str
    folds: int
    held_out: Evaluation | None = field(compare=False)
    """Of the pooled folds, each boxed with settings that were tuned on the others."""
    fitted: Evaluation = field(compare=False)
    """Of the recordings that these settings were tuned on, which flatters them."""

    @property
    def cross_validated(self) -> float | None:
        return None if self.held_out is None else self.held_out.get(self.metric)

    @property
    def on_tuning_set(self) -> float:
        return self.fitted[self.metric]

    def __repr__(self) -> str:
        held_out = "" if self.cross_validated is None else f"{self.cross_validated:.4f} cross-validated, "
        return f"<Tuned {self.method}: {self.metric} {held_out}{self.on_tuning_set:.4f} on the tuning set>"

    def report(self) -> dict[str, Any]:
        """The figures and the settings as plain JSON."""
        return {
            "method": self.method,
            "metric": self.metric,
            "folds": self.folds,
            "cross_validated": self.cross_validated,
            "on_tuning_set": self.on_tuning_set,
            "held_out": None if self.held_out is None else self.held_out.to_dict(),
            "fitted": self.fitted.to_dict(),
            "params": self.to_dict(),
        }


def tune_params(
    scores: Scores,
    truth: Events,
    *,
    method: str = DEFAULT_METHOD,
    metric: str = "psds1",
    folds: int = 5,
    groups: Groups = None,
    grid: Mapping[str, Any] | None = None,
    threshold_metric: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    also: Sequence[str] = (),
) -> Tuned:
    """Class-wise settings for a metric. The options are those of `earmark.tune`; `also` names more to report."""
    kind, target = setting_type(method), measure_named(metric)
    if isinstance(target, Psds) and target.median_lengths:
        raise EarmarkError(f"{metric} tries its own filters, so there is nothing to tune for it")
    goals = {"precision": precision, "recall": recall, "false_alarms": false_alarms}
    decision = _decision(target, threshold_metric, {key: goal for key, goal in goals.items() if goal is not None})
    frames = FrameTracks(scores, clip_mask=clip_mask)
    aligned = align(SystemOutput.of_scores(scores), truth, subset=subset)
    fold_of = _assign_folds(aligned, folds, groups)
    folds = int(fold_of.max()) + 1

    reported = {metric: _as_used(target), **{name: measure_named(name) for name in also}}
    for figure in ("f1", "precision", "recall"):
        if (at_threshold := Decision(decision.criterion, figure)) not in reported.values():
            reported.setdefault(f"{type(decision.criterion).__name__.lower()}_{figure}", at_threshold)
    tuner = _ClassTuner(
        frames=frames,
        whole=aligned,
        samples=aligned.weighted(np.array([fold_of != fold for fold in (-2, *range(folds))])),
        fold_of=fold_of,
        method=kind,
        grid=_grid_for(method, grid, float(np.median(np.diff(scores.edges_of(0))))),
        target=replace(target, best=True) if isinstance(target, Decision) else target,
        decision=decision,
        reported=list(reported.values()),
    )
    by_class = tuner.tune_all(aligned.present())

    fitted = summarise(reported, {label: tuned.fitted for label, tuned in by_class.items()}, aligned)
    if metric not in fitted:
        raise EarmarkError(f"the truth does not define {metric}: without timed events, tune for clip_f1")
    if untuned := [name for name in scores.classes if metric not in fitted.per_class.get(name, ())]:
        log.warning("These classes have no true events, and stay untuned: %s", some_of(untuned))
    if short := [scores.classes[label] for label, tuned in by_class.items() if tuned.falls_short]:
        log.warning("No threshold finds events with %s for %s.", decision.goal, some_of(short))
    held_out = {label: tuned.held_out for label, tuned in by_class.items()}
    everything = range(len(scores.classes))
    return Tuned(
        method,
        scores.classes,
        tuple(by_class[label].setting if label in by_class else kind() for label in everything),
        tuple(by_class[label].threshold if label in by_class else 0.5 for label in everything),
        clip_mask,
        metric=metric,
        folds=folds,
        held_out=summarise(reported, held_out, aligned) if folds else None,
        fitted=fitted,
    )


class _TunedClass(NamedTuple):
    setting: Setting
    threshold: float
    falls_short: bool
    fitted: list[ClassResult]
    held_out: list[ClassResult]


@dataclass(frozen=True)
class _ClassTuner:
    frames: FrameTracks
    whole: Truth
    samples: Truth
    """Weighted as the whole set, then as each fold's training part."""
    fold_of: Ints
    method: type[Setting]
    grid: Grid
    target: Measure
    decision: Decision
    reported: list[Measure]

    def tune_all(self, labels: Sequence[int]) -> dict[int, _TunedClass]:
        by_class: dict[int, _TunedClass] = {}
        for group in self.method.fit_together(self.frames, self.samples, labels, self.grid, self.target.criterion):
            tuned = in_threads(lambda item: self._tune(*item), group.items(), memory_each=self.frames.memory_each)
            by_class.update(zip(group, tuned, strict=True))
        return dict(sorted(by_class.items()))

    def _tune(self, label: int, learned: Sequence[Trial | None]) -> _TunedClass:
        """`learned` has a trial per sample, and None where the method's search is to find one."""
        frames = Case(self.frames[label], self.samples, label)
        # Below 0, digital silence would be detected.
        lowest = 0.0 if frames.track.values.min() >= 0 else -np.inf
        judged: dict[int, tuple[Case, ClassResult]] = {}
        choices = []
        searched = [] if all(learned) else self._search(frames)
        for sample, trial in enumerate(learned):
            setting, track = trial or searched[sample]
            if id(track) not in judged:
                case = frames.with_track(track)
                judged[id(track)] = case, self.decision.for_class(case)
            case, result = judged[id(track)]
            threshold = 0.5
            if result.thresholds is not None and np.isfinite(result.values[sample]):
                threshold = max(float(result.thresholds[sample]), lowest)
                setting = setting.calibrated(case, sample, self.target)
            choices.append((setting, threshold, setting.decide(track, threshold)))

        (setting, threshold, track), *others = choices
        pieces = [
            boxes.where(self.fold_of[recordings_of(boxes.onsets)] == fold) for fold, (*_, boxes) in enumerate(others)
        ]
        falls_short = self.decision.falls_short(next(iter(judged.values()))[1])
        held_out = self._results(Track.join(pieces), label) if pieces else []
        return _TunedClass(setting, threshold, falls_short, self._results(track, label), held_out)

    def _search(self, frames: Case) -> list[Trial]:
        """A trial per sample. One without true events has nothing to choose by, and gets the default."""
        bounds = self.frames.scores.bounds
        merit = partial(self._merit, frames)
        trials = self.method.search(GridSearch(frames.track, bounds, self.grid, len(self.samples.weights), merit))
        blind = np.isnan(merit(frames.track.where(np.arange(0))))
        if not blind.any():
            return trials
        default = self.method()
        untuned = Trial(default, default.track(frames.track, bounds))
        return [untuned if no_events else trial for trial, no_events in zip(trials, blind, strict=True)]

    def _merit(self, frames: Case, track: Track) -> Floats:
        values = self.target.for_class(frames.with_track(track)).values
        return -values if isinstance(self.target, Decision) and self.target.figure == "error_rate" else values

    def _results(self, track: Track, label: int) -> list[ClassResult]:
        case = Case(track, self.whole, label)
        return [measure.for_class(case) for measure in self.reported]


def _decision(target: Measure, threshold_metric: str | None, goals: dict[str, Any]) -> Decision:
    """How the decision thresholds are chosen."""
    if threshold_metric is not None:
        decision = measure_named(threshold_metric)
        if not isinstance(decision, Decision):
            raise EarmarkError(f"{threshold_metric} has no threshold: name a metric such as collar_f1 or segment_f1")
    elif isinstance(target, Decision):
        decision = target
    else:
        decision = Decision(Collar() if isinstance(target, Psds) else target.criterion)
    return replace(decision, best=True, **goals)


def _as_used(target: Measure) -> Measure:
    """A decision is reported at the tuned threshold, and not at the one that held-out labels would choose."""
    return Decision(target.criterion, target.figure) if isinstance(target, Decision) else target


def _assign_folds(truth: Truth, folds: int, groups: Groups) -> Ints:
    """Unit i, in order of name, goes to fold i mod k. Without cross-validation every recording has -1."""
    if folds < 0 or folds == 1:
        raise EarmarkError(f"folds must be 2 or more, or 0 to skip cross-validation, not {folds}")
    none = np.full(len(truth.names), -1)
    if not folds:
        return none
    units = units_of(truth, groups)
    if (count := int(units.max()) + 1) < folds:
        plan = f"{count} folds" if count > 1 else "no cross-validation"
        log.warning("Labels cover only %d %s(s), which allows %s.", count, "group" if groups else "recording", plan)
    return np.where(units >= 0, units % folds, -1) if count > 1 else none


def _grid_for(method: str, given: Mapping[str, Any] | None, frame_length: float) -> Grid:
    """A method's grid with the given values, ascending, in place of its own. `frames` replaces `length`."""
    kind = setting_type(method)
    grid = dict(kind.default_grid(frame_length))
    if unknown := [key for key in given or {} if key not in grid]:
        raise EarmarkError(f"{method} has no grid for {some_of(unknown)}, only for {some_of(grid, 10)}")
    if given and "frames" in given:
        grid["length"] = ()
    for key, values in (given or {}).items():
        checked = (from_options(kind, {key: value}, "the grid") for value in np.atleast_1d(values).tolist())
        grid[key] = sorted({getattr(setting, key) for setting in checked})
    for key in grid:
        if not any(grid[other] for other in next((pair for pair in _ALTERNATIVES if key in pair), (key,))):
            raise EarmarkError(f"the grid has no values for {key}")
    return grid
