"""NIST's RTTM, as diarization tools use it: the speaker is the label."""

import re
from pathlib import Path
from typing import TextIO
from urllib.parse import quote, unquote

from earmark.core.errors import EarmarkError
from earmark.core.names import recording_id
from earmark.formats.tables.rows import TIME_DECIMALS, Sheet
from earmark.formats.tables.table import Table

_OTHER_TYPES = re.compile("SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|SPKR-INFO")


def parse_rttm(text: str, path: Path) -> Table:
    rows, numbers = [], []
    for number, line in enumerate(text.split("\n"), 1):
        kind, *fields = line.split() or [";;"]
        if kind.startswith((";", "#")) or _OTHER_TYPES.fullmatch(kind):
            continue
        if kind.upper() != "SPEAKER" or not 7 <= len(fields) <= 9:
            raise EarmarkError(f"{path}, row {number}: expected SPEAKER and nine more fields, not {line[:80]!r}")
        name, channel, onset, duration, _, _, label, confidence, *_ = *fields, ""
        rows.append([unquote(name), onset, duration, "" if label == "<NA>" else unquote(label), confidence, channel])
        numbers.append(number)
    header = ["filename", "onset", "duration", "event_label", "confidence", "channel"]
    return Table.from_rows(str(path), header, rows, numbers)


def write_rttm(sheet: Sheet, file: TextIO) -> None:
    for row in sheet.rows:
        if row.onset is not None and row.offset is not None and row.event_label is not None:
            name, label = _one_field(recording_id(row.filename)), _one_field(row.event_label)
            length = round(row.offset - row.onset, TIME_DECIMALS)
            confidence = "<NA>" if row.confidence is None else row.confidence
            file.write(f"SPEAKER {name} {row.channel or 1} {row.onset} {length} <NA> <NA> {label} {confidence} <NA>\n")


def _one_field(text: str) -> str:
    """Spaces separate the fields, so those within one are written as in a URL."""
    return re.sub(r"[\s%]|^<(?=NA>$)", lambda match: quote(match[0]), text)
