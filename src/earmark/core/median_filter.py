"""The median filter in continuous time, which filter-independent PSDS and three boxing methods share.

Each frame counts by its overlap with the window, the score is −∞ outside the recording, and an exact tie takes the
lower value. With unequal frames the median can change within a frame.
"""

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free, inlined
from earmark.core.tracks import NEVER, Track

MEDIAN_LENGTHS = tuple(step / 5 for step in range(11))
"""The filter lengths in seconds that the papers try: 0 to 2."""


def median_filter(
    frames: Track, bounds: Ints, halves: Ints, *, done: Ints | None = None, last: bool = True
) -> tuple[Track, Floats]:
    """The filtered frames, split where the median changes, and the unfiltered score of each part.

    Sequence i has the frames `bounds[i]:bounds[i + 1]` and a window that reaches `halves[i]` to either side. To filter
    in steps, pass `done`, the time up to which each sequence is filtered, which this moves on; until `last`, frames
    whose window is still incomplete wait.
    """
    done = np.full(len(halves), -NEVER) if done is None else done
    room = len(frames) + len(frames) // 8
    while True:
        onsets, offsets, medians, plain = (np.empty(room, kind) for kind in (np.int64, np.int64, float, float))
        reached = done.copy()
        count = _filter(
            frames.onsets, frames.offsets, frames.values, bounds, halves, reached, last, onsets, offsets, medians, plain
        )
        if count <= room:
            done[:] = reached
            return Track(onsets[:count], offsets[:count], medians[:count], "frames"), plain[:count]
        room = count


@allocation_free
def _filter(
    onsets: Ints,
    offsets: Ints,
    values: Floats,
    bounds: Ints,
    halves: Ints,
    done: Ints,
    last: bool,
    out_onsets: Ints,
    out_offsets: Ints,
    out_medians: Floats,
    out_plain: Floats,
) -> int:
    """Slides the window while keeping how much of it lies above the median, and how much at or above it.

    Both change at a steady rate between frame edges. The median moves to the next value when either crosses half.
    """
    count = 0
    for sequence in range(len(halves)):
        first, stop, half = bounds[sequence], bounds[sequence + 1], halves[sequence]
        if first == stop:
            continue
        now = max(done[sequence], onsets[first])
        behind, ahead = first - 1, first
        leaving, next_behind = -np.inf, onsets[first] + half
        entering, next_ahead = values[first], offsets[first] - half
        median, above, not_below = -np.inf, 0, 2 * half
        for frame in range(first, stop):
            if onsets[frame] >= now + half:
                break
            if values[frame] > median:
                above += max(0, min(offsets[frame], now + half) - max(onsets[frame], now - half))
        for frame in range(first, stop):
            end = offsets[frame]
            if not last and end + half > offsets[stop - 1]:
                break
            written = np.nan
            while now < end:
                while next_behind <= now:
                    behind += 1
                    leaving, next_behind = values[behind], offsets[behind] + half
                while next_ahead <= now:
                    ahead += 1
                    entering, next_ahead = (values[ahead], offsets[ahead] - half) if ahead < stop else (-np.inf, NEVER)
                then = min(end, next_behind, next_ahead)
                rise = int(entering > median) - int(leaving > median)
                fall = int(leaving >= median) - int(entering >= median)
                if half == 0:
                    median, then = values[frame], end
                elif above > half or (above == half and rise > 0) or not_below < half + int(fall >= 0):
                    direction = 1.0 if above > half or (above == half and rise > 0) else -1.0
                    median, share = _next_value(
                        onsets, offsets, values, max(behind, first), min(ahead + 1, stop), now, half, median, direction
                    )
                    if direction > 0:
                        above, not_below = above - share, above
                    else:
                        above, not_below = not_below, 2 * half if median == -np.inf else not_below + share
                    continue
                else:
                    if rise > 0:
                        then = min(then, now + half - above)
                    if fall > 0:
                        then = min(then, now + not_below - half)
                    above += rise * (then - now)
                    not_below -= fall * (then - now)
                if median != written:
                    count, written = count + 1, median
                    if count <= len(out_onsets):
                        out_onsets[count - 1], out_medians[count - 1], out_plain[count - 1] = now, median, values[frame]
                if count <= len(out_onsets):
                    out_offsets[count - 1] = then
                now = then
        done[sequence] = now
    return count


@inlined
def _next_value(
    onsets: Ints, offsets: Ints, values: Floats, first: int, stop: int, now: int, half: int, value: float, sign: float
) -> tuple[float, int]:
    """The window's nearest value above (`sign` 1) or below (−1) the given one, and for how long it holds."""
    window, nearest = values[first:stop], np.inf
    for position in range(len(window)):
        other = sign * window[position]
        other = other if other > sign * value else np.inf
        nearest = other if other < nearest else nearest
    starts, ends, share = onsets[first:stop], offsets[first:stop], 0
    for position in range(len(window)):
        overlap = min(ends[position], now + half) - max(starts[position], now - half)
        share += overlap if window[position] == sign * nearest else 0
    return sign * nearest, share
