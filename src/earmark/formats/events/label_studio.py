"""Label Studio's exports of audio regions: JSON, and the short form of JSON-MIN and CSV."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from earmark.core.names import has_audio_suffix
from earmark.formats.tables.table import Table
from earmark.formats.text import parse_json

_STORED_AS = re.compile(r"^.*/upload/\d+/(?:[0-9a-f]{8}-)?|^.*/local-files/\?d=|^\w+://[^/]*/")
_HEADER = ["filename", "onset", "offset", "event_label", "channel", "event_labels"]


def is_label_studio(table: Table) -> bool:
    is_full = {"data", "annotations"} <= table.columns.keys()
    return is_full or {"annotator", "annotation_id"} <= table.columns.keys()


def as_events(table: Table) -> Table:
    """A task that nobody has annotated is left out, and so stays unlabelled."""
    rows, numbers = [], []
    for row in range(len(table)):
        task = {header: cells[row] for header, cells in table.columns.items()}
        try:
            found = list(_rows_of(task, table.source))
        except (KeyError, TypeError, AttributeError, IndexError):
            raise table.error(row, "this is no task of Label Studio with an audio file and its regions") from None
        rows += found
        numbers += [table.row_numbers[row]] * len(found)
    return Table.from_rows(table.source, _HEADER, rows, numbers)


def _rows_of(task: dict[str, Any], source: str) -> Iterator[list[Any]]:
    if "annotations" in task:
        done = [each for each in task["annotations"] or () if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        values = [result["value"] for each in done for result in each["result"] if "value" in result]
    else:
        cells = [
            parse_json(cell, source) if isinstance(cell, str) and cell[:2] == "[{" else cell for cell in task.values()
        ]
        done = [task] if task["annotation_id"] not in (None, "") else []
        values = [value for cell in cells if isinstance(cell, list) for value in cell if isinstance(value, dict)]
    if not done:
        return
    name = _recording_of(task.get("data") or task)
    regions = [value for value in values if "start" in value and "labels" in value]
    tags = [tag for value in values if "start" not in value for tag in value.get("choices", ())]
    yield [name, None, None, None, None, None if regions else tags or None]
    for region in regions:
        for label in region["labels"] or [""]:
            yield [name, region["start"], region["end"], label, (region.get("channel") or 0) + 1, None]


def _recording_of(data: dict[str, Any]) -> str:
    """Without the folder and the prefix that an upload gets, and without a link's signature."""
    paths = (unquote(_STORED_AS.sub("", cell).partition("?")[0]) for cell in data.values() if isinstance(cell, str))
    return list(filter(has_audio_suffix, paths))[0]  # noqa: RUF015 (no StopIteration may leave a generator)
