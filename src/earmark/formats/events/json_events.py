"""JSON: a list with an object per table row. One object per line, as `earmark listen` prints them, reads too."""

import json
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from earmark.core.limits import check_unpacked
from earmark.formats.tables.rows import Sheet, as_text
from earmark.formats.tables.table import CELL_BYTES, NotLabelsError, Table
from earmark.formats.text import parse_json


def parse_json_events(text: str, path: Path) -> Table:
    content: Any
    if path.suffix.lower() == ".jsonl":
        content = [parse_json(line, path, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    else:
        content = parse_json(text, path) if text.strip() else []
    if isinstance(content, dict) and {"data", "annotations"} <= content.keys():  # one task of Label Studio
        content = [content]
    if isinstance(content, dict) and all(isinstance(events, list) for events in content.values()):
        if list(content) not in (["events"], ["annotations"], ["detections"]):
            return table_of_mapping(content, str(path))
        (content,) = content.values()
    return table_of_records(content, str(path))


def table_of_records(records: Any, source: str) -> Table:
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise NotLabelsError(f"{source}: expected a list of objects with filename, onset, offset and event_label")
    header = list(dict.fromkeys(key for record in records for key in record)) or ["filename", "onset", "offset"]
    check_unpacked(len(header) * len(records) * CELL_BYTES, sum(map(len, records)), source)
    columns = {key: [record.get(key) for record in records] for key in header if key}
    return Table(source, columns, range(1, len(records) + 1))


def table_of_mapping(events: Mapping[Any, Any], source: str) -> Table:
    """From `{name: [(onset, offset, label), ...]}`, as sed_scores_eval has it. A confidence may follow the label."""
    header = ["filename", "onset", "offset", "event_label", "confidence"]
    records = []
    for name, listed in events.items():
        for event in listed if len(listed) else [(None, None, None)]:
            if isinstance(event, Mapping):
                records.append({**event, "filename": name})
            elif isinstance(event, str) or not hasattr(event, "__len__") or len(event) not in (3, 4):
                raise NotLabelsError(
                    f"{source}: an event of {name} is not (onset, offset, label): {reprlib.repr(event)}"
                )
            else:
                records.append(dict(zip(header, (name, *event), strict=False)))
    return table_of_records(records, source)


def write_json(sheet: Sheet, file: TextIO) -> None:
    spell = json.JSONEncoder(ensure_ascii=False).encode
    template = "\n{" + ", ".join(spell(name).replace("%", "%%") + ": %s" for name in sheet.header) + "}"
    file.write("[")
    for count, batch in enumerate(as_text(sheet.cells(), spell, file)):
        file.write("," * bool(count) + ",".join(map(template.__mod__, batch)))
    file.write("\n]\n")
