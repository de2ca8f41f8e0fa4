"""`earmark detect`."""

from typing import Any

from cyclopts import Parameter

import earmark
from earmark.cli.options import options_of


@options_of(earmark.detect, without=["sample_rate", "network"], output=Parameter(allow_leading_hyphen=True))
def run(**options: Any) -> None:
    options.setdefault("output", "-")
    earmark.detect(**options)
