"""A list of class names: one per line, since names may hold commas."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.formats.delimited import read_text


def read_classes(source: PathLike | Sequence[str]) -> tuple[str, ...]:
    """The names in a file, or the given ones."""
    if isinstance(source, str | os.PathLike):
        names, place = tuple(filter(None, map(str.strip, read_text(Path(source)).splitlines()))), f"{source}: "
    else:
        names, place = tuple(source), ""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise EarmarkError(f"{place}a class is named twice: {some_of(repeated)}")
    return names
