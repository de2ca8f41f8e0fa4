"""`earmark.review`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, Paths, ScoresLike
from earmark.core.label_options import LabelOptions, LabelReading

if TYPE_CHECKING:
    from earmark.reviewing.server import ReviewServer


def review(
    audio: Paths,
    *,
    output: PathLike,
    events: EventsLike | None = None,
    scores: ScoresLike | None = None,
    port: int = 0,
    no_browser: bool = False,
    wait: bool = True,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> ReviewServer:
    """Label recordings, or correct detections, in the browser. Every change is saved at once.

    Parameters
    ----------
    audio
        The recordings, as files or folders.
    output
        The label file, .csv or .tsv. A review that it holds goes on.
    events
        Detections, candidates or labels to check, in any format.
    scores
        Frame scores, to draw as curves.
    port
        The port on this machine's loopback address. 0 takes a free one.
    no_browser
        Only print the page's address.
    wait
        Serve until Ctrl-C. Otherwise return at once, and serve until the result is closed.
    overwrite
        Start afresh in a file that holds something other than a review. Inputs and recordings are never replaced.
    **reading
        How to read `events`: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    ReviewServer
        The server, with the page's `address`.

    Examples
    --------
    >>> with earmark.review("recordings/", output="labels.csv", no_browser=True, wait=False) as page:
    ...     page.address.startswith("http://127.0.0.1:")
    True
    """
    from earmark.reviewing.server import ReviewServer
    from earmark.reviewing.workspace import open_workspace

    workspace = open_workspace(audio, output, events, scores, LabelReading(**reading), overwrite)
    return ReviewServer(workspace, port, browser=not no_browser, wait=wait)
