"""The two methods that threshold median-filtered frames: the usual one, and tSEBBs (Ebbers et al. 2024, §3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import lean
from earmark.core.limits import MAX_FILTER_FRAMES
from earmark.core.median_filter import median_filter
from earmark.core.tracks import NEVER, SECOND, Track
from earmark.postprocessing.methods.base import Setting, per_lane

_BOX = np.dtype([("onset", "i8"), ("offset", "i8"), ("area", "f8")])


@dataclass(frozen=True)
class TSebb(Setting):
    """A box is a run of filtered frames above `extent`, and its confidence the mean of the unfiltered ones."""

    length: float = 0.448
    """The median filter's length in seconds. 0 is no filter."""
    frames: int | None = None
    """The length in frames, in place of `length`."""
    extent: float = 0.5
    """λ_ext."""

    def __post_init__(self) -> None:
        self._require("length", 0, 86_400)
        self._require("frames", 1, MAX_FILTER_FRAMES)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "ThresholdBoxer":
        return ThresholdBoxer(settings, choice)


@dataclass(frozen=True)
class Median(Setting):
    """The decision threshold acts on filtered frames, so it moves an event's onset and offset too."""

    length: float = 0.448
    """The median filter's length in seconds. 0 is no filter."""
    frames: int | None = None
    """The length in frames, in place of `length`."""
    floor: float | None = None
    """λ_noPSDS, the lowest threshold that non-oracle PSDS uses."""

    def __post_init__(self) -> None:
        self.at(0.5)

    def at(self, threshold: float) -> TSebb:
        """The settings whose boxes are this method's events at a threshold."""
        return TSebb(self.length, self.frames, threshold)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "ThresholdBoxer":
        return ThresholdBoxer([setting.at(0.5) for setting in settings], choice)

    def track(self, frames: Track, bounds: Ints) -> Track:
        return self.boxer([self], np.zeros(len(bounds) - 1, np.int64)).filter(frames, bounds, True)[0]

    def decide(self, track: Track, threshold: float) -> Track:
        return replace(track.at(threshold), trusted=track.values > (-np.inf if self.floor is None else self.floor))


class ThresholdBoxer:
    """Filters the frames, then finds the runs above a threshold."""

    def __init__(self, settings: Sequence[TSebb], choice: Ints) -> None:
        self._lengths, self._frames = per_lane(settings, choice, "length"), per_lane(settings, choice, "frames")
        self._extents = per_lane(settings, choice, "extent")
        self._halves: Ints = np.empty(0, np.int64)
        self.reached = np.full(len(choice), -NEVER)
        """Per lane, the time up to which the frames are filtered."""
        self._open = np.zeros(len(choice), _BOX)

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        filtered, plain = self.filter(frames, bounds, last)
        return self.runs(filtered, plain, frames.onsets[bounds[:-1]], last)

    def filter(self, frames: Track, bounds: Ints, last: bool) -> tuple[Track, Floats]:
        """The first step, which a search shares among all extents."""
        if not len(self._halves):
            first_frames = frames.offsets[bounds[:-1]] - frames.onsets[bounds[:-1]]
            lengths = np.where(np.isnan(self._frames), self._lengths * SECOND, self._frames * first_frames)
            self._halves = np.rint(lengths / 2).astype(np.int64)
        return median_filter(frames, bounds, self._halves, done=self.reached, last=last)

    def runs(self, filtered: Track, plain: Floats, lane_starts: Ints, last: bool) -> Track:
        """The second step."""
        bounds = np.append(np.searchsorted(filtered.onsets, lane_starts), len(filtered))
        boxes = np.empty(len(filtered) // 2 + 2 * len(bounds), _BOX)
        count = _runs_above(
            filtered.onsets, filtered.offsets, filtered.values, plain, bounds, self._extents, self._open, last, boxes
        )
        onsets, offsets = boxes["onset"][:count].copy(), boxes["offset"][:count].copy()
        return Track(onsets, offsets, boxes["area"][:count] / (offsets - onsets))

    @property
    def needed(self) -> Ints:
        needed: Ints = self.reached - self._halves
        return needed

    @property
    def settled(self) -> Ints:
        return np.where(self._open["offset"] > self._open["onset"], self._open["onset"], self.reached)


@lean
def _runs_above(
    onsets: Ints,
    offsets: Ints,
    filtered: Floats,
    plain: Floats,
    bounds: Ints,
    extents: Floats,
    open_boxes: NDArray[Any],
    last: bool,
    boxes: NDArray[Any],
) -> int:
    count = 0
    for lane in range(len(extents)):
        box, stop = open_boxes[lane], bounds[lane + 1]
        onset, offset, area = box["onset"], box["offset"], box["area"]
        for row in range(bounds[lane], stop + int(last)):
            if row < stop and filtered[row] > extents[lane]:
                if offset == onset:
                    onset, area = onsets[row], 0.0
                offset = offsets[row]
                # A frame of −∞ that the filter bridged would leave the box undetectable.
                area += (plain[row] if plain[row] > -np.inf else filtered[row]) * (offset - onsets[row])
            elif offset > onset:
                boxes[count]["onset"], boxes[count]["offset"], boxes[count]["area"] = onset, offset, area
                count, onset = count + 1, offset
        box["onset"], box["offset"], box["area"] = onset, offset, area
    return count
