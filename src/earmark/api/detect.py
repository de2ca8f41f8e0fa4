"""`earmark.detect`."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from earmark.core.files import PathLike
from earmark.core.inputs import Audio, Destination, Models, Names, NetworkLike, Precision, Threshold

if TYPE_CHECKING:
    from earmark.core.events import Events


def detect(
    audio: Audio,
    *,
    sample_rate: int | None = None,
    model: Models = "starter",
    output: Destination | None = None,
    format: str | None = None,
    threshold: Threshold = None,
    all: bool = False,
    classes: Names | None = None,
    channel: int | None = None,
    scores: Destination | None = None,
    report: PathLike | None = None,
    clock_times: bool = False,
    hop: float | None = None,
    network: NetworkLike | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    cluster: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Events | None:
    """Find sound events in recordings, from one clip to an archive.

    A run that writes to disk needs constant memory. If it is stopped, the same call goes on from where it was.

    Parameters
    ----------
    audio
        Files, or folders to search.
    sample_rate
        The rate of any samples in memory. Files state their own.
    model
        A model's name or folder. Several models with the same classes are averaged. On the command line, repeat the
        option for each.
    output
        A file, a folder to hold a file per recording, or - for standard output, which is the command's default.
    format
        tsv, csv, json, parquet, raven, audacity, textgrid or rttm. By default, the one that the suffix names.
    threshold
        A decision threshold in place of each class's tuned one.
    all
        Give every candidate box, with a column that says which passed the threshold.
    classes
        Keep only these classes. A file may list them, and a species may go by its common or its scientific name.
    channel
        Use one channel, counted from 1, and not the mean of all.
    scores
        Also save the frame scores, as an .npz file or a folder of tables.
    report
        Also make an HTML page for checking the events by eye and ear.
    clock_times
        Add each event's date and time, from file names such as 20240501_053000.WAV, or from GUANO.
    hop
        For a window classifier such as yamnet or BirdNET, the seconds from one window to the next.
    network
        For a model that was trained with a network of your own, that network or its class.
    device
        auto, cpu, mps, cuda, cuda:1 and so on.
    precision
        The network's number format. auto takes bfloat16 where the processor multiplies in it, and otherwise float32.
    cluster
        Share the work on Ray: a cluster's address, or local for this machine's GPUs or cores.
    workers
        How many workers on the cluster. By default one per GPU, or without GPUs one per core.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.

    Returns
    -------
    Events | None
        The events, or None if they were written to `output`.

    Raises
    ------
    BadAudio
        If some recordings cannot be read, once all the others are done.

    Examples
    --------
    >>> events = earmark.detect("garden.wav", classes=["speech"])
    >>> earmark.detect("season/", output="events.csv", clock_times=True)
    """
    from earmark.detection.choices import read_models
    from earmark.detection.destinations import Destinations
    from earmark.detection.detect import detect
    from earmark.detection.sources import sources_of

    sources = sources_of(audio, sample_rate)
    destinations = Destinations(
        sources, output, scores, report, format=format, clock_times=clock_times, overwrite=overwrite
    )
    with destinations.claimed():
        return detect(
            sources,
            destinations,
            read_models(model, hop, network),
            classes=classes,
            threshold=threshold,
            channel=channel,
            candidates=all,
            device=device,
            precision=precision,
            cluster=cluster,
            workers=workers,
            # Named, not imported, as most runs make no page and should not wait for its libraries.
            write_page=resolve_name("earmark.reviewing.page:write_page") if report else None,
        )
