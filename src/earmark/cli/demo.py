"""`earmark demo`."""

from typing import Any

import earmark
from earmark.cli.figures import print_table
from earmark.cli.options import options_of


@options_of(earmark.demo)
def run(**options: Any) -> None:
    rows = [
        (event.event_label, f"{event.onset:.2f}", f"{event.offset:.2f}", f"{event.confidence:.2f}")
        for event in earmark.demo(**options)
    ]
    print_table(["event_label", "onset", "offset", "confidence"], rows)
