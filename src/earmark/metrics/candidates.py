"""Every detection that any threshold gives, each listed once."""

from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free
from earmark.core.tracks import Track


class Candidates(NamedTuple):
    """Detections in order of recording. Those without length are placeholders, which count for nothing."""

    onsets: Ints
    offsets: Ints
    levels: Floats
    """A candidate appears once the threshold falls below its level."""
    parents: Ints
    """It vanishes when this one appears, or never where that is -1."""


def candidates_of(track: Track) -> Candidates:
    """A frame stands for the run around it that scores at least as high, so n frames give n candidates."""
    count = len(track)
    if track.kind == "boxes":
        return Candidates(track.onsets, track.offsets, track.values, np.full(count, -1, np.int32))
    if track.kind == "points":
        # Each detection gives way to a placeholder at the next operating point.
        onsets, offsets, levels = track.onsets.repeat(2), track.offsets.repeat(2), track.values.repeat(2)
        parents = np.arange(1, 2 * count + 1, dtype=np.int32)
        offsets[1::2], levels[1::2], parents[1::2] = track.onsets, track.values - 1, -1
        return Candidates(onsets, offsets, levels, parents)
    runs = Candidates(np.empty(count, np.int64), np.empty(count, np.int64), track.values, np.empty(count, np.int32))
    _nest(track.onsets, track.offsets, track.values, runs.onsets, runs.offsets, runs.parents, np.empty(count, np.int32))
    return runs


@allocation_free
def _nest(onsets: Ints, offsets: Ints, values: Floats, starts: Ints, ends: Ints, parents: Ints, stack: Ints) -> None:
    """The stack holds the runs that are still growing, lowest first. A frame ends those that are not below it."""
    depth = 0
    for frame in range(len(values)):
        value, start = values[frame], onsets[frame]
        while depth and values[stack[depth - 1]] >= value:
            depth -= 1
            run = stack[depth]
            start = starts[run]
            # A run that ties with the frame is no detection of its own.
            ends[run] = onsets[frame] if values[run] > value else start
            parents[run] = stack[depth - 1] if depth and values[stack[depth - 1]] >= value else frame
        starts[frame], stack[depth] = start, frame
        depth += 1
        if frame + 1 == len(values) or onsets[frame + 1] != offsets[frame]:
            for place in range(depth):
                ends[stack[place]] = offsets[frame]
                parents[stack[place]] = stack[place - 1] if place else -1
            depth = 0
