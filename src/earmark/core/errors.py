"""The one error that Earmark raises for what a user can put right."""

from collections.abc import Iterable
from importlib.util import find_spec


class EarmarkError(ValueError):
    """Bad input. The message is a line or two that name the file, the row where there is one, and the cause.

    Examples
    --------
    >>> earmark.read_events("missing.tsv")
    Traceback (most recent call last):
    earmark.core.errors.EarmarkError: missing.tsv: no such file or folder
    """


def some_of(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message.

    >>> some_of("abcd", limit=2)
    'a, b and 2 more'
    """
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say which extra to install when an optional module is missing."""
    if find_spec(module) is None:
        raise EarmarkError(f"{purpose} needs {module}: install Earmark with its '{extra}' extra, as in \".[{extra}]\"")
