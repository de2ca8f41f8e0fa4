"""Pairing audio files with their labels."""

import filecmp
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np

from earmark.audio.decoder import AudioInfo
from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Event, Events, Span
from earmark.core.files import files_below, sampled_hash
from earmark.core.names import as_typed, match_recordings
from earmark.data.settings import DataSource
from earmark.formats.events.coverage import ANSWERS, refuse_unfinished, unfinished, until_last
from earmark.formats.events.meanings import settled
from earmark.formats.events.reading import read_labels

log = logging.getLogger(__name__)

NO_CLASS = ("noise", "background", "silence", "other")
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
        refuse_unfinished(self.unfinished)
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
    parts, missing, original = [], [], _original_among(paths)
    for path in source.labels:
        labels = _read_labels(path, source)
        found = match_recordings(labels.recordings, names, by_stem=path.is_dir(), original=original)
        if not (found >= 0).any():
            raise EarmarkError(
                f"none of the recordings that {path} labels ({some_of(labels.recordings, 3)}) is among"
                f" the audio ({some_of(names, 3)})"
            )
        missing += [name for name, index in zip(labels.recordings, found, strict=True) if index < 0]
        parts.append(labels.take(np.flatnonzero(found >= 0), names=[paths[index] for index in found[found >= 0]]))
    labelled = {name for part in parts for name in part.recordings}
    file_names = {name.rpartition("/")[2] for name in labelled}
    # An unlabelled copy would be trained on while its original is held out.
    namesakes = {path: original(index) for index, path in enumerate(paths) if path.rpartition("/")[2] in file_names}
    originals = {namesakes[path] for path in labelled}
    labelled |= {path for path, first in namesakes.items() if first in originals}
    if source.tags_from_folders:
        tagged = _tags_of_folders(names, paths, source)
        parts.append(tagged.take([index for index, path in enumerate(tagged.recordings) if path not in labelled]))
        labelled.update(tagged.recordings)
    others = sorted(set(paths) - labelled) if source.role in ("train", "background") else []
    others = np.random.default_rng(0).permutation(others)[:MAX_UNLABELLED_FILES].tolist()
    unlabelled = replace(Events.from_rows([], recordings=others), reviewed={name: [] for name in others})
    labels = Events.join([*parts, unlabelled])

    opened = dict(zip(labels.recordings, in_threads(_open, labels.recordings), strict=True))
    headers = {name: header for name, header in sorted(opened.items()) if isinstance(header, AudioInfo)}
    labels = labels.take(match_recordings(list(headers), labels.recordings))
    labels = replace(labels, durations=(durations := np.array([header.duration for header in headers.values()])))
    # A box that was accepted late in a recording says nothing of how far its other labels go.
    decided = _decisions(source, dict(zip(names, paths, strict=True)), original)
    written = labels.where(np.array([_span_of(event) not in decided.get(event.filename, ()) for event in labels], bool))
    if source.labelled == "until-last":
        spans = {
            name: [*marked, *sorted(decided.get(name, ()), key=repr)] for name, marked in until_last(written).items()
        }
        labels = replace(labels, reviewed={**labels.reviewed, **spans})
    unreadable = [message for message in opened.values() if isinstance(message, str)]
    return Corpus(labels, headers, missing, unreadable, [] if source.labelled else unfinished(written, durations))


def _decisions(source: DataSource, audio: Mapping[str, str], original: Callable[[int], int]) -> dict[str, set[Span]]:
    """The spans in the tables that the review page exported, which joining them with other labels may have dropped."""
    decided: dict[str, set[Span]] = {}
    names = list(audio)
    for given in source.labels:
        for path in files_below(given, (".csv", ".tsv"), []).values() if given.is_dir() else [given]:
            with path.open("rb") as file:
                if b"reviewed_label" not in file.readline():
                    continue
            spans = read_labels(path, source.reading).reviewed
            for decisions, index in zip(
                spans.values(), match_recordings(list(spans), names, original=original), strict=True
            ):
                if index >= 0:
                    decided.setdefault(audio[names[index]], set()).update(decisions)
    return decided


def _span_of(event: Event) -> Span:
    return Span(event.onset, event.offset, event.event_label)


def _read_labels(path: Path, source: DataSource) -> Events:
    spans = None if source.labelled in (None, *ANSWERS) else source.labelled
    labels = read_labels(path, source.reading, spans)
    if labels.detected is not None:
        raise EarmarkError(f"{path} holds every candidate box of a detector, not labels: review them first")
    return _unreviewed_where_tagged(labels)


def _unreviewed_where_tagged(labels: Events) -> Events:
    return replace(labels, reviewed={name: [] for name in labels.tags} | dict(labels.reviewed))


def _open(path: str) -> AudioInfo | str:
    try:
        return audio_info(path)
    except (EarmarkError, OSError) as error:
        return str(error)


def _original_among(paths: Sequence[str]) -> Callable[[int], int]:
    """For a file's position, that of the first with its name and contents. Labelled files are often copied out."""
    namesakes = defaultdict(list)
    for index, path in enumerate(paths):
        namesakes[path.rpartition("/")[2]].append(index)

    @cache
    def mark(index: int, of: Callable[[Path], int]) -> int:
        with suppress(OSError):
            return of(Path(paths[index])) if Path(paths[index]).is_file() else -index
        return -index

    def is_copy(*pair: int) -> bool:
        if any(mark(pair[0], of) != mark(pair[1], of) for of in (os.path.getsize, sampled_hash)):
            return False
        return filecmp.cmp(paths[pair[0]], paths[pair[1]], shallow=False)

    @cache
    def original(index: int) -> int:
        return next(
            each for each in namesakes[paths[index].rpartition("/")[2]] if each == index or is_copy(each, index)
        )

    return original


def _tags_of_folders(names: Sequence[str], paths: Sequence[str], source: DataSource) -> Events:
    """The class is the first folder that the files do not all share."""
    folders = [name.split("/")[:-1] for name in names]
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*filter(None, folders), strict=False))))
    tags = {path: as_typed(parts[depth]) for path, parts in zip(paths, folders, strict=True) if parts[depth:]}
    if not tags:
        raise EarmarkError(f"--tags-from-folders needs a folder for each class below {some_of(source.audio)}")
    sets = {path: frozenset({tag} if tag.lower() not in NO_CLASS else ()) for path, tag in tags.items()}
    events = Events.from_rows([], recordings=list(sets), classes=sorted(set().union(*sets.values())))
    return _unreviewed_where_tagged(settled(replace(events, tags=sets), source.reading, "the folders"))
