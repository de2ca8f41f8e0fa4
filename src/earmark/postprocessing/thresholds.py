"""Decision thresholds that a handful of events cannot spoil.

All classes start at 0.5. They move together as far as their pooled events support it, and then each as far as its own
events do. Support means that the gain exceeds what chance would give among the boxes that change sides.
"""

from collections.abc import Sequence

import numpy as np

from earmark.metrics.measures import figure_of, pool
from earmark.metrics.sweep import Counts, Sweep

USUAL = 0.5
_STANDARD_ERRORS = 2


def shared_thresholds(sweeps: Sequence[Sweep], sample: int) -> list[float]:
    """Each class's threshold for a high pooled F1 in this sample."""
    pooled = pool(sweeps)
    counts = pooled.counts(sample)
    f1 = float(figure_of("f1", counts.hits, counts.alarms, pooled.truths[sample]).max())
    shared = _moved(USUAL, counts, f1)
    return [_moved(shared, sweep.counts(sample), f1) for sweep in sweeps]


def noise_margin(events: float) -> float:
    """How far a figure from 0 to 1 may differ by chance alone, over so many events: its largest standard error."""
    return float(0.5 / np.sqrt(max(events, 1)))


def _moved(threshold: float, counts: Counts, f1: float) -> float:
    """A box raises F1 where its chance of being right exceeds half of it, which sets the worth of hits and alarms."""
    start = np.count_nonzero(counts.levels[1:] > threshold)
    hits, alarms = counts.hits - counts.hits[start], counts.alarms - counts.alarms[start]
    worth, cost = 1 - f1 / 2, f1 / 2
    chance = np.sqrt(worth**2 * np.abs(hits) + cost**2 * np.abs(alarms))
    merits = worth * hits - cost * alarms - _STANDARD_ERRORS * chance
    return counts.threshold(int(merits.argmax())) if merits.max() > 0 else threshold
