"""Sound events in recordings, from one clip to an archive."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import Audio, Models, Names, Precision, Threshold
from earmark.detection.choices import members_of, read_models, task_for
from earmark.detection.destinations import Destinations
from earmark.detection.journal import Journal, fingerprint
from earmark.detection.pipeline import run
from earmark.detection.progress import Progress
from earmark.detection.recording import Outcome
from earmark.detection.results import Outcomes
from earmark.detection.sources import Source, sources_of
from earmark.formats.scores.files import write_scores

log = logging.getLogger(__name__)


def detect(
    audio: Audio,
    *,
    sample_rate: int | None = None,
    model: Models = "starter",
    output: PathLike | None = None,
    format: str | None = None,
    threshold: Threshold = None,
    all: bool = False,
    classes: Names | None = None,
    channel: int | None = None,
    scores: PathLike | None = None,
    report: PathLike | None = None,
    clock_times: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    cluster: str | None = None,
    workers: int | None = None,
) -> Events | None:
    """Return the events in `audio`, as `Detector.detect` does, or write them to `output` in constant memory.

    `output` is a file, a folder for a file per recording, or "-" for standard output. A run that writes to disk and
    is stopped goes on when it is called again. `cluster` is the address of a Ray cluster, or "local". Bad files raise
    `BadAudio` after the rest are done and written.

    >>> detect("season/", output="events.csv", clock_times=True)
    """
    if workers is not None and (cluster is None or workers < 1):
        raise EarmarkError("workers are those of a cluster: give --cluster, and at least 1 worker")
    sources, destinations = sources_of(audio, sample_rate), Destinations(output, format, clock_times, scores, report)
    destinations.check(sources)
    models, reporting = read_models(model), report is not None
    task = task_for(models[0], classes, threshold, channel, candidates=all or reporting, scores=bool(scores or report))

    def outcomes_of(pending: Mapping[str, Source]) -> Iterator[Outcome]:
        advance = Progress(pending.values()).advance
        if cluster is None:
            return run(members_of(models, device, precision), task, pending, advance)
        from earmark.detection.cluster import Job, run_on_cluster

        return run_on_cluster(cluster, workers, Job(models, device, precision, task), pending, advance)

    if destinations.journal_folder is None:
        outcomes = Outcomes(outcomes_of(sources))
        return outcomes.checked(destinations.deliver(result.events for result in outcomes))

    journal = Journal(destinations.journal_folder, fingerprint(models, task, device, precision), task, sources)
    if journal.finished:
        log.info("Resuming: %d of %d recordings are done", len(journal.finished), len(sources))
    elif journal.folder.exists():
        log.info("Starting afresh: the model, the settings or the audio changed since the last run stopped")
    pending = {name: source for name, source in sources.items() if name not in journal.finished}
    outcomes = Outcomes(outcomes_of(pending), good=len(journal.finished))
    for result in outcomes:
        journal.add(result)

    events = destinations.deliver(journal.events() if all else map(Events.decided, journal.events()))
    frame_scores = journal.scores() if task.keep_scores else None
    if frame_scores and scores:
        write_scores(frame_scores, scores)
    if report:
        from earmark.review.page import write_page

        write_page(Events.join(list(journal.events())), cast(dict[str, Path], sources), report, scores=frame_scores)
    del frame_scores  # Windows cannot remove a file that is mapped
    outcomes.checked(events)  # the journal outlives bad files, so that a second run reads only those
    journal.remove()
    return events
