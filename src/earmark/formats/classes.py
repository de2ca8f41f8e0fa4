"""A list of class names: one per line, since names may hold commas."""

import csv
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
        given, place = lines_of(Path(source)), str(source)
    else:
        given, place = list(source), "the list of classes"
    check_count(len(given), MAX_CLASSES, "classes", place)
    names = tuple(normalize("NFC", name) for name in given)  # as labels are
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise EarmarkError(f"{place}: a class is named twice: {some_of(repeated)}")
    return names


def lines_of(path: Path) -> list[str]:
    lines = check_intact(read_text(path), path).split("\n")
    if lines[0].strip().endswith(",display_name"):  # AudioSet's table, which YAMNet comes with
        lines = [row[-1] for row in csv.reader(lines[1:]) if row]
    return list(filter(None, (unquoted(line.strip()).strip() for line in lines)))
