"""Settings that a user typed or stored, as a checked dataclass."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

from earmark.core.errors import EarmarkError, some_of


def from_options[Checked](kind: type[Checked], options: Mapping[str, Any], owner: str) -> Checked:
    """An instance of the dataclass `kind`. Numbers may be given as text, and `owner` begins any error."""
    if not options:
        return kind()
    from pydantic import ValidationError

    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    if unknown := [name for name in options if name not in known]:
        raise EarmarkError(f"{owner} has no setting {some_of(unknown)}; it has {some_of(known, 20) or 'none'}")
    try:
        checked: Checked = _adapter(kind).validate_python(dict(options))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise EarmarkError(": ".join([owner, *map(str, first["loc"][:1]), cause])) from error
    return checked


@cache
def _adapter(kind: type[Any]) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
