"""Rival boxes for every sound: the cSEBBs of several filter lengths and merge rules, in scores and in their logits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from earmark.boxing.csebb import ChangeBoxer, CSebb, check_range
from earmark.boxing.features import LOGIT_LIMIT, REACH, Lanes
from earmark.core.arrays import Bools, Floats, Ints
from earmark.metrics.tracks import NEVER, Track, to_ticks

LONGEST = 32
"""Steps that a proposal may last. Its rivals wait for its end, so this bounds a stream's delay and memory."""

_RULES = ({"merge_rel": 3.0}, {"merge_abs": 0.15}), ({"merge_abs": 0.12},)
"""For scores, and for logits scaled to 0 to 1. The latter find the edges of faint sounds."""
_FAINTEST = 0.02
"""The mean score that a proposal must exceed."""
_RISE = 0.005
"""How much the scores must rise at its onset."""


class Proposals(NamedTuple):
    """Distinct boxes, in order of onset."""

    lanes: Ints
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
    """Lane i has the filter lengths `steps[choice[i]]`. A proposal comes out once the frames around it are in."""

    def __init__(self, steps: Sequence[Sequence[float]], choice: Ints) -> None:
        self.scales: Ints = to_ticks([time_scale(own) for own in steps])[choice]
        self._finders = [
            (
                in_logits,
                [
                    ChangeBoxer([CSebb(own[rank % len(own)], **rule) for own in steps], choice, LONGEST * self.scales)
                    for rule in rules
                ],
            )
            for rank in range(max(map(len, steps)))
            for in_logits, rules in enumerate(_RULES)
        ]
        self._waiting: Ints = np.empty((3, 0), np.int64)
        self.needed = self.settled = np.full(len(choice), -NEVER)
        """As a `Boxer` has them."""

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Proposals:
        check_range(frames)
        data, ends = Lanes.of(frames, bounds), frames.offsets[bounds[1:] - 1]
        views = frames, replace(frames, values=((data.logits / LOGIT_LIMIT + 1) / 2).clip(0, 1))
        self.needed, self.settled, found = ends.copy(), ends.copy(), [self._waiting]
        for in_logits, boxers in self._finders:
            tentative = boxers[0].tentative(views[in_logits], bounds, last)
            for boxer in boxers:
                merged = boxer.merge(tentative, last)
                lanes = np.searchsorted(ends, merged.offsets)
                rising = _rises(data, lanes, merged.onsets, boxer.halves)
                found.append(np.stack([lanes, merged.onsets, merged.offsets])[:, rising])
                if not last:
                    self._wait_for(boxer, data)

        boxes = np.concatenate(found, axis=1)
        boxes = boxes[:, np.lexsort((boxes[2], boxes[1]))]
        boxes = boxes[:, np.diff(boxes, axis=1, prepend=-1).any(axis=0)]
        boxes = boxes[:, data.means(*boxes.copy()) > _FAINTEST]
        ready = last | (boxes[2] + REACH * self.scales[boxes[0]] <= ends[boxes[0]])
        self._waiting = boxes[:, ~ready]
        np.minimum.at(self.settled, self._waiting[0], self._waiting[1])
        self.needed = np.minimum(self.needed, self.settled - REACH * self.scales)
        lanes, onsets, offsets = boxes[:, ready].copy()
        features = data.describe(lanes, onsets, offsets, self.scales)
        return Proposals(lanes, onsets, offsets, features, frames.onsets[bounds[lanes]], ends[lanes])

    def _wait_for(self, boxer: ChangeBoxer, data: Lanes) -> None:
        """A box whose onset does not rise will be dropped. So an event is not held up by the quiet that follows it."""
        self.needed = np.minimum(self.needed, boxer.settled - boxer.halves)
        for onsets in boxer.open_onsets():
            rising = _rises(data, np.arange(len(onsets)), onsets, boxer.halves)
            np.minimum(self.settled, np.where(rising, onsets, boxer.needed + boxer.halves), out=self.settled)


def _rises(data: Lanes, lanes: Ints, onsets: Ints, halves: Ints) -> Bools:
    """Whether the step filter's output is clearly positive at each onset."""
    before, after = onsets - halves[lanes], onsets + halves[lanes]
    return data.means(lanes, onsets, after) > data.means(lanes, before, onsets) + _RISE
