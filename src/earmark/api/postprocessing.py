"""The inputs that `evaluate`, `tune` and `boxes` share."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.names import match_recordings, recording_id
from earmark.formats.events.event_table import names_of
from earmark.formats.events.reading import read_events
from earmark.formats.tables.delimited import read_table
from earmark.formats.tables.table import Table
from earmark.formats.text import read_json
from earmark.metrics.resampling import Groups
from earmark.postprocessing.params import Params


def read_params(source: Any) -> Params:
    """Post-processing settings from a file that `tune` wrote, from a model's name or folder, or from a dictionary.

    >>> read_params("params.json").boxes(scores)
    """
    if isinstance(source, Params):
        return source
    if not isinstance(source, str | os.PathLike):
        return Params.from_dict(source)
    if Path(source).is_file():
        stored = read_json(Path(source))
    elif Path(source).suffix.lower() == ".json":
        raise EarmarkError(f"{source}: no such file")
    else:
        from earmark.config.model_info import read_model_info
        from earmark.models.named import model_folder

        stored = read_model_info(model_folder(source)).postprocessing
    try:
        return Params.from_dict(stored)
    except EarmarkError as error:
        raise EarmarkError(f"{source}: {error}") from error


def read_truth(source: Any, recordings: Sequence[str], *, durations: Any, reviewed: Any) -> Events:
    """The truth for a system's recordings. Label files need not be sorted into the same folders as those."""
    truth = read_events(source, reviewed=reviewed)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        by_path, by_stem = (match_recordings(truth.recordings, recordings, by_stem=stem) for stem in (False, True))
        names = [
            name if path == stem else recording_id(recordings[stem])
            for name, path, stem in zip(truth.recordings, by_path, by_stem, strict=True)
        ]
        truth = truth.take(range(len(names)), names=names)
    return read_events(truth, durations=durations)


def read_groups(source: Any, column: str = "group") -> Groups:
    """Each recording's group, from a dictionary or from a table with a `filename` column and the named one."""
    if source is None:
        if column != "group":
            raise EarmarkError(f"name the table that has the column {column!r} with --groups")
        return None
    if isinstance(source, Mapping):
        return {str(name): str(group) for name, group in source.items()}
    table = read_table(Path(source)) if isinstance(source, str | os.PathLike) else Table.from_frame(source)
    alike = table.headers_like(column)
    column = alike[0] if len(alike) == 1 else column
    if column not in table.columns:
        raise EarmarkError(f"{table.source}: there is no column {column!r} to group by, only {some_of(table.columns)}")
    groups: dict[str, str] = {}
    for row, (name, group) in enumerate(zip(names_of(table), table.texts(column), strict=True)):
        if group and groups.setdefault(name, group) != group:
            raise table.error(row, f"{name} is in two groups, {groups[name]} and {group}")
    return groups
