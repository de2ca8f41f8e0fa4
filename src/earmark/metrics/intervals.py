"""An interval for a pooled F1 that holds up with few events or few recordings, where a bootstrap is far too narrow.

F1 is a function of the share of hits among hits, false alarms and missed events. That share gets Wilson's interval, for
as many independent events as would vary as much as the recordings do (Kish's design effect).
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.tracks import recordings_of
from earmark.metrics.criteria import Case, Iou
from earmark.metrics.results import LEVEL
from earmark.metrics.sweep import ALARM, HIT

_LEAST_DESIGN_EFFECT = 2
"""A wrong class or edge counts twice: as a false alarm and as a missed event."""


class Tally(NamedTuple):
    """Counts per recording, pooled over classes."""

    hits: Ints
    alarms: Ints
    truths: Ints

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        """Of the classes' decided events, paired by intersection over union."""
        recordings = len(cases[0].truth.ends)
        changes = np.concatenate([case.decided.sweep(Iou()).changes for case in cases])
        hits, alarms = (
            np.bincount(changes["recording"], changes["amount"] * (changes["kind"] == kind), recordings)
            for kind in (HIT, ALARM)
        )
        onsets = np.concatenate([case.truth.unmerged[case.label][0] for case in cases])
        return cls(hits, alarms, np.bincount(recordings_of(onsets), minlength=recordings))

    @property
    def f1(self) -> float:
        return _f1(self.hits.sum() / max((self.alarms + self.truths).sum(), 1))

    @property
    def interval(self) -> tuple[float, float]:
        trials = self.alarms + self.truths
        total, used = trials.sum(), np.count_nonzero(trials)
        share, design_effect = self.hits.sum() / total, float(_LEAST_DESIGN_EFFECT)
        if used > 1 and 0 < share < 1:
            variance = np.square(self.hits - share * trials).sum() * used / (used - 1)
            design_effect = max(variance / (total * share * (1 - share)), design_effect)
        pull = NormalDist().inv_cdf((1 + LEVEL) / 2) ** 2 * design_effect / total
        middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return _f1(max((middle - half) / (1 + pull), 0)), _f1(min((middle + half) / (1 + pull), 1))


def _f1(share: float) -> float:
    return float(2 * share / (1 + share))
