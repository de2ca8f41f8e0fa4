"""Praat's TextGrid: each interval with text is an event of that label."""

import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from praatio.utilities import errors, textgrid_io

from earmark.core.errors import EarmarkError
from earmark.formats.audacity import without_points
from earmark.formats.delimited import read_text
from earmark.formats.rows import Sheet
from earmark.formats.table import Table

_COUNTS = re.compile(r'(?:<exists>|"(?:Interval|Text)Tier"(?:\s*\n.+){3})\s*\n\D*(\d+)')


def read_textgrid(path: Path) -> Table:
    text = _without_exponents(read_text(path))
    try:
        tiers = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)["tiers"] if text.strip() else []
    except (errors.PraatioException, ValueError, IndexError, KeyError, AttributeError) as error:
        raise EarmarkError(f"{path}: this is not a TextGrid as Praat saves it in a text file") from error
    # praatio stops quietly where a file does, so hold what it found against the counts that the file declares.
    found = [len(tiers)] * bool(tiers) + [len(tier["entries"]) for tier in tiers]
    if found != [int(count) for count in _COUNTS.findall(text)]:
        raise EarmarkError(f"{path}: the file has other numbers of tiers or intervals than it says; is it cut short?")
    # A point has one time, so it starts and ends there.
    rows = [(entry[0], entry[-2], entry[-1]) for tier in tiers for entry in tier["entries"] if entry[-1].strip()]
    return without_points(Table.from_rows(str(path), ["onset", "offset", "event_label"], rows))


def write_textgrid(sheet: Sheet, file: TextIO) -> None:
    # A tier's intervals cannot overlap, so each class has one tier, and more where its events overlap.
    lanes: dict[str, list[list[Any]]] = defaultdict(list)
    end = 0.0
    for row in sheet.rows:
        end = max(end, row.duration or 0.0, row.offset or 0.0)
        if row.event_label is not None:
            if row.onset == row.offset:
                raise EarmarkError(f"{row.filename}: a TextGrid cannot hold the event of no length at {row.onset} s")
            lane = next((lane for lane in lanes[row.event_label] if lane[-1][1] <= row.onset), None)
            if lane is None:
                lanes[row.event_label].append(lane := [])
            lane.append((row.onset, row.offset, row.event_label))
    named = [
        (label if count == 1 else f"{label} ({count})", lane)
        for label in sorted(lanes)
        for count, lane in enumerate(lanes[label], 1)
    ]
    extent = {"xmin": 0.0, "xmax": end or 1.0}  # Praat needs a length and a tier, even with nothing to show
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": lane, **extent} for name, lane in named or [("events", [])]
    ]
    grid = {"tiers": tiers, **extent}
    text = textgrid_io.getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=None)
    file.write(_without_exponents(text))


def _without_exponents(text: str) -> str:
    """Praat and praatio both write a time near 0 with an exponent, which praatio cannot read."""
    return re.sub(r"(?<== )[\d.]+e-\d+(?= *$)", lambda time: f"{Decimal(time[0]):f}", text, flags=re.MULTILINE)
