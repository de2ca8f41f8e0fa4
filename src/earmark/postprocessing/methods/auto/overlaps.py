"""Settling overlaps between the boxes of one class. Boxes are in order of onset, and of equals the earlier wins."""

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.compiled import allocation_free

UNDECIDED, KEPT, DROPPED = 0, 1, 2


def suppress(onsets: Ints, offsets: Ints, merits: Floats, complete: Bools) -> Ints:
    """Greedy non-maximum suppression: each box's fate. Boxes yet to come may overlap those that are not `complete`."""
    fates = np.zeros(len(onsets), np.int64)
    order = np.argsort(-merits, kind="stable")
    _suppress(onsets, offsets, _first_overlapping(onsets, offsets), order, ~complete, fates)
    return fates


def give_way(onsets: Ints, offsets: Ints, ranks: Floats) -> tuple[Ints, Ints, Bools]:
    """Each box without what boxes of higher rank cover, and whether most of it is left."""
    starts, stops = onsets.copy(), offsets.copy()
    _give_way(onsets, offsets, _first_overlapping(onsets, offsets), ranks, starts, stops)
    return starts, stops, 2 * (stops - starts) > offsets - onsets


def _first_overlapping(onsets: Ints, offsets: Ints) -> Ints:
    """Per box, the first one that reaches into it."""
    return np.searchsorted(np.maximum.accumulate(offsets), onsets, side="right")


@allocation_free
def _suppress(onsets: Ints, offsets: Ints, firsts: Ints, order: Ints, in_doubt: Bools, fates: Ints) -> None:
    """From the best box down. One that is in doubt puts the lesser boxes that it overlaps in doubt."""
    for box in order:
        if fates[box] == DROPPED:
            continue
        doubt, other = in_doubt[box], firsts[box]
        while other < len(onsets) and onsets[other] < offsets[box]:
            if offsets[other] > onsets[box]:
                if doubt:
                    in_doubt[other] = True
                else:
                    fates[other] = KEPT if other == box else DROPPED
            other += 1


@allocation_free
def _give_way(onsets: Ints, offsets: Ints, firsts: Ints, ranks: Floats, starts: Ints, stops: Ints) -> None:
    for box in range(len(onsets)):
        other = firsts[box]
        while other < len(onsets) and onsets[other] < stops[box]:
            if offsets[other] > starts[box] and (
                ranks[other] > ranks[box] or (ranks[other] == ranks[box] and other < box)
            ):
                if onsets[other] - starts[box] > stops[box] - offsets[other]:
                    stops[box] = onsets[other]
                else:
                    starts[box] = offsets[other]
            other += 1
