"""Reading the true events that a system's output is measured against."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.inputs import DurationsLike, EventsLike, Labelled, SpansLike
from earmark.core.label_options import LabelReading
from earmark.core.names import match_recordings, recording_id
from earmark.formats.events.coverage import ANSWERS, refuse_unfinished, unfinished, until_last
from earmark.formats.events.reading import read_labels, with_durations


@dataclass(frozen=True)
class TruthSource:
    """The fields are options of `earmark.evaluate`."""

    source: EventsLike
    durations: DurationsLike | None
    reviewed: SpansLike | None
    labelled: Labelled | None
    subset: bool
    reading: LabelReading

    def read(self, recordings: Sequence[str], ends: Floats) -> Events:
        """The truth for a system's recordings, each of which lasts at least until its `ends`."""
        spans = None if self.labelled in (None, *ANSWERS) else self.labelled
        if spans is not None and self.reviewed is not None:
            raise EarmarkError("--reviewed and --labelled both name a table of spans: give one")
        truth = read_labels(self.source, self.reading, self.reviewed if spans is None else spans)
        if isinstance(self.source, str | os.PathLike) and Path(self.source).is_dir():
            truth = _named_like(truth, recordings)
        found = match_recordings(truth.recordings, recordings)
        if self.durations is not None:
            truth = with_durations(truth, self.durations, self.reading, needed=(found >= 0) | (not self.subset))
        if self.labelled == "until-last":
            return replace(truth, reviewed={**truth.reviewed, **until_last(truth)})
        if self.labelled is None and self.reviewed is None and not _is_complete(self.source):
            durations = np.append(ends, 0)[found] if truth.durations is None else truth.durations
            refuse_unfinished(unfinished(truth, durations * (found >= 0)))
        return truth


def _is_complete(source: EventsLike) -> bool:
    """A program that builds the truth, as a dictionary or with each recording's duration, speaks for all of it."""
    return isinstance(source, Mapping) or (isinstance(source, Events) and source.durations is not None)


def _named_like(truth: Events, recordings: Sequence[str]) -> Events:
    """Label files need not be sorted into the same folders as their recordings."""
    by_path, by_stem = (match_recordings(truth.recordings, recordings, by_stem=stem) for stem in (False, True))
    names = [
        name if path == stem else recording_id(recordings[stem])
        for name, path, stem in zip(truth.recordings, by_path, by_stem, strict=True)
    ]
    return truth.take(range(len(names)), names=names)
