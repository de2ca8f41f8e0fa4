"""What labels are to mean once they are read: renamed, dropped, unsure, or only a point in time."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from earmark.core.arrays import Bools
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span, in_order
from earmark.core.label_options import LabelReading, listed
from earmark.core.names import as_typed
from earmark.formats.events.coverage import TO_THE_END, less

log = logging.getLogger(__name__)

UNSURE = "\x01"
"""Alone, the label of a stretch in which any class may sound. Before a class's name, of one in which that class may.

Such stretches stay events until all files are joined, or one file's review would cover another's doubts.
"""


def settled(events: Events, reading: LabelReading, source: object) -> Events:
    """Events as read, with each doubt as a gap in what was reviewed."""
    if reading.rename or reading.drop or reading.unsure:
        events = _relabelled(events, reading, source)
    # A detector's box of no length is for the metrics to judge.
    points = (events.onsets == events.offsets) & (events.confidences is None and not reading.of_detections)
    if reading.point_length and points.any():
        half = points * reading.point_length / 2
        events, points = (
            in_order(replace(events, onsets=(events.onsets - half).clip(min=0), offsets=events.offsets + half)),
            None,
        )
    elif count := int(points.sum()):
        log.warning(
            "%s: left out %d point label%s, whose classes count as not reviewed there."
            " --point-length makes them events.",
            source, count, "s"[: count - 1],
        )  # fmt: skip
    is_marked = np.array([name.startswith(UNSURE) for name in events.classes], bool)
    if not is_marked.any() and (points is None or not points.any()):
        return events
    return _with_gaps(events, is_marked[events.labels] | (events.onsets == events.offsets), reading.of_detections)


def _relabelled(events: Events, reading: LabelReading, source: object) -> Events:
    new_names = {as_typed(old): as_typed(new) for old, new in reading.new_names.items()}
    dropped, unsure = ({as_typed(name) for name in listed(names)} for names in (reading.drop, reading.unsure))
    if "" in new_names.values():
        raise EarmarkError("--rename needs a new name for each label: --drop leaves one out")
    present = {name.removeprefix(UNSURE) for name in events.classes}
    absent = {*new_names, *dropped, *unsure} - present - {"", *new_names.values()}
    if absent and not reading.of_detections:
        log.warning("%s: no label is called %s, only %s", source, some_of(sorted(absent)), some_of(sorted(present), 20))

    def meaning(label: str) -> str | None:
        mark, old = UNSURE * label.startswith(UNSURE), label.removeprefix(UNSURE)
        new = new_names.get(old, old)
        return None if dropped & {old, new} else UNSURE if unsure & {old, new} else mark + new

    meanings = {name: meaning(name) for name in events.classes}
    classes = {name: index for index, name in enumerate(sorted(set(filter(None, meanings.values()))))}
    labels = np.array([classes.get(meanings[name] or "", -1) for name in events.classes], np.int64)[events.labels]
    tags = {name: frozenset(filter(None, map(meaning, old))) for name, old in events.tags.items()}
    reviewed = {
        name: [
            span._replace(label=new)
            for span in spans
            if (new := span.label and meaning(span.label)) != UNSURE and (new or span.label is None)
        ]
        for name, spans in events.reviewed.items()
    }
    reviewed |= {name: [] for name, new in tags.items() if UNSURE in new}
    tags = {name: new for name, new in tags.items() if UNSURE not in new}
    return in_order(
        replace(events, labels=labels, classes=tuple(classes), tags=tags, reviewed=reviewed).where(labels >= 0)
    )


def _with_gaps(events: Events, doubtful: Bools, of_detections: bool) -> Events:
    sure, gaps = events.where(~doubtful), defaultdict(list)
    for name, onset, offset, label, _ in () if of_detections else events.where(doubtful):
        whom = label.removeprefix(UNSURE) or None
        # A point says that its class sounds in the recording, and nothing of where it does not.
        gaps[name].append(Span(0.0, TO_THE_END, whom) if onset == offset and whom else Span(onset, offset, whom))
    named = {events.classes[label] for label in np.unique(sure.labels)}.union(*events.tags.values())
    gone = {events.classes[label] for label in np.unique(events.labels[doubtful])} - named
    classes = [name for name in events.classes if name not in gone and not name.startswith(UNSURE)]
    reviewed = dict(events.reviewed)
    for index, name in enumerate(events.recordings):
        if name in gaps:
            kept = [Span(*event[1:4]) for event in sure.take([index])]
            spans = less(reviewed.get(name, [Span(0.0, TO_THE_END)]), gaps[name], classes, kept)
            only_marked = not kept and all(gap.onset == gap.offset for gap in gaps[name])
            if only_marked or any(gap.onset < gap.offset for gap in gaps[name]):
                reviewed[name] = [] if only_marked else spans
    return replace(sure, reviewed=reviewed).with_classes(classes)
