"""Measuring a system's output, one class per thread."""

import logging
from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.names import match_recordings
from earmark.metrics.criteria import Case, Intersection, Segment
from earmark.metrics.event_measures import EdgeError, FalseAlarmRate, SequenceErrorRate
from earmark.metrics.measures import Auroc, AveragePrecision, ClassResult, Decision, Measure, pools_every_class
from earmark.metrics.names import USUAL, measure_named
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.psds import Psds
from earmark.metrics.resampling import Groups, bootstrap_weights, units_of
from earmark.metrics.results import Confusion, Evaluation, summarise
from earmark.metrics.sweep import ALARM, CROSS, HIT
from earmark.metrics.truth import Truth, align

log = logging.getLogger(__name__)

CONFUSION = Intersection(0.1, 0.1, 0.3)
"""Lenient about timing, as the matrix is about classes."""


def measure(
    output: SystemOutput,
    truth: Events,
    metrics: Sequence[str] | str | None = None,
    *,
    subset: bool = False,
    bootstrap: int = 0,
    groups: Groups = None,
    seed: int = 0,
    confusion: bool = False,
) -> Evaluation:
    """The named metrics, or the usual ones that the output allows. The options are those of `earmark.evaluate`."""
    aligned = align(output, truth, subset=subset)
    timed = output.durations is not None or truth.durations is not None
    measures = _allowed([metrics] if isinstance(metrics, str) else metrics, output, timed)
    if confusion and output.kind == "operating points":
        raise EarmarkError("a confusion matrix needs one operating point, not several")
    if not all(map(pools_every_class, measures.values())):
        aligned.tell_of_merging()
    if bootstrap:
        aligned = aligned.weighted(bootstrap_weights(units_of(aligned, groups), bootstrap, seed))

    def measure_class(label: int) -> tuple[list[ClassResult], Ints | None]:
        case = Case(output.track(label), aligned, label)
        return [measure.for_class(case) for measure in measures.values()], _totals(case) if confusion else None

    needs_events = not all(isinstance(measure, FalseAlarmRate) for measure in measures.values())
    labels = aligned.present() if needs_events else []
    if confusion or any(map(pools_every_class, measures.values())):
        labels = list(range(len(aligned.classes)))
    if not labels:
        raise EarmarkError("neither the detections nor the truth name a class, so there is nothing to measure")
    class_results, totals = zip(*in_threads(measure_class, labels, memory_each=output.memory_each), strict=True)
    result = summarise(measures, dict(zip(labels, class_results, strict=True)), aligned)
    if not result and all(isinstance(measure, EdgeError) for measure in measures.values()):
        raise EarmarkError("no detection pairs with a true event, so there are no edges to compare")
    needed = [name for name, measure in measures.items() if metrics and not isinstance(measure, EdgeError)]
    if not result or any(name not in result for name in needed):
        raise EarmarkError(
            f"the truth does not define {some_of(name for name in measures if name not in result)}: only clip metrics"
            " work without timed events, and AUROC needs negative examples too"
        )
    if confusion:
        result.confusion = _confusion(np.array(totals), aligned)
    return result


def covering(tables: Sequence[Events], truth: Events, *, subset: bool) -> list[Events]:
    """Tables of detections over the truth's classes, and unless `subset` is set, over all of its recordings.

    Many tools write no row for a recording, let alone a class, in which they detect nothing.
    """
    listed = Events.join([table.where(np.zeros(len(table), bool)) for table in tables])
    found = match_recordings(truth.recordings, listed.recordings)
    silent = [name for name, index in zip(truth.recordings, found, strict=True) if index < 0]
    if subset or (listed.recordings and len(silent) == len(found)):  # names that never match are an error later
        silent = []
    if silent:
        log.info("The detections do not list %d of the truth's recordings, which count as having none.", len(silent))
    if listed.classes and truth.classes and not set(listed.classes) & set(truth.classes):
        log.warning("No detected class (%s) is a true one (%s).", some_of(listed.classes), some_of(truth.classes))
    names = [*listed.recordings, *silent]
    classes = list(dict.fromkeys([*listed.classes, *truth.classes, *sorted(set().union(*truth.tags.values()))]))
    completed = []
    for table in tables:
        position = {name: index for index, name in enumerate(table.recordings)}
        completed.append(table.take([position.get(name, -1) for name in names], names=names).with_classes(classes))
    return completed


def _allowed(metrics: Sequence[str] | None, output: SystemOutput, timed: bool) -> dict[str, Measure]:
    measures = {}
    for name in metrics or USUAL:
        measure = measure_named(name)
        if (obstacle := _obstacle(measure, output, timed)) is None:
            measures[name] = measure
        elif metrics or (output.kind == "operating points" and name == "psds1"):
            raise EarmarkError(f"{name} {obstacle}")
        elif name == "psds1":
            log.info("PSDS %s.", obstacle)
    return measures


def _obstacle(measure: Measure, output: SystemOutput, timed: bool) -> str | None:
    """Why a measure cannot be taken from this output."""
    if output.kind == "operating points" and (not isinstance(measure, Psds) or measure.thresholds):
        return "cannot be read from operating points, which give only PSDS over all of them"
    at_threshold = isinstance(measure, EdgeError | FalseAlarmRate | SequenceErrorRate)
    at_threshold |= isinstance(measure, Decision) and measure.goal is None
    if at_threshold and not output.is_decided():
        return "needs probabilities, and these scores lie outside 0 to 1: take a sigmoid of logits, or give a threshold"
    if output.kind == "events" and not at_threshold:
        return "needs scores or every candidate, as a table cut at a threshold would understate it (see --candidates)"
    if isinstance(measure, Psds) and measure.median_lengths and output.kind != "scores":
        return "needs frame scores"
    counts_negatives = isinstance(measure, Auroc | AveragePrecision) and isinstance(measure.criterion, Segment)
    limits_alarms = isinstance(measure, Decision) and measure.false_alarms is not None
    counts_hours = limits_alarms or isinstance(measure, Psds | FalseAlarmRate)
    return (
        "needs the recordings' durations (see --durations)"
        if not timed and (counts_hours or counts_negatives)
        else None
    )


def _totals(case: Case) -> Ints:
    changes = case.decided.sweep(CONFUSION).changes
    return np.bincount(changes["kind"], changes["amount"], CROSS + len(case.truth.classes)).astype(np.int64)


def _confusion(totals: Ints, truth: Truth) -> Confusion:
    matrix, missed = totals[:, CROSS:] + np.diag(totals[:, HIT]), np.diff(truth.bounds) - totals[:, HIT]
    return Confusion(list(truth.classes), matrix.tolist(), totals[:, ALARM].tolist(), missed.tolist())
