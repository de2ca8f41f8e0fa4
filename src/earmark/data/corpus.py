"""Pairing audio files with their labels."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from earmark.audio.decoder import AudioInfo
from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Event, Events, Span
from earmark.core.files import files_below
from earmark.core.names import match_recordings
from earmark.data.settings import DataSource
from earmark.formats.events.reading import read_events

log = logging.getLogger(__name__)

MAX_UNLABELLED_FILES = 100_000
"""Of a larger folder, only a sample is opened."""


@dataclass(frozen=True)
class Corpus:
    """Readable recordings, named by their full paths. One without timed labels has no reviewed stretch."""

    labels: Events
    headers: dict[str, AudioInfo]
    missing: list[str] = field(default_factory=list)
    """Labelled recordings whose audio was not found."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each file that could not be opened."""
    unfinished: list[str] = field(default_factory=list)
    """Recordings whose labels stop long before they do, where nobody said whether the rest was reviewed."""

    @classmethod
    def of(cls, sources: Iterable[DataSource]) -> "Corpus":
        parts = [_read_source(source) for source in sources]
        labels = Events.join([part.labels for part in parts])
        tagged = {name for tags in labels.tags.values() for name in tags}
        return cls(
            labels.with_classes(sorted({labels.classes[label] for label in np.unique(labels.labels)} | tagged)),
            {name: header for part in parts for name, header in part.headers.items()},
            [name for part in parts for name in part.missing],
            [message for part in parts for message in part.unreadable],
            [name for part in parts for name in part.unfinished],
        )

    def fit_for_training(self) -> "Corpus":
        """Say what is skipped, and stop where going on could teach that unlabelled sounds are silence."""
        if self.unfinished:
            raise EarmarkError(
                f"the labels stop long before the end of {some_of(self.unfinished, 3)}. Was the rest reviewed?\n"
                "If so, pass --labelled all; if not, --labelled until-last, or a table of the reviewed spans."
            )
        if self.missing:
            log.warning("Skipped %d labelled recordings without audio: %s", len(self.missing), some_of(self.missing, 3))
        if self.unreadable:
            log.warning("Skipped %d unreadable files: %s", len(self.unreadable), some_of(self.unreadable, 3))
        return self

    def never_absent(self) -> list[str]:
        """The classes that have no counterexample, as when a review only accepted boxes."""
        labels = self.labels
        if any(name not in labels.reviewed for name in labels.recordings):
            return []
        events = {(event.filename, _span_of(event)) for event in labels}
        absent = {span.label for name, spans in labels.reviewed.items() for span in spans if (name, span) not in events}
        absent.update(name for tags in labels.tags.values() for name in labels.classes if name not in tags)
        return [] if None in absent else [name for name in labels.classes if name not in absent]


def read_corpora(sources: Collection[DataSource]) -> dict[str, Corpus]:
    """The sources' recordings by role."""
    roles = dict.fromkeys(source.role for source in sources)
    return {role: Corpus.of([source for source in sources if source.role == role]) for role in roles}


def _read_source(source: DataSource) -> Corpus:
    files = find_audio(source.audio)
    names, paths = list(files), [path.resolve().as_posix() for path in files.values()]
    parts, missing = [], []
    for path in source.labels:
        labels = _read_labels(path, source)
        found = match_recordings(labels.recordings, names, by_stem=path.is_dir())
        if not (found >= 0).any():
            raise EarmarkError(
                f"none of the recordings that {path} labels ({some_of(labels.recordings, 3)}) is among"
                f" the audio ({some_of(names, 3)})"
            )
        missing += [name for name, index in zip(labels.recordings, found, strict=True) if index < 0]
        parts.append(labels.take(np.flatnonzero(found >= 0), names=[paths[index] for index in found[found >= 0]]))
    keeps_unlabelled = source.role in ("train", "background")
    others = sorted(set(paths).difference(*(part.recordings for part in parts))) if keeps_unlabelled else []
    others = np.random.default_rng(0).permutation(others)[:MAX_UNLABELLED_FILES].tolist()
    unlabelled = replace(Events.from_rows([], recordings=others), reviewed={name: [] for name in others})
    labels = Events.join([*parts, unlabelled])

    opened = dict(zip(labels.recordings, in_threads(_open, labels.recordings), strict=True))
    headers = {name: header for name, header in sorted(opened.items()) if isinstance(header, AudioInfo)}
    labels = labels.take(match_recordings(list(headers), labels.recordings))
    labels = replace(labels, durations=np.array([header.duration for header in headers.values()]))
    # A box that was accepted late in a recording says nothing of how far its other labels go.
    decided = _decisions(source, dict(zip(names, paths, strict=True)))
    written = labels.where(np.array([_span_of(event) not in decided.get(event.filename, ()) for event in labels], bool))
    if source.labelled == "until-last":
        spans = {name: [span, *sorted(decided.get(name, ()), key=repr)] for name, span in _until_last(written).items()}
        labels = replace(labels, reviewed={**labels.reviewed, **spans})
    unreadable = [message for message in opened.values() if isinstance(message, str)]
    return Corpus(labels, headers, missing, unreadable, [] if source.labelled else _unfinished(written))


def _decisions(source: DataSource, audio: Mapping[str, str]) -> dict[str, set[Span]]:
    """The spans in the tables that the review page exported, which joining them with other labels may have dropped."""
    decided: dict[str, set[Span]] = {}
    names = list(audio)
    for given in source.labels:
        for path in files_below(given, frozenset({".csv", ".tsv"})).values() if given.is_dir() else [given]:
            with path.open("rb") as file:
                if b"reviewed_label" not in file.readline():
                    continue
            spans = read_events(path, label_column=source.label_column, default_label=source.default_label).reviewed
            for decisions, index in zip(spans.values(), match_recordings(list(spans), names), strict=True):
                if index >= 0:
                    decided.setdefault(audio[names[index]], set()).update(decisions)
    return decided


def _span_of(event: Event) -> Span:
    return Span(event.onset, event.offset, event.event_label)


def _read_labels(path: Path, source: DataSource) -> Events:
    spans = None if source.labelled in (None, "all", "until-last") else source.labelled
    labels = read_events(path, reviewed=spans, label_column=source.label_column, default_label=source.default_label)
    if labels.detected is not None:
        raise EarmarkError(f"{path} holds every candidate box of a detector, not labels: review them first")
    return replace(labels, reviewed={name: [] for name in labels.tags} | dict(labels.reviewed))


def _open(path: str) -> AudioInfo | str:
    try:
        return audio_info(path)
    except (EarmarkError, OSError) as error:
        return str(error)


def _reviewed_in_full(labels: Events) -> Sequence[tuple[int, slice]]:
    """The position and rows of each recording that has events and counts in full."""
    slices = (slice(*labels.bounds[index : index + 2]) for index in range(len(labels.recordings)))
    return [
        (index, rows)
        for index, rows in enumerate(slices)
        if rows.stop > rows.start and labels.recordings[index] not in labels.reviewed
    ]


def _until_last(labels: Events) -> dict[str, Span]:
    return {
        labels.recordings[index]: Span(0.0, float(labels.offsets[rows].max()))
        for index, rows in _reviewed_in_full(labels)
    }


def _unfinished(labels: Events) -> list[str]:
    """Those with an empty tail of over a minute that is also far longer than any pause between their labels."""
    assert labels.durations is not None
    names = []
    for index, rows in _reviewed_in_full(labels):
        reached = np.maximum.accumulate(np.append(0, labels.offsets[rows]))
        longest_pause = (labels.onsets[rows] - reached[:-1]).max()
        if labels.durations[index] - reached[-1] > max(60, 3 * longest_pause):
            names.append(labels.recordings[index])
    return names
