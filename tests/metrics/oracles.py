"""The definitions in their plainest form: try every threshold, then count. Also the random inputs to hold code to them.

Times are multiples of 1/8 s, so that floats are exact and limits are often met exactly.
"""

import math
from itertools import pairwise

import numpy as np

from earmark import Events, Scores

CLASSES = ("a", "b", "c")


def random_scores(random, recordings=4, frames=24):
    """Uneven frames, ties and plateaus."""
    values, edges = [], []
    for _ in range(recordings):
        count = int(random.integers(1, frames))
        levels = random.integers(0, 9, (count, len(CLASSES))) / 8
        values.append(levels[np.maximum.accumulate(np.arange(count) * (random.random(count) < 0.7))])
        edges.append(np.cumsum([0, *random.integers(1, 5, count)]) / 8)
    return Scores.from_arrays(values, classes=CLASSES, edges=edges, recordings=[f"r{n}" for n in range(recordings)])


def random_truth(random, scores):
    """Events that are apart within a class, some past the end. Every class has one, and some recordings have none."""
    rows = []
    for index, (name, end) in enumerate(zip(scores.recordings, scores.ends, strict=True)):
        for label in CLASSES:
            count = int(random.integers(1, 5)) if index == 0 or random.random() < 0.5 else 0
            times = np.sort(random.choice(int(end * 8) + 9, 2 * count, replace=False)) / 8
            times -= times[:1] * (times[:1] >= end)
            rows += [(name, onset, offset, label) for onset, offset in times.reshape(-1, 2).tolist()]
    return Events.from_rows(rows, recordings=scores.recordings, classes=CLASSES, durations=scores.ends)


def random_boxes(random, scores):
    """Candidates that may overlap, repeat and tie."""
    rows = []
    for name, end in zip(scores.recordings, scores.ends, strict=True):
        for _ in range(random.integers(0, 25)):
            onset, length = random.integers(0, end * 8) / 8, random.integers(1, 12) / 8
            rows.append((name, onset, onset + length, str(random.choice(CLASSES)), random.integers(1, 9) / 8))
    return Events.from_rows(rows, recordings=scores.recordings, classes=CLASSES, durations=scores.ends)


def stretches(events, label, threshold=None):
    """Per recording, a class's (onset, offset) pairs."""
    found = {name: [] for name in events.recordings}
    for event in events:
        if event.event_label == label and (threshold is None or event.confidence > threshold):
            found[event.filename].append((event.onset, event.offset))
    return list(found.values())


def runs_above(values, edges, threshold):
    steps = np.diff(np.concatenate([[0], np.asarray(values) > threshold, [0]]))
    return [(edges[a], edges[b]) for a, b in zip(np.flatnonzero(steps > 0), np.flatnonzero(steps < 0), strict=True)]


def detections(system, label, threshold):
    if isinstance(system, Events):
        return stretches(system, label, threshold)
    column = system.classes.index(label)
    return [runs_above(system.values_of(n)[:, column], system.edges_of(n), threshold) for n in range(len(system))]


THRESHOLDS = [level / 8 for level in range(8, -2, -1)]


def share_covered(stretch, others):
    ticks = np.arange(stretch[0], stretch[1], 1 / 8)
    return sum(any(onset <= tick < offset for onset, offset in others) for tick in ticks) / len(ticks) + 1e-9


def intersection_counts(found, true, dtc, gtc):
    """Hits, and the false alarms per recording."""
    hits, false = 0, []
    for own, events in zip(found, true, strict=True):
        relevant = [stretch for stretch in own if share_covered(stretch, events) >= dtc]
        false.append([stretch for stretch in own if stretch not in relevant])
        hits += sum(share_covered(event, relevant) >= gtc for event in events)
    return hits, false


def collar_hits(found, true, onset, offset, rate):
    def most(own, events):
        if not events:
            return 0
        (start, end), rest = events[0], events[1:]
        limit = max(offset, rate * (end - start)) + 1e-9
        fits = [n for n, (a, b) in enumerate(own) if abs(a - start) <= onset and abs(b - end) <= limit]
        return max([most(own, rest), *(1 + most(own[:n] + own[n + 1 :], rest) for n in fits)])

    return sum(map(most, found, true))


def segments(lists, durations, length):
    return np.array(
        [
            any(onset < (n + 1) * length and offset > n * length for onset, offset in own)
            for own, duration in zip(lists, durations, strict=True)
            for n in range(math.ceil(duration / length))
        ]
    )


def psds(system, truth, dtc, gtc, cttc=None, alpha_ct=0, alpha_st=1, max_efpr=100, oracle=True, thresholds=THRESHOLDS):
    true = {label: stretches(truth, label) for label in CLASSES}
    hours = {label: sum(b - a for own in lists for a, b in own) / 3600 for label, lists in true.items()}
    curves = []
    for label in CLASSES:
        points = [(0.0, 0.0)]
        for threshold in thresholds:
            hits, false = intersection_counts(detections(system, label, threshold), true[label], dtc, gtc)
            efpr = sum(map(len, false)) / (truth.durations.sum() / 3600)
            for other in (other for other in CLASSES if other != label and alpha_ct):
                pairs = zip(false, true[other], strict=True)
                crossed = sum(share_covered(stretch, events) >= cttc for own, events in pairs for stretch in own)
                efpr += alpha_ct * crossed / hours[other] / (len(CLASSES) - 1)
            points.append((round(efpr, 7), hits / sum(map(len, true[label]))))
        curves.append(points)
    area, rates = 0.0, sorted({min(efpr, max_efpr) for points in curves for efpr, _ in points} | {max_efpr})
    for low, high in pairwise(rates):
        reached = [[point for point in points if point[0] <= low] for points in curves]
        recalls = [max(recall for _, recall in own) if oracle else max(own)[1] for own in reached]
        area += (high - low) * max(0, np.mean(recalls) - alpha_st * np.std(recalls))
    return area / max_efpr
