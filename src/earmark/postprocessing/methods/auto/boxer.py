"""Learned boxes: the best of overlapping proposals is kept, with corrected edges and a calibrated confidence.

Each of these is a linear model over the same features. `learning.py` fits them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_LEARNED_STEPS, MAX_LEARNED_WEIGHT, check_count
from earmark.core.tracks import NEVER, Track, to_ticks
from earmark.postprocessing.methods.auto.features import FEATURES
from earmark.postprocessing.methods.auto.overlaps import KEPT, UNDECIDED, give_way, suppress
from earmark.postprocessing.methods.auto.proposals import LONGEST, Proposals, Proposer, time_scale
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


def predict(features: Floats, weights: Floats) -> Floats:
    """A linear model's outputs. Unlike a matrix product, this rounds a row the same way in any batch."""
    outputs: Floats = (features * weights.astype(np.float32, copy=False)).sum(axis=-1).astype(np.float64)
    return outputs


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances


def corrected(boxes: Proposals, onset: Floats, offset: Floats, scales: Ints) -> tuple[Ints, Ints]:
    """Onsets and offsets, each moved by a time scale at most, and inwards by a third of the box at most."""
    scale, third = scales[boxes.sequences], (boxes.offsets - boxes.onsets) // 3
    early, late = ((predict(boxes.features, model).clip(-1, 1) * scale).astype(np.int64) for model in (onset, offset))
    return (
        np.maximum(boxes.onsets + np.minimum(early, third), boxes.earliest),
        np.minimum(boxes.offsets + np.maximum(late, -third), boxes.latest),
    )


class Sustained:
    """Finds the sounds that outlast any proposal, as tSEBBs: they have no edges nearby to be judged by."""

    def __init__(self, steps: Sequence[Sequence[float]], choice: Ints) -> None:
        self.runs = TSebb.boxer([TSebb(length=time_scale(class_steps)) for class_steps in steps], choice)
        self._shortest = LONGEST * to_ticks([time_scale(class_steps) for class_steps in steps])[choice]

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        runs = self.runs.feed(frames, bounds, last)
        sequences = np.searchsorted(frames.offsets[bounds[1:] - 1], runs.offsets)
        return runs.where(runs.offsets - runs.onsets >= self._shortest[sequences])

    def so_far(self) -> tuple[Track, Ints]:
        """The sustained sounds that still go on, and per sequence the time up to which all of them are known."""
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
    """Holds a proposal until those that overlap it are decided, and then its box until its neighbours have moved."""

    def __init__(self, models: Sequence[Learned], choice: Ints) -> None:
        steps = list({model.steps for model in models})
        step_choice = np.array([steps.index(model.steps) for model in models])[choice]
        self._proposer, self._sustained = Proposer(steps, step_choice), Sustained(steps, step_choice)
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
        front, sequences = np.maximum(front, self._released), np.searchsorted(ends, kept.offsets)
        waits = kept.offsets > front[sequences]
        final = boxes.where(left & ~waits & (kept.offsets > self._released[sequences]))
        settled = front.copy()
        np.minimum.at(settled, sequences[waits], kept.onsets[waits])
        self._kept, self._long = (
            track.where(track.offsets > settled[np.searchsorted(ends, track.offsets)]) for track in (kept, long)
        )
        self._released, self.settled = front, np.minimum(settled, self._sustained.runs.settled)
        return Track.join([ended, final])

    def _keep(self, new: Proposals, last: bool) -> tuple[Track, Ints]:
        """The boxes of the proposals that have now won, and per sequence the earliest onset of any that still may."""
        competing = new if self._undecided is None else self._undecided.joined(new)
        complete = last | (competing.offsets <= self._proposer.settled[competing.sequences])
        merits = predict(competing.features, self._weights[self._choice[competing.sequences], 0])
        fates = suppress(competing.onsets, competing.offsets, merits, complete)
        self._undecided, winners = competing.where(fates == UNDECIDED), competing.where(fates == KEPT)
        _, onset, offset, confidence = self._weights[self._choice[winners.sequences]].swapaxes(0, 1)
        edges = corrected(winners, onset, offset, self._proposer.scales)
        earliest = self._proposer.settled.copy()
        np.minimum.at(earliest, self._undecided.sequences, self._undecided.onsets)
        return Track(*edges, sigmoid(predict(winners.features, confidence))), earliest
