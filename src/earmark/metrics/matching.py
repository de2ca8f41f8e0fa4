"""Kernels that hold candidates against true events and write the changes of a sweep.

Each returns how many rows it has, and writes those that fit. `net` is zeroed room for a number per candidate and one
more: what a candidate adds at its own level it takes away at its parent's, and most of that cancels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.compiled import allocation_free, inlined
from earmark.core.tracks import RECORDING_BITS
from earmark.metrics.sweep import ALARM, CROSS, HIT, Changes

COVER = -1
"""A kind of change that `settle_cover` turns into hits: more or less of the true event `recording` is covered."""
PAIR = np.dtype([("candidate", "i8"), ("event", "i8")])


@allocation_free
def judge_intersections(
    onsets: Ints,
    offsets: Ints,
    levels: Floats,
    parents: Ints,
    true_onsets: Ints,
    true_offsets: Ints,
    running: Ints,
    dtc: float,
    false: Bools,
    net: Ints,
    changes: Changes,
) -> int:
    """Marks the false candidates. A relevant one finds the events wholly inside it, and covers part of at most two."""
    count = first = stop = 0
    alarms, hits = net[0], net[1]
    for node in range(len(onsets)):
        onset, offset, parent = onsets[node], offsets[node], parents[node]
        first = _first_above(true_offsets, onset, first)
        covered = 0
        if first < len(true_onsets) and true_onsets[first] < offset:
            stop = _first_above(true_onsets, offset - 1, first + 1)
            covered = _covered(true_onsets, true_offsets, running, first, stop, onset, offset)
        relevant = covered > 0 and covered + 0.5 >= dtc * (offset - onset)
        false[node] = alarm = (offset > onset) & (not relevant)
        alarms[node] += alarm
        alarms[parent] -= alarm
        if relevant:
            inside = stop - first
            for event in range(first, stop, max(stop - first - 1, 1)):
                if true_onsets[event] < onset or true_offsets[event] > offset:
                    inside -= 1
                    part = min(offset, true_offsets[event]) - max(onset, true_onsets[event])
                    count = _write(changes, count, levels[node], event, COVER, part)
                    if parent >= 0:
                        count = _write(changes, count, levels[parent], event, COVER, -part)
            hits[node] += inside
            hits[parent] -= inside
    count = _write_net(changes, count, onsets, levels, alarms, 0, len(onsets), ALARM)
    return _write_net(changes, count, onsets, levels, hits, 0, len(onsets), HIT)


@allocation_free
def add_cross_triggers(
    onsets: Ints,
    offsets: Ints,
    levels: Floats,
    parents: Ints,
    false: Bools,
    true_onsets: Ints,
    true_offsets: Ints,
    running: Ints,
    groups: Ints,
    label: int,
    cttc: float,
    net: Ints,
    changes: Changes,
    count: int,
) -> int:
    """Holds each recording's false candidates against the other classes that sound in that recording."""
    low = high = 0
    for group in range(len(groups)):
        recording, other, start, end = groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]
        while low < len(onsets) and onsets[low] >> RECORDING_BITS < recording:
            low += 1
        while high < len(onsets) and onsets[high] >> RECORDING_BITS <= recording:
            high += 1
        if other == label:
            continue
        starts, ends, before, first = true_onsets[start:end], true_offsets[start:end], running[start : end + 1], 0
        for node in range(low, high):
            onset, offset = onsets[node], offsets[node]
            first = _first_above(ends, onset, first)
            if first < len(starts) and starts[first] < offset and false[node]:
                stop = _first_above(starts, offset - 1, first + 1)
                triggers = _covered(starts, ends, before, first, stop, onset, offset) + 0.5 >= cttc * (offset - onset)
                net[node] += triggers
                net[parents[node]] -= triggers
        count = _write_net(changes, count, onsets, levels, net, low, high, CROSS + other)
    return count


@allocation_free
def settle_cover(changes: Changes, true_onsets: Ints, true_offsets: Ints, gtc: float, covered: Ints) -> int:
    """Turns sorted changes of cover into hits where an event crosses GTC, in place, and drops the rest of them."""
    count = 0
    for row in range(len(changes)):
        change = changes[row]
        level, recording, kind, amount = change["level"], change["recording"], change["kind"], change["amount"]
        if kind == COVER:
            needed = max(gtc * (true_offsets[recording] - true_onsets[recording]) - 0.5, 1)
            covered[recording] += amount
            amount = int(covered[recording] >= needed) - int(covered[recording] - amount >= needed)
            recording, kind = true_onsets[recording] >> RECORDING_BITS, HIT
        _write(changes, count, level, recording, kind, amount)
        count += amount != 0
    return count


@allocation_free
def find_pairs(
    onsets: Ints, offsets: Ints, true_onsets: Ints, true_offsets: Ints, collar: int, limits: Ints, pairs: NDArray[Any]
) -> int:
    """The candidates and events whose onsets are within `collar`, and whose offsets are within the event's limit."""
    count = first = 0
    for node in range(len(onsets)):
        event = first = _first_above(true_onsets, onsets[node] - collar - 1, first)
        while event < len(true_onsets) and true_onsets[event] <= onsets[node] + collar:
            if abs(true_offsets[event] - offsets[node]) <= limits[event] and offsets[node] > onsets[node]:
                if count < len(pairs):
                    pairs[count]["candidate"], pairs[count]["event"] = node, event
                count += 1
            event += 1
    return count


@allocation_free
def follow_matching(steps: Ints, bounds: Ints, neighbours: Ints, events: int, work: Ints, gains: Ints) -> None:
    """How a maximum matching grows or shrinks as each candidate of `steps` appears, and vanishes at its second mention.

    The graph's first vertices are the events. One search for an augmenting path per step keeps the matching maximal.
    `work` is four rows of -1.
    """
    partner, active, came_from, queue = work[0], work[1], work[2], work[3]
    for step in range(len(steps)):
        root, gains[step] = steps[step], 0
        active[root] = -active[root]
        if active[root] < 0:
            vanished, root = root, partner[root]
            if root < 0:
                continue
            partner[vanished], partner[root], gains[step] = -1, -1, -1
        queue[0], head, tail, free = root, 0, 1, -1
        while head < tail and free < 0:
            for edge in range(bounds[queue[head]], bounds[queue[head] + 1]):
                other = neighbours[edge]
                if came_from[other] < 0 and (other < events or active[other] > 0):
                    came_from[other] = queue[head]
                    if partner[other] < 0:
                        free = other
                        break
                    queue[tail], tail = partner[other], tail + 1
            head += 1
        gains[step] += free >= 0
        end = free
        while free >= 0:
            vertex = came_from[free]
            partner[free], partner[vertex], free = vertex, free, partner[vertex]
        # Every vertex that the search marked is now the partner of one in the queue.
        for place in range(tail):
            if partner[queue[place]] >= 0:
                came_from[partner[queue[place]]] = -1
        if end >= 0:
            came_from[end] = -1


@allocation_free
def find_overlaps(
    onsets: Ints, offsets: Ints, true_onsets: Ints, true_offsets: Ints, longest: int, iou: float, pairs: NDArray[Any]
) -> int:
    """The candidates and events whose intersection is at least `iou` of their union. No event outlasts `longest`."""
    count = first = 0
    for node in range(len(onsets)):
        onset, offset = onsets[node], offsets[node]
        if offset == onset or iou * (offset - onset) > longest + 0.5:
            continue
        event = first = _first_above(true_onsets, onset - int(min((offset - onset) / iou, longest)) - 1, first)
        while event < len(true_onsets) and true_onsets[event] < offset:
            shared = min(offset, true_offsets[event]) - max(onset, true_onsets[event])
            union = max(offset, true_offsets[event]) - min(onset, true_onsets[event])
            if shared > 0 and shared + 0.25 >= iou * union:
                if count < len(pairs):
                    pairs[count]["candidate"], pairs[count]["event"] = node, event
                count += 1
            event += 1
    return count


@allocation_free
def follow_greedy_matching(
    steps: Ints, bounds: Ints, neighbours: Ints, ranks: Ints, active: Bools, work: Ints, gains: Ints
) -> None:
    """As `follow_matching`, where pairs are taken in order of `ranks`, in which each vertex's edges are sorted.

    A vertex that appears or loses its partner takes the first neighbour that has no better one, and the vertex that
    it displaces does the same. `work` is two rows of -1, and ends with each vertex's partner in the first.
    """
    partner, held = work[0], work[1]
    for step in range(len(steps)):
        vertex, gains[step] = steps[step], 0
        active[vertex] = not active[vertex]
        if not active[vertex]:
            vanished, vertex = vertex, partner[vertex]
            partner[vanished], gains[step] = -1, -int(vertex >= 0)
        while vertex >= 0:
            seeker, vertex = vertex, -1
            partner[seeker] = -1
            for edge in range(bounds[seeker], bounds[seeker + 1]):
                other = neighbours[edge]
                if active[other] and (partner[other] < 0 or ranks[edge] < held[other]):
                    vertex, partner[other], partner[seeker] = partner[other], seeker, other
                    held[other] = held[seeker] = ranks[edge]
                    gains[step] += vertex < 0
                    break


@allocation_free
def write_matches(
    onsets: Ints, offsets: Ints, levels: Floats, parents: Ints, places: Ints, gains: Ints, net: Ints, changes: Changes
) -> int:
    """Every candidate is a false alarm, less the matches, which grow by `gains` at the levels of `places`."""
    alarms, hits = net[0], net[1]
    for node in range(len(onsets)):
        alarms[node] += offsets[node] > onsets[node]
        alarms[parents[node]] -= offsets[node] > onsets[node]
    for step in range(len(places)):
        hits[places[step]] += gains[step]
        alarms[places[step]] -= gains[step]
    count = _write_net(changes, 0, onsets, levels, alarms, 0, len(onsets), ALARM)
    return _write_net(changes, count, onsets, levels, hits, 0, len(onsets), HIT)


@allocation_free
def raise_cells(onsets: Ints, offsets: Ints, values: Floats, starts: Ints, ends: Ints, highest: Floats) -> None:
    """Raises each cell to the values of the stretches that overlap it. Both are in order of onset."""
    first = 0
    for row in range(len(onsets)):
        while first < len(ends) and ends[first] <= onsets[row]:
            first += 1
        cell = first
        while cell < len(starts) and starts[cell] < offsets[row]:
            highest[cell] = values[row] if values[row] > highest[cell] else highest[cell]
            cell += 1


@inlined
def _first_above(times: Ints, time: int, guess: int) -> int:
    """The position of the first of the sorted times that is later than `time`."""
    low, high = guess, guess
    if guess > 0 and times[guess - 1] > time:
        low, high = 0 if guess < 2 or times[guess - 2] > time else guess - 1, guess - 1
    elif guess < len(times) and times[guess] <= time:
        low, high = guess + 1, len(times) if guess + 1 < len(times) and times[guess + 1] <= time else guess + 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if times[middle] > time else (middle + 1, high)
    return low


@inlined
def _covered(starts: Ints, ends: Ints, running: Ints, first: int, stop: int, onset: int, offset: int) -> Any:
    """How much of a stretch the events `first:stop` cover, all of which overlap it."""
    return running[stop] - running[first] - max(onset - starts[first], 0) - max(ends[stop - 1] - offset, 0)


@inlined
def _write(changes: Changes, count: int, level: float, recording: int, kind: int, amount: int) -> int:
    if count < len(changes):
        change = changes[count]
        change["level"], change["recording"], change["kind"], change["amount"] = level, recording, kind, amount
    return count + 1


@inlined
def _write_net(
    changes: Changes, count: int, onsets: Ints, levels: Floats, net: Ints, low: int, high: int, kind: int
) -> int:
    """Writes what has not cancelled, and zeroes `net` again. A row of 0 is overwritten, which spares a branch."""
    for node in range(low, high):
        _write(changes, count, levels[node], onsets[node] >> RECORDING_BITS, kind, net[node])
        count += net[node] != 0
        net[node] = 0
    return count
