"""Audacity's label files: start, end and text, each optionally followed by a line of frequencies."""

import logging
import re
from typing import TextIO

from earmark.core.errors import EarmarkError
from earmark.formats.events.event_table import times_of
from earmark.formats.tables.delimited import is_remark
from earmark.formats.tables.rows import Sheet
from earmark.formats.tables.table import Table, is_number
from earmark.formats.text import check_intact, unquoted

log = logging.getLogger(__name__)

_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
# Audacity writes tabs. People who type or resave such a file also use semicolons, spaces and commas.
_TYPED = [re.compile(rf"\s*(\\|{_NUMBER}){gap}({_NUMBER})(?:{gap}(.*))?") for gap in (" *; *", " +", ", *")]


def is_audacity(text: str) -> bool:
    """Whether a text without a header starts with two times, or soon has a row of them between tabs."""
    lines = [line for line in text[:4096].split("\n") if line.strip() and not is_remark(line)]
    rows = map(_cells, lines[:1] + [line for line in lines if "\t" in line])
    return any(len(cells) > 1 and is_number(cells[0]) and is_number(cells[1]) for cells in rows)


def parse_audacity(text: str, source: str) -> Table:
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(check_intact(text, source).split("\n"), 1):
        if not line.strip('\t ;,"') or is_remark(line):
            continue
        first, second, third, *more = *_cells(line), "", ""
        if not second or any(more) or (first == "\\" and not rows):
            raise EarmarkError(f"{source}, row {number}: expected a start, an end and a label, not {line[:80]!r}")
        if first == "\\":
            rows[-1][3:] = ["" if hertz.startswith("-") else hertz for hertz in (second, third)]  # -1 is "not set"
        else:
            rows.append([first, second, third, "", ""])
            numbers.append(number)
    header = ["onset", "offset", "event_label", "low_hz", "high_hz"]
    return without_points(Table.from_rows(source, header, rows, numbers))


def without_points(table: Table) -> Table:
    """The labels that have a length. The others are counted and reported."""
    onsets, offsets = times_of(table)
    if points := int((onsets == offsets).sum()):
        log.warning(
            "%s: left out %d point label%s, as an event needs a length", table.source, points, "s"[: points - 1]
        )
    return table.take((onsets != offsets).nonzero()[0].tolist())


def write_audacity(sheet: Sheet, file: TextIO) -> None:
    for row in sheet.rows:
        if row.event_label is not None:
            if re.search("[\t\n\r]", row.event_label):
                raise EarmarkError(f"Audacity's labels cannot hold the tab or line break in {row.event_label!r}")
            label = '"' + row.event_label.replace('"', '""') + '"' if row.event_label[:1] == '"' else row.event_label
            file.write(f"{row.onset}\t{row.offset}\t{label}\n")
            if row.low_hz is not None or row.high_hz is not None:
                low, high = (-1 if value is None else value for value in (row.low_hz, row.high_hz))
                file.write(f"\\\t{low}\t{high}\n")


def _cells(line: str) -> list[str]:
    typed = None if "\t" in line else next(filter(None, (pattern.fullmatch(line) for pattern in _TYPED)), None)
    # Audacity quotes nothing, but a spreadsheet that resaves its file does.
    return [unquoted(cell.strip()) for cell in (typed.groups("") if typed else line.split("\t"))]
