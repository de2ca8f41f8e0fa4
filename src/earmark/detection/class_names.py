"""Which of a model's classes a user means: by any of their names, typed or in a species list."""

import os
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.core.inputs import Names
from earmark.core.names import as_typed
from earmark.formats.classes import lines_of

_LIST_SUFFIXES = (".txt", ".csv", ".tsv")


def named_classes(
    given: Names | PathLike, classes: Sequence[str], other_names: Mapping[str, Sequence[str]]
) -> list[str]:
    """Each text is a class, several with commas between, or a file. A comma within a known name belongs to that name.

    >>> named_classes("rain,male speech, man speaking", ["Male speech, man speaking", "dog", "rain"], {})
    ['Male speech, man speaking', 'rain']
    """
    names, chosen = _Names(classes, other_names), set[str]()
    for text in map(str, [given] if isinstance(given, str | os.PathLike) else given):
        is_list = os.path.isfile(text) or Path(text).suffix.lower() in _LIST_SUFFIXES  # noqa: PTH113 (never raises)
        chosen.update(names.in_file(Path(text)) if is_list and not names.find(text) else names.in_text(text))
    if not chosen:
        raise EarmarkError("the list of classes is empty")
    return [name for name in classes if name in chosen]


class _Names:
    def __init__(self, classes: Sequence[str], other_names: Mapping[str, Sequence[str]]) -> None:
        self._classes = classes
        self._others = {other: name for name, others in other_names.items() for other in others}
        self._exact = self._others | {name: name for name in classes}
        self._loose = {_loose(spelled): name for spelled, name in self._exact.items()}

    def find(self, text: str) -> str | None:
        """A line of BirdNET's lists in any language is known by its scientific name."""
        return self._exact.get(text) or self._loose.get(_loose(text)) or self._others.get(text.partition("_")[0])

    def in_text(self, text: str) -> Iterator[str]:
        parts = text.split(",")
        while parts:
            joined = [",".join(parts[:count]).strip() for count in range(len(parts), 0, -1)]
            if (typed := next(filter(self.find, joined), None)) is None:
                raise self._unknown(joined[-1], joined[0])
            yield self.find(typed) or typed
            del parts[: typed.count(",") + 1]

    def in_file(self, path: Path) -> Iterator[str]:
        if not path.is_file():
            raise EarmarkError(f"{path}: there is no such list of classes")
        for line in lines_of(path):
            try:
                yield from self.in_text(line)
            except EarmarkError as error:
                raise EarmarkError(f"{path}: {error}") from None

    def _unknown(self, name: str, whole: str) -> EarmarkError:
        close = get_close_matches(whole, self._exact) or get_close_matches(name, self._exact)
        close = close or [spelled for spelled in self._classes if name and _loose(name) in _loose(spelled)][:3]
        hint = f"did you mean {' or '.join(map(repr, close))}?" if close else f"it has {some_of(self._classes, 20)}"
        return EarmarkError(f"the model has no class {name!r}: {hint}")


def _loose(name: str) -> str:
    return as_typed(name).casefold().replace("_", " ").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
