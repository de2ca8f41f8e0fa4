"""`earmark.report`."""

from __future__ import annotations

from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, Paths, ScoresLike
from earmark.review import MEGABYTES


def report(
    events: EventsLike,
    *,
    audio: Paths,
    output: PathLike,
    scores: ScoresLike | None = None,
    truth: EventsLike | None = None,
    megabytes: float = MEGABYTES,
) -> None:
    """Make a page for checking events by eye and ear. It opens from disk and needs no network.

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

    Examples
    --------
    >>> earmark.report("boxes.tsv", audio="recordings/", output="review.html")
    """
    from earmark.audio.files import find_audio
    from earmark.formats.events.reading import read_events
    from earmark.formats.replacing import refuse_to_overwrite
    from earmark.formats.scores.files import read_scores
    from earmark.review.page import write_page

    refuse_to_overwrite(output, [events, scores, truth])
    write_page(
        read_events(events),
        find_audio(audio),
        output,
        scores=None if scores is None else read_scores(scores),
        truth=None if truth is None else read_events(truth),
        megabytes=megabytes,
    )
