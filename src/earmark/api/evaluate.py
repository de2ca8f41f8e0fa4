"""`earmark.evaluate`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earmark.api.postprocessing import read_groups, read_params
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.formats.events import read_events
from earmark.formats.folders import files_below
from earmark.formats.scores import holds_scores, read_scores
from earmark.metrics.evaluation import covering, measure
from earmark.metrics.outputs import Output, Threshold
from earmark.metrics.results import Evaluation

log = logging.getLogger(__name__)

PAIRED_DRAWS = 1000


def evaluate(
    predictions: Any,
    truth: Any,
    *,
    durations: Any = None,
    reviewed: Any = None,
    metrics: Sequence[str] | str | None = None,
    params: Any = None,
    threshold: Threshold = None,
    candidates: bool = False,
    subset: bool = False,
    bootstrap: int = 0,
    groups: Any = None,
    group_by: str = "group",
    seed: int = 0,
    against: Any = None,
    against_params: Any = None,
    confusion: bool = False,
    plot: PathLike | None = None,
) -> Evaluation:
    """Measure frame scores, candidate boxes, decided events, or a list or folder of the detections at many thresholds.

    `metrics` are names such as "psds1" or "segment_f1:length=0.5"; without them, the usual ones that the input allows.
    Scores are taken as they are, or after the post-processing of `params`. `candidates` says that a table holds every
    box, not only those above a threshold. `subset` passes over true recordings that have no predictions.

    `bootstrap` is a number of draws for intervals, of recordings or of the `groups` in a table's column `group_by`.
    `against` and `against_params` describe a second system, to be compared on the same draws.

    >>> evaluate("scores/", "truth.tsv", durations="durations.tsv", metrics=["psds1"])["psds1"]  # doctest: +SKIP
    """
    if plot is not None:
        from earmark.plots import curves

        curves.check_picture_name(plot)
    labels, by_group = read_events(truth, durations=durations, reviewed=reviewed), read_groups(groups, group_by)
    paired = against is not None or against_params is not None
    options: dict[str, Any] = {
        "subset": subset,
        "bootstrap": bootstrap or PAIRED_DRAWS * paired,
        "groups": by_group,
        "seed": seed,
    }
    if by_group is not None and not options["bootstrap"]:
        raise EarmarkError("groups are what a bootstrap draws, so they need --bootstrap or --against")
    output = _output(predictions, labels, params, threshold, candidates, subset)
    result = measure(output, labels, metrics, confusion=confusion, **options)
    if paired:
        other = _output(
            predictions if against is None else against, labels, against_params, threshold, candidates, subset
        )
        result.differences = result.less(measure(other, labels, metrics, **options))
    if plot is not None:
        if not result.curves:
            raise EarmarkError("the picture is of PSDS curves, and no PSDS was measured")
        curves.save_picture(curves.draw_psd_roc(result.curves, result.class_curves), plot)
    return result


def _output(source: Any, truth: Events, params: Any, threshold: Threshold, candidates: bool, subset: bool) -> Output:
    if holds_scores(source):
        chosen, scores = None if params is None else read_params(params), read_scores(source)
        return chosen.output(scores, threshold=threshold) if chosen else Output.of_scores(scores, threshold=threshold)
    if params is not None:
        raise EarmarkError("params turn frame scores into events, and these predictions are events already")
    if points := _operating_points(source):
        if threshold is not None:
            raise EarmarkError("operating points have their thresholds applied already")
        return Output.of_operating_points(covering([read_events(point) for point in points], truth, subset=subset))
    events = read_events(source)
    # Earmark's own candidates list every recording, so one that is absent was never processed.
    (events,) = covering([events], truth, subset=subset or events.detected is not None)
    return Output.of_events(events, threshold=threshold, candidates=candidates)


def _operating_points(source: Any) -> Sequence[Any]:
    """The tables of a list, or of a folder whose tables detect the same classes in the same recordings."""
    if isinstance(source, list | tuple):
        return source
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return ()
    files = list(files_below(Path(source), (".tsv", ".csv")).values())
    if len(files) < 2 or len({file.parent for file in files}) > 1:
        return ()
    try:
        largest = [read_events(file) for file in sorted(files, key=lambda file: file.stat().st_size)[-2:]]
    except EarmarkError:
        return ()  # reading the folder as a whole passes over such a file, or says what is wrong with it
    first, second = ({(event.filename, event.event_label) for event in events} for events in largest)
    if not first & second:
        return ()
    log.info("%s: taking its %d tables as the detections at as many thresholds.", source, len(files))
    return files
