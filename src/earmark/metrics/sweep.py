"""The threshold sweep: how one class's counts change as the threshold falls.

A criterion lists the changes, each with its recording, and they are sorted once. Running totals under a weight per
recording then give the counts at every threshold for the whole set, for any folds, or for a bootstrap draw.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free

Changes = NDArray[Any]
CHANGE = np.dtype([("level", "f8"), ("recording", "i4"), ("kind", "i4"), ("amount", "i8")])
HIT, ALARM, CROSS = 0, 1, 2
"""Kinds of change. A cross-trigger of class k has the kind `CROSS + k`."""


class Counts(NamedTuple):
    """Point i detects what scores `levels[i]` or more. The first point detects nothing."""

    levels: Floats
    hits: Floats
    alarms: Floats

    def threshold(self, point: int) -> float:
        """Midway between a point's level and the next. Beyond the scores, 1 and 0 serve where they enclose them."""
        above, below = float(self.levels[point]), float(self.levels[min(point + 1, len(self.levels) - 1)])
        if len(self.levels) == 1:
            return 0.5
        if point + 1 == len(self.levels):
            below = 0.0 if above > 0 else above - 2
        if above == np.inf:
            above = 1.0 if below <= 1 else below + 2
        middle = (above + below) / 2
        return middle if middle < above else below


@dataclass(frozen=True, slots=True)
class Sweep:
    """Sorted changes, and the totals that they are measured against, per sample."""

    changes: Changes
    weights: Ints
    """Sample × recording."""
    truths: Floats
    hours: Floats
    negatives: Floats | None = None
    """Only segments and clips have these."""

    def counts(self, sample: int, costs: Floats | None = None) -> Counts:
        """Hits and false alarms at each threshold. With `costs` per kind, cross-triggers add to the alarms."""
        points = np.empty((3, len(self.changes) + 1))
        costs = np.array([0.0, 1.0]) if costs is None else costs
        return Counts(*points[:, : _count(self.changes, self.weights[sample], costs, points)])

    def totals(self) -> Floats:
        """Hits, then false alarms, per sample at the lowest threshold."""
        changes = self.changes[self.changes["kind"] < CROSS]
        sums = np.bincount(2 * changes["recording"] + changes["kind"], changes["amount"], 2 * self.weights.shape[1])
        touched = np.flatnonzero(sums[::2] + sums[1::2])
        totals: Floats = np.einsum("sr,rk->ks", self.weights[:, touched], sums.reshape(-1, 2)[touched])
        return totals

    def fewest_alarms(self, costs: Floats) -> Floats:
        """Sample × hits: the least cost of any threshold with that many hits or more. `costs` is sample × kind."""
        fewest = np.full((len(self.weights), int(self.truths.max()) + 1), np.inf)
        _find_fewest(self.changes, self.weights, costs, fewest)
        return fewest

    def areas(self, max_fpr: float = 1.0) -> Floats:
        """Per sample: Σ Δhits · precision, then the area under the ROC curve up to a rate, or NaN without one."""
        areas, points = np.empty((2, len(self.weights))), np.empty((3, len(self.changes) + 2))
        # Segments and clips that have no score tie for the last place.
        ends = np.empty((0, 2)) if self.negatives is None else np.stack([self.truths, self.negatives], 1, dtype=float)
        _integrate(self.changes, self.weights, np.array([0.0, 1.0]), ends, float(max_fpr), points, areas)
        return areas

    def only_at(self, thresholds: Floats) -> Self:
        """The sweep that stops only at these ascending thresholds."""
        passed = np.searchsorted(thresholds, self.changes["level"])
        changes = self.changes[passed > 0]
        changes["level"] = passed[passed > 0]
        return replace(self, changes=changes)


def filled(fill: Callable[[NDArray[Any]], int], room: int, dtype: np.dtype[Any] = CHANGE) -> NDArray[Any]:
    """The rows that a kernel writes. It returns how many it has, and runs again if they did not fit."""
    rows = np.empty(room, dtype)
    count = fill(rows)
    return rows[:count] if count <= room else filled(fill, count, dtype)


def in_order(changes: Changes) -> Changes:
    """Changes by falling level, without those at −∞, which no threshold reaches."""
    # Sorting integers that hold a level's leading bits and its row is several times faster than an argsort.
    keys, row_mask = np.empty(len(changes), np.int64), (1 << len(changes).bit_length()) - 1
    _pack(changes.view(np.int64), row_mask, keys)
    keys.sort()
    result = np.empty(len(changes), CHANGE)
    if not _unpack(changes, keys, row_mask, result):  # some levels differ only in the bits left out
        result = result.take(np.argsort(-result["level"], kind="stable"))
    return result[result["level"] > -np.inf] if len(result) and result[-1]["level"] == -np.inf else result


@allocation_free
def _pack(words: Ints, row_mask: int, keys: Ints) -> None:
    for row in range(len(keys)):
        bits = words[3 * row]
        rising = bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)
        keys[row] = (~rising & ~row_mask) | row


@allocation_free
def _unpack(changes: Changes, keys: Ints, row_mask: int, result: Changes) -> bool:
    """Whether the result is in order. The check has its own loop, so that the other has many loads in flight."""
    ordered = True
    for start in range(0, len(keys), 1024):
        for row in range(start, min(start + 1024, len(keys))):
            result[np.uint64(row)] = changes[np.uint64(keys[np.uint64(row)] & row_mask)]
        for row in range(max(start, 1), min(start + 1024, len(keys))):
            ordered &= result[row]["level"] <= result[row - 1]["level"]
    return ordered


@allocation_free
def _count(changes: Changes, weights: Ints, costs: Floats, points: Floats) -> int:
    point, level, hits, alarms = 0, np.nan, 0, 0.0
    points[0, 0], points[1, 0], points[2, 0] = np.inf, 0, 0
    for row in range(len(changes)):
        change = changes[row]
        weight = weights[change["recording"]]
        if weight and change["kind"] < len(costs):
            point, level = point + int(change["level"] != level), change["level"]
            hits += weight * change["amount"] * (change["kind"] == HIT)
            alarms += weight * change["amount"] * costs[change["kind"]]
            points[0, point], points[1, point], points[2, point] = level, hits, alarms
    return point + 1


@allocation_free
def _find_fewest(changes: Changes, weights: Ints, costs: Floats, fewest: Floats) -> None:
    for sample in range(len(weights)):
        sample_weights, sample_costs, least = weights[sample], costs[sample], fewest[sample]
        level, hits, alarms = np.inf, 0, 0.0
        least[0] = 0.0
        for row in range(len(changes)):
            change = changes[row]
            # Totals are whole only between levels. Within one, the hits may leave their range.
            place = min(np.uint64(hits), np.uint64(len(least) - 1))
            if alarms < least[place] and change["level"] != level:
                least[place] = alarms
            amount, level = sample_weights[np.uint32(change["recording"])] * change["amount"], change["level"]
            hits += amount * (change["kind"] == HIT)
            alarms += amount * sample_costs[np.uint32(change["kind"])]
        least[hits] = min(least[hits], alarms)
        for fewer in range(len(least) - 2, -1, -1):
            least[fewer] = min(least[fewer], least[fewer + 1])


@allocation_free
def _integrate(
    changes: Changes, weights: Ints, costs: Floats, ends: Floats, max_fpr: float, points: Floats, areas: Floats
) -> None:
    hits, alarms = points[1], points[2]
    for sample in range(len(weights)):
        last = _count(changes, weights[sample], costs, points) - 1
        if len(ends):
            last += 1
            hits[last], alarms[last] = ends[sample, 0], ends[sample, 1]
        under_precision, under_roc, limit = 0.0, 0.0, max_fpr * alarms[last]
        for point in range(1, last + 1):
            gain, width = hits[point] - hits[point - 1], alarms[point] - alarms[point - 1]
            if hits[point] + alarms[point] > 0:
                under_precision += gain * hits[point] / (hits[point] + alarms[point])
            inside = min(width, limit - alarms[point - 1])
            if inside > 0:
                under_roc += inside * (hits[point - 1] + gain * inside / width / 2)
        areas[0, sample] = under_precision
        areas[1, sample] = under_roc / (hits[last] * alarms[last]) if hits[last] * alarms[last] > 0 else np.nan
