"""A table of cells as someone saved it: which column is which, and which cells are numbers."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of

# Each of our columns, and what other tools and people call it, as `plain` spells them.
_OTHER_NAMES = {
    "filename": "file file_name audio_file audio_filename audiofilename audio_path audio audio_id sound_file"
    " sound_files wav wav_file recording recording_id clip clip_id segment_id path filepath file_path fname",
    "onset": "start start_time starttime begin begin_time onset_time time_start t_start tmin xmin",
    "offset": "end end_time endtime stop stop_time offset_time time_end t_end tmax xmax",
    "duration": "length dur delta_time",
    "event_label": "label event class class_name category annotation annotations tag sound sound_type call_type"
    " species species_code common_name scientific_name",
    "event_labels": "labels tags classes",
    "confidence": "score probability prob conf",
    "detected": "",
    "channel": "",
    "low_hz": "low_freq low_frequency freq_low min_freq freq_min fmin",
    "high_hz": "high_freq high_frequency freq_high max_freq_hz freq_max fmax",
    "reviewed_onset": "",
    "reviewed_offset": "",
    "reviewed_label": "",
}
ROLES = {name: role for role, others in _OTHER_NAMES.items() for name in (role, *others.split())}
NUMBER_ROLES = ("onset", "offset", "confidence", "low_hz", "high_hz", "reviewed_onset", "reviewed_offset")
# What R, pandas and spreadsheets write for a missing number.
MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "-"})
CELL_BYTES = 16
"""The least that a cell takes while a table is read."""
_LONGEST_NUMBER = 400
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_TIME_ROLES = ("onset", "offset", "duration", "reviewed_onset", "reviewed_offset")
_NESTED = (list, tuple, set, frozenset, dict, np.ndarray)


class NotLabelsError(EarmarkError):
    """A file that is something else altogether, such as a recorder's settings, and no faulty label file."""


@lru_cache(1 << 17)
def plain(header: str) -> str:
    """A header without its case, punctuation and unit.

    >>> plain("Begin Time (s)"), plain("startTime"), plain("low_freq_hz")
    ('begin_time', 'start_time', 'low_freq')
    """
    words = re.sub(r"[\W_]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", header)).strip("_").lower()
    return words if words in ROLES else re.sub("_(s|secs?|seconds|hz)$", "", words)


def is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*", cell) is not None


def is_time(cell: str) -> bool:
    return is_number(cell) or _CLOCK.fullmatch(cell.strip()) is not None


def join_tags(tags: Iterable[object]) -> str:
    """Several labels as one cell.

    >>> join_tags(["dog", "Male speech, man speaking"])
    'dog,"Male speech, man speaking"'
    """
    joined = io.StringIO()
    csv.writer(joined).writerow(tags)
    return joined.getvalue().removesuffix("\r\n")


@dataclass(frozen=True)
class Table:
    """Columns under their own headers. A cell is text, a number or None, and in JSON and data frames anything."""

    source: str
    columns: Mapping[str, Sequence[Any]]
    row_numbers: Sequence[int]
    """What a message calls each row: in a text file, its line."""
    remarks: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Further columns, whose names mean nothing of ours. A user may still choose one for the labels."""

    @classmethod
    def from_rows(
        cls, source: str, header: Sequence[str], rows: Sequence[Sequence[Any]], numbers: Sequence[int] | None = None
    ) -> Self:
        columns = {name: [row[index] for row in rows] for index, name in enumerate(header) if name}
        return cls(source, columns, range(1, len(rows) + 1) if numbers is None else numbers)

    @classmethod
    def from_frame(cls, frame: Any, source: str = "the data frame") -> Self:
        """The columns of a pandas or polars data frame."""
        if hasattr(frame, "notna"):
            frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
            frame = frame.astype(object).where(frame.notna(), None)
            columns = {str(name): frame[name].to_list() for name in frame.columns}
        else:
            columns = {column.name: _cells_of(column) for column in frame}
        return cls(source, columns, range(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: Sequence[int]) -> Self:
        if list(rows) == list(range(len(self))):
            return self
        columns, remarks = (
            {name: [cells[row] for row in rows] for name, cells in part.items()}
            for part in (self.columns, self.remarks)
        )
        return replace(self, columns=columns, remarks=remarks, row_numbers=[self.row_numbers[row] for row in rows])

    def with_events(self, events: Sequence[tuple[int, str, float, float]]) -> Self:
        """A row for each of these: a row of this table, with a label, an onset and an offset in place of its own."""
        rows, labels, onsets, offsets = zip(*events, strict=True) if events else [()] * 4
        table, times = self.take(rows), {self.find(role) for role in ("onset", "offset", "duration")}
        columns = {name: cells for name, cells in table.columns.items() if name not in times}
        return replace(table, columns=columns | {"event_label": labels, "onset": onsets, "offset": offsets})

    def error(self, row: int, cause: str) -> EarmarkError:
        return EarmarkError(f"{self.source}, row {self.row_numbers[row]}: {cause}")

    def headers_for(self, role: str) -> list[str]:
        """The headers that may stand for one of our columns. Our own name for it rules out the others."""
        ours = [name for name in self.columns if plain(name) == role]
        return ours or [name for name in self.columns if ROLES.get(plain(name)) == role]

    def headers_like(self, name: str) -> list[str]:
        """The headers that a user may mean by this name, whatever their case and punctuation."""
        return [header for header in (*self.columns, *self.remarks) if plain(header) == plain(name)]

    def find(self, role: str) -> str | None:
        """The header of one of our columns, if the table has it."""
        found = self.headers_for(role)
        if len(found) > 1:
            raise EarmarkError(
                f"{self.source}: any of {some_of(found)} could be the {role}: choose with --columns {role}=NAME"
            )
        return found[0] if found else None

    def require(self, role: str) -> str:
        if (header := self.find(role)) is None:
            raise EarmarkError(
                f"{self.source}: there is no '{role}' column, only {some_of(self.columns, 12)}"
                f" (--columns {role}=NAME chooses one)"
            )
        return header

    def texts(self, header: str | None) -> list[str]:
        """A column as text. Empty cells, and all cells of a column that is absent, are ''."""
        if header is None:
            return [""] * len(self)
        cells = self.columns[header] if header in self.columns else self.remarks[header]
        try:
            return list(map(str.strip, cells))
        except TypeError:
            return [
                cell.strip() if type(cell) is str else self._text(cell, row, header) for row, cell in enumerate(cells)
            ]

    def first_texts(self, headers: Sequence[str]) -> list[str]:
        """Each row's first cell in these columns that is not empty."""
        texts = self.texts(next(iter(headers), None))
        for header in headers[1:]:
            texts = [first or other for first, other in zip(texts, self.texts(header), strict=True)]
        return texts

    def has_numbers(self, header: str) -> bool:
        return any(is_number(self._text(cell, row, header)) for row, cell in enumerate(self.columns[header]))

    def numbers(self, header: str | None) -> Floats:
        """A column as numbers. Empty cells, and all cells of a column that is absent, are NaN."""
        if header is None:
            return np.full(len(self), np.nan)
        cells = self.columns[header]
        try:
            if isinstance(cells, np.ndarray):
                return cells.astype(np.float64)
            if "," in self._decimal_marks:  # then a point may group thousands
                return self._typed_numbers(header)
            filled = [cell if cell != "" else None for cell in cells] if "" in cells else cells
            return np.fromiter(filled, np.float64, len(self))
        except (ValueError, TypeError, OverflowError):
            return self._typed_numbers(header)

    def _text(self, cell: Any, row: int, header: str) -> str:
        if cell is None:
            return ""
        if isinstance(cell, bytes):
            return cell.decode(errors="backslashreplace").strip()
        if not isinstance(cell, _NESTED):
            return str(cell).strip()
        role = ROLES.get(plain(header))
        if role == "event_labels" and not isinstance(cell, dict) and not any(isinstance(tag, _NESTED) for tag in cell):
            return join_tags(self._text(tag, row, header) for tag in cell)
        if role is not None:
            raise self.error(row, f"the {header} must be one value, not a {type(cell).__name__}")
        return ""

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the first times, for a column whose own numbers do not tell."""
        times = (self.columns[header][:100] for role in _TIME_ROLES for header in self.headers_for(role))
        return _decimal_marks_in([cell for cells in times for cell in cells if isinstance(cell, str)])

    def _typed_numbers(self, header: str) -> Floats:
        cells = [cell.replace("−", "-").replace("∞", "inf") for cell in self.texts(header)]
        marks = _decimal_marks_in(cells) or set(self._decimal_marks)
        marks |= {"."} if any("." in cell and "," not in cell for cell in cells) and "," not in marks else set()
        values = np.full(len(self), np.nan)
        is_times = ROLES.get(plain(header)) in _TIME_ROLES or plain(header) == "file_offset"
        for row, cell in enumerate(cells):
            if cell.lower() in MISSING:
                continue
            if len(cell) > _LONGEST_NUMBER:
                raise self.error(row, f"the {header} '{cell[:20]}...' is too long for a number")
            if is_times and (clock := _CLOCK.fullmatch(cell)):
                hours, minutes, seconds = clock.groups()
                if hours is None and seconds.isdigit():
                    raise self.error(
                        row, f"the {header} '{cell}' could be minutes or hours: write 0:{cell} or {cell}:00"
                    )
                values[row] = round(3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", ".")), 9)
                continue
            if "." in marks and "," in cell and _THOUSANDS.fullmatch(cell):
                raise self.error(row, f"the comma in the {header} '{cell}' could mark decimals or thousands")
            if "," in marks and "." in cell and _THOUSANDS.fullmatch(cell):
                raise self.error(row, f"the point in the {header} '{cell}' could mark decimals or thousands")
            # Where a number has both marks, the first one groups thousands.
            ungrouped = re.sub(r"(?<=\d)(,(?=\d{3}[\d,]*\.)|\.(?=\d{3}[\d.]*,)|[\s'](?=\d{3}))", "", cell)
            try:
                values[row] = float(ungrouped.replace(",", "."))
            except ValueError:
                unit = " of seconds" if is_times else ""
                raise self.error(row, f"the {header} '{cell}' is not a number{unit}") from None
        return values


def _decimal_marks_in(cells: Sequence[str]) -> set[str]:
    """The marks that surely stand before decimals, as the digits around them could be no groups of thousands."""
    unambiguous = [cell for cell in cells if not _THOUSANDS.fullmatch(cell)]
    return {match[1] for cell in unambiguous if (match := re.search(r"([.,])\d+$", cell))}


def _cells_of(column: Any) -> Any:
    """Of a polars column, without an object for every cell where it can be spared."""
    import polars as pl

    if column.dtype == pl.Float64 and ROLES.get(plain(column.name)) in NUMBER_ROLES:
        return column.to_numpy()
    if column.dtype != pl.String:
        return column.to_list()
    texts = column.drop_nulls().unique()
    places = column.cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.array([*texts.to_list(), None], object)[places].tolist()
