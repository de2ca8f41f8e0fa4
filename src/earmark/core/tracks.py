"""One class's frames or boxes in a whole data set, on a single axis of whole microseconds.

Each recording has its own range of that axis, far from the next: the high bits of a place number the recording. Times
then compare exactly, and one sorted search serves all recordings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_DAYS, MAX_RECORDINGS, MAX_SECONDS, check_count
from earmark.core.masking import mask_by_clip, require_clip_scores
from earmark.core.scores import Scores

SECOND = 1_000_000
HOUR = 3600 * SECOND
RECORDING_BITS = 42
ORIGIN = 1 << 36
"""Where time 0 lies in a recording's range, which leaves room for negative times."""
LONGEST = MAX_SECONDS * SECOND
NEVER = 1 << 62
BYTES_PER_FRAME = 300
"""About the most that boxing or measuring one class needs."""

_COLUMNS = ("onsets", "offsets", "values", "detected", "trusted")


def to_ticks(seconds: Any) -> Any:
    """Seconds as whole microseconds."""
    return np.rint(np.multiply(seconds, SECOND, dtype=np.float64)).astype(np.int64)


def recording_origins(count: int) -> Ints:
    """Where time 0 of each recording lies."""
    check_count(count, MAX_RECORDINGS, "recordings", "one call")
    return (np.arange(count, dtype=np.int64) << RECORDING_BITS) + ORIGIN


def on_axis(seconds: Floats, bounds: Ints) -> Ints:
    """Times within recordings as places on the axis. Recording i has `seconds[bounds[i]:bounds[i + 1]]`."""
    if len(seconds) and not -ORIGIN / 2 < seconds.min() * SECOND <= seconds.max() * SECOND < LONGEST:
        raise EarmarkError(
            f"times run from {seconds.min()} to {seconds.max()}: they must be seconds from the start of a recording"
            f" of at most {MAX_DAYS} days"
        )
    places: Ints = to_ticks(seconds)
    places += np.repeat(recording_origins(len(bounds) - 1), np.diff(bounds))
    return places


def recordings_of(places: Ints) -> Ints:
    """The recording that each place lies in."""
    return places >> RECORDING_BITS


def seconds_of(places: Ints) -> Floats:
    """Each place's time within its recording."""
    return ((places & ((1 << RECORDING_BITS) - 1)) - ORIGIN) / SECOND


def merge_stretches(onsets: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """Stretches in order of onset, with those that overlap or touch made one."""
    reach = np.maximum.accumulate(offsets)
    apart = np.ones(len(onsets) + 1, bool)
    apart[1:-1] = onsets[1:] > reach[:-1]
    return onsets[apart[:-1]], reach[apart[1:]]


@dataclass(frozen=True, slots=True)
class Track:
    """Stretches of time with a value each, in order of onset."""

    onsets: Ints
    offsets: Ints
    values: Floats
    kind: Literal["frames", "boxes", "points"] = "boxes"
    """Neighbouring frames above a threshold join into one detection, and boxes stay as they are. Points are the
    detections of several operating points, each with its point's number as the value."""
    detected: Bools | None = None
    """Which stretches pass the decision threshold."""
    trusted: Bools | None = None
    """Which stretches pass the lowest threshold that non-oracle PSDS may use. Without it, all do."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The stretches of several tracks of one kind."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns()
        }
        return replace(parts[0], **columns).where(np.argsort(columns["onsets"], kind="stable"))

    def __len__(self) -> int:
        return len(self.onsets)

    def where(self, rows: Ints | Bools) -> Self:
        """The chosen stretches."""
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    def within(self, onsets: Ints, offsets: Ints) -> Self:
        """The parts that lie in the given stretches, which are sorted and apart."""
        first = np.searchsorted(offsets, self.onsets, side="right")
        counts = np.maximum(np.searchsorted(onsets, self.offsets) - first, 0)
        rows = np.repeat(np.arange(len(self)), counts)
        stretches = np.arange(len(rows)) + (first - bounds_of(counts)[:-1])[rows]
        parts = self.where(rows)
        parts = replace(
            parts,
            onsets=np.maximum(parts.onsets, onsets[stretches]),
            offsets=np.minimum(parts.offsets, offsets[stretches]),
        )
        return parts if self.kind == "frames" else parts.where(np.argsort(parts.onsets, kind="stable"))

    def at(self, threshold: float) -> Self:
        """This track with a decision threshold."""
        return replace(self, detected=self.values > threshold)

    def decided(self) -> "Track":
        """The detected events, as boxes of confidence 1."""
        rows = np.arange(len(self)) if self.detected is None else np.flatnonzero(self.detected)
        onsets, offsets = self.onsets[rows], self.offsets[rows]
        if self.kind == "frames":
            onsets, offsets = merge_stretches(onsets, offsets)
        return Track(onsets, offsets, np.ones(len(onsets)))

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}


class FrameTracks:
    """Each class's frames as a track. The time axis is shared, and a class's scores are copied only when asked for."""

    def __init__(self, scores: Scores, *, clip_mask: bool = False) -> None:
        self.scores = scores
        self._clip_scores = require_clip_scores(scores.clip_scores) if clip_mask else None
        self.memory_each = len(scores.values) * BYTES_PER_FRAME
        edges, bounds = on_axis(scores.edges, scores.edge_bounds), scores.edge_bounds
        within = np.ones(len(edges) - 1, bool)
        within[bounds[1:-1] - 1] = False
        self._onsets, self._offsets = edges[:-1][within], edges[1:][within]

    def __getitem__(self, label: int) -> Track:
        values: Floats = self.scores.values[:, label].astype(np.float64)
        if self._clip_scores is not None:
            values = mask_by_clip(values, np.repeat(self._clip_scores[:, label], np.diff(self.scores.bounds)))
        return Track(self._onsets, self._offsets, values, "frames")
