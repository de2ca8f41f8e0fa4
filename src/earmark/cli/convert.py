"""`earmark convert`."""

from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.convert)
def run(**options: Any) -> None:
    earmark.convert(**options)
