"""A run of `detect` from start to end: check, skip what is done, score and box the rest, and write the results."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.inputs import Names, Precision, Threshold
from earmark.detection.choices import members_of, task_for
from earmark.detection.destinations import Destinations
from earmark.detection.journal import Journal, fingerprint
from earmark.detection.pipeline import run
from earmark.detection.progress import Progress
from earmark.detection.recording import Outcome
from earmark.detection.results import Outcomes
from earmark.detection.sources import Source
from earmark.formats.scores.files import write_scores_to
from earmark.models.model import Model

log = logging.getLogger(__name__)


def detect(
    sources: Mapping[str, Source],
    destinations: Destinations,
    models: Sequence[Model],
    *,
    classes: Names | None,
    threshold: Threshold,
    channel: int | None,
    candidates: bool,
    device: str,
    precision: Precision,
    cluster: str | None,
    workers: int | None,
    write_page: Callable[..., None] | None,
) -> Events | None:
    """The options are those of `earmark.detect`. `write_page` makes the report, from a layer above this one."""
    if workers is not None and (cluster is None or workers < 1):
        raise EarmarkError("workers are those of a cluster: give --cluster, and at least 1 worker")
    scores, report = destinations.scores, destinations.page
    keep_candidates = candidates or report is not None  # the page's slider shows them
    task = task_for(models[0], classes, threshold, channel, candidates=keep_candidates, scores=bool(scores or report))

    def outcomes_of(pending: Mapping[str, Source]) -> Iterator[Outcome]:
        advance = Progress(pending.values()).advance
        if cluster is None:
            return run(members_of(models, device, precision), task, pending, advance)
        from earmark.detection.cluster import Job, run_on_cluster

        return run_on_cluster(cluster, workers, Job(models, device, precision, task), pending, advance)

    deliver = partial(destinations.deliver, bands=models[0].bands, channel=channel)
    if destinations.journal_folder is None:  # nothing goes to disk, so there is nothing to resume
        outcomes = Outcomes(outcomes_of(sources))
        return outcomes.checked(deliver(result.events for result in outcomes))

    journal = Journal(destinations.journal_folder, fingerprint(models, task, device, precision), task, sources)
    if journal.finished:
        log.info("Resuming: %d of %d recordings are done", len(journal.finished), len(sources))
    elif journal.folder.exists():
        log.info("Starting afresh: the model, the settings or the audio changed since the last run stopped")
    pending = {name: source for name, source in sources.items() if name not in journal.finished}
    outcomes = Outcomes(outcomes_of(pending), good=len(journal.finished))
    for result in outcomes:
        journal.add(result)

    events = deliver(journal.events() if candidates else map(Events.decided, journal.events()))
    frame_scores = journal.scores() if task.keep_scores else None
    if frame_scores and scores:
        write_scores_to(scores, frame_scores)
    if write_page:
        write_page(Events.join(list(journal.events())), sources, report, scores=frame_scores)
    del frame_scores  # Windows cannot remove a file that is mapped
    outcomes.checked(events)  # the journal outlives bad files, so that a second run reads only those
    journal.remove()
    return events
