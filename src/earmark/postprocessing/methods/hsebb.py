"""hSEBBs: the confident tSEBBs, and the cSEBBs that overlap none of them (Ebbers et al. 2024, §3)."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.tracks import NEVER, Track
from earmark.postprocessing.methods.base import (
    TWENTIETHS,
    Grid,
    GridSearch,
    Setting,
    Trial,
    per_sequence,
)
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

    grid: ClassVar[Grid] = {**TSebb.grid, **CSebb.grid, "hybrid": TWENTIETHS}

    def __post_init__(self) -> None:
        object.__setattr__(self, "merge_rel", self.parts()[1].merge_rel)

    def parts(self) -> tuple[TSebb, CSebb]:
        return TSebb(self.length, self.frames, self.extent), CSebb(self.step, self.merge_abs, self.merge_rel)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "HybridBoxer":
        return HybridBoxer(settings, choice)

    @classmethod
    def search(cls, search: GridSearch) -> list[Trial]:
        """As in the paper, the two parts keep the settings that are best for each alone."""

        def trials(by_threshold: Trial, by_change: Trial) -> Iterator[Trial]:
            for hybrid in search.grid["hybrid"]:
                confident = by_threshold.track.where(by_threshold.track.values > hybrid)
                setting = cls(**asdict(by_threshold.setting), **asdict(by_change.setting), hybrid=hybrid)
                yield Trial(setting, Track.join([confident, clear_of(by_change.track, confident)]))

        searched: dict[tuple[Setting, Setting], list[Trial]] = {}
        winners = []
        for sample, (first, second) in enumerate(zip(TSebb.search(search), CSebb.search(search), strict=True)):
            if (key := (first.setting, second.setting)) not in searched:
                searched[key] = search.best(trials(first, second))
            winners.append(searched[key][sample])
        return winners


def clear_of(boxes: Track, others: Track) -> Track:
    """The boxes that overlap none of the others, which are sorted and apart."""
    following = np.searchsorted(others.offsets, boxes.onsets, side="right")
    return boxes.where(np.append(others.onsets, NEVER)[following] >= boxes.offsets)


class HybridBoxer:
    """Holds each cSEBB back until no further tSEBB can overlap it."""

    def __init__(self, settings: Sequence[HSebb], choice: Ints) -> None:
        self._by_threshold = TSebb.boxer([setting.parts()[0] for setting in settings], choice)
        self._by_change = CSebb.boxer([setting.parts()[1] for setting in settings], choice)
        self._hybrid = per_sequence(settings, choice, "hybrid")
        self._sequence_starts: Ints = np.empty(0, np.int64)
        self._confident = self._waiting = Track.empty()

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        if not len(self._sequence_starts):
            self._sequence_starts = frames.onsets[bounds[:-1]]
        new = self._by_threshold.feed(frames, bounds, last)
        new = new.where(new.values > self._hybrid[self._sequences_of(new)])
        confident = Track.join([self._confident, new])
        waiting = clear_of(Track.join([self._waiting, self._by_change.feed(frames, bounds, last)]), confident)
        safe = last | (waiting.offsets <= self._by_threshold.settled[self._sequences_of(waiting)])
        self._waiting = waiting.where(~safe)
        self._confident = confident.where(confident.offsets > self._by_change.settled[self._sequences_of(confident)])
        return Track.join([new, waiting.where(safe)])

    @property
    def needed(self) -> Ints:
        return np.minimum(self._by_threshold.needed, self._by_change.needed)

    @property
    def settled(self) -> Ints:
        settled = np.minimum(self._by_threshold.settled, self._by_change.settled)
        np.minimum.at(settled, self._sequences_of(self._waiting), self._waiting.onsets)
        return settled

    def _sequences_of(self, boxes: Track) -> Ints:
        return np.searchsorted(self._sequence_starts, boxes.onsets, side="right") - 1
