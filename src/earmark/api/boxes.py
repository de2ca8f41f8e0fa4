"""`earmark.boxes`."""

from collections.abc import Mapping
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import Threshold
from earmark.formats.events.writing import write_events
from earmark.formats.replacing import refuse_to_overwrite
from earmark.formats.scores.files import read_scores
from earmark.models.stored_params import read_params
from earmark.postprocessing import UNTUNED_METHOD
from earmark.postprocessing.params import Params


def boxes(
    scores: Any,
    *,
    params: Any = None,
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    clip_mask: bool = False,
    threshold: Threshold = None,
    output: PathLike | None = None,
    format: str | None = None,
) -> Events:
    """Every candidate box in any model's frame scores, each marked as detected or not.

    Give either `params` (anything that `read_params` takes), or a `method` with any `settings` of its own: one value
    each, or one per class. `clip_mask` lets a class count only where its clip score passes the threshold too.

    >>> boxes("scores/", method="csebb", settings={"step": 0.48, "merge_abs": 0.2}).decided()
    """
    if params is not None and (method or settings or clip_mask):
        raise EarmarkError("params already hold the method and its settings: give one or the other")
    if output is not None:
        refuse_to_overwrite(output, [scores, params])
    chosen = None if params is None else read_params(params)
    frames = read_scores(scores)
    chosen = chosen or Params.default(
        frames.classes, method=method or UNTUNED_METHOD, settings=settings, clip_mask=clip_mask
    )
    events = chosen.boxes(frames, threshold=threshold)
    if output is not None:
        write_events(events, output, format=format)
    return events
