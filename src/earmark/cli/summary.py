"""`earmark summary`."""

from typing import Any

import earmark
from earmark.cli.figures import print_table
from earmark.cli.options import options_of


@options_of(earmark.summary)
def run(**options: Any) -> None:
    table = earmark.summary(**options)
    if "output" not in options:
        print_table(table.columns, table.iter_rows())
