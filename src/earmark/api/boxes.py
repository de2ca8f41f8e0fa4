"""`earmark.boxes`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from earmark.core.inputs import Destination, ParamsLike, ScoresLike, SettingValues, Threshold
from earmark.postprocessing import UNTUNED_METHOD

if TYPE_CHECKING:
    from earmark.core.events import Events


def boxes(
    scores: ScoresLike,
    *,
    output: Destination | None = None,
    params: ParamsLike | None = None,
    method: str | None = None,
    settings: SettingValues | None = None,
    clip_mask: bool = False,
    threshold: Threshold = None,
    format: str | None = None,
    overwrite: bool = False,
) -> Events:
    """Turn any model's frame scores into bounding boxes. Give either `params`, or a `method` with any `settings`.

    Parameters
    ----------
    scores
        Frame scores: a folder with a table per recording, or an .npz.
    output
        Where to write every candidate box. Without it, the command writes to standard output.
    params
        Tuned settings: a file from `tune`, or a model.
    method
        csebb (the default), tsebb, hsebb or median, with untuned settings.
    settings
        Changes to the method's settings, such as step=0.64 merge_abs=0.2. Each has one value, or one per class, which
        the command line separates by commas.
    clip_mask
        Count a class only where its clip score passes the threshold too.
    threshold
        A decision threshold in place of the tuned ones or 0.5.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.

    Returns
    -------
    Events
        Every candidate box, with `detected` set for those that passed the threshold.

    Examples
    --------
    >>> events = earmark.boxes("scores/", method="csebb", settings={"step": 0.48, "merge_abs": 0.2}).decided()
    """
    from earmark.formats.events.writing import check_output, write_to
    from earmark.formats.replacing import Output
    from earmark.formats.scores.files import read_scores
    from earmark.models.stored_params import tuned_params
    from earmark.postprocessing.params import Params

    tuned = tuned_params(params, has_settings=bool(method or settings or clip_mask))
    frames = read_scores(scores)
    if table := None if output is None else Output(output, "boxes", overwrite, [scores, params]):
        check_output(table, frames.recordings, format)
    chosen = tuned or Params.default(
        frames.classes, method=method or UNTUNED_METHOD, settings=settings, clip_mask=clip_mask
    )
    events = chosen.boxes(frames, threshold=threshold)
    if table:
        write_to(table, events, format)
    return events
