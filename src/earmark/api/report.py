"""`earmark.report`."""

from __future__ import annotations

from typing import Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, Paths, ScoresLike
from earmark.core.label_options import LabelOptions, LabelReading
from earmark.reviewing import MEGABYTES


def report(
    events: EventsLike,
    *,
    audio: Paths,
    output: PathLike,
    scores: ScoresLike | None = None,
    truth: EventsLike | None = None,
    megabytes: float = MEGABYTES,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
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
        About how much audio the page carries. The command review plays all of it.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Examples
    --------
    >>> earmark.report("boxes.tsv", audio="recordings/", output="review.html")
    """
    from earmark.audio.files import find_audio
    from earmark.formats.events.reading import read_labels
    from earmark.formats.replacing import Output
    from earmark.formats.scores.files import read_scores
    from earmark.reviewing.page import write_page

    files = find_audio(audio)
    (page := Output(output, "report", overwrite, [events, scores, truth, *files.values()])).check()
    write_page(
        read_labels(events, LabelReading(**reading, of_detections=truth is not None)),
        files,
        page,
        scores=None if scores is None else read_scores(scores),
        truth=None if truth is None else read_labels(truth, LabelReading(**reading)),
        megabytes=megabytes,
    )
