"""Reading labels and detections from a file, a folder or memory."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from earmark.core.arrays import Bools
from earmark.core.errors import EarmarkError, each_warning_once, some_of
from earmark.core.events import Events, Span
from earmark.core.files import PathLike, files_below
from earmark.core.inputs import DurationsLike, EventsLike, SpansLike
from earmark.core.label_options import LabelOptions, LabelReading
from earmark.core.limits import MAX_SECONDS, too_long
from earmark.core.names import match_recordings, recording_id
from earmark.formats import text
from earmark.formats.events import READERS, kaleidoscope, raven
from earmark.formats.events.event_table import events_of, names_of, one_spelling, spans_of
from earmark.formats.events.json_events import table_of_mapping
from earmark.formats.events.meanings import settled
from earmark.formats.events.sources import event_table, plain_table
from earmark.formats.folders import recording_of
from earmark.formats.tables.table import NotLabelsError, Table

log = logging.getLogger(__name__)


def read_events(
    source: EventsLike,
    *,
    durations: DurationsLike | None = None,
    reviewed: SpansLike | None = None,
    **reading: Unpack[LabelOptions],
) -> Events:
    """Read labels or detections in any format.

    Parameters
    ----------
    source
        A label file, a folder of them, a data frame, or `{recording: [(onset, offset, label), ...]}`.
    durations
        A table or dictionary of every recording's seconds, or the folder of audio. A recording that only this lists is
        left out, since having no labels is not the same as having no events.
    reviewed
        The stretches that were reviewed, as a table or a dictionary.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    Events
        The events of all recordings.

    Examples
    --------
    >>> earmark.read_events({"yard": [(1.0, 2.5, "dog")], "quiet": []}, durations={"yard": 10, "quiet": 10})
    <Events: 1 in 2 recordings, classes dog>
    """
    options = LabelReading(**reading)
    events = read_labels(source, options, reviewed)
    return events if durations is None else with_durations(events, durations, options)


def read_labels(
    source: EventsLike, reading: LabelReading, reviewed: SpansLike | None = None, *, with_remarks: bool = False
) -> Events:
    """`read_events`, for options that are already checked."""
    place = source if isinstance(source, str | os.PathLike) else "the labels"
    if isinstance(source, Events):
        events = source
    elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
        events = _without_spare_tags(_read_folder(Path(source), reading, with_remarks), source)
    else:
        table = (
            table_of_mapping(source, "the dictionary") if isinstance(source, Mapping) else event_table(source, reading)
        )
        own_name = recording_of(Path(source).name) if isinstance(source, str | os.PathLike) else "recording"
        events = _without_spare_tags(events_of(table, own_name, reading, with_remarks=with_remarks), table.source)
        if not len(table) and table.headers_for("filename"):
            events = events.take([])  # a table for many recordings that names none is not itself a recording
    if reviewed is not None:
        events = _with_spans(events, read_spans(reviewed, reading.encoding))
    return settled(events, reading, place)


def read_durations(source: DurationsLike, encoding: str | None = None) -> dict[str, float]:
    """Seconds per recording, from a table of `filename` and `duration`, a dictionary, or a folder of audio.

    >>> read_durations({"yard.wav": 10})
    {'yard.wav': 10.0}
    """
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return _durations_of_audio(source)
    if isinstance(source, Mapping):
        table = Table.from_rows("the durations", ["filename", "duration"], list(source.items()))
    else:
        table = _filled_table(source, encoding)
    durations: dict[str, float] = {}
    seconds = table.numbers(table.require("duration")).tolist()
    for row, (name, duration) in enumerate(zip(names_of(table), seconds, strict=True)):
        if not duration > 0:
            raise table.error(row, f"the duration of {name} must be a positive number of seconds, not {duration}")
        if duration >= MAX_SECONDS:
            raise table.error(row, too_long(f"the duration of {name}", duration))
        if durations.setdefault(name, duration) != duration:
            raise table.error(row, f"{name} has two durations, {durations[name]} and {duration}")
    return durations


def read_spans(source: SpansLike, encoding: str | None = None) -> dict[str, list[Span]]:
    """The stretches that were reviewed, from a table of `filename`, `onset`, `offset` and optionally a label.

    >>> read_spans({"yard.wav": [(0, 60), (60, 90, "dog")]})
    {'yard.wav': [Span(onset=0.0, offset=60.0, label=None), Span(onset=60.0, offset=90.0, label='dog')]}
    """
    if isinstance(source, Mapping):
        table = table_of_mapping({name: [Span(*span) for span in spans] for name, spans in source.items()}, "the spans")
    else:
        table = _filled_table(source, encoding)
    names = names_of(table)
    return {name: [] for name in names} | spans_of(table, names, "reviewed_" if table.find("reviewed_onset") else "")


def _filled_table(source: Any, encoding: str | None) -> Table:
    """Only a label file means something by being empty."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file() and not Path(source).stat().st_size:
        raise EarmarkError(f"{source}: the file is empty")
    table = plain_table(source, LabelReading(encoding=encoding))
    return raven.one_row_per_selection(table) if raven.is_raven(table) else table


def _read_folder(folder: Path, reading: LabelReading, with_remarks: bool) -> Events:
    parts, others, unreachable = {}, [], list[Path]()
    with each_warning_once(text.log, kaleidoscope.log):
        for file, path in files_below(folder, READERS, unreachable).items():
            try:
                table = event_table(path, reading)
                parts[file] = events_of(table, recording_of(file), reading, with_remarks=with_remarks)
            except NotLabelsError:
                others.append(file)
    if unreachable:
        log.warning("%s: %d folders or links in it cannot be read: %s", folder, len(unreachable), some_of(unreachable))
    if not parts:
        raise EarmarkError(f"{folder}: there are no label files in it" + f", only {some_of(others)}" * bool(others))
    if others:
        log.warning("%s: found no labels in %s", folder, some_of(others))
    if any(part.detected is None and len(part) for part in parts.values()):
        parts = {file: part.decided() for file, part in parts.items()}  # or rejected candidates would become events
    names = _full_names({file: part.recordings for file, part in parts.items()})
    joined = Events.join([part.take(range(len(names[file])), names=names[file]) for file, part in parts.items()])
    return joined.with_classes(sorted(joined.classes))


def _full_names(recordings: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Each label file's recordings. A bare name takes the file's folder where two sites could share it."""
    folders = defaultdict(set)
    for file, listed in recordings.items():
        for name in listed:
            folders[recording_id(name)].add(file.rpartition("/")[0])

    def in_full(name: str, file: str) -> str:
        parent = file.rpartition("/")[0]
        is_namesake = recording_id(f"{parent}/{name}") == recording_id(recording_of(file))
        is_shared = "/" not in name and len(folders[recording_id(name)]) > 1
        return f"{parent}/{name}" if parent and (is_namesake or is_shared) else name

    names = {file: [in_full(name, file) for name in listed] for file, listed in recordings.items()}
    spelling = one_spelling(name for listed in names.values() for name in listed)
    return {file: [spelling[name] for name in listed] for file, listed in names.items()}


def _without_spare_tags(events: Events, source: object) -> Events:
    """Where a recording has both events and tags, the events say more, provided that they cover the tags."""
    tags = dict(events.tags)
    for index, name in enumerate(events.recordings):
        labels = events.labels[events.bounds[index] : events.bounds[index + 1]] if name in tags else ()
        if len(labels) and (lacking := tags.pop(name) - {events.classes[label] for label in labels}):
            raise EarmarkError(f"{source}: {name} has timed events, but none for its tag {some_of(lacking)}")
    return replace(events, tags=tags)


def _with_spans(events: Events, spans: Mapping[str, list[Span]]) -> Events:
    """A recording that only the spans name was reviewed, and nothing was heard in it."""
    found = match_recordings(list(spans), events.recordings).tolist()
    names = [name if index < 0 else events.recordings[index] for name, index in zip(spans, found, strict=True)]
    added = [name for name, index in zip(spans, found, strict=True) if index < 0]
    events = events.take([*range(len(events.recordings)), *[-1] * len(added)], names=[*events.recordings, *added])
    more = {name: [*events.reviewed.get(name, ()), *given] for name, given in zip(names, spans.values(), strict=True)}
    return replace(events, reviewed={**events.reviewed, **more})


def with_durations(events: Events, source: DurationsLike, reading: LabelReading, needed: Bools | bool = True) -> Events:
    """A recording that is not `needed` may lack one."""
    durations = read_durations(source, reading.encoding)
    where = os.fspath(source) if isinstance(source, str | os.PathLike) else "the durations"
    found = match_recordings(events.recordings, list(durations))
    if missing := list(compress(events.recordings, (found < 0) & needed)):
        raise EarmarkError(f"{where}: there is no duration for {len(missing)} recordings: {some_of(missing)}")
    if spare := len(durations) - np.count_nonzero(found >= 0):
        log.info("%s: left out %d recordings without labels (a row with only a name means no events)", where, spare)
    return replace(events, durations=np.array([*durations.values(), 0.0])[found])


def _durations_of_audio(folder: PathLike) -> dict[str, float]:
    from earmark.audio.files import find_audio
    from earmark.audio.reading import audio_info

    durations, faults = {}, []
    for name, path in find_audio(folder).items():
        try:
            durations[name] = audio_info(path).duration
        except EarmarkError as error:
            faults.append(error)
    if faults:
        log.warning("%d files give no duration: %s", len(faults), some_of(faults, 3))
    return durations
