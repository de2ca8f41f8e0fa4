"""How the commands print figures."""

import json
from collections.abc import Iterable, Sequence
from typing import Any


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that no terminal's width cuts short. Columns without any value are left out."""
    cells = [
        [f"{cell:.4f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in row]
        for row in rows
    ]
    columns = [(title, *column) for title, *column in zip(header, *cells, strict=True) if any(column)]
    widths = [max(map(len, column)) for column in columns]
    for first, *others in zip(*columns, strict=True):
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip())
