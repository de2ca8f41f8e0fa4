"""Sound event detection: what sounded, and when.

>>> import earmark
>>> events = earmark.load("starter").detect("garden.wav")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earmark.core.errors import EarmarkError as EarmarkError
    from earmark.core.events import Events as Events
    from earmark.core.scores import Scores as Scores

# Imported on first use, so that `evaluate` does not wait for torch nor `--help` for numpy.
_HOMES = {
    "EarmarkError": "core.errors",
    "Events": "core.events",
    "Scores": "core.scores",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'earmark' has no attribute {name!r}")
    return getattr(import_module(f"earmark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
