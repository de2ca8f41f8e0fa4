"""`earmark.evaluate`."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from earmark.api.postprocessing import read_groups, read_params, read_truth
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.formats.events.reading import read_events
from earmark.formats.folders import files_below
from earmark.formats.scores.files import holds_scores, read_scores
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

    >>> evaluate("scores/", "truth.tsv", durations="durations.tsv", metrics=["psds1"])["psds1"]
    """
    if plot is not None:
        from earmark.plots import curves

        curves.check_picture_name(plot)
    paired, by_group = against is not None or against_params is not None, read_groups(groups, group_by)
    draws = bootstrap or PAIRED_DRAWS * paired
    if by_group is not None and not draws:
        raise EarmarkError("groups are what a bootstrap draws, so they need --bootstrap or --against")

    def measured(source: Any, settings: Any, confusion: bool) -> Evaluation:
        truth_for = partial(read_truth, truth, durations=durations, reviewed=reviewed)
        output, labels = _read(source, truth_for, settings, threshold, candidates, subset)
        return measure(
            output, labels, metrics, subset=subset, bootstrap=draws, groups=by_group, seed=seed, confusion=confusion
        )

    result = measured(predictions, params, confusion)
    if paired:
        result.differences = result.less(measured(predictions if against is None else against, against_params, False))
    if plot is not None:
        if not result.curves:
            raise EarmarkError("the picture is of PSDS curves, and no PSDS was measured")
        curves.save_picture(curves.draw_psd_roc(result.curves, result.class_curves), plot)
    return result


def _read(
    source: Any,
    truth_for: Callable[[Sequence[str]], Events],
    params: Any,
    threshold: Threshold,
    candidates: bool,
    subset: bool,
) -> tuple[Output, Events]:
    """A system's output, whatever its form, and the truth for it."""
    if holds_scores(source):
        output_of = Output.of_scores if params is None else read_params(params).output
        scores = read_scores(source)
        return output_of(scores, threshold=threshold), truth_for(scores.recordings)
    points = _operating_points(source)
    tables = [read_events(table) for table in points or [source]]
    if params is not None:
        raise EarmarkError("params turn frame scores into events, and these predictions are events already")
    truth = truth_for(list(dict.fromkeys(name for table in tables for name in table.recordings)))
    # Earmark's own candidates list every recording, so one that is absent was never processed.
    tables = covering(tables, truth, subset=subset or tables[0].detected is not None)
    if not points:
        return Output.of_events(tables[0], threshold=threshold, candidates=candidates), truth
    if threshold is not None:
        raise EarmarkError("operating points have their thresholds applied already")
    return Output.of_operating_points(tables), truth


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
