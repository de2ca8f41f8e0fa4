"""`earmark synth`."""

from typing import Any

import earmark
from earmark.cli.options import options_of


@options_of(earmark.synth)
def run(**options: Any) -> None:
    labels = earmark.synth(**options)
    clips, classes = len(labels.recordings), len(labels.classes)
    print(f"Saved {clips} clips with {len(labels)} events of {classes} classes in {options['output']}.")
