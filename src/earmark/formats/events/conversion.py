"""Events from one format to another, or to audio clips."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike, files_below
from earmark.core.inputs import Paths
from earmark.core.names import match_recordings
from earmark.formats.events import READERS
from earmark.formats.events.clips import write_clips
from earmark.formats.events.writing import write_events
from earmark.formats.replacing import refuse_to_overwrite


def convert(
    labels: Events,
    inputs: Sequence[object],
    *,
    output: PathLike | None,
    format: str | None,
    audio: Paths | None,
    clips: PathLike | None,
    pad: float,
    events_only: bool,
) -> None:
    """The options are those of `earmark.convert`. `inputs` are what the labels were read from, and are kept safe."""
    if clips is not None and audio is None:
        raise EarmarkError("clips are cut from the recordings: give --audio")
    if not 0 <= pad < np.inf:
        raise EarmarkError(f"--pad is a number of seconds from 0, not {pad}")
    if events_only:
        labels = _without_tags_and_spans(labels)
    paths: list[Path] = []
    if audio is not None:
        labels, paths = _paired(labels, find_audio(audio))
    if output is not None:
        folders = [Path(given) for given in inputs if isinstance(given, str | os.PathLike) and Path(given).is_dir()]
        label_files = [file for folder in folders for file in files_below(folder, READERS).values()]
        refuse_to_overwrite(output, [*inputs, *label_files, *paths])
    if output is not None or clips is None:
        write_events(labels, output, format=format)
    if clips is not None:
        write_clips(labels.decided(), paths, Path(clips), pad=pad)


def _without_tags_and_spans(events: Events) -> Events:
    """A recording that had nothing else is left out, as it would seem to be free of events."""
    partial = np.array([name in events.tags or name in events.reviewed for name in events.recordings], bool)
    kept = events.take(np.flatnonzero(~partial | (np.diff(events.bounds) > 0)))
    return replace(kept, tags={}, reviewed={})


def _paired(events: Events, files: dict[str, Path]) -> tuple[Events, list[Path]]:
    names = list(files)
    found = match_recordings(events.recordings, names, by_stem=True)
    if missing := [name for name, index in zip(events.recordings, found, strict=True) if index < 0]:
        raise EarmarkError(f"there is no audio for {len(missing)} recordings: {some_of(missing)}")
    paths = [files[names[index]] for index in found]
    renamed = events.take(range(len(found)), names=[names[index] for index in found])
    return replace(renamed, durations=np.array([audio_info(path).duration for path in paths])), paths
