"""`earmark listen`."""

import json
from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.listen)
def run(**options: Any) -> None:
    for event in earmark.listen(**options):
        print(json.dumps(event._asdict()), flush=True)
