"""`earmark detect`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import earmark


def run(
    audio: list[Path],
    /,
    *,
    model: tuple[str, ...] = ("starter",),
    output: Annotated[str, Parameter(alias="-o", allow_leading_hyphen=True, show_default=False)] = "-",
    format: str | None = None,
    threshold: float | None = None,
    all: bool = False,
    classes: Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False)] = None,
    channel: int | None = None,
    scores: str | None = None,
    report: Path | None = None,
    clock_times: bool = False,
    device: str = "auto",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    cluster: str | None = None,
    workers: int | None = None,
) -> None:
    """Find sound events in recordings.

    Parameters
    ----------
    audio
        Files, or folders to search.
    model
        A model's name or folder. Repeat the option to average several models.
    output
        A file, or a folder to hold a file per recording. Without it, standard output. A run that is stopped goes on
        when the command is given again.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    threshold
        One threshold for all classes, in place of the tuned ones.
    all
        Write every candidate box, with a column that says which passed the threshold.
    classes
        Keep only these classes.
    channel
        Use one channel, counted from 1, and not the mean of all.
    scores
        Also save the frame scores, as an .npz file or a folder of tables.
    report
        Also make an HTML page for checking the events by eye and ear.
    clock_times
        Add each event's date and time, from file names such as 20240501_053000.WAV.
    device
        auto, cpu, mps, cuda, cuda:1 and so on.
    precision
        auto takes bfloat16 where the processor multiplies in it.
    cluster
        Share the work on Ray: a cluster's address, or local for this machine's GPUs or cores.
    workers
        How many workers on the cluster. By default one per GPU, or without GPUs one per core.
    """
    earmark.detect(
        audio,
        model=model,
        output=output,
        format=format,
        threshold=threshold,
        all=all,
        classes=classes,
        channel=channel,
        scores=scores,
        report=report,
        clock_times=clock_times,
        device=device,
        precision=precision,
        cluster=cluster,
        workers=workers,
    )
