"""BirdNET-Analyzer's tables, which name a species in several ways."""

import re
from dataclasses import replace

from earmark.formats.tables.table import Table, plain

_NOTHING = "nocall"
"""What it writes for a recording without detections."""
_BOTH_NAMES = re.compile(r"[A-Z][a-z]+ [a-z-]+, ([A-Z].*)")


def is_birdnet(table: Table) -> bool:
    headers = set(map(plain, table.columns))
    return {"common_name", "confidence"} <= headers and bool(headers & {"species_code", "scientific_name"})


def as_events(table: Table, *, chooses_labels: bool) -> Table:
    (names,) = table.headers_like("common_name")[:1]
    kept = [name != _NOTHING for name in table.texts(names)]
    columns = {
        header: cells
        if header in table.headers_for("filename")
        else [cell if keep else None for cell, keep in zip(cells, kept, strict=True)]
        for header, cells in table.columns.items()
    }
    if chooses_labels and not table.headers_like("event_label"):
        columns["event_label"] = columns[names]
    return replace(table, columns=columns)


def common_names(labels: list[str], source: str) -> list[str]:
    """Of `Strix aluco, Tawny Owl`, as it labels for Audacity. Other programs' labels stay as they are."""
    if "birdnet" in source.replace("\\", "/").rpartition("/")[2].lower() or all(map(_BOTH_NAMES.fullmatch, labels)):
        return [label.partition(", ")[2] or label for label in labels]
    return labels
