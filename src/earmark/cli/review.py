"""`earmark review`."""

import signal
from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.review, without=["wait"])
def run(**options: Any) -> None:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends as tidily as Ctrl-C does
    try:
        earmark.review(**options)
    finally:
        signal.signal(signal.SIGTERM, before)
