"""Tables with a column per class: DCASE's few-shot task marks POS, NEG or UNK there, and OpenSoundscape 1 or 0."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.label_options import LabelReading
from earmark.formats.events.event_table import holds_words, names_of, other_headers, times_of
from earmark.formats.events.meanings import UNSURE
from earmark.formats.tables.table import Table

_WORDS = {"pos": True, "neg": False, "unk": None}
_NUMBERS = dict.fromkeys(["1", "1.0", "1,0", "true"], True) | dict.fromkeys(["0", "0.0", "0,0", "false"], False)
_MARKS = _WORDS | _NUMBERS
_ROUNDING = 0.01


def class_headers(table: Table, reading: LabelReading) -> list[str]:
    """The columns that are classes, if the labels are given so."""
    chosen = [header for name in reading.label_columns for header in table.headers_like(name)]
    if reading.label_columns:
        marks = [_marks_in(table, header) for header in chosen]
        return chosen if all(marks) and (len(chosen) > 1 or any(found & _WORDS.keys() for found in marks)) else []
    if any(map(table.headers_for, ("event_label", "event_labels"))):
        return []
    marks_by_header = {header: _marks_in(table, header) for header in other_headers(table)}
    if in_words := [header for header, found in marks_by_header.items() if found & _WORDS.keys()]:
        return in_words
    if not any(map(table.headers_for, ("filename", "onset"))):  # any table may have a column of zeros
        return []
    marked = [header for header, found in marks_by_header.items() if found]
    worded = [header for header in marks_by_header if header not in marked and holds_words(table.texts(header))]
    if worded and len(marked) > 1:
        raise EarmarkError(
            f"{table.source}: the labels could be in {some_of(worded)}, or each of {some_of(marked, 12)} could be a"
            " class: name the one column, or all those of classes, with --label-column"
        )
    return [] if worded else marked


def one_row_per_class(table: Table, headers: list[str]) -> Table:
    """A row in which nothing sounds is kept for its recording's name."""
    found: list[list[str]] = [[] for _ in range(len(table))]
    for header in headers:
        cells = [cell.lower() for cell in table.texts(header)]
        blank = None if any(_MARKS.get(cell) is False for cell in set(cells)) else False  # unless blanks are the zeros
        for labels, cell in zip(found, cells, strict=True):
            if (sounds := _MARKS.get(cell, blank)) is not False:
                labels.append(header if sounds else UNSURE + header)
    in_words = any(_marks_in(table, header) & _WORDS.keys() for header in headers)
    table = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in headers})
    if not table.find("onset"):
        tags = [[UNSURE if label.startswith(UNSURE) else label for label in labels] for labels in found]
        return replace(table, columns={**table.columns, "event_labels": tags})
    onsets, offsets = times_of(table)
    rows = [(row, label, onsets[row], offsets[row]) for row, labels in enumerate(found) for label in labels]
    rows += [(row, "", np.nan, np.nan) for row, labels in enumerate(found) if not labels]
    if not all(found) and not in_words:  # a row of zeros shows that rows are windows, and not events
        rows += _between_windows(names_of(table, ""), onsets, offsets)
    return table.with_events(sorted(rows, key=lambda row: row[0]))


def _between_windows(names: list[str], onsets: Floats, offsets: Floats) -> Iterator[tuple[int, str, float, float]]:
    """Nobody has said what sounds there."""
    reached: dict[str, float] = defaultdict(float)
    for row in np.argsort(onsets).tolist():
        if onsets[row] > reached[names[row]] + _ROUNDING:
            yield row, UNSURE, reached[names[row]], onsets[row]
        reached[names[row]] = max(reached[names[row]], offsets[row])


def _marks_in(table: Table, header: str) -> set[str]:
    """Empty unless the column holds nothing else."""
    cells = {cell.lower() for cell in set(table.texts(header))} - {""}
    return cells if cells <= _MARKS.keys() else set()
