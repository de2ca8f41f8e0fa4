"""Tuning with cross-validation, the same for every method: search, choose thresholds, and score the held-out folds."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.scores import Scores
from earmark.core.tracks import FrameTracks, Track, lanes_of
from earmark.metrics.criteria import Case, Clip, Collar, Intersection
from earmark.metrics.measures import Decision, Measure, Part
from earmark.metrics.names import measure_named
from earmark.metrics.outputs import Output
from earmark.metrics.psds import Psds
from earmark.metrics.resampling import Groups, units_of
from earmark.metrics.results import Evaluation, summarise
from earmark.metrics.truth import Truth, align
from earmark.postprocessing.grids import SEARCHES, Grid, Study, Trial, grid_for
from earmark.postprocessing.methods.auto.learning import in_groups, learn
from earmark.postprocessing.methods.base import Setting
from earmark.postprocessing.methods.tsebb import Median
from earmark.postprocessing.params import Params, setting_type

log = logging.getLogger(__name__)

DEFAULT_METHOD = "auto"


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
    aligned = align(Output.of_scores(scores), truth, subset=subset)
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
        method=method,
        grid=grid_for(method, kind, grid, float(np.median(np.diff(scores.edges_of(0))))),
        target=replace(target, best=True) if isinstance(target, Decision) else target,
        decision=decision,
        reported=list(reported.values()),
    )
    outcomes = tuner.tune_all(aligned.present())

    fitted = summarise(reported, {label: outcome.fitted for label, outcome in outcomes.items()}, aligned)
    if metric not in fitted:
        raise EarmarkError(f"the truth does not define {metric}: without timed events, tune for clip_f1")
    if untuned := [name for name in scores.classes if metric not in fitted.per_class.get(name, ())]:
        log.warning("These classes have no true events, and stay untuned: %s", some_of(untuned))
    if short := [scores.classes[label] for label, outcome in outcomes.items() if outcome.falls_short]:
        log.warning("No threshold finds events with %s for %s.", decision.goal, some_of(short))
    held_out = {label: outcome.held_out for label, outcome in outcomes.items()}
    everything = range(len(scores.classes))
    return Tuned(
        method,
        scores.classes,
        tuple(outcomes[label].setting if label in outcomes else kind() for label in everything),
        tuple(outcomes[label].threshold if label in outcomes else 0.5 for label in everything),
        clip_mask,
        metric=metric,
        folds=folds,
        held_out=summarise(reported, held_out, aligned) if folds else None,
        fitted=fitted,
    )


class _Outcome(NamedTuple):
    setting: Setting
    threshold: float
    falls_short: bool
    fitted: list[Part]
    held_out: list[Part]


@dataclass(frozen=True)
class _ClassTuner:
    frames: FrameTracks
    whole: Truth
    samples: Truth
    """Weighted as the whole set, then as each fold's training part."""
    fold_of: Ints
    method: str
    grid: Grid
    target: Measure
    decision: Decision
    reported: list[Measure]

    def tune_all(self, labels: Sequence[int]) -> dict[int, _Outcome]:
        outcomes: dict[int, _Outcome] = {}
        if self.method == "auto" and not isinstance(self.target.criterion, Clip):
            for group in in_groups(labels, self.frames):
                learned = learn(self.frames, self.samples, group, self.grid["step"], self.target.criterion)
                outcomes |= self._in_threads(dict(zip(group, learned, strict=True)))
        else:
            outcomes = self._in_threads({label: [None] * len(self.samples.weights) for label in labels})
        return dict(sorted(outcomes.items()))

    def _in_threads(self, learned: Mapping[int, Sequence[Trial | None]]) -> dict[int, _Outcome]:
        outcomes = in_threads(lambda item: self._tune(*item), learned.items(), memory_each=self.frames.memory_each)
        return dict(zip(learned, outcomes, strict=True))

    def _tune(self, label: int, learned: Sequence[Trial | None]) -> _Outcome:
        """`learned` has a trial per sample, and None where the method's search is to find one."""
        frames = Case(self.frames[label], self.samples, label)
        # Below 0, digital silence would be detected.
        lowest = 0.0 if frames.track.values.min() >= 0 else -np.inf
        judged: dict[int, tuple[Case, Part]] = {}
        choices = []
        searched = [] if all(learned) else self._search(frames)
        for sample, trial in enumerate(learned):
            setting, track = trial or searched[sample]
            if id(track) not in judged:
                case = frames.with_track(track)
                judged[id(track)] = case, self.decision.part(case)
            case, part = judged[id(track)]
            threshold = 0.5
            if part.thresholds is not None and np.isfinite(part.values[sample]):
                threshold = max(float(part.thresholds[sample]), lowest)
                if isinstance(setting, Median):
                    setting = replace(setting, floor=self._floor(case, sample))
            choices.append((setting, threshold, setting.decide(track, threshold)))

        (setting, threshold, track), *others = choices
        pieces = [own.where(self.fold_of[lanes_of(own.onsets)] == fold) for fold, (*_, own) in enumerate(others)]
        falls_short = self.decision.falls_short(next(iter(judged.values()))[1])
        held_out = self._parts(Track.join(pieces), label) if pieces else []
        return _Outcome(setting, threshold, falls_short, self._parts(track, label), held_out)

    def _search(self, frames: Case) -> list[Trial]:
        """A trial per sample. One without true events has nothing to choose by, and gets the default."""
        bounds = self.frames.scores.bounds
        trials = SEARCHES[self.method].run(Study(frames, bounds, self.grid, self._merit))
        blind = np.isnan(self._merit(frames.with_track(frames.track.where(np.arange(0)))))
        if not blind.any():
            return trials
        default = setting_type(self.method)()
        untuned = Trial(default, default.track(frames.track, bounds))
        return [untuned if no_events else trial for trial, no_events in zip(trials, blind, strict=True)]

    def _merit(self, case: Case) -> Floats:
        values = self.target.part(case).values
        return -values if isinstance(self.target, Decision) and self.target.figure == "error_rate" else values

    def _floor(self, case: Case, sample: int) -> float:
        """λ_noPSDS: the highest threshold with the most true positives."""
        criterion = self.target.criterion if isinstance(self.target, Psds) else Intersection()
        counts = case.sweep(criterion).counts(sample)
        return counts.threshold(int(counts.hits.argmax()) or len(counts.hits) - 1)

    def _parts(self, track: Track, label: int) -> list[Part]:
        case = Case(track, self.whole, label)
        return [measure.part(case) for measure in self.reported]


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
