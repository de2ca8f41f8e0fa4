"""Learned boxes: of rival proposals the best is kept, its edges are corrected, and it gets a calibrated confidence.

Each of these is a linear model over the same features. `tuning/learning.py` fits them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_LEARNED_STEPS, MAX_LEARNED_WEIGHT, check_count
from earmark.core.tracks import NEVER, Track, to_ticks
from earmark.postprocessing.methods.auto.features import FEATURES
from earmark.postprocessing.methods.auto.overlaps import KEPT, UNDECIDED, give_way, suppress
from earmark.postprocessing.methods.auto.proposals import LONGEST, Proposals, Proposer, time_scale
from earmark.postprocessing.methods.base import Boxer, MixedBoxer, Setting
from earmark.postprocessing.methods.csebb import CSebb
from earmark.postprocessing.methods.tsebb import TSebb


@dataclass(frozen=True)
class Learned:
    """One class's filter lengths, and a weight per feature for each of its models."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False, "extra": "forbid"}

    steps: tuple[float, ...]
    choice: tuple[float, ...]
    """How well a proposal fits a true event."""
    onset: tuple[float, ...]
    """How far the onset moves, in units of the time scale."""
    offset: tuple[float, ...]
    confidence: tuple[float, ...]
    """The log-odds that the box is right."""

    def __post_init__(self) -> None:
        if any(len(weights) != len(FEATURES) for weights in self.models):
            raise EarmarkError(f"choice, onset, offset and confidence need {len(FEATURES)} weights each")
        check_count(len(self.steps), MAX_LEARNED_STEPS, "steps", "learned")
        if any(abs(weight) > MAX_LEARNED_WEIGHT for weights in self.models for weight in weights):
            raise EarmarkError(f"a learned weight must lie within ±{MAX_LEARNED_WEIGHT:,}")
        for step in self.steps or (0,):
            CSebb(step)

    @property
    def models(self) -> tuple[tuple[float, ...], ...]:
        return self.choice, self.onset, self.offset, self.confidence


@dataclass(frozen=True)
class Auto(Setting):
    """What was learned for a class, or where there was nothing to learn from, the fields of `CSebb`."""

    step: float | None = None
    merge_abs: float | None = None
    merge_rel: float | None = None
    learned: Learned | None = None

    def __post_init__(self) -> None:
        if self.learned is None:
            for name, value in vars(self.plain()).items():
                object.__setattr__(self, name, value)
        elif (self.step, self.merge_abs, self.merge_rel) != (None, None, None):
            raise EarmarkError("learned boxes take no step, merge_abs or merge_rel")

    def plain(self) -> CSebb:
        return CSebb(CSebb.step if self.step is None else self.step, self.merge_abs, self.merge_rel)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> Boxer:
        learned = np.array([setting.learned is not None for setting in settings])
        places = np.where(learned, learned.cumsum(), (~learned).cumsum()) - 1
        models = [setting.learned for setting in settings if setting.learned is not None]
        plain = [setting.plain() for setting in settings if setting.learned is None]
        chosen = learned[choice]
        if not (plain and models):
            return LearnedBoxer(models, choice) if models else CSebb.boxer(plain, choice)
        return MixedBoxer(
            chosen, LearnedBoxer(models, places[choice[chosen]]), CSebb.boxer(plain, places[choice[~chosen]])
        )


def predict(features: Floats, weights: Floats) -> Floats:
    """A linear model's outputs. Unlike a matrix product, this rounds a row the same way in any batch."""
    outputs: Floats = (features * weights.astype(np.float32, copy=False)).sum(axis=-1).astype(np.float64)
    return outputs


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances


def corrected(boxes: Proposals, onset: Floats, offset: Floats, scales: Ints) -> tuple[Ints, Ints]:
    """Onsets and offsets, each moved by a time scale at most, and inwards by a third of the box at most."""
    scale, third = scales[boxes.lanes], (boxes.offsets - boxes.onsets) // 3
    early, late = ((predict(boxes.features, model).clip(-1, 1) * scale).astype(np.int64) for model in (onset, offset))
    return (
        np.maximum(boxes.onsets + np.minimum(early, third), boxes.earliest),
        np.minimum(boxes.offsets + np.maximum(late, -third), boxes.latest),
    )


class Sustained:
    """Finds the sounds that outlast any proposal, as tSEBBs: they have no edges nearby to be judged by."""

    def __init__(self, steps: Sequence[Sequence[float]], choice: Ints) -> None:
        self.runs = TSebb.boxer([TSebb(length=time_scale(own)) for own in steps], choice)
        self._shortest = LONGEST * to_ticks([time_scale(own) for own in steps])[choice]

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        runs = self.runs.feed(frames, bounds, last)
        lanes = np.searchsorted(frames.offsets[bounds[1:] - 1], runs.offsets)
        return runs.where(runs.offsets - runs.onsets >= self._shortest[lanes])

    def so_far(self) -> tuple[Track, Ints]:
        """The sustained sounds that still go on, and per lane the time up to which all of them are known."""
        onsets, reached = self.runs.settled, self.runs.reached
        known = reached - onsets >= self._shortest
        return Track(onsets, reached, np.ones(len(known))).where(known), np.where(known, reached, onsets)


def apart(boxes: Track, sustained: Track) -> tuple[Track, Bools]:
    """Each box without what a sustained sound or a more confident box covers, and whether most of it is left."""
    onsets, offsets = np.append(sustained.onsets, boxes.onsets), np.append(sustained.offsets, boxes.offsets)
    ranks = np.append(np.full(len(sustained), np.inf), boxes.values)
    order = np.lexsort((-ranks, offsets, onsets))
    starts, stops, left = give_way(onsets[order], offsets[order], ranks[order])
    back = np.argsort(order)[len(sustained) :]
    return Track(starts[back], stops[back], boxes.values), left[back]


class LearnedBoxer:
    """Holds a proposal until its rivals are decided, and then its box until its neighbours have moved."""

    def __init__(self, models: Sequence[Learned], choice: Ints) -> None:
        steps = list({model.steps for model in models})
        own_steps = np.array([steps.index(model.steps) for model in models])[choice]
        self._proposer, self._sustained = Proposer(steps, own_steps), Sustained(steps, own_steps)
        self._weights, self._choice = np.array([model.models for model in models], np.float32), choice
        self._undecided: Proposals | None = None
        self._kept = self._long = Track.empty()
        self._released = self.settled = np.full(len(choice), -NEVER)

    @property
    def needed(self) -> Ints:
        needed: Ints = np.minimum(self._proposer.needed, self._sustained.runs.needed)
        return needed

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        ends = frames.offsets[bounds[1:] - 1]
        new, undecided_from = self._keep(self._proposer.feed(frames, bounds, last), last)
        ended = self._sustained.feed(frames, bounds, last)
        ongoing, known_until = self._sustained.so_far()
        kept, long = Track.join([self._kept, new]), Track.join([self._long, ended])
        boxes, left = apart(kept, Track.join([long, ongoing]))

        front = ends if last else np.minimum(undecided_from - self._proposer.scales, known_until)
        front, lanes = np.maximum(front, self._released), np.searchsorted(ends, kept.offsets)
        waits = kept.offsets > front[lanes]
        final = boxes.where(left & ~waits & (kept.offsets > self._released[lanes]))
        settled = front.copy()
        np.minimum.at(settled, lanes[waits], kept.onsets[waits])
        self._kept, self._long = (
            own.where(own.offsets > settled[np.searchsorted(ends, own.offsets)]) for own in (kept, long)
        )
        self._released, self.settled = front, np.minimum(settled, self._sustained.runs.settled)
        return Track.join([ended, final])

    def _keep(self, new: Proposals, last: bool) -> tuple[Track, Ints]:
        """The boxes of the proposals that have now won, and per lane the earliest onset of any that still may."""
        rivals = new if self._undecided is None else self._undecided.joined(new)
        complete = last | (rivals.offsets <= self._proposer.settled[rivals.lanes])
        merits = predict(rivals.features, self._weights[self._choice[rivals.lanes], 0])
        fates = suppress(rivals.onsets, rivals.offsets, merits, complete)
        self._undecided, winners = rivals.where(fates == UNDECIDED), rivals.where(fates == KEPT)
        _, onset, offset, confidence = self._weights[self._choice[winners.lanes]].swapaxes(0, 1)
        edges = corrected(winners, onset, offset, self._proposer.scales)
        earliest = self._proposer.settled.copy()
        np.minimum.at(earliest, self._undecided.lanes, self._undecided.onsets)
        return Track(*edges, sigmoid(predict(winners.features, confidence))), earliest
