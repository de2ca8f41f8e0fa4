"""The base of all settings that are read from JSON or TOML."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from earmark.core.errors import EarmarkError


class Settings(BaseModel):
    """Settings that a user may write by hand, so that a misspelt name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, source: object) -> Self:
        """Checked settings, or an error that names their source and the first wrong one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            parts = (str(source), ".".join(map(str, first["loc"])), cause.removeprefix("Value error, "))
            raise EarmarkError(": ".join(filter(None, parts))) from error
