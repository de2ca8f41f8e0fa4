"""Writing events, all at once or piece by piece, in any format."""

import logging
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import Destination
from earmark.formats.events import FORMATS
from earmark.formats.folders import file_for, files_for
from earmark.formats.replacing import Output
from earmark.formats.tables.rows import ExtraColumns, Row, Sheet, sheet_of

log = logging.getLogger(__name__)

LARGE = 40_000
"""The rows from which importing polars pays."""


def write_events(
    events: Events | Iterable[Events],
    destination: Destination | None = None,
    *,
    format: str | None = None,
    extra: ExtraColumns | None = None,
    overwrite: bool = False,
) -> None:
    """Write events in any format.

    Parameters
    ----------
    events
        The events, or a stream of pieces, which is written in constant memory. Consecutive pieces may belong to one
        recording.
    destination
        A file, or a folder to hold a file per recording. Without it, standard output.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    extra
        A function that gives further columns of text for a piece, with a cell per event. Tables and Raven hold them.
    overwrite
        Replace labels, or any other file than unchanged detections that this function wrote.

    Examples
    --------
    >>> earmark.write_events(earmark.Events.from_rows([("yard.wav", 1.0, 2.5, "dog")]), format="csv")
    filename,onset,offset,event_label
    yard.wav,1.0,2.5,dog
    """
    write_to(None if destination is None else Output(destination, "events", overwrite), events, format, extra)


def write_to(
    output: Output | None, events: Events | Iterable[Events], format: str | None, extra: ExtraColumns | None = None
) -> None:
    name = format_of(output.path if output else None, format)
    sheet = sheet_of([events] if isinstance(events, Events) else events, extra)
    if output and ("confidence" not in sheet.columns or "reviewed_onset" in sheet.columns):
        output = replace(output, kind=None)  # labels and reviews are somebody's work, whoever wrote the file
    if not FORMATS[name].is_table and {"event_labels", "reviewed_onset"} & set(sheet.columns):
        raise EarmarkError(
            f"{name} cannot hold tags or reviewed spans, and without them unheard audio would pass for silence: "
            "write tsv, csv, json or parquet, or drop them with `earmark convert --events-only`"
        )
    if "detected" in sheet.columns and not FORMATS[name].holds_candidates:
        log.info("%s cannot mark candidates, so only the detected ones are written", name)
        rows = (Row(row.filename, row.duration) if row.detected is False else row for row in sheet.rows)
        sheet = replace(sheet, rows=rows)
    if output and is_folder(output.path):
        _write_folder(sheet, output, name)
    elif output:
        with output.file() as draft:
            if isinstance(events, Events) and name in ("tsv", "csv", "parquet") and _is_large_and_plain(events, sheet):
                from earmark.formats.tables.large import write_plain_table

                write_plain_table(events, sheet.header, draft, name)
            else:
                _write(sheet, draft, name)
    elif name == "parquet":
        raise EarmarkError("Parquet cannot go to standard output: name a file")
    else:
        _write(sheet, None, name)


def check_output(output: Output, recordings: Collection[str], format: str | None) -> None:
    """Stop before finding these recordings' events, if they could not be written."""
    name = format_of(output.path, format)
    output.check(files_for(recordings, FORMATS[name].suffix) if is_folder(output.path) else None)


def is_folder(destination: PathLike) -> bool:
    """Whether a destination is a folder: it exists as one, ends in a slash, or is new and has no suffix."""
    path = Path(destination)
    return path.is_dir() or os.fspath(destination).endswith(("/", os.sep)) or not (path.suffix or path.exists())


def format_of(destination: PathLike | None, format: str | None = None) -> str:
    """The key of `FORMATS` to write in.

    >>> format_of("dawn.selections.txt"), format_of("dawn.txt"), format_of(None)
    ('raven', 'audacity', 'tsv')
    """
    if format is not None:
        if format.lower() not in FORMATS:
            raise EarmarkError(f"there is no format '{format}': choose from {some_of(FORMATS, 20)}")
        return format.lower()
    if destination is None or is_folder(destination) or not Path(destination).suffix:
        return "tsv"
    file = Path(destination).name.lower()
    if file.endswith("selections.txt"):
        return "raven"
    for name, known in FORMATS.items():
        if file.endswith(known.suffix.lower()):
            return name
    raise EarmarkError(f"{destination}: the suffix names no format; give --format, one of {some_of(FORMATS, 20)}")


def _is_large_and_plain(events: Events, sheet: Sheet) -> bool:
    return len(events) > LARGE and not (events.tags or events.reviewed or sheet.extra_columns)


def _write(sheet: Sheet, path: Path | None, name: str) -> None:
    write = resolve_name(f"earmark.formats.{FORMATS[name].writer}")
    if FORMATS[name].one_recording:
        sheet = replace(sheet, rows=_of_one_recording(sheet.rows, name))
    if path is None:
        write(sheet, sys.stdout)
    elif name == "parquet":
        write(sheet, path)
    else:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            write(sheet, file)


def _of_one_recording(rows: Iterator[Row], name: str) -> Iterator[Row]:
    for count, (_, group) in enumerate(groupby(rows, lambda row: row.filename)):
        if count:
            raise EarmarkError(f"one {name} file holds one recording, and there are several: write to a folder")
        yield from group


def _write_folder(sheet: Sheet, output: Output, name: str) -> None:
    suffix, recordings = FORMATS[name].suffix, []
    with output.folder() as drafts:
        for recording, rows in groupby(sheet.rows, lambda row: row.filename):
            recordings.append(recording)
            draft = drafts / file_for(recording, suffix)
            draft.parent.mkdir(parents=True, exist_ok=True)
            _write(replace(sheet, rows=rows), draft, name)
        files_for(recordings, suffix)  # two recordings must not have shared one
