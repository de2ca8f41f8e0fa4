"""`earmark demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark
from earmark.cli.figures import print_table


def run(*, output: Annotated[Path, Parameter(alias="-o")] = Path("earmark-demo.png")) -> None:
    """Find the sounds in a short example, and draw them.

    Parameters
    ----------
    output
        Where to save the picture.
    """
    rows = [
        (event.event_label, f"{event.onset:.2f}", f"{event.offset:.2f}", f"{event.confidence:.2f}")
        for event in earmark.demo(output=output)
    ]
    print_table(["event_label", "onset", "offset", "confidence"], rows)
