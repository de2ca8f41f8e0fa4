"""`earmark export`."""

from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.export, first_by_name_too=True)
def run(**options: Any) -> None:
    earmark.export(**options)
