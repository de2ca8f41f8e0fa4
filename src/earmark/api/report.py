"""A page for checking events by eye and ear."""

from collections.abc import Iterable
from typing import Any

from earmark.audio.files import find_audio
from earmark.core.files import PathLike
from earmark.formats.events.reading import read_events
from earmark.formats.replacing import refuse_to_overwrite
from earmark.formats.scores.files import read_scores
from earmark.review.page import MEGABYTES, write_page


def report(
    events: Any,
    *,
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    scores: Any = None,
    truth: Any = None,
    megabytes: float = MEGABYTES,
) -> None:
    """Write a review page for anything that `read_events` takes. It opens from disk and needs no network.

    `scores` add curves, and `truth` adds metrics, misses and false alarms. The page carries about `megabytes` of
    audio, and plays the rest from the files.

    >>> report("boxes.tsv", audio="recordings/", output="review.html")
    """
    refuse_to_overwrite(output, [events, scores, truth])
    write_page(
        read_events(events),
        find_audio(audio),
        output,
        scores=None if scores is None else read_scores(scores),
        truth=None if truth is None else read_events(truth),
        megabytes=megabytes,
    )
