"""All that a served page works on: the recordings, the boxes to check, their scores and the label file."""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread

import numpy as np

from earmark.audio.files import find_audio
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, JsonObject, Paths, ScoresLike
from earmark.core.label_options import LabelReading
from earmark.core.locks import held
from earmark.detection.effort import Effort, Recorded, kept_effort
from earmark.formats.events.reading import read_labels
from earmark.formats.replacing import Output
from earmark.formats.scores.files import read_scores
from earmark.reviewing.audio_names import positions_in
from earmark.reviewing.contents import describe, pack
from earmark.reviewing.curves import Curves
from earmark.reviewing.label_file import LabelFile
from earmark.reviewing.rows import Rows
from earmark.reviewing.sounds import Sounds

log = logging.getLogger(__name__)

_MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class Workspace:
    data: JsonObject
    columns: bytes
    left_out: int
    sounds: Sounds
    curves: Curves | None
    labels: LabelFile


@contextmanager
def open_workspace(
    audio: Paths,
    output: PathLike,
    events: EventsLike | None,
    scores: ScoresLike | None,
    reading: LabelReading,
    overwrite: bool,
) -> Iterator[Workspace]:
    """The options are those of `earmark.review`. While it is open, no other run can write the label file."""
    files = find_audio(audio)
    with held(output):
        recorded = _recorded(files, events)
        readable = {name: files[name] for name in recorded}
        boxes = _over(readable, Events.from_rows([]) if events is None else read_labels(events, reading))
        frame_scores = None if scores is None else read_scores(scores)
        labels = LabelFile(Output(output, None, overwrite, [events, scores, *files.values()]), reading.encoding)
        names = _as_the_labels_have_them(boxes.recordings, readable, labels)

        rows = Rows.of(replace(boxes, recordings=names), most=_MOST_ROWS)
        data = describe(rows.events, list(recorded.values()), frame_scores)
        data["id"] = hashlib.sha256(os.fsencode(labels.path.resolve())).hexdigest()[:16]
        curves = None if frame_scores is None else Curves(frame_scores, boxes.recordings)
        with closing(Sounds(list(readable.values()))) as sounds:
            Thread(target=sounds.index_long_mp3s, args=[data["durations"]], daemon=True).start()
            yield Workspace(data, pack(rows), rows.left_out, sounds, curves, labels)


def _recorded(files: Mapping[str, Path], events: EventsLike | None) -> dict[str, Recorded]:
    """Of the files that can be read. What `detect` kept spares opening a season of them."""
    known = effort.recordings if (effort := kept_effort(events)) else {}
    known = known | Effort.of_audio({name: path for name, path in files.items() if name not in known}).recordings
    if not (recorded := {name: known[name] for name in files if name in known}):
        raise EarmarkError("none of the audio can be read")
    return recorded


def _over(audio: Mapping[str, Path], events: Events) -> Events:
    """The events of exactly these recordings, each under the name that tells more of its folders."""
    names, order = list(audio), np.full(len(audio), -1)
    for index, place in _matches(audio, events.recordings, "the events"):
        order[place] = index
        names[place] = max(names[place], events.recordings[index], key=lambda name: name.count("/"))
    if events.recordings and (order < 0).all():
        raise EarmarkError(f"the events are of {some_of(events.recordings, 3)}, but the audio is {some_of(audio, 3)}")
    return events.take(order, names=names)


def _as_the_labels_have_them(names: Sequence[str], audio: Mapping[str, Path], labels: LabelFile) -> tuple[str, ...]:
    """A review may go on with other folders as its audio, and must not get two names for one recording."""
    used, renamed = list(dict.fromkeys(str(row[0]) for row in labels.read().rows)), list(names)
    for index, place in _matches(audio, used, str(labels.path)):
        renamed[place] = used[index]
    return tuple(renamed)


def _matches(audio: Mapping[str, Path], names: Sequence[str], source: str) -> list[tuple[int, int]]:
    """For the names that have audio, their own position and the audio's."""
    places = positions_in(audio, names).tolist()
    if others := [name for name, place in zip(names, places, strict=True) if place < 0]:
        log.warning("%d recordings in %s have no audio, and are not shown: %s", len(others), source, some_of(others, 3))
    return [(index, place) for index, place in enumerate(places) if place >= 0]
