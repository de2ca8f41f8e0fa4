"""Writing events, all at once or piece by piece, in any format."""

import filecmp
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic
from earmark.core.inputs import Destination
from earmark.formats.events import FORMATS
from earmark.formats.folders import file_for, files_for
from earmark.formats.replacing import refuse_events_over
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

    Examples
    --------
    >>> earmark.write_events(earmark.Events.from_rows([("yard.wav", 1.0, 2.5, "dog")]), format="csv")
    filename,onset,offset,event_label
    yard.wav,1.0,2.5,dog
    """
    name = format_of(destination, format)
    sheet = sheet_of([events] if isinstance(events, Events) else events, extra)
    if not FORMATS[name].is_table and {"event_labels", "reviewed_onset"} & set(sheet.columns):
        raise EarmarkError(
            f"{name} cannot hold tags or reviewed spans, and without them unheard audio would pass for silence: "
            "write tsv, csv, json or parquet, or drop them with `earmark convert --events-only`"
        )
    if "detected" in sheet.columns and not FORMATS[name].holds_candidates:
        log.info("%s cannot mark candidates, so only the detected ones are written", name)
        rows = (Row(row.filename, row.duration) if row.detected is False else row for row in sheet.rows)
        sheet = replace(sheet, rows=rows)
    if destination is not None and is_folder(destination):
        _write_folder(sheet, Path(destination), name)
    elif destination is not None:
        with atomic(destination) as draft:
            if isinstance(events, Events) and name in ("tsv", "csv", "parquet") and _is_large_and_plain(events, sheet):
                from earmark.formats.tables.large import write_plain_table

                write_plain_table(events, sheet.header, draft, name)
            else:
                _write(sheet, draft, name)
            refuse_events_over(destination, draft, are_detections="confidence" in sheet.columns)
    elif name == "parquet":
        raise EarmarkError("Parquet cannot go to standard output: name a file")
    else:
        _write(sheet, None, name)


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


def _write_folder(sheet: Sheet, folder: Path, name: str) -> None:
    """Nothing appears until all is written, and labels that are already there are never replaced."""
    suffix, recordings = FORMATS[name].suffix, []
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as drafts:
        for recording, rows in groupby(sheet.rows, lambda row: row.filename):
            recordings.append(recording)
            draft = drafts / file_for(recording, suffix)
            draft.parent.mkdir(parents=True, exist_ok=True)
            _write(replace(sheet, rows=rows), draft, name)
        files = files_for(recordings, suffix)
        for file in files:
            if (folder / file).exists() and not filecmp.cmp(drafts / file, folder / file, shallow=False):
                raise EarmarkError(
                    f"{folder / file} exists and holds other labels: remove it, or choose another folder"
                )
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (drafts / file).replace(folder / file)
