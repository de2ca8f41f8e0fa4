"""TSV and CSV: DCASE's and AudioSet's tables, and whatever a spreadsheet makes of them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_NAME_LENGTH, check_count, check_unpacked
from earmark.core.names import has_audio_suffix
from earmark.formats.tables.rows import Sheet, as_text
from earmark.formats.tables.table import CELL_BYTES, ROLES, NotLabelsError, Table, is_number, is_time, plain
from earmark.formats.text import check_intact, read_text, unquoted

SEPARATORS = {".csv": ",", ".tsv": "\t"}
"""What is written between cells, by a file's suffix."""
_SEPARATORS = "\t;,| "
_LINES_ABOVE_HEADER = 30
LARGE = 2_000_000
"""The characters from which importing polars pays."""
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[-+=@\t\r]")
_NEGATIVE = re.compile(r"-\d+\.\d+")
_DCASE = ["filename", "onset", "offset", "event_label"]
_TUT = ["filename", "scene", "onset", "offset", "event_label", "source", "identifier"]


def is_remark(line: str) -> bool:
    """Whether a line is a comment, or the fence around a table that was pasted from Markdown."""
    return line.startswith(("# ", "```")) and "\t" not in line.rstrip()


def find_header(text: str, roles_by_name: Mapping[str, str] = ROLES) -> tuple[int, str] | None:
    """The header's line, from 0, and its separator. Titles and comments may stand above it."""
    best, most = None, 0
    for number, line in enumerate(islice(re.finditer(".*\n?", text), _LINES_ABOVE_HEADER)):
        for separator in _SEPARATORS:
            cells = _cells(line[0][:100_000], separator)
            roles = {roles_by_name.get(plain(cell)) for cell in cells} - {None}
            # Beside the names, a table of groups has only a column that the user named.
            is_known = len(roles) > 1 or (roles == {"filename"} and len(cells) > 1 and not any(map(is_number, cells)))
            if is_known and len(roles) > most and (separator != " " or _all_known(cells)):
                best, most = (number, separator), len(roles)
        if most >= 3:
            break
    return best


def parse_table(text: str, source: str, roles_by_name: Mapping[str, str] = ROLES) -> Table:
    """The table in a text. Without a header, its columns are DCASE's or TUT's."""
    if found := find_header(text, roles_by_name):
        skipped, separator = found
    else:
        skipped, (separator, header) = -1, _headerless(text, source)
    check_intact(text, source)
    if not skipped and len(text) > LARGE:
        from earmark.formats.tables.large import parse_plain_table

        if table := parse_plain_table(text.rstrip("\n"), source, separator):
            return table
    rows, numbers = _split(text, source, separator, max(skipped, 0))
    if skipped >= 0:
        header, rows, numbers = [cell.strip() for cell in rows[0]], rows[1:], numbers[1:]
    check_count(max(map(len, header)), MAX_NAME_LENGTH, "characters in a header", source)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise EarmarkError(f"{source}: two columns are called '{repeated[0]}'")
    if rows and all(len(row) == len(header) + 1 and row[0] == str(count) for count, row in enumerate(rows, 1)):
        header = ["", *header]  # R numbers its rows and gives the numbers no header
    while not header[-1]:
        header.pop()
    check_unpacked(len(header) * len(rows) * CELL_BYTES, len(text), source)
    for number, row in zip(numbers, rows, strict=True):
        if len(row) != len(header):
            if "".join(row[len(header) :]).strip():
                cause = f"{len(row)} cells for {len(header)} columns; put quotes around a cell with {separator!r} in it"
                raise EarmarkError(f"{source}, row {number}: {cause}")
            row += [""] * (len(header) - len(row))
    if separator != "\t" and "'" in text:
        rows = [[cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in rows]
    return Table.from_rows(source, header, rows, numbers)


def read_table(path: Path, *, characters: int | None = None) -> Table:
    """The table in a file, or the whole rows among its first characters."""
    text = read_text(path)
    return parse_table(text if characters is None else text[: text.find("\n", characters) + 1 or None], str(path))


def write_tsv(sheet: Sheet, file: TextIO) -> None:
    write_rows(sheet.header, sheet.cells(), file, "\t")


def write_csv(sheet: Sheet, file: TextIO) -> None:
    write_rows(sheet.header, sheet.cells(), file, ",")


def write_rows(header: Sequence[str], rows: Iterator[tuple[Any, ...]], file: TextIO, separator: str) -> None:
    spell = speller(separator)
    file.write(separator.join(map(spell, header)) + "\n")
    for batch in as_text(rows, spell, file):
        file.write("\n".join(map(separator.join, batch)) + "\n")


def speller(separator: str) -> Callable[[Any], str]:
    """Cells as text. Between tabs they stay as they are: DCASE's tools must find names that start with a hyphen."""
    as_line = csv.writer(SimpleNamespace(write=str), delimiter=separator, lineterminator="\n").writerow

    def spell(cell: Any) -> str:
        if not isinstance(cell, str) or not cell:
            return "" if cell is None else str(cell)
        line: str = as_line(
            ["'" + cell if separator == "," and _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell]
        )
        return line[:-1]

    return spell


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip("\n")], delimiter=separator, skipinitialspace=True), [])


def _all_known(cells: list[str]) -> bool:
    return all(plain(cell) in ROLES for cell in cells if cell)


def _headerless(text: str, source: str) -> tuple[str, list[str]]:
    """The separator and the columns. In TUT's lists, a recording without events has only its name and scene."""
    lines = [line[:1000] for line in text.lstrip()[:100_000].split("\n") if line.strip()]
    for separator in _SEPARATORS[:-1]:
        if lines and list(map(is_time, _cells(lines[0], separator)))[:3] == [False, True, True]:
            return separator, list(_DCASE)
        rows = (cells for line in lines if any((cells := _cells(line, separator))[2:]))
        names_audio = lines and has_audio_suffix(_cells(lines[0], separator)[0])
        if names_audio and list(map(is_time, next(rows, ())))[:4] == [False, False, True, True]:
            return separator, list(_TUT)
    raise NotLabelsError(
        f"{source}: no header such as 'filename, onset, offset, event_label' (--columns names others);"
        f" it starts {''.join(lines[:1])[:80]!r}"
    )


def _split(text: str, source: str, separator: str, skipped: int) -> tuple[list[list[str]], list[int]]:
    """The rows with their line numbers, less blank rows, comments and repeats of the first row's header."""
    reader = csv.reader(
        islice(io.StringIO(text), skipped, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows: list[list[str]] = []
    numbers: list[int] = []
    try:
        _gather(((row, skipped + reader.line_num) for row in reader), rows, numbers)
        if '"' not in text or not _has_stray_quotes(rows, separator):
            return rows, numbers
    except csv.Error as error:
        if separator != "\t" and not re.search(f'(?m){re.escape(separator)}"(?:{re.escape(separator)}|$)', text):
            row_number = numbers[-1] + 1 if numbers else skipped + 1
            cause = "a quotation mark is out of place, or a cell is too long"
            raise EarmarkError(f"{source}, row {row_number}: {cause} ({error})") from None
    rows, numbers = [], []
    _gather(_line_by_line(text, source, separator, skipped), rows, numbers)
    return rows, numbers


def _gather(numbered: Iterator[tuple[list[str], int]], rows: list[list[str]], numbers: list[int]) -> None:
    for row, number in numbered:
        if not "".join(row).strip() or (rows and is_remark(row[0]) and not "".join(row[1:])):
            continue
        if not (rows and row == rows[0] and not any(map(is_number, row))):
            rows.append(row)
            numbers.append(number)


def _has_stray_quotes(rows: list[list[str]], separator: str) -> bool:
    """Whether two marks that somebody typed, for inches or for ditto, have swallowed the cells between them."""
    return any(
        cell == separator and len(row) < len(rows[0]) if "\n" not in cell else _holds_a_row(cell, separator)
        for row in rows
        for cell in row
        if separator in cell
    )


def _holds_a_row(cell: str, separator: str) -> bool:
    return any(sum(map(is_time, line.split(separator))) > 1 for line in cell.split("\n"))


def _line_by_line(text: str, source: str, separator: str, skipped: int) -> Iterator[tuple[list[str], int]]:
    """Raven and many scripts write quotation marks as they are. Only a pair around a whole cell is taken off."""
    gap = re.escape(separator)
    cells = re.compile(f'{gap} *("(?!{gap}")(?:[^"]|"")*+"(?={gap}|$)|[^{gap}]*)')
    for number, line in enumerate(text.split("\n")[skipped:], skipped + 1):
        row = line.split(separator) if separator == "\t" or '"' not in line else cells.findall(separator + line)
        if max(map(len, row)) > csv.field_size_limit():
            raise EarmarkError(f"{source}, row {number}: a cell is too long")
        yield list(map(unquoted, row)), number
