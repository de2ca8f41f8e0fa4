"""Excel's workbooks, as the text that a sheet would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import time, timedelta
from pathlib import Path
from typing import Any

import openpyxl

from earmark.core.errors import EarmarkError, first_line
from earmark.core.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_count


def sheets_of(path: Path) -> dict[str, str]:
    """Each visible sheet that holds anything, with tabs between its cells."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_count(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes unpacked", path)
        with (
            warnings.catch_warnings(action="ignore"),  # of the styles and extensions that it passes over
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as workbook,
        ):
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return {title: text for title, text in _texts(visible, path) if text.strip()}
    except (EarmarkError, PermissionError):
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have errors of their own
        raise EarmarkError(f"{path}: cannot be read as an Excel workbook ({first_line(error)})") from error


def _texts(sheets: list[Any], path: Path) -> Iterator[tuple[str, str]]:
    cells = characters = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # the stated ones may be wrong
        writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
        for row in sheet.iter_rows():
            spelled = list(map(_spelled, row))
            cells, characters = cells + max(len(row), 1), characters + sum(map(len, spelled))
            check_count(cells, MAX_SHEET_CELLS, "cells or more", path)
            check_count(characters, MAX_WORKBOOK_BYTES, "characters or more", path)  # many cells can share one text
            writer.writerow(spelled)
        yield sheet.title, text.getvalue()


def _spelled(cell: Any) -> str:
    value = cell.value
    if isinstance(value, time):
        value = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond)
    if not isinstance(value, timedelta):
        return "" if value is None else str(value)
    minutes, seconds = divmod(value.total_seconds(), 60)
    clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    # Excel takes a typed 1:30 for hours and minutes. So it stays as typed, and as ambiguous.
    return f"{clock}:{seconds:06.3f}" if "s" in cell.number_format.lower() else clock
