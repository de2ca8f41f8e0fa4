"""Which recordings belong together, such as those of one site."""

from collections.abc import Mapping

from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import GroupsLike
from earmark.core.label_options import LabelReading
from earmark.core.names import as_typed
from earmark.formats.events.event_table import names_of
from earmark.formats.events.sources import plain_table


def read_groups(source: GroupsLike | None, column: str = "group", encoding: str | None = None) -> dict[str, str] | None:
    """Each recording's group, from a dictionary or from a table with a `filename` column and the named one."""
    if source is None:
        if column != "group":
            raise EarmarkError(f"name the table that has the column {column!r} with --groups")
        return None
    if isinstance(source, Mapping):
        return {str(name): as_typed(str(group)) for name, group in source.items()}
    table = plain_table(source, LabelReading(encoding=encoding))
    alike = table.headers_like(column)
    column = alike[0] if len(alike) == 1 else column
    if column not in table.columns:
        raise EarmarkError(f"{table.source}: there is no column {column!r} to group by, only {some_of(table.columns)}")
    groups: dict[str, str] = {}
    for row, (name, group) in enumerate(zip(names_of(table), map(as_typed, table.texts(column)), strict=True)):
        if group and groups.setdefault(name, group) != group:
            raise table.error(row, f"{name} is in two groups, {groups[name]} and {group}")
    return groups
