"""`earmark import`."""

from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.import_checkpoint)
def run(**options: Any) -> None:
    earmark.import_checkpoint(**options)
