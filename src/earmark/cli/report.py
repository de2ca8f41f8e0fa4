"""`earmark report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark
from earmark.review.page import MEGABYTES


def run(
    events: Path,
    /,
    *,
    audio: Annotated[list[Path], Parameter(consume_multiple=True)],
    output: Annotated[Path, Parameter(alias="-o")],
    scores: Path | None = None,
    truth: Path | None = None,
    megabytes: float = MEGABYTES,
) -> None:
    """Make a page for checking events by eye and ear.

    Parameters
    ----------
    events
        Detections, candidates or labels, in any format.
    audio
        The recordings, as files or folders.
    output
        The HTML file to write.
    scores
        Frame scores, to draw as curves.
    truth
        Labels to measure against. The page then shows metrics, misses and false alarms.
    megabytes
        About how much audio the page carries. It plays the rest from the recordings.
    """
    earmark.report(events, audio=audio, output=output, scores=scores, truth=truth, megabytes=megabytes)
