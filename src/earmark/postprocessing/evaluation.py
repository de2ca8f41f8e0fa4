"""Measuring a system from its files, whatever their form, after any post-processing, and beside a second system."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import files_below
from earmark.core.inputs import Threshold
from earmark.core.label_options import LabelReading
from earmark.formats.events.reading import read_labels
from earmark.formats.events.truth import TruthSource
from earmark.formats.scores.files import holds_scores, read_scores
from earmark.metrics.evaluation import covering, measure
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.resampling import Groups
from earmark.metrics.results import Evaluation
from earmark.postprocessing.params import Params

log = logging.getLogger(__name__)

PAIRED_DRAWS = 1000


class System(NamedTuple):
    predictions: Any
    params: Params | None


def evaluate_system(
    system: System,
    truth_source: TruthSource,
    *,
    against: System,
    metrics: Sequence[str] | str | None,
    threshold: Threshold,
    candidates: bool,
    subset: bool,
    bootstrap: int,
    groups: Groups,
    seed: int,
    confusion: bool,
) -> Evaluation:
    """The options are those of `earmark.evaluate`. With only its `params` set, `against` has the same predictions."""
    paired = any(part is not None for part in against)
    draws = bootstrap or PAIRED_DRAWS * paired
    if groups is not None and not draws:
        raise EarmarkError("groups are what a bootstrap draws, so they need --bootstrap or --against")

    def measured(system: System, confusion: bool) -> Evaluation:
        output, truth = _read(system, truth_source, threshold, candidates, subset)
        return measure(
            output, truth, metrics, subset=subset, bootstrap=draws, groups=groups, seed=seed, confusion=confusion
        )

    result = measured(system, confusion)
    if paired:
        other = against._replace(predictions=system.predictions) if against.predictions is None else against
        result.differences = result.less(measured(other, False))
    return result


def _read(
    system: System, truth_source: TruthSource, threshold: Threshold, candidates: bool, subset: bool
) -> tuple[SystemOutput, Events]:
    """A system's output, whatever its form, and the truth for it."""
    source, params = system
    if holds_scores(source):
        output_of = SystemOutput.of_scores if params is None else params.output
        scores = read_scores(source)
        return output_of(scores, threshold=threshold), truth_source.read(scores.recordings, scores.ends)
    reading = replace(truth_source.reading, of_detections=True)
    points = _operating_points(source, reading)
    tables = [read_labels(table, reading) for table in points or [source]]
    if params is not None:
        raise EarmarkError("params turn frame scores into events, and these predictions are events already")
    truth = truth_source.read(*_extents(tables))
    # Earmark's own candidates list every recording, so one that is absent was never processed.
    tables = covering(tables, truth, subset=subset or tables[0].detected is not None)
    if not points:
        return SystemOutput.of_events(tables[0], threshold=threshold, candidates=candidates), truth
    if threshold is not None:
        raise EarmarkError("operating points have their thresholds applied already")
    return SystemOutput.of_operating_points(tables), truth


def _extents(tables: Sequence[Events]) -> tuple[list[str], Floats]:
    """The recordings that detections name, and the end of each one's last."""
    places = {name: index for index, name in enumerate(dict.fromkeys(chain(*(part.recordings for part in tables))))}
    ends = np.zeros(len(places))
    for table in tables:
        np.maximum.at(ends, np.array([places[name] for name in table.recordings], int)[table.owners], table.offsets)
    return list(places), ends


def _operating_points(source: Any, reading: LabelReading) -> Sequence[Any]:
    """The tables of a list, or of a folder whose tables detect the same classes in the same recordings."""
    if isinstance(source, list | tuple):
        return source
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return ()
    files = list(files_below(Path(source), (".tsv", ".csv")).values())
    if len(files) < 2 or len({file.parent for file in files}) > 1:
        return ()
    try:
        largest = [read_labels(file, reading) for file in sorted(files, key=lambda file: file.stat().st_size)[-2:]]
    except EarmarkError:
        return ()  # reading the folder as a whole passes over such a file, or says what is wrong with it
    first, second = ({(event.filename, event.event_label) for event in events} for events in largest)
    if not first & second:
        return ()
    log.info("%s: taking its %d tables as the detections at as many thresholds.", source, len(files))
    return files
