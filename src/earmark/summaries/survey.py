"""What is to be counted: the events, and the audio that was searched for them."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.inputs import EventsLike, Threshold
from earmark.core.label_options import LabelReading
from earmark.core.names import match_recordings
from earmark.detection.effort import Effort, kept_effort
from earmark.formats.events.reading import read_labels
from earmark.reviewing.audio_names import positions_in

log = logging.getLogger(__name__)


def read_survey(
    source: EventsLike, audio: Mapping[str, Path], threshold: Threshold, reading: LabelReading
) -> tuple[Events, Effort]:
    """The detected events, over exactly the recordings of the effort."""
    events = _above(read_labels(source, reading), threshold)
    if events.reviewed or events.tags:
        raise EarmarkError(
            "these labels speak for only part of their audio, so they give no rates:"
            " count detections, and give the labels as --review"
        )
    if audio:
        effort = Effort.of_audio(audio)
        places = positions_in({name: audio[name] for name in effort.recordings}, events.recordings)
    else:
        effort = kept_effort(source) or Effort.of_events(events)
        places = match_recordings(events.recordings, list(effort.recordings))
    if len(places) == len(effort.recordings) == 1 and not audio:
        places[0] = 0  # a format for one recording does not name it
    if lacking := [name for name, place in zip(events.recordings, places, strict=True) if place < 0]:
        raise EarmarkError(
            f"the effort of {len(lacking)} recordings is not known ({some_of(lacking, 3)}): give all as --audio"
        )
    if unlisted := len(effort.recordings) - len(places):
        log.warning("%d recordings have no row among the events, and count as searched in vain", unlisted)
    order = np.full(len(effort.recordings), -1)
    order[places] = np.arange(len(places))
    classes = list(dict.fromkeys([*events.classes, *_as_read(effort, reading)]))
    return events.take(order, names=list(effort.recordings)).with_classes(classes), effort


def _as_read(effort: Effort, reading: LabelReading) -> tuple[str, ...]:
    """The classes that were looked for, after `--rename` and `--drop`."""
    names = Events.from_rows([], classes=effort.classes)
    return read_labels(names, replace(reading, of_detections=True)).classes


def _above(events: Events, threshold: Threshold) -> Events:
    if threshold is None or not len(events):
        return events.decided()
    if events.confidences is None:
        raise EarmarkError("--threshold needs events with a confidence")
    levels = threshold if isinstance(threshold, Mapping) else dict.fromkeys(events.classes, threshold)
    if unknown := levels.keys() - set(events.classes):
        raise EarmarkError(f"there is a threshold for {some_of(sorted(unknown))}, but no such event")
    if wrong := [level for level in levels.values() if not level <= events.confidences.max(initial=1)]:
        raise EarmarkError(f"a threshold is a confidence such as 0.5, not {wrong[0]}")
    level = np.array([levels.get(name, np.nan) for name in events.classes])[events.labels]
    detected = True if events.detected is None else events.detected
    return replace(events, detected=np.where(np.isnan(level), detected, events.confidences >= level)).decided()
