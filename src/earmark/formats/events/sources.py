"""From a file or a data frame, in whichever tool's dialect, to a table with a row per event."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from earmark.core.errors import EarmarkError, some_of
from earmark.core.label_options import LabelReading
from earmark.core.names import has_audio_suffix
from earmark.formats.events import (
    BINARY_READERS,
    READERS,
    WORKBOOKS,
    audacity,
    birdnet,
    birdsong,
    class_columns,
    kaleidoscope,
    label_studio,
    raven,
)
from earmark.formats.tables.delimited import find_header, parse_table
from earmark.formats.tables.table import ROLES, NotLabelsError, Table, is_number, plain
from earmark.formats.text import read_text

log = logging.getLogger(__name__)

_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|mean|average|count)\b[^/\\_.]*", re.IGNORECASE)
_SUMMARY_ROWS = 3


def event_table(source: Any, reading: LabelReading) -> Table:
    """Of labels or detections."""
    table = plain_table(source, reading)
    chooses_labels = (
        not any(map(table.headers_like, reading.label_columns)) if reading.of_detections else not reading.label_columns
    )
    if label_studio.is_label_studio(table):
        return label_studio.as_events(table)
    if kaleidoscope.is_kaleidoscope(table):
        return kaleidoscope.as_events(table, chooses_labels=chooses_labels)
    if birdsong.is_crowsetta_table(table):
        return birdsong.as_events(table)
    if is_raven := raven.is_raven(table):
        table = raven.one_row_per_selection(table)
    if birdnet.is_birdnet(table):
        return birdnet.as_events(table, chooses_labels=chooses_labels)
    if not is_raven and (headers := class_columns.class_headers(table, reading)):
        return class_columns.one_row_per_class(table, headers)
    return table


def plain_table(source: Any, reading: LabelReading) -> Table:
    """Of anything, with its columns as the user has named them."""
    return _without_totals(_with_named_columns(_as_saved(source, reading), reading))


def _as_saved(source: Any, reading: LabelReading) -> Table:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "columns"):
            raise EarmarkError(f"expected a path, a data frame or a dictionary, not {type(source).__name__}")
        return Table.from_frame(source)
    path, suffix = Path(source), Path(source).suffix.lower()
    if not path.exists():
        raise EarmarkError(f"{path}: no such file or folder")
    if suffix in WORKBOOKS:
        return _only_sheet(path, reading)
    table: Table
    if suffix in BINARY_READERS:
        table = resolve_name(f"earmark.formats.{READERS[suffix]}")(path)
    elif parser := READERS.get(suffix):
        table = resolve_name(f"earmark.formats.{parser}")(read_text(path, reading.encoding), path)
    else:
        table = _parsed(read_text(path, reading.encoding), str(path), reading)
    return table


def _parsed(text: str, source: str, reading: LabelReading) -> Table:
    named = {plain(header): role for role, header in reading.named_columns.items() if header}
    roles = ROLES | {plain(header): "event_label" for header in reading.label_columns} | named
    if not text.strip() or (find_header(text, roles) is None and audacity.is_audacity(text)):
        return audacity.parse_audacity(text, source)
    return parse_table(text, source, roles)


def _only_sheet(path: Path, reading: LabelReading) -> Table:
    if not WORKBOOKS[path.suffix.lower()]:
        raise NotLabelsError(f"{path}: of spreadsheets, only .xlsx is read; save it as that, or as CSV")
    from earmark.formats.tables.workbook import sheets_of

    tables, refusal = {}, NotLabelsError(f"{path}: the workbook is empty")
    for title, text in sheets_of(path).items():
        try:
            tables[title] = _parsed(text, str(path), reading)
        except NotLabelsError as error:
            refusal = error
    if len(tables) > 1:
        raise EarmarkError(f"{path}: the sheets {some_of(tables)} each hold a table: save each as a file of its own")
    if not tables:
        raise refusal
    return next(iter(tables.values()))


def _with_named_columns(table: Table, reading: LabelReading) -> Table:
    columns, remarks, chosen = dict(table.columns), dict[str, Sequence[Any]](), dict[str, Sequence[Any]]()
    for given, name in reading.named_columns.items():
        if (role := ROLES.get(plain(given))) is None:
            raise EarmarkError(f"--columns can name {some_of(dict.fromkeys(ROLES.values()), 20)}, but no '{given}'")
        found = [header for header in table.columns if name and plain(header) == plain(name)][:1]
        if name and not found:
            if reading.of_detections or table.headers_like(role):  # such as a review, among the user's own tables
                continue
            raise EarmarkError(f"{table.source}: there is no column '{name}', only {some_of(table.columns, 12)}")
        chosen |= {role: table.columns[found[0]]} if found else {}
        for header in [header for header in columns if header in found or ROLES.get(plain(header)) == role]:
            cells = columns.pop(header)
            remarks |= {} if header in found else {header: cells}
    return replace(table, columns=columns | chosen, remarks=remarks) if reading.named_columns else table


def _without_totals(table: Table) -> Table:
    """The rows that a spreadsheet's user adds below the data: a word, and then only numbers."""
    end = len(table)
    while end > max(len(table) - _SUMMARY_ROWS, 1) and _is_total(table, end - 1):
        end -= 1
    if end == len(table):
        return table
    log.info("%s: left out the totals from row %d on", table.source, table.row_numbers[end])
    return table.take(range(end))


def _is_total(table: Table, row: int) -> bool:
    cells = {header: str(column[row]).strip() for header, column in table.columns.items() if column[row] is not None}
    words = [(header, cell) for header, cell in cells.items() if cell and cell != "nan" and not is_number(cell)]
    if len(words) != 1 or not _SUMMARY.fullmatch(words[0][1]):
        return False
    header, role = words[0][0], ROLES.get(plain(words[0][0]))
    if role == "filename":  # a recording may be called so, if the others have no extension either
        return has_audio_suffix(table.columns[header][0]) or "total" in words[0][1].lower()
    return role not in ("event_label", "event_labels") and header == next(iter(table.columns))
