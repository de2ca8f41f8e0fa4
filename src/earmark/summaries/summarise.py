"""A run of `summary` from start to end."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from earmark.audio.files import find_audio
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, Names, Paths, Threshold
from earmark.core.label_options import LabelReading, listed
from earmark.detection.effort import Effort
from earmark.formats.events.reading import read_labels
from earmark.formats.pictures import Picture
from earmark.formats.replacing import Output
from earmark.formats.tables.delimited import SEPARATORS, write_rows
from earmark.summaries.corrections import corrected
from earmark.summaries.counts import count
from earmark.summaries.survey import read_survey

log = logging.getLogger(__name__)

GROUPS = ("recording", "folder", "date", "hour")


def summarise(
    source: EventsLike,
    reading: LabelReading,
    *,
    by: Names,
    audio: Paths | None,
    review: EventsLike | None,
    threshold: Threshold,
    output: PathLike | None,
    plot: PathLike | None,
    overwrite: bool,
) -> pl.DataFrame:
    """The options are those of `earmark.summary`."""
    groups, files = list(dict.fromkeys(listed(by))), {} if audio is None else find_audio(audio)
    if unknown := [name for name in groups if name not in GROUPS]:
        raise EarmarkError(f"--by takes any of {some_of(GROUPS)}, not {some_of(unknown)}")
    if output is not None and Path(output).suffix.lower() not in (*SEPARATORS, ".parquet"):
        raise EarmarkError(f"{output}: a summary's name must end in .csv, .tsv or .parquet")
    destination = None if output is None else Output(output, "summary", overwrite, [source, review, *files.values()])
    if destination:
        destination.check()
    picture = None if plot is None else Picture(plot, "summary", overwrite)

    events, effort = read_survey(source, files, threshold, reading)
    if {"date", "hour"} & set(groups):
        _check_clocks(effort)
    if review is not None:
        # Read as detections, an unsure box is left out and its span stays: it is not counted.
        events = corrected(events, read_labels(review, replace(reading, of_detections=True)))
    table = count(events, effort, groups)
    if destination:
        _write(table, destination)
    if picture:
        from earmark.plots.activity import draw_activity

        picture.save(draw_activity(lambda *keys: count(events, effort, keys)))
    return table


def _check_clocks(effort: Effort) -> None:
    undated = [name for name, recorded in effort.recordings.items() if recorded.start is None]
    if len(undated) == len(effort.recordings):
        raise EarmarkError(
            f"dates and hours need GUANO, or names with a time such as 20240501_053000, unlike {some_of(undated, 3)}"
        )
    if undated:
        log.warning("%d files tell no start time, and get rows without one: %s", len(undated), some_of(undated, 3))


def _write(table: pl.DataFrame, output: Output) -> None:
    with output.file() as draft:
        if separator := SEPARATORS.get(Path(output.path).suffix.lower()):
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_rows(table.columns, table.iter_rows(), file, separator)
        else:
            table.write_parquet(draft)
