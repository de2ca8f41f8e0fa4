"""Praat's TextGrid: each interval with text is an event of that label."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from praatio.utilities import textgrid_io

from earmark.core.errors import EarmarkError
from earmark.formats.tables.rows import Sheet
from earmark.formats.tables.table import Table
from earmark.formats.text import unquoted

# Praat reads only texts in quotes, free-standing numbers and flags, so its long and short forms are one format.
# praatio's reader is not used: it drops minus signs, and stops quietly where a file is cut short.
_TOKENS = re.compile(r'!.*|("(?:[^"]++|"")*+"?|(?<![^\s=])(?:[-+]?\.?\d\S*|<\w+>))')
_TIMES_IN_ENTRY = {"IntervalTier": 2, "TextTier": 1}


def parse_textgrid(text: str, path: Path) -> Table:
    tokens = filter(None, _TOKENS.findall(text))
    try:
        rows = _entries(tokens) if text.strip() else []
    except StopIteration:
        raise EarmarkError(f"{path}: the file has fewer tiers or intervals than it says; is it cut short?") from None
    except (KeyError, ValueError):
        raise EarmarkError(f"{path}: this is not a TextGrid as Praat saves it in a text file") from None
    if next(tokens, None):
        raise EarmarkError(f"{path}: the file has more tiers or intervals than it says")
    return Table.from_rows(str(path), ["onset", "offset", "event_label"], rows)


def _entries(tokens: Iterator[str]) -> list[tuple[str, str, str]]:
    """The start, end and text of each interval or point that has text."""

    def text() -> str:
        token = next(tokens)
        if (inner := unquoted(token)) == token:
            raise ValueError(token)
        return inner

    if not text().startswith("ooTextFile") or text() != "TextGrid":
        raise ValueError
    _start, _end, has_tiers = next(tokens), next(tokens), {"<exists>": True, "<absent>": False}[next(tokens)]
    rows = []
    for _ in range(int(next(tokens)) if has_tiers else 0):
        times, _name, _start, _end = _TIMES_IN_ENTRY[text()], text(), next(tokens), next(tokens)
        for _ in range(int(next(tokens))):
            onset = next(tokens)
            offset = next(tokens) if times == 2 else onset
            if label := text().strip():
                rows.append((onset, offset, label))
    return rows


def write_textgrid(sheet: Sheet, file: TextIO) -> None:
    # A tier's intervals cannot overlap, so each class has one tier, and more where its events overlap.
    class_tiers: dict[str, list[list[Any]]] = defaultdict(list)
    end = 0.0
    for row in sheet.rows:
        end = max(end, row.duration or 0.0, row.offset or 0.0)
        if row.event_label is not None:
            if row.onset == row.offset:
                raise EarmarkError(f"{row.filename}: a TextGrid cannot hold the event of no length at {row.onset} s")
            tier = next((tier for tier in class_tiers[row.event_label] if tier[-1][1] <= row.onset), None)
            if tier is None:
                class_tiers[row.event_label].append(tier := [])
            tier.append((row.onset, row.offset, row.event_label))
    named = [
        (label if count == 1 else f"{label} ({count})", tier)
        for label in sorted(class_tiers)
        for count, tier in enumerate(class_tiers[label], 1)
    ]
    extent = {"xmin": 0.0, "xmax": end or 1.0}  # Praat needs a length and a tier, even with nothing to show
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": tier, **extent} for name, tier in named or [("events", [])]
    ]
    grid = {"tiers": tiers, **extent}
    text = textgrid_io.getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=None)
    file.write(_without_exponents(text))


def _without_exponents(text: str) -> str:
    """praatio writes a time near 0 with an exponent, which programs that read with praatio then fail on."""
    return re.sub(r"(?<== )[\d.]+e-\d+(?= *$)", lambda time: f"{Decimal(time[0]):f}", text, flags=re.MULTILINE)
