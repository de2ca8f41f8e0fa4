"""The usual method: a median filter, then a threshold on each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.tracks import Track
from earmark.metrics.criteria import Case, Intersection
from earmark.metrics.measures import Measure
from earmark.metrics.psds import Psds
from earmark.postprocessing.methods.base import Grid, GridSearch, Setting, Trial, same_setting
from earmark.postprocessing.methods.tsebb import FILTER_GRID, ThresholdBoxer, TSebb, filter_lengths


@dataclass(frozen=True)
class Median(Setting):
    """The decision threshold acts on filtered frames, so it moves an event's onset and offset too."""

    length: float = 0.448
    """The median filter's length in seconds. 0 is no filter."""
    frames: int | None = None
    """The length in frames, in place of `length`."""
    floor: float | None = None
    """λ_noPSDS, the lowest threshold that non-oracle PSDS uses."""

    grid: ClassVar[Grid] = FILTER_GRID
    has_candidates: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.at(0.5)

    def at(self, threshold: float) -> TSebb:
        """The settings whose boxes are this method's events at a threshold."""
        return TSebb(self.length, self.frames, threshold)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> ThresholdBoxer:
        return ThresholdBoxer([setting.at(0.5) for setting in settings], choice)

    @classmethod
    def search(cls, search: GridSearch) -> list[Trial]:
        settings = (cls(**length) for length in filter_lengths(search.grid))
        return search.best(Trial(setting, setting.track(search.frames, search.bounds)) for setting in settings)

    def track(self, frames: Track, bounds: Ints) -> Track:
        return self.boxer([self], same_setting(bounds)).filter(frames, bounds, True)[0]

    def decide(self, track: Track, threshold: float) -> Track:
        return replace(track.at(threshold), trusted=track.values > (-np.inf if self.floor is None else self.floor))

    def calibrated(self, case: Case, sample: int, target: Measure) -> Self:
        """With the highest threshold that gives the most true positives as its floor."""
        counts = case.sweep(target.criterion if isinstance(target, Psds) else Intersection()).counts(sample)
        return replace(self, floor=counts.threshold(int(counts.hits.argmax()) or len(counts.hits) - 1))
