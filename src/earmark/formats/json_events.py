"""JSON: a list with an object per table row. One object per line, as `earmark listen` prints them, reads too."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from earmark.core.errors import EarmarkError
from earmark.formats.delimited import read_text
from earmark.formats.rows import Sheet
from earmark.formats.table import NotLabelsError, Table


def read_json(path: Path) -> Table:
    text, skipped = read_text(path), 0
    values = []
    try:
        for part in text.split("\n") if path.suffix.lower() == ".jsonl" else [text]:
            if part.strip():
                values.append(json.loads(part))
            skipped += 1
    except json.JSONDecodeError as error:
        raise EarmarkError(f"{path}, line {skipped + error.lineno}: this is not valid JSON ({error.msg})") from None
    content = values[0] if values and path.suffix.lower() != ".jsonl" else values
    if isinstance(content, dict) and all(isinstance(events, list) for events in content.values()):
        if list(content) not in (["events"], ["annotations"], ["detections"]):
            return table_of_mapping(content, str(path))
        (content,) = content.values()
    return table_of_records(content, str(path))


def table_of_records(records: Any, source: str) -> Table:
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise NotLabelsError(f"{source}: expected a list of objects with filename, onset, offset and event_label")
    header = list(dict.fromkeys(key for record in records for key in record)) or ["filename", "onset", "offset"]
    return Table.from_rows(source, header, [[record.get(key) for key in header] for record in records])


def table_of_mapping(events: Mapping[Any, Any], source: str) -> Table:
    """From `{name: [(onset, offset, label), ...]}`, as sed_scores_eval has it. A confidence may follow the label."""
    header = ["filename", "onset", "offset", "event_label", "confidence"]
    records = []
    for name, own in events.items():
        for event in own if len(own) else [(None, None, None)]:
            if isinstance(event, Mapping):
                records.append({**event, "filename": name})
            elif isinstance(event, str) or not hasattr(event, "__len__") or len(event) not in (3, 4):
                raise NotLabelsError(f"{source}: an event of {name} is not (onset, offset, label): {event!r}")
            else:
                records.append(dict(zip(header, (name, *event), strict=False)))
    return table_of_records(records, source)


def write_json(sheet: Sheet, file: TextIO) -> None:
    file.write("[")
    for count, cells in enumerate(sheet.cells()):
        file.write(",\n" if count else "\n")
        file.write(json.dumps(dict(zip(sheet.header, cells, strict=True)), ensure_ascii=False))
    file.write("\n]\n")
