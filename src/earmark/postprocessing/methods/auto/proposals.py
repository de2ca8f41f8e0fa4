"""Proposals for each sound: the cSEBBs of several filter lengths and merge rules, in scores and in their logits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.tracks import NEVER, Track, to_ticks
from earmark.postprocessing.methods.auto.features import LOGIT_LIMIT, REACH, FrameSequences
from earmark.postprocessing.methods.csebb import ChangeBoxer, CSebb, check_range

LONGEST = 20
"""Steps that a proposal may last. Those that overlap it wait for its end, so this bounds a stream's delay."""

_RULES = ({"merge_rel": 3.0}, {"merge_abs": 0.15}), ({"merge_abs": 0.12},)
"""For scores, and for logits scaled to 0 to 1. The latter find the edges of faint sounds."""
_FAINTEST = 0.02
"""The mean score that a proposal must exceed."""
_RISE = 0.005
"""How much the scores must rise at its onset."""


class Proposals(NamedTuple):
    """Distinct boxes, in order of onset."""

    sequences: Ints
    onsets: Ints
    offsets: Ints
    features: Floats
    earliest: Ints
    """The limits of each box's recording, as far as they are near."""
    latest: Ints

    def where(self, rows: Ints | Bools) -> "Proposals":
        return Proposals._make(column[rows] for column in self)

    def joined(self, other: "Proposals") -> "Proposals":
        both = Proposals._make(map(np.concatenate, zip(self, other, strict=True)))
        return both.where(np.lexsort((both.offsets, both.onsets)))


def time_scale(steps: Sequence[float]) -> float:
    """The step that sets the width of the features' windows, and how far an edge may move."""
    return round(float(np.sqrt(min(steps) * max(steps))), 6)


class Proposer:
    """Sequence i has the filter lengths `steps[choice[i]]`. A proposal comes out once the frames around it are in."""

    def __init__(self, steps: Sequence[Sequence[float]], choice: Ints) -> None:
        self.scales: Ints = to_ticks([time_scale(class_steps) for class_steps in steps])[choice]
        self._finders: list[tuple[int, list[ChangeBoxer]]] = []
        longest = LONGEST * self.scales
        for rank, (view, rules) in product(range(max(map(len, steps))), enumerate(_RULES)):
            settings = (
                [CSebb(class_steps[rank % len(class_steps)], **rule) for class_steps in steps] for rule in rules
            )
            self._finders.append((view, [ChangeBoxer(rule_settings, choice, longest) for rule_settings in settings]))
        self._boxers = [boxer for _, boxers in self._finders for boxer in boxers]
        self._halves = np.array([boxer.halves for boxer in self._boxers])
        self._waiting: Ints = np.empty((3, 0), np.int64)
        self.needed = self.settled = np.full(len(choice), -NEVER)
        """As a `Boxer` has them."""

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Proposals:
        check_range(frames)
        data, ends = FrameSequences.of(frames, bounds), frames.offsets[bounds[1:] - 1]
        views = frames, replace(frames, values=((data.logits / LOGIT_LIMIT + 1) / 2).clip(0, 1))
        found: list[Track] = []
        for view, boxers in self._finders:
            tentative = boxers[0].tentative(views[view], bounds, last)
            found += (boxer.merge(tentative, last) for boxer in boxers)
        onsets, offsets = (
            np.concatenate([track.onsets for track in found]),
            np.concatenate([track.offsets for track in found]),
        )
        sequences, finders = (
            np.searchsorted(ends, offsets),
            np.repeat(np.arange(len(found)), [len(track) for track in found]),
        )
        rising = _rises(data, sequences, onsets, self._halves[finders, sequences])

        boxes = np.concatenate([self._waiting, np.stack([sequences, onsets, offsets])[:, rising]], axis=1)
        boxes = boxes[:, np.lexsort((boxes[2], boxes[1]))]
        boxes = boxes[:, np.diff(boxes, axis=1, prepend=-1).any(axis=0)]
        boxes = boxes[:, data.means(*boxes.copy()) > _FAINTEST]
        ready = last | (boxes[2] + REACH * self.scales[boxes[0]] <= ends[boxes[0]])
        self._waiting = boxes[:, ~ready]
        if not last:
            self._look_ahead(data)
        sequences, onsets, offsets = boxes[:, ready].copy()
        features = data.describe(sequences, onsets, offsets, self.scales)
        return Proposals(sequences, onsets, offsets, features, frames.onsets[bounds[sequences]], ends[sequences])

    def _look_ahead(self, data: FrameSequences) -> None:
        """A box whose onset does not rise will be dropped. So an event is not held up by the quiet that follows it."""
        begun = np.array([boxer.open_onsets() for boxer in self._boxers]).swapaxes(0, 1)
        reached = np.array([boxer.needed for boxer in self._boxers]) + self._halves
        sequences, halves = np.broadcast_arrays(np.arange(len(self.scales)), self._halves, begun)[:2]
        rising = _rises(data, sequences.flatten(), begun.flatten(), halves.flatten()).reshape(begun.shape)
        self.settled = np.where(rising, begun, reached).min(axis=(0, 1))
        np.minimum.at(self.settled, self._waiting[0], self._waiting[1])
        self.needed = np.minimum((begun - halves).min(axis=(0, 1)), self.settled - REACH * self.scales)


def _rises(data: FrameSequences, sequences: Ints, onsets: Ints, halves: Ints) -> Bools:
    """Whether the step filter's output is clearly positive at each onset."""
    return data.means(sequences, onsets, onsets + halves) > data.means(sequences, onsets - halves, onsets) + _RISE
