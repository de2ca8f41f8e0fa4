"""`earmark.convert`."""

from __future__ import annotations

from typing import Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import Destination, EventsLike, Paths, SpansLike
from earmark.core.label_options import LabelOptions, LabelReading


def convert(
    events: EventsLike,
    *,
    output: Destination | None = None,
    format: str | None = None,
    audio: Paths | None = None,
    clips: PathLike | None = None,
    pad: float = 0.0,
    reviewed: SpansLike | None = None,
    events_only: bool = False,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> None:
    """Convert events between formats, or cut them out as audio clips.

    Parameters
    ----------
    events
        A table or label file, or a folder of them.
    output
        A file, or a folder to hold a file per recording. Without it or `clips`, standard output.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    audio
        The recordings, as files or folders. They give the events their file names and lengths.
    clips
        A folder to cut the events into, with a subfolder per class. It needs `audio`.
    pad
        Seconds of audio to keep on both sides of a clip.
    reviewed
        A table of the stretches that were reviewed, to store with the events.
    events_only
        Drop tags and reviewed spans, which only tsv, csv, json and parquet hold.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Examples
    --------
    >>> earmark.convert({"yard.wav": [(1.0, 2.5, "dog")]}, format="rttm")
    SPEAKER yard 1 1.0 1.5 <NA> <NA> dog <NA> <NA>
    """
    from earmark.formats.events.conversion import convert
    from earmark.formats.events.reading import read_labels

    labels = read_labels(events, LabelReading(**reading), reviewed, with_remarks=True)
    convert(
        labels,
        [events, reviewed],
        output=output,
        format=format,
        audio=audio,
        clips=clips,
        pad=pad,
        events_only=events_only,
        overwrite=overwrite,
    )
