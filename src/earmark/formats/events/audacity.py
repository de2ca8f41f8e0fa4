"""Audacity's label files: start, end and text, each optionally followed by a line of frequencies."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from earmark.core.errors import EarmarkError
from earmark.formats.events.birdnet import common_names
from earmark.formats.tables.delimited import is_remark
from earmark.formats.tables.rows import Sheet
from earmark.formats.tables.table import Table, is_time
from earmark.formats.text import check_intact, unquoted

_TIMIT_RATE = 16_000
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
# Audacity writes tabs. People who type or resave such a file also use semicolons, spaces and commas.
_TIME = rf"(?:\d+:)*{_NUMBER}"
_TYPED = [re.compile(rf"\s*(\\|{_TIME}){gap}({_TIME})(?:{gap}(.*))?") for gap in (" *; *", " +", ", *")]


def is_audacity(text: str) -> bool:
    """Whether a text without a header starts with two times, or soon has a row of them between tabs."""
    lines = [line for line in text[:4096].split("\n") if line.strip() and not is_remark(line)]
    rows = map(_cells, lines[:1] + [line for line in lines if "\t" in line])
    return any(len(cells) > 1 and is_time(cells[0]) and is_time(cells[1]) for cells in rows)


def parse_audacity(text: str, source: str) -> Table:
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(check_intact(text, source).split("\n"), 1):
        if not line.strip('\t ;,"') or is_remark(line):
            continue
        first, second, third, fourth, *more = *_cells(line), "", "", ""
        if not second or any(more) or (fourth and not _is_confidence(fourth)) or (first == "\\" and not rows):
            raise EarmarkError(f"{source}, row {number}: expected a start, an end and a label, not {line[:80]!r}")
        if first == "\\":
            rows[-1][4:] = ["" if hertz.startswith("-") else hertz for hertz in (second, third)]  # -1 is "not set"
        else:
            rows.append([first, second, third, fourth, "", ""])
            numbers.append(number)
    table = Table.from_rows(
        source, ["onset", "offset", "event_label", "confidence", "low_hz", "high_hz"], rows, numbers
    )
    if rows and all(table.columns["confidence"]):
        return replace(
            table, columns={**table.columns, "event_label": common_names(table.texts("event_label"), source)}
        )
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name != "confidence"})


def parse_timit(text: str, path: Path) -> Table:
    """The same layout, in samples."""
    table = parse_audacity(text, str(path))
    times = {name: table.numbers(name) for name in ("onset", "offset")}
    if any((samples % 1).any() for samples in times.values()):  # then they are seconds after all
        return table
    return replace(
        table, columns={**table.columns, **{name: list(samples / _TIMIT_RATE) for name, samples in times.items()}}
    )


def _is_confidence(cell: str) -> bool:
    return re.fullmatch(_NUMBER, cell) is not None and 0 <= float(cell.replace(",", ".")) <= 1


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
    cells = list(typed.groups("")) if typed else line.split("\t")
    if typed and (gap := line[typed.end(1)]) in ";," and _is_confidence(cells[2].rpartition(gap)[2].strip()):
        cells[2:] = cells[2].rsplit(gap, 1)
    # Audacity quotes nothing, but a spreadsheet that resaves its file does.
    return [unquoted(cell.strip()) for cell in cells]
