"""cSEBBs: boxes from the turning points of a step filter, merged across shallow gaps (Ebbers et al. 2024, §3).

The filter's output Δ rises exactly where s(t + τ/2) − s(t) > s(t) − s(t − τ/2). Where it rises there is a gap, and
elsewhere a tentative event. As no running sum decides this, a stretch gives the same boxes wherever it lies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free
from earmark.core.errors import EarmarkError
from earmark.core.tracks import NEVER, Track, to_ticks
from earmark.postprocessing.methods.base import (
    Grid,
    GridSearch,
    Setting,
    Trial,
    per_sequence,
    same_setting,
)

# A tentative event, with the gap before it. Areas are scores times microseconds.
_EVENT = np.dtype([("onset", "i8"), ("offset", "i8"), *((name, "f8") for name in ("area", "peak", "gap_area", "gap"))])
STEP_RANGE = 0.0001, 3600
_NO_PEAK = -1.0
_NOTHING = np.array([(0, -NEVER, 0.0, _NO_PEAK, 0.0, np.inf)], _EVENT)
_RATIO_OFFSET = 1e-3
_SLACK = 2
"""Microseconds within which two times are one, so that rounded frame edges leave no slivers."""


@dataclass(frozen=True)
class CSebb(Setting):
    """A gap closes when the peaks on both sides exceed its lowest score by less than each merge threshold given."""

    step: float = 0.48
    """τ, the step filter's length in seconds."""
    merge_abs: float | None = None
    """γ as a difference."""
    merge_rel: float | None = None
    """γ as a ratio. It is 2 where neither is given."""

    grid: ClassVar[Grid] = {"step": (0.32, 0.48, 0.64), "merge_abs": (0.15, 0.2, 0.3), "merge_rel": (1.5, 2.0, 3.0)}

    def __post_init__(self) -> None:
        if self.merge_abs is None and self.merge_rel is None:
            object.__setattr__(self, "merge_rel", 2.0)
        self._require("step", *STEP_RANGE)
        self._require("merge_abs", 0)
        self._require("merge_rel", 1)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> "ChangeBoxer":
        return ChangeBoxer(settings, choice)

    @classmethod
    def search(cls, search: GridSearch) -> list[Trial]:
        check_range(search.frames)
        choice = same_setting(search.bounds)

        def trials() -> Iterator[Trial]:
            for step in search.grid["step"]:
                tentative = cls.boxer([cls(step)], choice).tentative(search.frames, search.bounds, True)
                for key in ("merge_abs", "merge_rel"):
                    for setting in (cls(step, **{key: value}) for value in search.grid[key]):
                        yield Trial(setting, cls.boxer([setting], choice).merge(tentative, True))

        return search.best(trials())


class Tentative(NamedTuple):
    """Unmerged events. They depend on τ alone, so a search finds them once for all γ."""

    events: NDArray[Any]
    bounds: Ints
    unfinished: NDArray[Any]
    """Per sequence, the event or gap that the frames so far end in. Its offset is the time reached."""


def check_range(frames: Track) -> None:
    low, high = frames.values.min(initial=1), frames.values.max(initial=0)
    if not (low >= 0 and high <= 1):
        raise EarmarkError(
            f"cSEBBs need scores from 0 to 1, and these include {low if low < 0 else high:g}:"
            " apply a sigmoid to logits first, or use the median filter"
        )


class ChangeBoxer:
    """Finds tentative events, then merges them. `longest` ends each sequence's boxes after so many microseconds."""

    def __init__(self, settings: Sequence[CSebb], choice: Ints, longest: Ints | None = None) -> None:
        self._longest = np.full(len(choice), NEVER) if longest is None else longest
        self.halves: Ints = to_ticks(per_sequence(settings, choice, "step") / 2)
        self._absolute = per_sequence(settings, choice, "merge_abs", np.inf)
        self._relative = per_sequence(settings, choice, "merge_rel", np.inf)
        self._unfinished, self._open = _NOTHING.repeat(len(choice)), _NOTHING.repeat(len(choice))

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        check_range(frames)
        return self.merge(self.tentative(frames, bounds, last), last)

    def tentative(self, frames: Track, bounds: Ints, last: bool) -> Tentative:
        events, ends = np.empty(3 * len(frames) // 2 + 2 * len(bounds), _EVENT), np.zeros(len(bounds), np.int64)
        sequences = frames.onsets, frames.offsets, frames.values, bounds
        _find_events(*sequences, self.halves, self._longest, self._unfinished, last, events, ends)
        return Tentative(events[: ends[-1]], ends, self._unfinished)

    def merge(self, tentative: Tentative, last: bool) -> Track:
        """The second step. The tentative events may be those of another boxer with the same τ."""
        self._unfinished = tentative.unfinished
        room = len(tentative.events) + len(self._open)
        onsets, offsets, means = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        rules = self._absolute, self._relative, self._longest
        count = _merge(*tentative, *rules, self._open, last, onsets, offsets, means)
        return Track(onsets[:count], offsets[:count], means[:count])

    @property
    def needed(self) -> Ints:
        needed: Ints = self._unfinished["offset"] - self.halves
        return needed

    @property
    def settled(self) -> Ints:
        settled: Ints = self.open_onsets()[0]
        return settled

    def open_onsets(self) -> Ints:
        """Per sequence, where its open box starts, and where its unfinished event does. No other box has started."""
        unfinished = self._unfinished
        upcoming = np.where(unfinished["peak"] == _NO_PEAK, unfinished["offset"], unfinished["onset"])
        return np.array([np.where(self._open["peak"] == _NO_PEAK, upcoming, self._open["onset"]), upcoming])


@allocation_free
def _find_events(
    onsets: Ints,
    offsets: Ints,
    values: Floats,
    bounds: Ints,
    halves: Ints,
    longest: Ints,
    unfinished: NDArray[Any],
    last: bool,
    events: NDArray[Any],
    ends: Ints,
) -> None:
    """Walks the pieces in which the scores behind, here and ahead are all constant."""
    count = 0
    for sequence in range(len(halves)):
        starts, stops = (
            onsets[bounds[sequence] : bounds[sequence + 1]],
            offsets[bounds[sequence] : bounds[sequence + 1]],
        )
        scores, half, state = values[bounds[sequence] : bounds[sequence + 1]], halves[sequence], unfinished[sequence]
        onset, area, peak, limit = state["onset"], state["area"], state["peak"], longest[sequence]
        now, gap_area, gap = max(state["offset"], starts[0]), state["gap_area"], state["gap"]
        # For each of the three: how many frames it has entered, its score, and when it enters the next.
        frames, one = np.uint64(len(scores)), np.uint64(1)
        n_behind = n_here = n_ahead = np.uint64(0)
        behind = here = ahead = 0.0
        next_behind, next_here, next_ahead = starts[0] + half, starts[0], starts[0] - half
        while True:
            if next_ahead <= now + _SLACK:
                if n_ahead < frames:
                    ahead, next_ahead, n_ahead = scores[n_ahead], stops[n_ahead] - half, n_ahead + one
                elif last:
                    ahead, next_ahead = 0.0, NEVER
                else:
                    break
            if next_here <= now + _SLACK and n_here < frames:
                here, next_here, n_here = scores[n_here], stops[n_here], n_here + one
            if next_behind <= now + _SLACK and n_behind < frames:
                behind, next_behind, n_behind = scores[n_behind], stops[n_behind] + half, n_behind + one
            then = min(next_behind, next_here, next_ahead)
            over = False
            if then <= now + _SLACK:
                over = last and n_here == frames and next_here <= now + _SLACK
                if not over:
                    continue
            if over or ahead - here > here - behind or (now - onset >= limit and peak != _NO_PEAK):
                if peak != _NO_PEAK:
                    event = events[count]
                    event["onset"], event["offset"], event["area"], event["peak"] = onset, now, area, peak
                    event["gap_area"], event["gap"] = gap_area, gap
                    count, area, peak, gap_area, gap = count + 1, 0.0, _NO_PEAK, 0.0, np.inf
                if over:
                    break
                gap_area += here * (then - now)
                gap = here if here < gap else gap
            else:
                onset = now if peak == _NO_PEAK else onset
                area += here * (then - now)
                peak = here if here > peak else peak
            now = then
        state["onset"], state["offset"], state["area"], state["peak"] = onset, now, area, peak
        state["gap_area"], state["gap"] = gap_area, gap
        ends[sequence + 1] = count


@allocation_free
def _merge(
    events: NDArray[Any],
    bounds: Ints,
    unfinished: NDArray[Any],
    absolute: Floats,
    relative: Floats,
    longest: Ints,
    open_boxes: NDArray[Any],
    last: bool,
    onsets: Ints,
    offsets: Ints,
    means: Floats,
) -> int:
    """Grows each sequence's open box by the events that follow it, until a gap is too deep."""
    count = 0
    for sequence in range(len(open_boxes)):
        box, stop = open_boxes[sequence], bounds[sequence + 1]
        onset, offset, area, peak = box["onset"], box["offset"], box["area"], box["peak"]
        for row in range(bounds[sequence], stop + 1):
            # An unfinished gap can only get deeper, so it may end the box already.
            event = events[row] if row < stop else unfinished[sequence]
            top, gap = max(peak, event["peak"]), event["gap"]
            shallow = (
                top - gap < absolute[sequence] and (top + _RATIO_OFFSET) / (gap + _RATIO_OFFSET) < relative[sequence]
            )
            if peak != _NO_PEAK and (
                not shallow or event["offset"] - onset > longest[sequence] or (last and row == stop)
            ):
                onsets[count], offsets[count], means[count] = onset, offset, min(area / (offset - onset), 1.0)
                count, peak = count + 1, _NO_PEAK
            if row < stop:
                if peak == _NO_PEAK:
                    onset, area = event["onset"], event["area"]
                else:
                    area += event["gap_area"] + event["area"]
                offset, peak = event["offset"], event["peak"]
        box["onset"], box["offset"], box["area"], box["peak"] = onset, offset, area, peak
    return count
