"""Audacity's label files: start, end and text, each optionally followed by a line of frequencies."""

import csv
import logging
import re
from typing import TextIO

from earmark.core.errors import EarmarkError
from earmark.formats.event_table import times_of
from earmark.formats.rows import Sheet
from earmark.formats.table import Table

log = logging.getLogger(__name__)

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# Audacity writes tabs. People who type or resave such a file also use spaces, semicolons and commas.
_LINES = [
    re.compile(rf'\s*"?(\\|{_NUMBER})"?{gap}"?({_NUMBER})"?(?:{gap}(.*)|\s*)')
    for gap in (r" *\t *", " *; *", " +", ", *")
]


def is_audacity(text: str) -> bool:
    first = re.search(r"^(?!#)[^\n]*\d.*", text, re.MULTILINE)
    return first is not None and any(line.fullmatch(first[0]) for line in _LINES)


def parse_audacity(text: str, source: str) -> Table:
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip('\t ;,"') or line.startswith("#"):
            continue
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
        if match is None or (match[1] == "\\" and not rows):
            raise EarmarkError(f"{source}, row {number}: expected a start, an end and a label, not {line[:80]!r}")
        first, second, rest = match[1], match[2], (match[3] or "").strip()
        if first == "\\":
            rows[-1][3:] = ["" if value.startswith("-") else value for value in (second, rest)]  # -1 is "not set"
        elif "\t" in rest:
            raise EarmarkError(f"{source}, row {number}: there are more than three columns, but no header names them")
        else:
            # A spreadsheet puts quotes around a label with a comma in it.
            label = next(csv.reader([rest]))[0] if re.fullmatch(r'"([^"]|"")*"', rest) else rest
            rows.append([first, second, label, "", ""])
            numbers.append(number)
    return without_points(
        Table.from_rows(source, ["onset", "offset", "event_label", "low_hz", "high_hz"], rows, numbers)
    )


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
