"""The fate of each box and of each true event under the intersection criterion, for looking at rather than counting."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints, bounds_of
from earmark.core.events import Events
from earmark.core.tracks import Track, recordings_of, seconds_of
from earmark.metrics.criteria import Case, Intersection, flattened
from earmark.metrics.outputs import SystemOutput, rows_by_class
from earmark.metrics.truth import align


class Judgement(NamedTuple):
    verdicts: Ints
    """Per box: 1 if it is relevant, 0 if it is a false alarm, and -1 if nobody reviewed that stretch."""
    truth: Events
    """Merged, cut to what was reviewed, and over the boxes' recordings. An event's confidence is the level below which
    a threshold finds it, or −∞ if none does."""


def judge_boxes(boxes: Events, truth: Events, *, dtc: float = 0.7, gtc: float = 0.7) -> Judgement:
    """Judges every row of `boxes`, detected or not. True recordings that the boxes do not list are left out."""
    boxes = boxes.with_classes(list(dict.fromkeys([*boxes.classes, *truth.classes])))
    output = SystemOutput.of_events(boxes)
    aligned = align(output, replace(truth, tags=dict.fromkeys(truth.tags, frozenset())), subset=True)
    verdicts, levels = np.full(len(boxes), -1), []
    for label, rows in enumerate(rows_by_class(boxes)):
        track = output.track(label)
        # Cutting to the reviewed stretches may split or drop boxes, so each carries its position along.
        case = Case(replace(track, values=np.arange(float(len(track)))), aligned, label)
        relevant, positions = ~Intersection(dtc, gtc).false_candidates(case), case.reviewed.values.astype(np.int64)
        np.maximum.at(verdicts, rows[positions], relevant)
        cover = flattened(replace(case.reviewed, values=track.values[positions]).where(relevant))
        levels.append(_found_at(cover, *aligned.events(label), gtc))
    events = Events.from_columns(
        recordings_of(aligned.onsets),
        seconds_of(aligned.onsets),
        seconds_of(aligned.offsets),
        aligned.labels,
        recordings=boxes.recordings,
        classes=boxes.classes,
        confidences=np.concatenate([[], *levels]),
    )
    return Judgement(verdicts, events)


def _found_at(cover: Track, onsets: Ints, offsets: Ints, gtc: float) -> Floats:
    """Per event, the confidence at which its cover, taken from the most confident down, reaches `gtc`."""
    parts = cover.within(onsets, offsets)
    owners = np.searchsorted(offsets, parts.onsets, side="right")
    parts = parts.where(np.lexsort((-parts.values, owners)))
    running = bounds_of(parts.offsets - parts.onsets)
    enough = running[1:] - running[np.searchsorted(owners, owners)] + 0.5 >= gtc * (offsets - onsets)[owners]
    levels = np.full(len(onsets), -np.inf)
    np.maximum.at(levels, owners[enough], parts.values[enough])
    return levels
