"""hSEBBs: the confident tSEBBs, and the cSEBBs that overlap none of them (Ebbers et al. 2024, §3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.tracks import NEVER, Track
from earmark.postprocessing.methods.base import Setting, per_lane
from earmark.postprocessing.methods.csebb import CSebb
from earmark.postprocessing.methods.tsebb import TSebb


@dataclass(frozen=True)
class HSebb(Setting):
    """The fields of `TSebb` and of `CSebb`, and the confidence above which a tSEBB is kept."""

    length: float = TSebb.length
    frames: int | None = None
    extent: float = TSebb.extent
    step: float = CSebb.step
    merge_abs: float | None = None
    merge_rel: float | None = None
    hybrid: float = 0.7
    """λ_hyb."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "merge_rel", self.parts()[1].merge_rel)

    def parts(self) -> tuple[TSebb, CSebb]:
        return TSebb(self.length, self.frames, self.extent), CSebb(self.step, self.merge_abs, self.merge_rel)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "HybridBoxer":
        return HybridBoxer(settings, choice)


def clear_of(boxes: Track, others: Track) -> Track:
    """The boxes that overlap none of the others, which are sorted and apart."""
    following = np.searchsorted(others.offsets, boxes.onsets, side="right")
    return boxes.where(np.append(others.onsets, NEVER)[following] >= boxes.offsets)


class HybridBoxer:
    """Holds each cSEBB back until no further tSEBB can overlap it."""

    def __init__(self, settings: Sequence[HSebb], choice: Ints) -> None:
        self._by_threshold = TSebb.boxer([setting.parts()[0] for setting in settings], choice)
        self._by_change = CSebb.boxer([setting.parts()[1] for setting in settings], choice)
        self._hybrid = per_lane(settings, choice, "hybrid")
        self._lane_starts: Ints = np.empty(0, np.int64)
        self._confident = self._waiting = Track.empty()

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        if not len(self._lane_starts):
            self._lane_starts = frames.onsets[bounds[:-1]]
        new = self._by_threshold.feed(frames, bounds, last)
        new = new.where(new.values > self._hybrid[self._lanes(new)])
        confident = Track.join([self._confident, new])
        waiting = clear_of(Track.join([self._waiting, self._by_change.feed(frames, bounds, last)]), confident)
        safe = last | (waiting.offsets <= self._by_threshold.settled[self._lanes(waiting)])
        self._waiting = waiting.where(~safe)
        self._confident = confident.where(confident.offsets > self._by_change.settled[self._lanes(confident)])
        return Track.join([new, waiting.where(safe)])

    @property
    def needed(self) -> Ints:
        return np.minimum(self._by_threshold.needed, self._by_change.needed)

    @property
    def settled(self) -> Ints:
        settled = np.minimum(self._by_threshold.settled, self._by_change.settled)
        np.minimum.at(settled, self._lanes(self._waiting), self._waiting.onsets)
        return settled

    def _lanes(self, boxes: Track) -> Ints:
        return np.searchsorted(self._lane_starts, boxes.onsets, side="right") - 1
