"""Large tables of the plain kind that programs write, through polars. Importing it would not pay for small ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from earmark.core.events import Events
from earmark.core.limits import MAX_NAME_LENGTH
from earmark.formats.tables.delimited import is_remark, speller
from earmark.formats.tables.rows import event_columns
from earmark.formats.tables.table import NUMBER_ROLES, ROLES, Table, plain


def parse_plain_table(text: str, source: str, separator: str) -> Table | None:
    """None if any row needs a closer look."""
    header = [cell.strip() for cell in text[: text.find("\n")].split(separator)]
    if separator == " " or '"' in text or (separator != "\t" and "'" in text):
        return None
    if len(set(header)) < len(header) or not all(0 < len(name) <= MAX_NAME_LENGTH for name in header):
        return None
    if text.count(separator) != (len(header) - 1) * (rows := text.count("\n")) + len(header) - 1:
        return None
    schema = {name: pl.Float64 if ROLES.get(plain(name)) in NUMBER_ROLES else pl.String for name in header}
    try:
        frame = pl.read_csv(text.encode(), has_header=False, skip_rows=1, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    firsts = {(cell or "").strip() for cell in frame[header[0]].unique().cast(pl.String)}
    if len(frame) != rows or firsts & {"", header[0]} or any(map(is_remark, firsts)):
        return None
    return Table(source, Table.from_frame(frame).columns, range(2, rows + 2))


def write_plain_table(events: Events, header: Sequence[str], path: Path, name: str) -> None:
    """Events without tags or reviewed spans, as tsv, csv or parquet."""
    separator = {"tsv": "\t", "csv": ","}.get(name)
    spell = speller(separator) if separator else str
    recordings, classes = (pl.Series(list(map(spell, names))) for names in (events.recordings, events.classes))
    columns: dict[str, Any] = {"owner": events.owners, "event_label": classes.gather(events.labels)}
    columns |= {title: column for title, column in event_columns(events).items() if column is not None}
    without_events = pl.DataFrame({"owner": np.flatnonzero(np.diff(events.bounds) == 0)})
    frame = pl.concat([pl.DataFrame(columns, nan_to_null=True), without_events], how="diagonal")
    frame = frame.cast({pl.Float32: pl.Float64})
    frame = frame.sort("owner", maintain_order=True) if len(without_events) else frame
    frame = frame.with_columns(filename=recordings.gather(frame["owner"]))
    frame = frame.select(title if title in frame.columns else pl.lit(None, pl.Float64).alias(title) for title in header)
    with path.open("wb") as file:
        if separator is None:
            frame.write_parquet(file)
        else:
            frame = frame.with_columns(pl.col(pl.Boolean).replace_strict({True: "True", False: "False"}))
            frame.write_csv(file, separator=separator, quote_style="never")
