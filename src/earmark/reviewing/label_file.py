"""The label file of a review, as rows that are added and removed. What a row means is the page's to know."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.files import atomic
from earmark.core.label_options import LabelReading
from earmark.core.names import as_typed
from earmark.formats.events.coverage import TO_THE_END
from earmark.formats.events.event_table import events_of, names_of, times_of, unsure_of
from earmark.formats.events.sources import plain_table
from earmark.formats.replacing import Output
from earmark.formats.tables.delimited import SEPARATORS, speller
from earmark.formats.tables.table import Table

COLUMNS = (
    "filename", "onset", "offset", "event_label", "low_hz", "high_hz",
    "reviewed_onset", "reviewed_offset", "reviewed_label", "unsure",
)  # fmt: skip
"""As in table.js. The user's own columns follow them."""

type Row = tuple[str | float | None, ...]


class Contents(NamedTuple):
    version: str
    header: Sequence[str]
    rows: list[Row]


class StaleError(Exception):
    """The file is no longer the version that a change was made to."""


class LabelFile:
    def __init__(self, output: Output, encoding: str | None) -> None:
        """Go on with the review in the file, or begin one if the file may be replaced."""
        self.path, self._reading, self._lock = Path(output.path), LabelReading(encoding=encoding), Lock()
        if (separator := SEPARATORS.get(self.path.suffix.lower())) is None:
            raise EarmarkError(f"{self.path}: a review's name must end in .csv or .tsv")
        self._separator, self._spell = separator, lru_cache(1024, typed=True)(speller(separator))
        self._header: Sequence[str] = COLUMNS
        self._lines: dict[Row, bytes] = {}  # spelled once, so that a save only joins them
        self._version = ""
        is_review = _holds_review(self.path)
        Output(output.path, None, output.overwrite or is_review, output.inputs).check()
        if not is_review:
            self._version = self.current_version()
            self._write({})

    def current_version(self) -> str:
        return _version_of(self._content())

    def read(self) -> Contents:
        with self._lock:
            self._refresh()
            rows = [row for row, lines in self._lines.items() for _ in range(self._count(row, lines))]
            return Contents(self._version, self._header, rows)

    def change(self, version: str, remove: Sequence[Row], add: Sequence[Row]) -> str:
        """Save a change to that version, and give the new one. If this raises, the file is as it was."""
        with self._lock:
            if version != self._version:
                raise StaleError
            if any(len(row) != len(self._header) for row in (*remove, *add)):
                raise EarmarkError(f"a row has {len(self._header)} cells")
            remove, add = (_rows_of(Table.from_rows("the change", self._header, rows))[1] for rows in (remove, add))
            lines = dict(self._lines)
            for row in remove:
                if row not in lines:
                    raise EarmarkError("a row that was to be removed is not in the file")
                if rest := lines.pop(row).removeprefix(self._line(row)):
                    lines[row] = rest
            self._write(self._with(lines, add))
            return self._version

    def _refresh(self) -> None:
        """Take in an edit that was made outside."""
        if (version := _version_of(content := self._content())) != self._version:
            table = plain_table(self.path, self._reading) if content.strip() else Table.from_rows("", COLUMNS, [])
            self._header, rows = _rows_of(table)
            self._lines, self._version = self._with({}, [*rows, *_implied_spans(rows)]), version

    def _write(self, lines: dict[Row, bytes]) -> None:
        content = b"".join([self._line(tuple(self._header)), *lines.values()])
        with atomic(self.path) as draft:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # there is no file yet, or the drive has no permissions
                shutil.copymode(self.path, draft)
            if self.current_version() != self._version:  # as late as can be, so that no edit is written over
                raise StaleError
        self._lines, self._version = lines, _version_of(content)

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _with(self, lines: dict[Row, bytes], rows: Iterable[Row]) -> dict[Row, bytes]:
        for row in rows:
            line = self._line(row)
            lines[row] = lines[row] + line if row in lines else line
        return lines

    def _line(self, row: Row) -> bytes:
        return (self._separator.join(map(self._spell, row)) + "\n").encode()

    def _count(self, row: Row, lines: bytes) -> int:
        return 1 if lines.count(b"\n") == 1 else len(lines) // len(self._line(row))


def _holds_review(path: Path) -> bool:
    """By its header alone: a review with a faulty row is to be mended, and not replaced."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"(?i)reviewed.?onset", file.read(4096).replace(b"\0", b"")))


def _version_of(content: bytes) -> str:
    return hashlib.sha1(content, usedforsecurity=False).hexdigest()


def _rows_of(table: Table) -> tuple[list[str], list[Row]]:
    """The header and the rows, however a spreadsheet spelled them. What `train` could not read is an error."""
    if events_of(table, "", LabelReading()).tags:
        raise EarmarkError(f"{table.source}: a review cannot hold tags: keep them in a file of their own")
    headers = {role: table.find(role) for role in COLUMNS[:-1]}
    own = [header for header in table.columns if header not in (*headers.values(), *table.headers_like("unsure"))]

    def numbers(*columns: Floats) -> list[list[float | None]]:
        return [np.where(np.isfinite(column), column, None).tolist() for column in columns]  # type: ignore[call-overload]

    def labels(role: str) -> list[str | None]:
        return [as_typed(text) or None for text in table.texts(headers[role])]

    onsets, offsets = times_of(table)
    span_onsets, span_offsets = times_of(table, "reviewed_", latest=np.inf)
    columns = [
        names_of(table),
        *numbers(onsets, offsets),
        labels("event_label"),
        *numbers(table.numbers(headers["low_hz"]), table.numbers(headers["high_hz"]), span_onsets, span_offsets),
        labels("reviewed_label"),
        ["true" if is_unsure else None for is_unsure in unsure_of(table)],
        *([text or None for text in table.texts(header)] for header in own),
    ]
    return [*COLUMNS, *own], list(zip(*columns, strict=True))


def _implied_spans(rows: Sequence[Row]) -> list[Row]:
    """A recording without spans counts in full. That must be written down before it gets its first."""
    span = COLUMNS.index("reviewed_onset")
    with_spans = {row[0] for row in rows if row[span] is not None}
    return [
        (name, *[None] * (span - 1), 0.0, TO_THE_END, *[None] * (len(rows[0]) - span - 2))
        for name in dict.fromkeys(row[0] for row in rows)
        if name not in with_spans
    ]
