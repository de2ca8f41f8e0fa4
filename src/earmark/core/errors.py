"""The one error that Earmark raises for what a user can put right."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class EarmarkError(ValueError):
    """Bad input. The message is a line or two that name the file, the row where there is one, and the cause.

    Examples
    --------
    >>> earmark.read_events("missing.tsv")
    Traceback (most recent call last):
    earmark.core.errors.EarmarkError: missing.tsv: no such file or folder
    """


def first_line(error: BaseException) -> str:
    """Of a library's error, whose other lines are seldom for users."""
    return str(error).strip().partition("\n")[0]


def some_of(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message.

    >>> some_of("abcd", limit=2)
    'a, b and 2 more'
    """
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


@contextmanager
def each_warning_once(*logs: logging.Logger) -> Iterator[None]:
    """What is said of one file need not be said of the thousand beside it."""
    said = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = record.msg in said
        said.add(record.msg)
        return not known

    for log in logs:
        log.addFilter(is_new)
    try:
        yield
    finally:
        for log in logs:
            log.removeFilter(is_new)


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say which extra to install when an optional module is missing."""
    if find_spec(module) is None:
        raise EarmarkError(f"{purpose} needs {module}: install Earmark with its '{extra}' extra, as in \".[{extra}]\"")
