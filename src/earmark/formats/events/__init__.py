"""Labels and detections, with a module for each tool's dialect."""

from typing import NamedTuple


class Format(NamedTuple):
    suffix: str
    writer: str
    """Named, not imported, as some formats load a library."""
    reader: str | None = None
    """Without one, a file is read as text, and its contents tell a table from Audacity's labels."""
    other_suffixes: tuple[str, ...] = ()
    """Read, and never written."""
    is_table: bool = False
    """Whether it has our columns, and so holds tags, reviewed spans and recordings without events."""
    holds_candidates: bool = False
    one_recording: bool = False


FORMATS = {
    "tsv": Format(".tsv", "tables.delimited:write_tsv", is_table=True, holds_candidates=True),
    "csv": Format(".csv", "tables.delimited:write_csv", is_table=True, holds_candidates=True),
    "json": Format(
        ".json",
        "events.json_events:write_json",
        "events.json_events:read_json_events",
        (".jsonl",),
        is_table=True,
        holds_candidates=True,
    ),
    "parquet": Format(
        ".parquet", "tables.parquet:write_parquet", "tables.parquet:read_parquet", is_table=True, holds_candidates=True
    ),
    "raven": Format(".Table.1.selections.txt", "events.raven:write_raven", holds_candidates=True),
    "audacity": Format(".txt", "events.audacity:write_audacity", other_suffixes=(".lab",), one_recording=True),
    "textgrid": Format(
        ".TextGrid", "events.textgrid:write_textgrid", "events.textgrid:read_textgrid", one_recording=True
    ),
    "rttm": Format(".rttm", "events.rttm:write_rttm", "events.rttm:read_rttm"),
}

READERS = {
    "." + suffix.rpartition(".")[2].lower(): known.reader
    for known in FORMATS.values()
    for suffix in (known.suffix, *known.other_suffixes)
}
"""By the last suffix of a label file."""
