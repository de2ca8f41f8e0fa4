"""`earmark boxes`."""

from typing import Any

import earmark
from earmark.cli.options import named_values, options_of


@options_of(earmark.boxes)
def run(**options: Any) -> None:
    options["settings"] = named_values(options.get("settings"))
    events = earmark.boxes(**options)
    if "output" not in options:
        earmark.write_events(events, format=options.get("format"))
