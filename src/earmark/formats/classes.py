"""A list of class names: one per line, since names may hold commas."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.core.limits import MAX_CLASSES, check_count
from earmark.formats.text import check_intact, read_text, unquoted


def read_classes(source: PathLike | Sequence[str]) -> tuple[str, ...]:
    """The names in a file, or the given ones."""
    if isinstance(source, str | os.PathLike):
        lines = check_intact(read_text(Path(source)), source).split("\n")
        given, place = list(filter(None, (unquoted(line.strip()).strip() for line in lines))), str(source)
    else:
        given, place = list(source), "the list of classes"
    check_count(len(given), MAX_CLASSES, "classes", place)
    names = tuple(normalize("NFC", name) for name in given)  # as labels are
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise EarmarkError(f"{place}: a class is named twice: {some_of(repeated)}")
    return names
