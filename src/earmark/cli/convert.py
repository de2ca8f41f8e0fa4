"""`earmark convert`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark


def run(
    events: Path,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: str | None = None,
    audio: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    clips: Path | None = None,
    pad: float = 0.0,
    reviewed: Path | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    events_only: bool = False,
) -> None:
    """Convert events between formats, or cut them out as clips.

    Parameters
    ----------
    events
        A table or label file, or a folder of them.
    output
        A file, or a folder to hold a file per recording. Without it, standard output.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    audio
        The recordings, as files or folders. They give the events their file names and lengths.
    clips
        A folder to cut the events into, with a subfolder per class.
    pad
        Seconds of audio to keep on both sides of a clip.
    reviewed
        A table of the stretches that were reviewed, to store with the events.
    label_column
        The column that holds the labels, where several could.
    default_label
        The label for events that have none.
    events_only
        Drop tags and reviewed spans, which only tsv, csv, json and parquet hold.
    """
    earmark.convert(
        events,
        output=output,
        format=format,
        audio=audio,
        clips=clips,
        pad=pad,
        reviewed=reviewed,
        label_column=label_column,
        default_label=default_label,
        events_only=events_only,
    )
