"""Events from one format to another, or to audio clips."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import Paths
from earmark.core.names import match_recordings
from earmark.formats.events.clips import write_clips
from earmark.formats.events.writing import write_to
from earmark.formats.replacing import CLIPS, Output
from earmark.formats.tables.table import plain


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
    overwrite: bool,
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
    if output is not None or clips is None:
        table = None if output is None else Output(output, "convert", overwrite, [*inputs, *paths])
        write_to(table, labels, format, None if labels.remarks is None else _own_columns)
    if clips is not None:
        write_clips(labels.decided(), paths, Output(clips, CLIPS, overwrite, paths), pad=pad)


def _own_columns(events: Events) -> dict[str, list[str]]:
    """One that has the name of a column of ours gets a mark, or it would be taken for that."""
    assert events.remarks is not None
    rows = [row if isinstance(row, dict) else {} for row in events.remarks]
    ours = {"filename", "onset", "offset", "event_label", "event_labels", "detected", "low_hz", "high_hz", "channel"}
    ours |= set() if events.confidences is None else {"confidence"}
    return {
        f"{header} (as given)" if plain(header) in ours else header: [row.get(header, "") for row in rows]
        for header in dict.fromkeys(header for row in rows for header in row)
    }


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
