"""Settling overlaps between the boxes of one class. Boxes are in order of onset, and of equals the earlier wins."""

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.compiled import lean

UNDECIDED, KEPT, DROPPED = 0, 1, 2


def suppress(onsets: Ints, offsets: Ints, merits: Floats, complete: Bools) -> Ints:
    """Greedy non-maximum suppression: each box's fate. Boxes yet to come may overlap those that are not `complete`."""
    fates = np.zeros(len(onsets), np.int64)
    order = np.argsort(-merits, kind="stable")
    _suppress(onsets, offsets, _first_rivals(onsets, offsets), order, ~complete, fates)
    return fates


def give_way(onsets: Ints, offsets: Ints, ranks: Floats) -> tuple[Ints, Ints, Bools]:
    """Each box without what boxes of higher rank cover, and whether most of it is left."""
    starts, stops = onsets.copy(), offsets.copy()
    _give_way(onsets, offsets, _first_rivals(onsets, offsets), ranks, starts, stops)
    return starts, stops, 2 * (stops - starts) > offsets - onsets


def _first_rivals(onsets: Ints, offsets: Ints) -> Ints:
    """Per box, the first one that reaches into it."""
    return np.searchsorted(np.maximum.accumulate(offsets), onsets, side="right")


@lean
def _suppress(onsets: Ints, offsets: Ints, firsts: Ints, order: Ints, in_doubt: Bools, fates: Ints) -> None:
    """From the best box down. One that is in doubt puts its lesser rivals in doubt."""
    for box in order:
        if fates[box] == DROPPED:
            continue
        doubt, rival = in_doubt[box], firsts[box]
        while rival < len(onsets) and onsets[rival] < offsets[box]:
            if offsets[rival] > onsets[box]:
                if doubt:
                    in_doubt[rival] = True
                else:
                    fates[rival] = KEPT if rival == box else DROPPED
            rival += 1


@lean
def _give_way(onsets: Ints, offsets: Ints, firsts: Ints, ranks: Floats, starts: Ints, stops: Ints) -> None:
    for box in range(len(onsets)):
        rival = firsts[box]
        while rival < len(onsets) and onsets[rival] < stops[box]:
            if offsets[rival] > starts[box] and (
                ranks[rival] > ranks[box] or (ranks[rival] == ranks[box] and rival < box)
            ):
                if onsets[rival] - starts[box] > stops[box] - offsets[rival]:
                    stops[box] = onsets[rival]
                else:
                    starts[box] = offsets[rival]
            rival += 1
