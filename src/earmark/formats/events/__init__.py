"""Labels and detections, with a module for each tool's dialect."""

from typing import NamedTuple


class Format(NamedTuple):
    suffix: str
    writer: str
    """Named, not imported, as some formats load a library."""
    reader: str | None = None
    """Without one, a file's contents tell a table from Audacity's labels."""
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
        "events.json_events:parse_json_events",
        (".jsonl",),
        is_table=True,
        holds_candidates=True,
    ),
    "parquet": Format(
        ".parquet", "tables.parquet:write_parquet", "tables.parquet:read_parquet", is_table=True, holds_candidates=True
    ),
    "raven": Format(".Table.1.selections.txt", "events.raven:write_raven", holds_candidates=True),
    "audacity": Format(".txt", "events.audacity:write_audacity", other_suffixes=(".lab", ".ann"), one_recording=True),
    "textgrid": Format(
        ".TextGrid", "events.textgrid:write_textgrid", "events.textgrid:parse_textgrid", one_recording=True
    ),
    "rttm": Format(".rttm", "events.rttm:write_rttm", "events.rttm:parse_rttm"),
}

WORKBOOKS = {".xlsx": True, ".xlsm": True, ".xls": False, ".ods": False}
"""Whether each is read. The others are named, and not passed over."""
BINARY_READERS = {".parquet", ".mat", ".xml"}
"""These take a path, and the others its text too."""
READERS = {
    **{
        "." + suffix.rpartition(".")[2].lower(): known.reader
        for known in FORMATS.values()
        for suffix in (known.suffix, *known.other_suffixes)
    },
    **dict.fromkeys(WORKBOOKS),
    **dict.fromkeys([".mat", ".xml"], "events.birdsong:read_birdsong"),
    **dict.fromkeys([".phn", ".wrd"], "events.audacity:parse_timit"),
}
"""By the last suffix of a label file."""
