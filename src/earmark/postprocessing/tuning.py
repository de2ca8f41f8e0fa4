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
from earmark.core.inputs import JsonObject
from earmark.core.options import from_options
from earmark.core.scores import Scores
from earmark.core.tracks import FrameTracks, Track, recordings_of
from earmark.metrics.criteria import Case, Collar
from earmark.metrics.event_measures import EdgeError, FalseAlarmRate, SequenceErrorRate
from earmark.metrics.measures import ClassResult, Decision, Measure, pools_every_class
from earmark.metrics.names import measure_named
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.psds import Psds
from earmark.metrics.resampling import Groups, units_of
from earmark.metrics.results import Evaluation, summarise
from earmark.metrics.truth import Truth, align
from earmark.postprocessing import RICH_METHOD, SAFE_METHOD
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.methods.base import Fitted, Grid, GridSearch, JointSearch, Setting, Trial
from earmark.postprocessing.params import Params
from earmark.postprocessing.thresholds import USUAL, noise_margin, shared_thresholds

log = logging.getLogger(__name__)

FOLDS = 5
_FEW_EVENTS = 100
"""With fewer, the rich method must win by twice the margin, since its many weights carry over poorly."""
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
    detections: Mapping[int, Track] = field(compare=False, default_factory=dict)
    """By class, the events behind `held_out`, or without folds behind `fitted`."""

    @property
    def cross_validated(self) -> float | None:
        return None if self.held_out is None else self.held_out.get(self.metric)

    @property
    def on_tuning_set(self) -> float:
        return self.fitted[self.metric]

    def __repr__(self) -> str:
        held_out = "" if self.cross_validated is None else f"{self.cross_validated:.4f} cross-validated, "
        return f"<Tuned {self.method}: {self.metric} {held_out}{self.on_tuning_set:.4f} on the tuning set>"

    def report(self) -> JsonObject:
        """Give the figures and the settings as plain JSON.

        Returns
        -------
        JsonObject
            What `earmark tune --json` prints.

        Examples
        --------
        >>> earmark.tune("scores/", "truth.tsv", method="csebb").report()["method"]
        'csebb'
        """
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
    method: str | None = None,
    metric: str = "psds1",
    folds: int = FOLDS,
    groups: Groups = None,
    grid: Mapping[str, Any] | None = None,
    threshold_metric: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    also: Sequence[str] = (),
    start: Params | None = None,
) -> Tuned:
    """Class-wise settings for a metric. The options are those of `earmark.tune`, but for two.

    `also` names more metrics to report, and `start` has settings that other labels gave.
    """
    methods, target = [SAFE_METHOD, RICH_METHOD] if method is None else [method], _target(metric)
    grids = _grids_for(methods, grid or {}, float(np.median(np.diff(scores.edges_of(0)))))
    goals = {"precision": precision, "recall": recall, "false_alarms": false_alarms}
    decision = _decision(target, threshold_metric, {key: goal for key, goal in goals.items() if goal is not None})
    aligned = align(SystemOutput.of_scores(scores), truth, subset=subset)
    if not pools_every_class(target):
        aligned.tell_of_merging()
    # The choice of a method needs folds even where their figures are not wanted.
    fold_of = _assign_folds(aligned, folds or FOLDS * (method is None), groups, quietly=not folds)

    reported = {metric: _as_used(target), **{name: measure_named(name) for name in also}}
    for figure in ("f1", "precision", "recall"):
        if (at_threshold := Decision(decision.criterion, figure)) not in reported.values():
            reported.setdefault(f"{type(decision.criterion).__name__.lower()}_{figure}", at_threshold)
    tuner = partial(
        _Tuner,
        frames=FrameTracks(scores, clip_mask=clip_mask),
        whole=aligned,
        samples=aligned.weighted(np.array([fold_of != fold for fold in (-2, *range(fold_of.max() + 1))])),
        fold_of=fold_of,
        target=replace(target, best=True) if isinstance(target, Decision) else target,
        decision=decision,
        reported=reported,
        start=start.settings if start else None,
    )
    tuned, remarks = tuner(methods[0], grids[0]).tune(metric, clip_mask)
    if method is None and tuned.folds and (events := len(aligned.onsets)):
        rich, rich_remarks = tuner(methods[1], grids[1]).tune(metric, clip_mask)
        gain = _cross_validated_merit(rich, target) - _cross_validated_merit(tuned, target)
        if gain > noise_margin(events) * (2 if events < _FEW_EVENTS else 1):
            tuned, remarks = rich, rich_remarks
    for remark in remarks:
        log.warning("%s", remark)
    return tuned if folds else replace(tuned, folds=0, held_out=None)


def _cross_validated_merit(tuned: Tuned, target: Measure) -> float:
    assert tuned.held_out is not None
    figures = tuned.held_out.micro if pools_every_class(target) else tuned.held_out
    return figures[tuned.metric] * _sign(target)


def _sign(target: Measure) -> int:
    return -1 if isinstance(target, Decision) and target.figure == "error_rate" else 1


class _TunedClass(NamedTuple):
    setting: Setting
    threshold: float
    falls_short: bool
    fitted: list[ClassResult]
    held_out: list[ClassResult]
    boxes: Track
    """Those that are detected: in each fold by the others' settings, or without folds by the tuned ones."""


@dataclass(frozen=True)
class _Tuner:
    name: str
    grid: Grid
    frames: FrameTracks
    whole: Truth
    samples: Truth
    """Weighted as the whole set, then as each fold's training part."""
    fold_of: Ints
    target: Measure
    decision: Decision
    reported: Mapping[str, Measure]
    start: Sequence[Setting] | None

    @property
    def method(self) -> type[Setting]:
        return setting_type(self.name)

    def tune(self, metric: str, clip_mask: bool) -> tuple[Tuned, list[str]]:
        """The tuned settings, and what to warn of."""
        classes, folds, remarks = self.whole.classes, len(self.samples.weights) - 1, []
        labels, everything = self.whole.present(), range(len(classes))
        if self.method.shares_thresholds or any(map(pools_every_class, self.reported.values())):
            labels = list(everything)
        by_class = self._tune_classes(labels)
        fitted = summarise(self.reported, {label: tuned.fitted for label, tuned in by_class.items()}, self.whole)
        if metric not in fitted:
            raise EarmarkError(f"the truth does not define {metric}: without timed events, tune for clip_f1")
        untuned = [name for name in classes if metric not in fitted.per_class.get(name, ())]
        if untuned and not self.method.shares_thresholds:
            remarks.append(f"These classes have no true events, and stay untuned: {some_of(untuned)}")
        if short := [classes[label] for label, tuned in by_class.items() if tuned.falls_short]:
            remarks.append(f"No threshold finds events with {self.decision.goal} for {some_of(short)}.")
        held_out = {label: tuned.held_out for label, tuned in by_class.items()}
        return Tuned(
            self.name,
            classes,
            tuple(by_class[label].setting if label in by_class else self.method() for label in everything),
            tuple(by_class[label].threshold if label in by_class else USUAL for label in everything),
            clip_mask,
            metric=metric,
            folds=folds,
            held_out=summarise(self.reported, held_out, self.whole) if folds else None,
            fitted=fitted,
            detections={label: tuned.boxes for label, tuned in by_class.items()},
        ), remarks

    def _tune_classes(self, labels: Sequence[int]) -> dict[int, _TunedClass]:
        by_class: dict[int, _TunedClass] = {}
        search = JointSearch(self.frames, self.samples, labels, self.grid, self.target.criterion, self.start)
        for group in self.method.fit_together(search):
            work = zip(group, group.values(), self._shared_thresholds(group), strict=True)
            tuned = in_threads(lambda item: self._tune(*item), list(work), memory_each=self.frames.memory_each)
            by_class.update(zip(group, tuned, strict=True))
        return dict(sorted(by_class.items()))

    def _shared_thresholds(self, group: Fitted) -> Sequence[Sequence[float] | None]:
        """Class × sample. A wanted precision, recall or rate of false alarms is each class's own matter."""
        criterion, figure = self.decision.criterion, self.decision.figure
        if not self.method.shares_thresholds or self.decision != Decision(criterion, figure, best=True):
            return [None] * len(group)

        def of_sample(sample: int) -> list[float]:
            tracks = {label: trial.track for label, trials in group.items() if (trial := trials[sample])}
            sweeps = [Case(track, self.samples, label).sweep(criterion) for label, track in tracks.items()]
            return shared_thresholds(sweeps, sample)

        return list(zip(*in_threads(of_sample, range(len(self.samples.weights))), strict=True))

    def _tune(self, label: int, learned: Sequence[Trial | None], shared: Sequence[float] | None) -> _TunedClass:
        """`learned` has a trial per sample, and None where the method's search is to find one."""
        frames = Case(self.frames[label], self.samples, label)
        # Below 0, digital silence would be detected.
        lowest = 0.0 if frames.track.values.min() >= 0 else -np.inf
        judged: dict[int, tuple[Case, ClassResult]] = {}
        choices = []
        searched = [] if all(learned) else self._search(frames)
        for sample, trial in enumerate(learned):
            setting, track = trial or searched[sample]
            threshold = shared[sample] if shared else USUAL
            if not shared:
                if id(track) not in judged:
                    case = frames.with_track(track)
                    judged[id(track)] = case, self.decision.for_class(case)
                case, result = judged[id(track)]
                if result.thresholds is not None and np.isfinite(result.values[sample]):
                    threshold = max(float(result.thresholds[sample]), lowest)
                    setting = setting.calibrated(case, sample, self.target)
            choices.append((setting, threshold, setting.decide(track, threshold)))

        (setting, threshold, track), *others = choices
        pieces = [
            boxes.where(self.fold_of[recordings_of(boxes.onsets)] == fold) for fold, (*_, boxes) in enumerate(others)
        ]
        falls_short = bool(judged) and self.decision.falls_short(next(iter(judged.values()))[1])
        unseen = Track.join(pieces) if pieces else track
        held_out = self._results(unseen, label) if pieces else []
        return _TunedClass(setting, threshold, falls_short, self._results(track, label), held_out, unseen.decided())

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
        return self.target.for_class(frames.with_track(track)).values * _sign(self.target)

    def _results(self, track: Track, label: int) -> list[ClassResult]:
        case = Case(track, self.whole, label)
        return [measure.for_class(case) for measure in self.reported.values()]


def _target(metric: str) -> Measure:
    target = measure_named(metric)
    if isinstance(target, Psds) and target.median_lengths:
        raise EarmarkError(f"{metric} tries its own filters, so there is nothing to tune for it")
    if isinstance(target, EdgeError | FalseAlarmRate | SequenceErrorRate):
        raise EarmarkError(f"{metric} does not weigh missed events against false ones by class: tune for iou_f1")
    return target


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


def _assign_folds(truth: Truth, folds: int, groups: Groups, *, quietly: bool) -> Ints:
    """Unit i, in order of name, goes to fold i mod k. Without cross-validation every recording has -1."""
    if folds < 0 or folds == 1:
        raise EarmarkError(f"folds must be 2 or more, or 0 to skip cross-validation, not {folds}")
    none = np.full(len(truth.names), -1)
    if not folds:
        return none
    units = units_of(truth, groups)
    if (count := int(units.max()) + 1) < folds and not quietly:
        plan = f"{count} folds" if count > 1 else "no cross-validation"
        log.warning("Labels cover only %d %s(s), which allows %s.", count, "group" if groups else "recording", plan)
    return np.where(units >= 0, units % folds, -1) if count > 1 else none


def _grids_for(methods: Sequence[str], given: Mapping[str, Any], frame_length: float) -> list[Grid]:
    known = [key for method in methods for key in setting_type(method).grid]
    if unknown := [key for key in given if key not in known]:
        raise EarmarkError(f"{' or '.join(methods)} has no grid for {some_of(unknown)}, only for {some_of(known, 10)}")
    return [_grid_for(setting_type(method), given, frame_length) for method in methods]


def _grid_for(kind: type[Setting], given: Mapping[str, Any], frame_length: float) -> Grid:
    """A method's grid with the given values, ascending, in place of its own. `frames` replaces `length`."""
    grid = dict(kind.default_grid(frame_length))
    given = {key: values for key, values in given.items() if key in grid}
    if "frames" in given:
        grid["length"] = ()
    for key, values in given.items():
        checked = (from_options(kind, {key: value}, "the grid") for value in np.atleast_1d(values).tolist())
        grid[key] = sorted({getattr(setting, key) for setting in checked})
    for key in grid:
        if not any(grid[other] for other in next((pair for pair in _ALTERNATIVES if key in pair), (key,))):
            raise EarmarkError(f"the grid has no values for {key}")
    return grid
