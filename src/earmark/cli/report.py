"""`earmark report`."""

from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.report)
def run(**options: Any) -> None:
    earmark.report(**options)
