"""Kaleidoscope's `cluster.csv` and `id.csv`, in which OFFSET is where an event starts."""

import logging
from dataclasses import replace

from earmark.formats.tables.table import Table, plain

log = logging.getLogger(__name__)

_LABELS = ("manual_id", "auto_id", "common_name", "top1match")
"""A person's word comes first. BirdNET writes this layout too."""


def is_kaleidoscope(table: Table) -> bool:
    return {"in_file", "offset", "duration"} <= set(map(plain, table.columns))


def as_events(table: Table, *, chooses_labels: bool) -> Table:
    header = {plain(name): name for name in table.columns}
    folders = (folder.replace("\\", "/").removeprefix(".").strip("/") for folder in table.texts(header.get("folder")))
    files = table.texts(header["in_file"])
    columns = {
        "filename": [f"{folder}/{file}" if folder else file for folder, file in zip(folders, files, strict=True)],
        "onset": table.columns[header["offset"]],
        "duration": table.columns[header["duration"]],
    }
    if "channel" in header:
        columns["channel"] = table.numbers(header["channel"]) + 1  # type: ignore[assignment]
    if chooses_labels:
        columns["event_label"] = table.first_texts([header[name] for name in _LABELS if name in header])
        if any(manual := table.texts(header.get("manual_id"))) and not all(manual):
            log.warning(
                "%s: %d rows have no MANUAL ID, and keep the automatic one. To count them as not reviewed, pass"
                ' --label-column "MANUAL ID" --unsure ""',
                table.source, manual.count(""),
            )  # fmt: skip
    used = {"folder", "in_file", "offset", "duration", "channel"}
    others = {name: cells for name, cells in table.columns.items() if plain(name) not in used}
    # Its other columns include a call's frequencies in kHz, under names that we would take for Hz.
    columns |= {name: others.pop(name) for name in list(others) if plain(name) == "confidence"}
    return replace(table, columns=columns, remarks=others)
