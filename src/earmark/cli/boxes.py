"""`earmark boxes`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark
from earmark.cli.options import named_values


def run(
    scores: Path,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    params: str | None = None,
    method: str | None = None,
    settings: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    clip_mask: bool = False,
    threshold: float | None = None,
    format: str | None = None,
) -> None:
    """Turn any model's frame scores into bounding boxes.

    Parameters
    ----------
    scores
        A folder with a table per recording, or an .npz.
    output
        Where to write every candidate box. Without it, standard output.
    params
        Tuned settings: a file from `earmark tune`, or a model.
    method
        csebb, tsebb, hsebb or median, with untuned settings.
    settings
        Changes to those, such as step=0.64 merge_abs=0.2. Commas separate a value per class.
    clip_mask
        Count a class only where its clip score passes the threshold too.
    threshold
        One decision threshold for all classes, in place of the tuned ones or 0.5.
    format
        tsv, csv, json, parquet or raven. By default, the one that the suffix names.
    """
    events = earmark.boxes(
        scores,
        params=params,
        method=method,
        settings=named_values(settings),
        clip_mask=clip_mask,
        threshold=threshold,
        output=output,
        format=format,
    )
    if output is None:
        earmark.write_events(events, format=format)
