"""What a page lists: the boxes and, where it is known, the truth."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.events import Events

# An archive has millions of candidates, nearly all with a confidence near 0. Detected boxes are never left out.
MOST_ROWS = 200_000


class Kind(IntEnum):
    """As `KIND` in data.js."""

    BOX = 0
    HIT = 1
    FALSE_ALARM = 2
    TRUTH = 3


@dataclass(frozen=True)
class Rows:
    events: Events
    """A true event's confidence is the highest threshold that finds it, and it is detected if it is found."""
    kinds: Ints
    left_out: int

    @classmethod
    def of(cls, events: Events, kinds: Ints | None = None, *, most: int = MOST_ROWS) -> Self:
        """These events, less the weakest candidates where there are too many."""
        kinds = np.full(len(events), Kind.BOX) if kinds is None else kinds
        keep = np.ones(len(events), bool)
        if events.detected is not None and events.confidences is not None:
            spare = np.flatnonzero(~events.detected & (kinds != Kind.TRUTH))
            keep[spare[np.argsort(events.confidences[spare], kind="stable")[: max(len(events) - most, 0)]]] = False
        return cls(events if keep.all() else events.where(keep), kinds[keep], int((~keep).sum()))

    def best(self, count: int) -> Ints:
        """The most confident detections."""
        events = self.events
        rows = np.flatnonzero((self.kinds != Kind.TRUTH) & (True if events.detected is None else events.detected))
        order = slice(None) if events.confidences is None else np.argsort(-events.confidences[rows], kind="stable")
        return rows[order][:count]

    def by_interest(self) -> Ints:
        """Errors, then detections, then other candidates. Within each, the classes take turns, best event first."""
        events, is_truth = self.events, self.kinds == Kind.TRUTH
        detected = np.ones(len(events), bool) if events.detected is None else events.detected
        is_error = np.where(is_truth, ~detected, detected & (self.kinds == Kind.FALSE_ALARM))
        tiers = np.where(is_error, 0, np.where(detected, 1, 2))
        groups = (tiers * 2 + is_truth) * len(events.classes) + events.labels
        confidences = np.zeros(len(events)) if events.confidences is None else events.confidences
        order = np.lexsort((-confidences, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        chosen: Ints = order[np.lexsort((ranks, tiers[order]))]
        return chosen
