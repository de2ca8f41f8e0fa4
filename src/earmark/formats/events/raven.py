"""Raven's selection tables."""

import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.formats.events.event_table import times_of
from earmark.formats.tables.delimited import write_rows
from earmark.formats.tables.rows import TIME_DECIMALS, Row, Sheet
from earmark.formats.tables.table import ROLES, Table, plain

# Raven needs a band for each selection. Detectors write this one when they know none.
_NO_BAND = (0.0, 15000.0)
# Raven's own columns, which are never the label. Most measurements end in their unit.
_MEASUREMENTS = re.compile(
    r".*\((s|hz.*|db.*|u.?|bits|samples|frames)\)|selection|view|channel|(begin|end|delta) .*|file offset.*",
    re.IGNORECASE,
)
_PLACES = {"selection", "view", "channel", "begin_file", "begin_path", "file_offset"}
_EDGES = {"begin_time", "end_time", "low_freq", "high_freq"}
_OURS = {"confidence": "Confidence", "detected": "Detected"}


def is_raven(table: Table) -> bool:
    headers = set(map(plain, table.columns))
    return "begin_time" in headers and bool(headers & {"selection", "view", "begin_file", "begin_path"})


def one_row_per_selection(table: Table) -> Table:
    """A selection table as an event table, each selection once and in its own file's time."""
    header = {plain(name): name for name in table.columns}
    onsets, offsets = times_of(table, latest=np.inf)  # a sequence of files may last for years
    in_waveform = np.array([view.lower().startswith("waveform") for view in table.texts(header.get("view"))], bool)
    low, high = (table.numbers(header.get(name)) for name in ("low_freq", "high_freq"))
    no_band = in_waveform | ((low == _NO_BAND[0]) & (high == _NO_BAND[1]))
    columns: dict[str, Any] = {
        name: cells for name, cells in table.columns.items() if not _MEASUREMENTS.fullmatch(name)
    }
    remarks = {
        name: table.columns[name]
        for name in table.columns
        if name not in columns and plain(name) not in _PLACES | _EDGES
    }
    columns |= {"channel": table.columns[header["channel"]]} if "channel" in header else {}
    columns |= {"low_hz": np.where(no_band, np.nan, low), "high_hz": np.where(no_band, np.nan, high)}

    files = _files(table, header)
    if files:
        columns["filename"] = files
    if "file_offset" in header and files:
        starts = table.numbers(header["file_offset"])
        with np.errstate(over="ignore", invalid="ignore"):  # such times are refused as any table's are
            onsets, offsets = starts, np.round(starts + offsets - onsets, TIME_DECIMALS)
    elif len(set(files)) > 1 or _runs_over_files(table, header):
        raise EarmarkError(
            f"{table.source}: the times run on across several files; "
            "in Raven, add the measurements 'Begin File' and 'File Offset (s)'"
        )
    columns |= {"onset": onsets, "offset": offsets}

    # A selection has a row for each view and channel. The spectrogram's row has its frequencies.
    numbers, chosen = table.texts(header.get("selection")), dict[object, int]()
    times = list(zip(onsets.tolist(), offsets.tolist(), strict=True))
    for row in np.argsort(in_waveform, kind="stable").tolist():
        chosen.setdefault((numbers[row] or row, files[row] if files else "", times[row]), row)
    return Table(table.source, columns, table.row_numbers, {**table.remarks, **remarks}).take(sorted(chosen.values()))


def write_raven(sheet: Sheet, file: TextIO) -> None:
    ours = [name for name in _OURS if name in sheet.columns]
    header = (
        "Selection,View,Channel,Begin Time (s),End Time (s),Low Freq (Hz),High Freq (Hz),Begin File,File Offset (s)"
    )
    # Beside another column that could be the label, only our own name for it reads back.
    label = "event_label" if "event_label" in (ROLES.get(plain(name)) for name in sheet.extra_columns) else "Annotation"
    titles = [*header.split(","), label, *(_OURS[name] for name in ours), *sheet.extra_columns]
    write_rows(titles, _selections(sheet, ours), file, "\t")


def _selections(sheet: Sheet, ours: list[str]) -> Iterator[tuple[Any, ...]]:
    """Raven lays the files of a sequence end to end."""
    places = [Row._fields.index(name) for name in ours]
    selection, start, current, length = 0, 0.0, None, 0.0
    for row in sheet.rows:
        if row.filename != current:
            start, current = start + length, row.filename
        length = row.duration or 0.0
        if row.onset is not None and row.offset is not None:
            selection += 1
            times = row.onset, row.offset
            if start:
                times = round(start + row.onset, TIME_DECIMALS), round(start + row.offset, TIME_DECIMALS)
            band = _NO_BAND if row.low_hz is None or row.high_hz is None else (row.low_hz, row.high_hz)
            cells = (
                selection,
                "Spectrogram 1",
                row.channel or 1,
                *times,
                *band,
                row.filename,
                row.onset,
                row.event_label,
            )
            yield *cells, *map(row.__getitem__, places), *row.extra


def _files(table: Table, header: dict[str, str]) -> list[str]:
    """Each row's file, with as much of its path as tells it from the others. Empty if the table names none."""
    names = table.texts(header.get("begin_file"))
    paths = [path.replace("\\", "/") for path in table.texts(header.get("begin_path"))]
    if any(paths) and (not any(names) or len(set(paths)) > len(set(names))):
        parts = [path.split("/") for path in paths]
        for depth in range(1, max(map(len, parts)) + 1):
            names = ["/".join(path[-depth:]) for path in parts]
            if len(set(names)) == len(set(paths)):
                break
    return names if any(names) else []


def _runs_over_files(table: Table, header: dict[str, str]) -> bool:
    if "file_offset" not in header:
        return False
    return bool((np.abs(table.numbers(header["file_offset"]) - table.numbers(header["begin_time"])) > 1e-3).any())
