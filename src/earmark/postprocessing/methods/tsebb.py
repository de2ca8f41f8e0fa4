"""tSEBBs: boxes from a fixed threshold on median-filtered frames (Ebbers et al. 2024, §3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free
from earmark.core.limits import MAX_FILTER_FRAMES
from earmark.core.median_filter import MEDIAN_LENGTHS, median_filter
from earmark.core.tracks import NEVER, SECOND, Track
from earmark.postprocessing.methods.base import (
    TWENTIETHS,
    Grid,
    GridSearch,
    Setting,
    Trial,
    per_sequence,
    same_setting,
)

FILTER_GRID: Grid = {"length": MEDIAN_LENGTHS, "frames": ()}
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

    grid: ClassVar[Grid] = {**FILTER_GRID, "extent": TWENTIETHS}

    def __post_init__(self) -> None:
        self._require("length", 0, 86_400)
        self._require("frames", 1, MAX_FILTER_FRAMES)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "ThresholdBoxer":
        return ThresholdBoxer(settings, choice)

    @classmethod
    def search(cls, search: GridSearch) -> list[Trial]:
        choice, starts = same_setting(search.bounds), search.frames.onsets[search.bounds[:-1]]

        def trials() -> Iterator[Trial]:
            for length in filter_lengths(search.grid):
                filtered = cls.boxer([cls(**length)], choice).filter(search.frames, search.bounds, True)
                for setting in (cls(**length, extent=extent) for extent in search.grid["extent"]):
                    yield Trial(setting, cls.boxer([setting], choice).runs(*filtered, starts, True))

        return search.best(trials())


def filter_lengths(grid: Grid) -> list[dict[str, Any]]:
    """Each length of a grid as a setting's field, in seconds or in frames."""
    return [{key: value} for key in ("length", "frames") for value in grid[key]]


class ThresholdBoxer:
    """Filters the frames, then finds the runs above a threshold."""

    def __init__(self, settings: Sequence[TSebb], choice: Ints) -> None:
        self._lengths, self._frames = per_sequence(settings, choice, "length"), per_sequence(settings, choice, "frames")
        self._extents = per_sequence(settings, choice, "extent")
        self._halves: Ints = np.empty(0, np.int64)
        self.reached = np.full(len(choice), -NEVER)
        """Per sequence, the time up to which the frames are filtered."""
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

    def runs(self, filtered: Track, plain: Floats, sequence_starts: Ints, last: bool) -> Track:
        """The second step."""
        bounds = np.append(np.searchsorted(filtered.onsets, sequence_starts), len(filtered))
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


@allocation_free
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
    for sequence in range(len(extents)):
        box, stop = open_boxes[sequence], bounds[sequence + 1]
        onset, offset, area = box["onset"], box["offset"], box["area"]
        for row in range(bounds[sequence], stop + int(last)):
            if row < stop and filtered[row] > extents[sequence]:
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
