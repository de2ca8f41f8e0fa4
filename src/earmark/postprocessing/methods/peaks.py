"""Boxes around peaks: a box is the run of frames above a share of its own peak, however high that is.

For a peak near 1 that is the usual threshold of 0.5. A faint event gets the same edges that it would have if it were
loud, and two events part wherever the score between them falls to that share of the lower peak.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free, in_threads
from earmark.core.tracks import NEVER, SECOND, Track, recordings_of
from earmark.metrics.criteria import Case
from earmark.metrics.measures import figure_of, pool
from earmark.metrics.truth import Truth
from earmark.postprocessing.methods.base import Fitted, Grid, JointSearch, Setting, Trial, per_sequence
from earmark.postprocessing.thresholds import noise_margin

LOWEST_PEAK = 0.02
REACH = 128
"""Frames that an onset is sought back from a peak, which bounds what a stream must keep."""
_SHORT = 0.1
"""The quantile of a class's lengths below which a box is doubted."""
_STATE = np.dtype(
    [("reached", "i8"), ("age", "i8"), ("extreme", "f8"), ("onset", "i8"), ("start", "i8"), ("area", "f8")]
)
_BOX = np.dtype([("onset", "i8"), ("offset", "i8"), ("confidence", "f8")])


@dataclass(frozen=True)
class Peaks(Setting):
    """A box's confidence is its frames' mean score. Its edges lie between frames, where the score crosses the share."""

    share: float = 0.5
    """Of the peak, which a box's frames exceed."""
    shortest: float = 0.0
    """Seconds. A shorter box loses confidence in proportion."""

    grid: ClassVar[Grid] = {"share": (0.2, 0.35, 0.5, 0.65)}
    shares_thresholds: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._require("share", 0.01, 0.99)
        self._require("shortest", 0, 86_400)

    @classmethod
    def for_events(cls, lengths: Floats) -> Self:
        """For a class whose events are this many seconds long. A few tell little of how short one can be."""
        if not len(lengths):
            return cls()
        return cls(shortest=round(float(np.quantile(lengths, _SHORT)) * len(lengths) / (len(lengths) + 1), 6))

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "PeakBoxer":
        return PeakBoxer(settings, choice)

    @classmethod
    def fit_together(cls, search: JointSearch) -> Iterator[Fitted]:
        """One share for all classes, which stays at a half unless another finds clearly more events."""
        frames, samples, shares = search.frames, search.samples, search.grid["share"]

        def cases_of(label: int) -> list[Case]:
            tracks = (cls(share).track(frames[label], frames.scores.bounds) for share in shares)
            return [Case(track, samples, label) for track in tracks]

        cases = in_threads(cases_of, search.labels, memory_each=frames.memory_each)
        merits = [
            _merits(of_share, search, share) for share, of_share in zip(shares, zip(*cases, strict=True), strict=True)
        ]

        def trial(label: int, by_share: Sequence[Case], sample: int, choice: int) -> Trial:
            given = search.start and search.start[label]
            setting = given if isinstance(given, cls) else cls.for_events(_lengths(samples, label, sample))
            return Trial(replace(setting, share=shares[choice]), _doubt_short(by_share[choice].track, setting.shortest))

        choices = np.argmax(merits, axis=0).tolist()
        yield {
            label: [trial(label, by_share, *chosen) for chosen in enumerate(choices)]
            for label, by_share in zip(search.labels, cases, strict=True)
        }


def _merits(cases: Sequence[Case], search: JointSearch, share: float) -> list[float]:
    """Per sample: the best pooled F1, less what chance could add unless the share is the usual one."""
    sweep = pool([case.sweep(search.criterion) for case in cases])
    return [
        float(figure_of("f1", *sweep.counts(sample)[1:], truths).max()) - noise_margin(truths) * (share != Peaks.share)
        for sample, truths in enumerate(sweep.truths)
    ]


def _lengths(samples: Truth, label: int, sample: int) -> Floats:
    onsets, offsets = samples.unmerged[label]
    lengths: Floats = (offsets - onsets)[samples.weights[sample, recordings_of(onsets)] > 0] / SECOND
    return lengths


def _doubt_short(boxes: Track, shortest: float | Floats) -> Track:
    lengths = (boxes.offsets - boxes.onsets) / SECOND
    return replace(boxes, values=boxes.values * (lengths / np.maximum(lengths, shortest)))


class PeakBoxer:
    """Follows the scores down to a trough, up to a peak, and down again to the share of that peak."""

    def __init__(self, settings: Sequence[Peaks], choice: Ints) -> None:
        self._shares, self._shortest = (per_sequence(settings, choice, name) for name in ("share", "shortest"))
        self._states = np.zeros(len(choice), _STATE)
        self._states["reached"] = -NEVER
        self.needed = np.full(len(choice), -NEVER)

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        rows = np.empty(len(frames) // 2 + 2 * len(bounds), _BOX)
        rows = rows[
            : _follow(frames.onsets, frames.offsets, frames.values, bounds, self._shares, self._states, last, rows)
        ]
        boxes = Track(rows["onset"].copy(), rows["offset"].copy(), rows["confidence"].copy())
        self.needed = frames.onsets[np.maximum(bounds[1:] - REACH - 1, bounds[:-1])]
        sequences = np.searchsorted(frames.offsets[bounds[1:] - 1], boxes.onsets)
        return _doubt_short(boxes, self._shortest[sequences])

    @property
    def settled(self) -> Ints:
        return np.where(self._states["age"] > 0, self._states["onset"], np.maximum(self._states["onset"], self.needed))


@allocation_free
def _follow(
    onsets: Ints,
    offsets: Ints,
    values: Floats,
    bounds: Ints,
    shares: Floats,
    states: NDArray[Any],
    last: bool,
    boxes: NDArray[Any],
) -> int:
    """`age` counts the frames of the open box. Without one, `extreme` and `onset` are the trough's."""
    count = 0
    for sequence in range(len(shares)):
        state, share, first, stop = states[sequence], shares[sequence], bounds[sequence], bounds[sequence + 1]
        age, extreme, onset, start, area = state["age"], state["extreme"], state["onset"], state["start"], state["area"]
        row = first
        while row < stop and offsets[row] <= state["reached"]:
            row += 1
        while row < stop + int(last):
            value = values[row] if row < stop else 0.0
            if age and value <= share * extreme:
                offset = _crossing(onsets, offsets, values, row, share * extreme) if row < stop else offsets[row - 1]
                if offset > onset and offsets[row - 1] > start:
                    boxes[count]["onset"], boxes[count]["offset"] = onset, offset
                    boxes[count]["confidence"] = area / (offsets[row - 1] - start)
                    count += 1
                age, extreme = 0, np.inf
            if row == stop:
                break
            rises = value > extreme if age else value > LOWEST_PEAK and share * value >= extreme
            if rises and age < REACH:
                earliest, extreme, area, age = max(row - (age or REACH) + int(not age), first), value, 0.0, 0
                while row - age >= earliest and values[row - age] > share * value:
                    area += values[row - age] * (offsets[row - age] - onsets[row - age])
                    age += 1
                onset = start = onsets[row - age + 1]
                if row - age >= first and values[row - age] <= share * value:
                    onset = _crossing(onsets, offsets, values, row - age + 1, share * value)
            elif age:
                age, extreme, area = age + 1, max(extreme, value), area + value * (offsets[row] - onsets[row])
            elif value <= extreme or value <= share * LOWEST_PEAK:
                extreme, onset = value, onsets[row]
            row += 1
        state["age"], state["extreme"], state["onset"], state["start"], state["area"] = age, extreme, onset, start, area
        state["reached"] = offsets[stop - 1]
    return count


@allocation_free
def _crossing(onsets: Ints, offsets: Ints, values: Floats, row: int, level: float) -> int:
    """Where a line from the middle of the frame before to the middle of this one has a level."""
    before, after = max(values[row - 1], 0.0), max(values[row], 0.0)
    middle, distance = (onsets[row - 1] + offsets[row - 1]) // 2, (offsets[row] - onsets[row - 1]) / 2
    return int(middle + round(distance * (level - before) / (after - before)))
