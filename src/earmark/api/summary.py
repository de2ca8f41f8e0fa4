"""`earmark.summary`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import EventsLike, Names, Paths, Threshold
from earmark.core.label_options import LabelOptions, LabelReading

if TYPE_CHECKING:
    import polars


def summary(
    events: EventsLike,
    *,
    by: Names = (),
    audio: Paths | None = None,
    review: EventsLike | None = None,
    threshold: Threshold = None,
    output: PathLike | None = None,
    plot: PathLike | None = None,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> polars.DataFrame:
    """Count each class's events, and give their rate per recorded hour.

    Parameters
    ----------
    events
        Detections or labels, in any format.
    by
        Any of recording, folder, date and hour (of the day).
    audio
        All the recordings that were searched. Events that detect wrote need none, as it keeps their effort.
    review
        Corrections to apply: a label file, as the review page saves it.
    threshold
        Count only events of at least this confidence.
    output
        A .csv, .tsv or .parquet file for the table.
    plot
        A picture of each class's activity: by hour of the day, as a calendar, and by folder.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    polars.DataFrame
        The columns of `by`, then event_label, count, seconds, recorded_hours and per_hour. Recorded time without
        events has a count of 0, and time that was not recorded has no row.

    Examples
    --------
    >>> table = earmark.summary("boxes.tsv", audio="recordings/", by=["date", "hour"])
    >>> table.columns
    ['date', 'hour', 'event_label', 'count', 'seconds', 'recorded_hours', 'per_hour']
    """
    from earmark.summaries.summarise import summarise

    return summarise(
        events,
        LabelReading(**reading),
        by=by,
        audio=audio,
        review=review,
        threshold=threshold,
        output=output,
        plot=plot,
        overwrite=overwrite,
    )
