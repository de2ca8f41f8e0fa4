"""Reading the true events that a system's output is measured against."""

import os
from collections.abc import Sequence
from pathlib import Path

from earmark.core.events import Events
from earmark.core.inputs import DurationsLike, EventsLike, SpansLike
from earmark.core.names import match_recordings, recording_id
from earmark.formats.events.reading import read_events


def read_truth(
    source: EventsLike, recordings: Sequence[str], *, durations: DurationsLike | None, reviewed: SpansLike | None
) -> Events:
    """The truth for a system's recordings. Label files need not be sorted into the same folders as those."""
    truth = read_events(source, reviewed=reviewed)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        by_path, by_stem = (match_recordings(truth.recordings, recordings, by_stem=stem) for stem in (False, True))
        names = [
            name if path == stem else recording_id(recordings[stem])
            for name, path, stem in zip(truth.recordings, by_path, by_stem, strict=True)
        ]
        truth = truth.take(range(len(names)), names=names)
    return read_events(truth, durations=durations)
